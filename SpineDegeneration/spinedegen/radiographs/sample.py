"""A drawn lateral neck film, with known corners and one osteophyte."""

from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.images.image import Acquisition, Image
from spinedegen.images.read import picture
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import outline
from spinedegen.radiographs.landmark_files import Marks

SHAPE, MM_PER_PIXEL, WIDTH = (900, 720), 0.27, 66.0
TILTS_DEG = {"C2": 4, "C3": 8, "C4": 12, "C5": 16, "C6": 20, "C7": 24, "T1": 27, "T2": 29}
SPUR_LEVEL = "C5"
# fmt: off
# Outlines in a vertebra's frame: back and down, in body widths.
BODY = [(-0.44, -0.3), (0, -0.4), (0.5, -0.42), (0.48, 0), (0.52, 0.38),
        (0.2, 0.35), (-0.15, 0.35), (-0.5, 0.42), (-0.48, 0)]
SPUR = [(-0.4, 0.41), (-0.76, 0.53), (-0.77, 0.43), (-0.5, 0.2)]
AXIS = [(-0.42, -0.3), (-0.25, -0.75), (-0.08, -1.1), (-0.05, -1.7), (0.2, -1.95),
        (0.5, -1.75), (0.55, -1.1), (0.62, -0.5), *BODY[3:]]
AXIS_ARCH = [(0.1, -0.85), (0.7, -0.85), (1.3, -0.5), (1.3, 0.65), (1.0, 0.6), (0.55, 0.1), (0.1, -0.2)]
AXIS_PROCESS = [(1.3, -0.45), (1.8, -0.5), (2.5, -0.25), (2.7, 0.3), (2.2, 0.5), (1.5, 0.35)]
ATLAS_FRONT = [(-0.12, -1.8), (-0.35, -1.8), (-0.55, -1.5), (-0.4, -1.2), (-0.15, -1.2)]
ATLAS_SIDE = [(-0.15, -1.7), (0.4, -1.6), (0.95, -1.8), (0.9, -1.1), (0.3, -0.95), (-0.15, -1.1)]
ATLAS_BACK = [(0.8, -1.45), (1.5, -1.35), (2.0, -1.5), (2.3, -1.3), (2.1, -0.95), (1.5, -1.1), (0.8, -1.2)]
FACET = [(0.45, -0.5), (0.72, -0.55), (1.3, 0.05), (1.25, 0.65), (1.0, 0.62), (0.55, 0.2)]
PROCESS = [(1.25, 0.05), (1.7, 0.15), (2.2, 0.55), (2.15, 0.8), (1.7, 0.7), (1.3, 0.55)]
JAW = [(255, 60), (262, 200), (245, 290), (180, 335), (10, 410), (0, 310), (140, 235), (185, 170), (200, 70)]
# fmt: on


@dataclass(frozen=True)
class Sample:
    image: Image
    marks: Marks


def _filled(points: Array, blur: float = 1.5, rounding: float = 1.2) -> Array:
    canvas, rounded = PIL.Image.new("F", SHAPE[::-1]), outline.smoothed(outline.resampled(points, 120), rounding)
    PIL.ImageDraw.Draw(canvas).polygon(rounded.round().ravel().tolist(), fill=1)
    shape = np.array(canvas)
    low, high = np.maximum(rounded.min(0) - 4 * blur, 0).astype(int), (rounded.max(0) + 4 * blur).astype(int)
    near = shape[low[1] : high[1], low[0] : high[0]]
    near[:] = ndimage.gaussian_filter(near, blur)
    return shape


def _bone(frame: an.Frame, shape: list, density: float, rounding: float = 3) -> Array:
    inside = _filled(frame.to_picture(np.array(shape)), rounding=rounding)
    return density * (0.25 * inside + 3.5 * inside * (1 - inside))


def generate(seed: int = 0) -> Sample:
    """The patient faces left."""
    frames, centre = {}, np.array([330.0, 270])
    for level, degrees in TILTS_DEG.items():
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        frames[level] = an.Frame(centre, np.array([cos, -sin]), np.array([sin, cos]), WIDTH)
        centre = centre + frames[level].down * WIDTH * 1.02

    def along(back: float) -> Array:
        return np.array([frame.to_picture(np.array([back, 0])) for frame in frames.values()])

    y, x = np.indices(SHAPE)
    face = [[20, -40], [-40, 430], [120, 400]]
    array = 0.05 + 0.3 * _filled(
        np.vstack([face, along(-2.2)[3:], [330, 940], [760, 940], along(3.9)[::-1], [740, -40]]), 14
    )
    array -= 0.1 * _filled(np.vstack([[270, 150], along(-0.8), along(-1.5)[::-1], [200, 170]]), 4)  # the airway
    array += 0.28 / (1 + np.exp((np.hypot((x - 430) / 300, (y + 40) / 175) - 1) * 25))  # the skull
    array += 0.16 * _filled(np.array(JAW), 3)
    array += 0.3 / (1 + np.exp((700 - y - 0.35 * (x - 400)) / 40))  # the shoulders
    marks, bones = Marks(), np.zeros(SHAPE)
    for n, (level, frame) in enumerate(frames.items()):
        shape = AXIS if level == "C2" else [*BODY[:7], *SPUR, BODY[8]] if level == SPUR_LEVEL else BODY
        process = np.subtract(PROCESS, [1.25, 0]) * [np.clip(0.3 * n + 0.2, 1, 1.5), 1] + [1.25, 0]
        parts = (AXIS_ARCH, AXIS_PROCESS) if level == "C2" else (FACET, process)
        bones += (_bone(frame, shape, 0.11, 1.5) + sum(_bone(frame, part, 0.07) for part in parts)) * (
            0.7 if level[0] == "T" else 1
        )
        if level == SPUR_LEVEL:  # dense new bone
            bones += 0.07 * _filled(frame.to_picture(np.array(SPUR)))
        for name, corner in zip(an.CORNERS, (0, 2, 4, 7)):
            if name in an.POINTS[level]:
                marks.add(level, name, frame.to_picture(np.array(BODY[corner])))
    bones += sum(
        _bone(frames["C2"], part, density)
        for part, density in ((ATLAS_FRONT, 0.12), (ATLAS_SIDE, 0.06), (ATLAS_BACK, 0.09))
    )
    rng = np.random.default_rng(seed)
    array += bones * (1 + 0.9 * ndimage.gaussian_filter(rng.standard_normal(SHAPE), 2))
    array += 0.15 * ndimage.gaussian_filter(rng.standard_normal(SHAPE), 7) * array + rng.normal(0, 0.014, SHAPE)
    film = picture(
        (np.clip(array, 0, 1) * 4000).astype(np.uint16), Acquisition(oriented=False), (MM_PER_PIXEL, MM_PER_PIXEL)
    )
    return Sample(film, marks)
