"""A drawn knee MRI whose bones are the atlas's."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.bones.atlas import facing_axes
from spinedegen.bones.convention import BONES
from spinedegen.bones.knee import ATLAS, load_atlases
from spinedegen.bones.spherical import Pose, map_position
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.modelset import ModelSet

FAT, MARROW, MUSCLE, CARTILAGE, CORTEX = 0.8, 0.72, 0.25, 0.38, 0.05


@dataclass(frozen=True)
class Sample:
    image: Image
    bones: Image


def generate(seed: int = 0) -> Sample:
    """A left knee with bright marrow."""
    models = ModelSet.load("knee")
    grid = Grid.from_axes((112, 136, 136), SAGITTAL, np.array([-56.0, -72, 55]))
    points = grid.to_world(np.indices(grid.shape).reshape(3, -1).T)
    femur = facing_axes(np.array([1.0, 0, 0]), np.array([0, 0, -1.0]))
    labels = np.zeros(grid.shape, np.uint8)
    for name, atlas in load_atlases(models).items():
        arrays = models.arrays(ATLAS)
        local = Pose(femur @ arrays[f"{name}_centre"], femur @ arrays[f"{name}_axes"], 1).to_local(points)
        beyond = np.maximum(2 - atlas.shaft_mm - local[:, 2], 0)  # the shaft is the last section, tapering
        local[:, 2] += beyond
        local[:, :2] *= 1 + np.tanh(beyond / 35)[:, None] * [0.7, 0.35]
        radii = ndimage.map_coordinates(atlas.radii, map_position(local, len(atlas.radii)), order=1, mode="nearest")
        labels[(np.linalg.norm(local, axis=1) < radii).reshape(grid.shape)] = BONES[name]
    left, back, up = points.T.reshape(3, *grid.shape)
    bone = ndimage.gaussian_filter((labels > 0).astype(np.float32), 1)
    near = [ndimage.gaussian_filter((labels == n).astype(np.float32), 3) for n in BONES.values()]
    leg = np.hypot(left / 54, (back + 2) / 62)
    array = np.where((leg < 0.85) & ((back > 24) | (abs(up + 20) > 55)), MUSCLE, FAT) * (leg < 1)
    array[near[0] * (near[1] + near[2]) > 0.002] = CARTILAGE
    array[bone > 0.3] = CORTEX
    array[bone > 0.6] = MARROW
    noise = np.random.default_rng(seed).normal(0, 0.02, grid.shape)
    return Sample(
        Image((abs(ndimage.gaussian_filter(array, 0.6) + noise) * 900).astype(np.int16), grid), Image(labels, grid)
    )
