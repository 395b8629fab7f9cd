"""The second stage: one vertebra's points, contour and implants, from crops around it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, sigmoid, softmax
from spinedegen.errors import NotMeasurable
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import outline
from spinedegen.radiographs.anatomy import Frame
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.osteophytes import measure_osteophytes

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
    index_doubt: float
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
    share, points = _body_share(frames, scores[:, an.BODY_MAP]), found.mean(0)
    if level == "S1" or (contour := _traced(share > 0.48, _to_crop(frame, base.centre))) is None:
        return Refined(points, doubt, None, np.inf, implants)
    index_doubt = (
        0.0 if level[0] == "T" else _index_doubt(level, share, _to_crop(frame, points[:4]).clip(0, an.CROP - 1))
    )
    return Refined(points, doubt, _on_cortex(film, frame, contour), index_doubt, implants)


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


def _body_share(frames: list[Frame], logits: Array) -> Array:
    """How likely each pixel of the first crop is bone, over all views."""
    at = _from_crop(frames[0], np.moveaxis(np.indices((an.CROP, an.CROP)), 0, -1)[..., ::-1])
    cells = [(_to_crop(frame, at) - 0.5) / an.CROP_STRIDE for frame in frames]
    return np.mean(
        [
            sigmoid(ndimage.map_coordinates(own, xy.T[::-1], order=1, mode="nearest").T)
            for own, xy in zip(logits, cells)
        ],
        axis=0,
    )


def _to_crop(frame: Frame, points: Array) -> Array:
    return frame.to_local(points) * an.BODY_PIXELS + (an.CROP - 1) / 2


def _from_crop(frame: Frame, pixels: Array) -> Array:
    return frame.to_picture((pixels - (an.CROP - 1) / 2) / an.BODY_PIXELS)


def _traced(mask: Array, centre: Array) -> Array | None:
    parts = ndimage.label(mask)[0]
    column, row = np.round(centre).astype(int)
    if not parts[row, column] or (parts == parts[row, column]).sum() < 200:
        return None
    return outline.smoothed(outline.resampled(outline.traced(parts == parts[row, column]), 2 * CONTOUR_POINTS), 0.9)


def _on_cortex(film: Film, frame: Frame, contour: Array) -> Array:
    """Statistical dominance marks the cortex whatever the local exposure; the contour may move one pixel to it."""
    crop = ndimage.gaussian_filter(film.crop(frame, an.CROP, an.BODY_PIXELS), 0.8)
    dominance = outline.statistical_dominance(
        crop, SDA_RADIUS, SDA_THRESHOLD * (crop - ndimage.uniform_filter(crop, 9)).std()
    )
    offsets = np.linspace(-1, 1, 9)
    contour = outline.snapped(contour, -dominance, offsets, np.tile(0.8 * offsets**2, (len(contour), 1)), 3.0)
    return _from_crop(frame, outline.resampled(contour, CONTOUR_POINTS))


def _index_doubt(level: str, share: Array, corners: Array) -> float:
    """How far the osteophyte index differs between a generous outline and a cautious one."""
    indices = []
    for least in (0.25, 0.75):
        if (contour := _traced(share > least, corners.mean(0))) is None:
            return np.inf
        try:
            own = measure_osteophytes(corners, contour)
        except NotMeasurable:
            return np.inf
        indices.append((own.inferior if level == "C2" else own.larger).ori)
    return indices[0] - indices[1]
