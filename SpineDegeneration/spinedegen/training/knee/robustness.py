"""One knee's estimate after changes that should not matter."""

from dataclasses import replace

import numpy as np

from spinedegen.arrays import Array
from spinedegen.bones import classifier
from spinedegen.bones.analysis import measure
from spinedegen.bones.atlas import Atlas
from spinedegen.bones.convention import BONES
from spinedegen.bones.knee import Knee, load_atlases
from spinedegen.bones.spherical import Pose, encode, sphere_mesh
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.images.resample import LABELS, resample
from spinedegen.meshes import rotation
from spinedegen.modelset import ModelSet

NOISE_MM = (0.25, 0.5, 1.0)


def changed_probabilities(labels: Image, knee: Knee, other: dict[str, Atlas], models: ModelSet) -> dict[str, float]:
    """NaN where the changed knee is refused."""
    changed = {
        name: _probability(own, models) for name, own in _changes(labels, knee.maps["femur"].pose.centre).items()
    }
    maps, rng = knee.relative_maps, np.random.default_rng(0)
    for mm in NOISE_MM:
        noisy = maps + rng.normal(0, mm, maps.shape)
        changed[f"surface noise of {mm} mm"] = classifier.estimate(noisy, models).probability
    return changed | {"another atlas": _with_atlas(knee, other, models)}


def _probability(labels: Image, models: ModelSet) -> float:
    try:
        return measure(labels, models).estimate.probability
    except InputError:
        return np.nan


def _changes(labels: Image, femur_centre: Array) -> dict[str, Image]:
    bones = labels.with_array(labels.array * (labels.array <= len(BONES)))
    turn = rotation(np.radians(15) * np.array([0.6, 0.48, 0.64]))
    grid = Grid.around(bones.cropped(2).grid.corners, turn @ SAGITTAL, np.full(3, 0.8))
    upright = Grid.from_axes(grid.shape, SAGITTAL * grid.spacing, np.zeros(3))
    row, step = labels.grid.to_index(femur_centre)[1], labels.grid.spacing[1]
    return {
        "mirrored": bones.with_array(bones.array[::-1]),
        "turned by 15° and resampled": Image(resample(bones, grid, LABELS).array, upright),
        "less shaft": bones[:, max(0, int(row - 30 / step)) : int(row + 60 / step), :],
    }


def _with_atlas(knee: Knee, other: dict[str, Atlas], models: ModelSet) -> float:
    """Register to another knee, itself brought into the atlas's frame, as the paper's test of its reference does."""
    own, maps = load_atlases(models), []
    for bone, atlas in other.items():
        points = sphere_mesh(atlas.radii).points
        points = points[points[:, 2] > 1 - atlas.shaft_mm][::3]
        frame = own[bone].register(points, Pose(np.zeros(3), np.eye(3), 1), 30)[0]
        pose = atlas.register(knee.surfaces[bone].some_points(4000), knee.maps[bone].pose, 30)[0]
        pose = replace(
            pose,
            centre=pose.to_world(frame.centre * pose.scale),
            axes=pose.axes @ frame.axes,
            scale=pose.scale * frame.scale,
        )
        maps.append(encode(knee.surfaces[bone], pose, own[bone].shaft_mm).relative)
    return classifier.estimate(np.array(maps), models).probability
