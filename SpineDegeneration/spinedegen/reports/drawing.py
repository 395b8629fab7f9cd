"""Pictures and charts as inline SVG. Slicer has no matplotlib, and importing it would double a run's time."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import PIL.Image

from spinedegen.arrays import Array
from spinedegen.reports.page import Html, tag

BLUE, ORANGE, GREEN, RED, GREY = "#1f6fb2", "#e07b00", "#2a9d5c", "#c93434", "#a9b2bd"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#7b52ab", "#8a5a2b", "#1aa6a6", "#555555")


@dataclass(frozen=True)
class Series:
    name: str
    x: Array
    y: Array
    colour: str = BLUE
    style: Literal["line", "dashed", "points", "area"] = "line"


@dataclass(frozen=True)
class Chart:
    """What to plot. Reports draw it as SVG, and Slicer as plot nodes."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]


def css(colour: Sequence[float]) -> str:
    return "#" + "".join(f"{round(part * 255):02x}" for part in colour)


def line(points: Array, colour: str, width: float = 1.5, **attributes: str) -> Html:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    style = {"fill": "none", "vector_effect": "non-scaling-stroke", **attributes}
    return tag("polyline", points=path, stroke=colour, stroke_width=width, **style)


def dots(points: Array, colour: str, size: float = 4) -> Html:
    path = "".join(f"M{x:.1f} {y:.1f}h0" for x, y in points)
    style = {"stroke_linecap": "round", "vector_effect": "non-scaling-stroke"}
    return tag("path", d=path, stroke=colour, stroke_width=size, **style)


def text(x: float, y: float, words: str, colour: str = "#1c2430", **attributes: str | float) -> Html:
    return tag("text", words, x=f"{x:.1f}", y=f"{y:.1f}", fill=colour, **attributes)


def grey(values: Array, low: float, high: float) -> Array:
    scaled = np.clip((values - low) / max(high - low, 1e-9), 0, 1)
    return np.repeat((scaled * 255).astype(np.uint8)[..., None], 3, -1)


def outline(rgb: Array, mask: Array, colour: Sequence[float]) -> None:
    inner = np.zeros_like(mask)
    inner[1:-1, 1:-1] = mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
    rgb[mask & ~inner] = np.multiply(colour, 255)


def diverging(values: Array, limit: float) -> Array:
    """Blue below zero and red above, as RGB from 0 to 255."""
    stops = np.array([[33, 102, 172], [240, 240, 236], [190, 30, 45]])
    channels = [np.interp(np.nan_to_num(values), [-limit, 0, limit], stop) for stop in stops.T]
    return np.stack(channels, -1).astype(np.uint8)


def picture(pixels: Array, height: int, *marks: Html, box: Sequence[float] | None = None) -> Html:
    """A picture under `marks`. They are in its pixels or, with `box` (x, y, width, height), in those units."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "JPEG", quality=88, subsampling=0)
    x, y, wide, high = box or (-0.5, -0.5, pixels.shape[1], pixels.shape[0])
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    image = tag("image", href=source, x=x, y=y, width=wide, height=high, preserveAspectRatio="none")
    size = {"width": round(height * wide / high), "height": height}
    return tag("svg", image, *marks, viewBox=f"{x} {y} {wide} {high}", xmlns="http://www.w3.org/2000/svg", **size)


def chart(plot: Chart, width: int = 340, height: int = 230) -> Html:
    points = [np.column_stack([s.x, s.y]).astype(float) for s in plot.series]
    every = np.concatenate(points)
    low, high = np.nanmin(every, 0), np.nanmax(every, 0)
    margin = np.where(high > low, (high - low) * 0.04, 1)
    low, high = low - margin, high + margin
    named = [series for series in plot.series if series.name]
    left, top, bottom = 48, 20, height - 34

    def place(values: Array) -> Array:
        return (values - low) / (high - low) * [width - left - 8, top - bottom] + [left, bottom]

    middle = {"text_anchor": "middle"}
    parts = [text(left, 12, plot.title, font_weight="bold"), text(width / 2 + 20, height - 5, plot.x_label, **middle)]
    parts.append(text(-(top + bottom) / 2, 10, plot.y_label, transform="rotate(-90)", **middle))
    for value in _ticks(low[0], high[0]):
        ends = place(np.array([[value, low[1]], [value, high[1]]]))
        parts += [line(ends, "#e6e9ee", 1), text(ends[0, 0], bottom + 13, f"{value:zg}", **middle)]
    for value in _ticks(low[1], high[1]):
        ends = place(np.array([[low[0], value], [high[0], value]]))
        parts += [line(ends, "#e6e9ee", 1), text(left - 4, ends[0, 1] + 4, f"{value:zg}", text_anchor="end")]
    for series, values in zip(plot.series, points):
        placed = place(values[np.isfinite(values).all(1)])
        styles = {"dashed": {"stroke_dasharray": "5 3"}, "area": {"fill": series.colour, "opacity": "0.5"}}
        if series.style == "points":
            parts.append(dots(placed, series.colour, 8 if len(placed) < 8 else 3.5))
        else:
            parts.append(line(placed, series.colour, 1.8, **styles.get(series.style, {})))
    for n, series in enumerate(named):
        parts.append(
            text(left + n % 2 * (width - left) / 2, height + 10 + n // 2 * 13, f"■ {series.name}", series.colour)
        )
    return tag("svg", *parts, width=width, height=height + 13 * ((len(named) + 1) // 2) + 2)


def _ticks(low: float, high: float) -> Array:
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    step = steps[steps >= (high - low) / 6][0]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
