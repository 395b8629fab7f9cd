"""A drawn lumbar T2 scan whose discs come from the shape model."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from spinedegen.discs import convention as c
from spinedegen.discs import shape_model
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.meshes import Mesh, rotation
from spinedegen.modelset import ModelSet

# From L5-S1 upward: the tilt in degrees, the first shape mode, and the nucleus's signal (fluid is 1).
DISCS = ((33, -0.8, 0.45), (15, 1.4, 0.1), (2, -0.8, 0.42), (-7, -0.6, 0.6), (-12, -0.2, 0.62), (-14, 0.3, 0.62))
STEP_MM = 35.0
FAT, MUSCLE, MARROW, DARK = 0.85, 0.16, 0.4, 0.05


@dataclass(frozen=True)
class Sample:
    image: Image
    discs: Image  # the labels that were drawn


def generate(seed: int = 0) -> Sample:
    model = shape_model.ShapeModel.from_arrays(ModelSet.load("discs").arrays(shape_model.FILE))
    grid = Grid.from_axes((17, 370, 256), SAGITTAL * [4, 0.75, 0.75], np.array([-32, -92, 200]))
    # The spine's axis, by the distance `s` up it from L5-S1.
    s = np.arange(-130, 240, 0.25)
    tilt = np.radians(np.interp(s, [-130, -35, *np.arange(len(DISCS)) * STEP_MM], [40, 58, *(d[0] for d in DISCS)]))
    axis = np.cumsum(np.column_stack([-np.sin(tilt), np.cos(tilt)]), 0) * 0.25
    axis -= axis[np.searchsorted(s, 0)]
    plane = grid.to_world(np.moveaxis(np.indices((1, *grid.shape[1:])), 0, -1))[0, ..., 1:]
    nearest = cKDTree(axis).query(plane)[1]
    up = s[nearest]
    back = ((plane - axis[nearest]) * np.stack([np.cos(tilt), np.sin(tilt)], -1)[nearest]).sum(-1)
    left = (np.arange(grid.shape[0]) * 4.0 - 32)[:, None, None]
    rng = np.random.default_rng(seed)

    def texture(size: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(rng.standard_normal(grid.shape, np.float32), (size / 5, size, size * 0.7))
        return noise / noise.std()

    array = MUSCLE * np.exp(0.2 * texture(4)) * np.where(back < 0, 0.7, 1)
    skin = plane[..., 0] - 84 - np.clip(25 - plane[..., 1], 0, 60) * 0.2
    array[:, skin > -16] = FAT
    array[:, skin > 0] = 0
    taper = np.interp(up, [-120, -45, 0, 240], [0.2, 0.55, 1, 0.85])
    phase = (up % STEP_MM) / STEP_MM
    waist = taper * (1 - 0.1 * np.sin(np.pi * phase) * (up > 0))
    radius = (abs(left / 23) ** 3 + abs(back / 17.5) ** 3) ** (1 / 3) / waist
    array[radius < 1.1] = DARK * 2
    array[radius < 1] = MARROW
    array[(radius < 1) & (up < -10) & (abs(up % 28 - 27) < 1)] = DARK * 2  # the sacrum's remnant discs
    arch = ((back - 50) / 17) ** 4 + (((phase + 0.5 + (back - 50) / 110) % 1 - 0.5) / 0.3) ** 4 + (left / 5.5) ** 2
    array[(arch < 1.8) & (up > -5)] = DARK
    array[(arch < 1) & (up > -5)] = 0.65 * MARROW
    canal = np.hypot(left / 10, (back - 19 * taper - 7.5) / 7) / np.clip((up + 55) / 45, 0.01, 1)
    array[canal < 1.15] = DARK * 3
    array[canal < 1] = 1
    array[
        np.hypot(left / 4, (back - 19 * taper - 9.5) / np.interp(up, [-20, 120, 190], [0.3, 2, 3.5]))
        < np.minimum(1, 4 - 4 * canal)
    ] = 0.45

    labels = np.zeros(grid.shape, np.uint8)
    for n, (degrees, thinning, nucleus) in enumerate(DISCS):
        axes = rotation(np.radians([degrees, 0, 0])) @ SAGITTAL
        points = model.shape(np.array([thinning])) * [1.1, 1, 1] * (1.06 - 0.025 * n) @ axes.T + [
            0,
            *axis[np.searchsorted(s, n * STEP_MM)],
        ]
        inside = Mesh(points, shape_model.FACES).fill(grid)
        array[ndimage.binary_dilation(inside, np.ones((1, 3, 3)))] = DARK
        core = np.clip(3 - 3.6 * np.hypot(left / 30, (back - 1) / 17.5), 0, 1)
        array[inside] = 0.1 + (nucleus - 0.1) * core[inside]
        labels[inside] = c.DISC + n + 1
    array = ndimage.gaussian_filter(array * (1 + 0.06 * texture(1.2)), (0, 0.7, 0.7))
    array = abs(array + rng.normal(0, 0.012, grid.shape)) * 800
    return Sample(Image(array.astype(np.int16), grid), Image(labels, grid))
