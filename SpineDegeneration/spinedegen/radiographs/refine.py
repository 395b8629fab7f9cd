"""The second stage: one vertebra's points, contour and implants, from crops around it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, sigmoid, softmax
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import outline
from spinedegen.radiographs.anatomy import Frame
from spinedegen.radiographs.film import Film

NETWORK = "landmarker.onnx"
# Crops that differ in shift (back, down), turn and size. Their mean is the result, and their scatter its doubt.
VIEWS = ((0, 0, 0, 1), (0.05, -0.05, 0.08, 1.08), (-0.05, 0.05, -0.08, 0.93))
CONTOUR_POINTS = 96
SDA_RADIUS, SDA_THRESHOLD = 4, 0.25  # pixels of the crop, and the share of the local contrast


@dataclass(frozen=True, eq=False)
class Refined:
    points: Array  # the four corners, the C1 tubercle and the C2 centroid
    doubt: Array  # of each point, as a share of the endplate's length
    contour: Array | None
    implants: Array  # each kind's area, in endplate lengths squared


def refine(film: Film, level: str, corners: Array, models: ModelSet, *, recentre: bool = True) -> Refined:
    if recentre:
        frame = Frame.of(corners).for_crop(level)
        corners = _with_own_corners(level, frame.to_picture(_peaks(_run(film, level, [frame], models))[0][0, :4]))
    base = Frame.of(corners)
    frame = base.for_crop(level)
    frames = [_varied(frame, *view) for view in VIEWS[: 1 if level[0] == "T" and level != "T1" else None]]
    scores = _run(film, level, frames, models)
    local, spread = _peaks(scores)
    found = np.array([own.to_picture(points) for own, points in zip(frames, local)])
    doubt = np.sqrt((spread**2).mean(0) * frame.size**2 + found.var(0).sum(1)) / base.size
    implants = (scores[:, an.IMPLANT_MAPS] > 0).sum((2, 3)).min(0) * (an.CROP_STRIDE / an.BODY_PIXELS) ** 2
    contour = None if level == "S1" else _contour(film, frames, scores[:, an.BODY_MAP], base.centre)
    return Refined(found.mean(0), doubt, contour, implants)


def _with_own_corners(level: str, corners: Array) -> Array:
    if level != "S1":
        return corners
    filled = an.corners_of(level, dict(zip(an.CORNERS[:2], corners)))
    assert filled is not None
    return filled


def _varied(frame: Frame, back: float, down: float, turn: float, scale: float) -> Frame:
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]) @ [frame.back, frame.down]
    return Frame(frame.to_picture(np.array([back, down])), axes[0], axes[1], frame.size * scale)


def _run(film: Film, level: str, frames: list[Frame], models: ModelSet) -> Array:
    crops = np.array([film.crop(frame, an.CROP, an.BODY_PIXELS) for frame in frames])
    return models.run(NETWORK, np.stack([crops, np.full_like(crops, an.crop_hint(level))], 1))


def _peaks(scores: Array) -> tuple[Array, Array]:
    """Each point's expected position in its crop's frame, and the root-mean-square distance from it."""
    cells = (np.arange(scores.shape[2]) * an.CROP_STRIDE + 0.5 - (an.CROP - 1) / 2) / an.BODY_PIXELS
    grid = np.stack(np.meshgrid(cells, cells), -1).reshape(-1, 2)
    chances = softmax(scores[:, an.POINT_MAPS].reshape(len(scores), -1, len(grid)), 2)
    mean = chances @ grid
    return mean, np.sqrt(np.maximum(chances @ (grid**2).sum(1) - (mean**2).sum(2), 0))


def _contour(film: Film, frames: list[Frame], logits: Array, centre: Array) -> Array | None:
    frame, middle = frames[0], (an.CROP - 1) / 2
    at = frame.to_picture((np.moveaxis(np.indices((an.CROP, an.CROP)), 0, -1)[..., ::-1] - middle) / an.BODY_PIXELS)
    share = np.zeros((an.CROP, an.CROP))
    for own, scores in zip(frames, logits):
        cells = (own.to_local(at) * an.BODY_PIXELS + middle - 0.5) / an.CROP_STRIDE
        share += sigmoid(ndimage.map_coordinates(scores, cells.T[::-1], order=1, mode="nearest").T) / len(frames)
    parts = ndimage.label(share > 0.45)[0]
    column, row = np.round(frame.to_local(centre) * an.BODY_PIXELS + middle).astype(int)
    if not parts[row, column] or (parts == parts[row, column]).sum() < 200:
        return None
    contour = outline.smoothed(outline.resampled(outline.traced(parts == parts[row, column]), 2 * CONTOUR_POINTS), 0.9)
    # Statistical dominance marks the cortex whatever the local exposure; the contour may move one pixel to it.
    crop = ndimage.gaussian_filter(film.crop(frame, an.CROP, an.BODY_PIXELS), 0.8)
    dominance = outline.statistical_dominance(
        crop, SDA_RADIUS, SDA_THRESHOLD * (crop - ndimage.uniform_filter(crop, 9)).std()
    )
    offsets = np.linspace(-1, 1, 9)
    contour = outline.snapped(contour, -dominance, offsets, np.tile(0.8 * offsets**2, (len(contour), 1)), 3.0)
    return frame.to_picture((outline.resampled(contour, CONTOUR_POINTS) - middle) / an.BODY_PIXELS)
