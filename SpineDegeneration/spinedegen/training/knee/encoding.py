"""The maps of a data set's knees."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.bones.convention import BONES
from spinedegen.bones.knee import encode_knee, load_atlases
from spinedegen.bones.segment import segment
from spinedegen.bones.spherical import encode
from spinedegen.errors import InputError
from spinedegen.images.read import read_image
from spinedegen.meshes import rotation
from spinedegen.modelset import ModelSet
from spinedegen.training.knee.dataset import Case

TURN_DEG = 5


def encode_case(case: Case, folder: Path, turned: bool) -> list[Array]:
    """One (bones, 224, 224) array per view that is not refused; with `turned`, two more about the leg's axis."""
    models = ModelSet.load("knee", folder)
    atlases = load_atlases(models)
    maps: list[Array | list[Array]] = []
    for view in range(max(len(case.labels), 1)):
        try:
            labels = case.read(view) if case.labels else segment(read_image(case.image or ""), models)
            knee = encode_knee(labels.reoriented(), atlases)
        except InputError:
            continue
        maps.append(knee.relative_maps)
        for degrees in (-TURN_DEG, TURN_DEG) if turned else ():
            turn = rotation(np.radians(degrees) * knee.maps["femur"].pose.axes[:, 2])
            poses = {bone: replace(own.pose, axes=turn @ own.pose.axes) for bone, own in knee.maps.items()}
            maps.append([encode(knee.surfaces[bone], poses[bone], atlases[bone].shaft_mm).relative for bone in BONES])
    return [np.array(own, np.float32) for own in maps]
