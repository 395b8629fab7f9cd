"""Films and their labels as arrays for training, with model-labelled contours where none is given."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.radiographs import outline
from spinedegen.radiographs.anatomy import CENTROID, LEVELS, TUBERCLE, Frame, corners_of
from spinedegen.radiographs.film import Film
from spinedegen.training.cache import pack_pictures, save_arrays
from spinedegen.training.xray.dataset import Case

RAYS = 128
LARGEST_BODY_PIXELS = 130  # larger films are shrunk, as no network sees more detail
SNAP_PIXELS = 64


def snap_contour(film: Film, corners: Array) -> Array:
    """A body's contour from its corners: the strongest smooth edge near the lines between them."""
    frame = Frame.of(corners)
    picture = ndimage.gaussian_filter(film.crop(frame, 2 * SNAP_PIXELS, SNAP_PIXELS), 1.3)
    quad = frame.to_local(corners) * SNAP_PIXELS + SNAP_PIXELS - 0.5
    start = outline.smoothed(outline.resampled(quad, 120), 1.2)
    offsets = np.arange(-9, 3.1, 0.5)
    freedom = np.clip(np.linalg.norm(start[:, None] - quad, axis=2).min(1) / 14, 0.3, 1)[:, None]
    cost = 0.5 * ((offsets + 1.5 * freedom) / (np.where(offsets > 0, 4, 7) * freedom)) ** 2
    return frame.to_picture((outline.snapped(start, picture, offsets, cost, 0.3) + 0.5) / SNAP_PIXELS - 1)


def prepare(cases: list[Case], folds: dict[str, int], path: Path) -> None:
    pictures, fields = [], []
    for case in cases:
        film = case.film()
        own = _labels(case, film)
        sizes = own["frames"][:, 6]
        step = max(1.0, np.median(sizes[sizes > 0]) / LARGEST_BODY_PIXELS) if (sizes > 0).any() else 1.0
        columns, rows = (film.size / step).astype(int)
        pictures.append(np.round(film.window(np.zeros(2), np.eye(2) * step, (rows, columns)) * 255).astype(np.uint8))
        own["corners"] /= step
        own["extra"] /= step
        own["frames"][:, [0, 1, 6]] /= step
        fields.append({**own, "fold": folds[case.subject], "negative": case.negative, "boxed": bool(case.boxes)})
    save_arrays(path, **pack_pictures(pictures), **{name: np.array([f[name] for f in fields]) for name in fields[0]})


def _labels(case: Case, film: Film) -> dict[str, Array]:
    """Per level, NaN where unknown: the corners, the crop's frame, and the contour as radii in that frame."""
    marks = case.marks.mapped(lambda xy: xy * [1, film.aspect])
    corners, frames, radii = (np.full((len(LEVELS), *shape), np.nan, np.float32) for shape in ((4, 2), (7,), (RAYS,)))
    for n, level in enumerate(LEVELS):
        top = {name: xy * [1, film.aspect] for name, xy in case.c2_top.items()} if level == "C2" else {}
        quad = corners_of(level, {**marks.points.get(level, {}), **top})
        if quad is None and level in case.boxes:
            x0, y0, x1, y1 = case.boxes[level]
            front, back = (x1, x0) if case.faces_right else (x0, x1)
            quad = np.array([[front, y0], [back, y0], [back, y1], [front, y1]])
        if quad is None:
            continue
        frame = Frame.of(quad).for_crop(level)
        corners[n], frames[n] = quad, [*frame.centre, *frame.back, *frame.down, frame.size]
        if level != "S1" and not case.boxes:
            contour = marks.contours[level] if level in marks.contours else snap_contour(film, quad)
            x, y = ((outline.resampled(contour, 4 * RAYS) - quad.mean(0)) @ np.column_stack([frame.back, frame.down])).T
            angles = np.linspace(-np.pi, np.pi, RAYS, endpoint=False)
            radii[n] = np.interp(angles, np.arctan2(y, x), np.hypot(x, y) / frame.size, period=2 * np.pi)
    extra = [
        marks.points.get(level, {}).get(name, [np.nan] * 2) for level, name in (("C1", TUBERCLE), ("C2", CENTROID))
    ]
    return {"corners": corners, "frames": frames, "radii": radii, "extra": np.array(extra, np.float32)}
