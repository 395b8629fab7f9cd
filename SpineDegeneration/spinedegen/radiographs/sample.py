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
from spinedegen.radiographs.landmark_files import Marks

SHAPE, MM_PER_PIXEL, WIDTH = (900, 720), 0.27, 66.0
TILTS_DEG = {"C2": 4, "C3": 8, "C4": 12, "C5": 16, "C6": 20, "C7": 24, "T1": 27, "T2": 29}
SPUR_LEVEL = "C5"
# Outlines in a vertebra's frame: back and down, in body widths.
BODY = [
    (-0.47, -0.33),
    (0, -0.37),
    (0.5, -0.4),
    (0.46, 0),
    (0.5, 0.38),
    (0.2, 0.33),
    (-0.15, 0.32),
    (-0.52, 0.42),
    (-0.45, 0),
]
AXIS = [
    (-0.36, -0.3),
    (-0.15, -0.9),
    (0.0, -1.5),
    (0.15, -1.95),
    (0.45, -2.0),
    (0.65, -1.6),
    (0.7, -0.8),
    (0.52, -0.1),
    *BODY[4:8],
]
FACET = [(0.5, -0.55), (0.75, -0.5), (1.3, 0.0), (1.3, 0.85), (1.0, 0.8), (0.5, 0.3)]
PROCESS = [(1.4, 0.1), (1.8, 0.25), (2.4, 0.7), (2.3, 0.95), (1.8, 0.75), (1.45, 0.6)]
ATLAS_FRONT = [(-0.05, -1.85), (-0.3, -1.8), (-0.48, -1.55), (-0.35, -1.3), (-0.12, -1.35)]
ATLAS_BACK = [(0.7, -1.65), (1.7, -1.55), (2.3, -1.6), (2.3, -1.15), (1.7, -1.25), (0.7, -1.35)]
SPUR = [(-0.46, 0.18), (-0.72, 0.44), (-0.71, 0.49), (-0.4, 0.39)]


@dataclass(frozen=True)
class Sample:
    image: Image
    marks: Marks


def generate(seed: int = 0) -> Sample:
    """The patient faces left."""
    frames, centre = {}, np.array([330.0, 270])
    for level, degrees in TILTS_DEG.items():
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        frames[level] = an.Frame(centre, np.array([cos, -sin]), np.array([sin, cos]), WIDTH)
        centre = centre + frames[level].down * WIDTH * 1.0

    def filled(points: Array, blur: float = 1.3) -> Array:
        canvas = PIL.Image.new("F", SHAPE[::-1])
        PIL.ImageDraw.Draw(canvas).polygon(points.round().ravel().tolist(), fill=1)
        return ndimage.gaussian_filter(np.asarray(canvas), blur)

    def bone(frame: an.Frame, shape: list[tuple[float, float]], density: float) -> Array:
        inside = filled(frame.to_picture(np.array(shape)))
        return density * (inside + 1.6 * inside * (1 - ndimage.uniform_filter(inside, 7)))

    def along(back: float) -> Array:
        return np.array([frame.to_picture(np.array([back, 0])) for frame in frames.values()])

    y, x = np.indices(SHAPE)
    array = 0.05 + 0.3 * filled(
        np.vstack([[120, 0], along(-2.2), [330, 900], [720, 900], along(3.6)[::-1], [680, 0]]), 14
    )
    array -= 0.12 * filled(np.vstack([[250, 170], along(-0.85), along(-1.6)[::-1], [180, 190]]), 4)  # the airway
    array += 0.22 * ndimage.gaussian_filter(1.0 * (np.hypot((x - 400) / 300, (y + 60) / 175) < 1), 5)  # the skull
    array += 0.2 * filled(
        np.array([[235, 90], [245, 280], [200, 330], [20, 400], [0, 310], [150, 230], [180, 90]]), 3
    )  # the jaw
    array += 0.28 / (1 + np.exp((770 - y - 0.25 * (x - 400)) / 35))  # the shoulders
    marks = Marks()
    for level, frame in frames.items():
        shape = AXIS if level == "C2" else [*BODY[:7], *SPUR[::-1], BODY[8]] if level == SPUR_LEVEL else BODY
        array += bone(frame, shape, 0.14) + bone(frame, FACET, 0.09) + bone(frame, PROCESS, 0.09)
        for name, n in zip(an.CORNERS, (0, 2, 4, 7)):
            if name in an.POINTS[level]:
                marks.add(level, name, frame.to_picture(np.array(BODY[n])))
    array += bone(frames["C2"], ATLAS_FRONT, 0.15) + bone(frames["C2"], ATLAS_BACK, 0.1)
    rng = np.random.default_rng(seed)
    array *= 1 + 0.12 * ndimage.gaussian_filter(rng.standard_normal(SHAPE), 2) + rng.normal(0, 0.01, SHAPE)
    film = picture(
        (np.clip(array, 0, 1) * 4000).astype(np.uint16), Acquisition(oriented=False), (MM_PER_PIXEL, MM_PER_PIXEL)
    )
    return Sample(film, marks)
