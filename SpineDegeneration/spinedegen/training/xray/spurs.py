"""Spurs of known size painted into a film, to test the index and the membership."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from spinedegen.arrays import Array, unit
from spinedegen.radiographs.anatomy import Frame

SUPERSAMPLE = 4
LEAST_CONTRAST = 0.06  # of the film's range, so that the spur can be seen


def paint_spur(array: Array, corners: Array, reach: float, *, lower: bool = True, direction_deg: float = 20) -> None:
    """Add a blunt beak whose tip lies `reach` pixels in front of the line through the front corners."""
    frame = Frame.of(corners)
    corner, other, behind = corners[[3, 0, 2] if lower else [0, 3, 1]]
    away = unit(corner - other)
    outward = unit(-frame.back + away * (frame.back @ away))
    tip = corner + reach * (outward + np.tan(np.radians(direction_deg)) * away)
    blunt = 0.025 * frame.size * away
    beak = np.array(
        [
            corner - 0.24 * frame.size * away - 0.04 * frame.size * outward,
            tip - blunt,
            tip + blunt,
            corner + 0.1 * (behind - corner),
        ]
    )
    low = np.maximum(np.floor(beak.min(0) - 0.2 * frame.size), 0).astype(int)
    high = np.ceil(beak.max(0) + 0.2 * frame.size).astype(int)
    part = array[low[1] : high[1], low[0] : high[0]]
    canvas = PIL.Image.new("F", (part.shape[1] * SUPERSAMPLE, part.shape[0] * SUPERSAMPLE))
    PIL.ImageDraw.Draw(canvas).polygon(((beak - low + 0.5) * SUPERSAMPLE).ravel().tolist(), fill=1)
    share = ndimage.gaussian_filter(np.asarray(canvas.reduce(SUPERSAMPLE)), frame.size / 100)

    def grey(offsets: Array) -> float:
        points = corner + frame.size * (offsets[0][..., None] * outward - offsets[1][..., None] * away)
        return float(np.median(ndimage.map_coordinates(array, points.reshape(-1, 2).T[::-1], order=1, mode="nearest")))

    bone, soft = (grey(np.mgrid[a:b:6j, 0.05:0.3:6j]) for a, b in ((-0.25, -0.05), (0.08, 0.28)))
    inside = grey(np.mgrid[-0.7:-0.1:8j, 0.05:0.5:8j])
    part += share * max(bone - soft, inside - soft, 0.8 * float(part.std()), LEAST_CONTRAST)
