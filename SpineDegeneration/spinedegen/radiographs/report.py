"""The files of a radiograph result."""

from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import PIL.Image
import PIL.ImageDraw

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.segmentation import BONE_COLOUR, VERTEBRA, Segment
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import overlay
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.landmark_files import write_markups
from spinedegen.radiographs.result import Vertebra, XrayResult
from spinedegen.radiographs.visits import course_charts
from spinedegen.reports import drawing, folder, page
from spinedegen.reports.report import Files, write_report
from spinedegen.reports.scan_files import Saving, scan_files
from spinedegen.reports.tidy import tidy_rows

NOTE = (
    "The corner analysis sees new bone of any kind; it is no diagnosis. A spur along the spine suggests a "
    "syndesmophyte, and one that points outward an osteophyte. It was never validated on patients with syndesmophytes."
)


def write_result(result: XrayResult, out: Path | str, *, dicom: bool = False, **saving: Unpack[Saving]) -> None:
    if not result.marks.points:
        raise InputError("The film has no landmarks.")
    content, film = result.to_dict(), Film.of(result.image)
    rows = [row for row in tidy_rows(content) if not row["level"] or row["value"] not in (None, "")]
    picture = annotated(result, film)
    scale = f"Scale: {content['scale_source'] or 'none'}. Posture: {content['posture']}."
    body = [page.row(page.figure(picture, scale), page.table(result.summary()))]
    if close_ups := [_close_up(result, film, v) for v in result.vertebrae if v.osteophytes or v.shape]:
        body += [page.tag("h2", "Vertebrae"), page.row(*close_ups), page.tag("p", NOTE)]
    body += [page.tag("h2", "Discs"), page.table(page.worded(result.segments))]
    if result.course:
        charts = map(drawing.chart, course_charts(result.course))
        body += [page.tag("h2", "Course"), page.row(*charts), page.table(page.worded(result.course))]
    files: Files = {
        **scan_files(content, *_segmentation(result), result.image.acquisition, picture, dicom),
        folder.LANDMARKS: partial(write_markups, result.marks, result.image.grid),
    }
    write_report(out, "Lateral radiograph", content, rows, body, files, **saving)


def _segmentation(result: XrayResult) -> tuple[Image, list[Segment]]:
    """Bodies numbered from C2 = 2."""
    grid = result.image.grid
    canvas = PIL.Image.new("L", (grid.shape[2], grid.shape[1]))
    segments = []
    for level, contour in result.marks.contours.items():
        label = an.LEVELS.index(level) + 2
        PIL.ImageDraw.Draw(canvas).polygon(contour.round().ravel().tolist(), fill=label)
        segments.append(Segment(label, level, BONE_COLOUR, VERTEBRA))
    return Image(np.asarray(canvas)[None], grid.flat()), segments


def _view(film: Film, low: Array, high: Array, height: int, marks: list[page.Html]) -> page.Html:
    step = (high - low)[1] / height / 1.5
    columns, rows = np.ceil((high - low) / step).astype(int)
    pixels = film.window(low + step / 2, np.eye(2) * step, (rows, columns))
    shown = drawing.grey(pixels, *np.percentile(pixels[::4, ::4], [0.5, 99.8]))[..., 0]
    return drawing.picture(shown, height, *marks, box=(*low, columns * step, rows * step))


def _lines(strokes: list[overlay.Stroke], width: float = 1.4) -> list[page.Html]:
    return [drawing.line(stroke.points, drawing.css(stroke.colour), width) for stroke in strokes]


def annotated(result: XrayResult, film: Film, height: int = 860) -> page.Html:
    spine = result.spine
    points = np.array([xy for own in spine.points.values() for xy in own.values()])
    margin = np.ptp(points, axis=0).max() * np.array([0.25, 0.12]) + 20
    low, high = np.maximum(points.min(0) - margin, -0.5), np.minimum(points.max(0) + margin, film.size - 0.5)
    letter = (high - low)[1] / height * 15
    marks = [
        drawing.line(np.vstack([c, c[:1]]) * [1, film.aspect], "#7fe0a0", 0.8) for c in result.marks.contours.values()
    ]
    marks += [
        *_lines(overlay.balance_strokes(result) + overlay.index_strokes(result)),
        drawing.dots(points, "#ff5050", 3.5),
    ]
    for level, own in spine.points.items():
        x, y = np.mean(list(own.values()), axis=0)
        marks.append(drawing.text(x, y + letter / 3, level, "#ffe14d", font_size=letter, text_anchor="middle"))
    return _view(film, low, high, height, marks)


def _close_up(result: XrayResult, film: Film, vertebra: Vertebra) -> page.Html:
    contour = result.marks.contours[vertebra.level] * [1, film.aspect]
    middle, reach = (contour.min(0) + contour.max(0)) / 2, 0.8 * np.ptp(contour, axis=0).max()
    marks = [drawing.line(np.vstack([contour, contour[:1]]), "#7fe0a0", 0.7)]
    marks += _lines(overlay.index_strokes(result, vertebra.level), 0.8) + _lines(
        overlay.sinquad_strokes(result, vertebra.level), 1.8
    )
    notes = [vertebra.level]
    if vertebra.ori is not None:
        notes.append(f"Index {vertebra.ori:.2f}" if vertebra.ori else "No osteophyte found")
    if shape := vertebra.shape:
        marks.append(drawing.dots(shape.path[shape.description.switches], "#ff3030", 5))
        angles = [f"{'α' if name == 'alpha' else 'β'} {angle:.0f}°" for name, (_, angle) in shape.angles.items()]
        notes += [
            ", ".join([f"Key {shape.description.key}", *angles]),
            f"{str(vertebra.finding).capitalize()} ({shape.membership:.2f})",
        ]
    if direction := vertebra.to_dict()["spur_direction"]:
        notes.append(f"Spur: {direction}")
    return page.figure(_view(film, middle - reach, middle + reach, 200, marks), ". ".join(notes) + ".")
