"""Building the mean atlas of each bone."""

from dataclasses import replace
from itertools import repeat

import numpy as np

from spinedegen.arrays import Array
from spinedegen.bones import knee
from spinedegen.bones.atlas import NO_SHAFT, SIZE, Atlas
from spinedegen.bones.convention import BONES
from spinedegen.bones.spherical import SphericalMap, cap_radii, encode
from spinedegen.errors import InputError
from spinedegen.training.knee.dataset import Case
from spinedegen.training.parallel import map_cases

KNEES = 40


def of_one_knee(case: Case) -> dict[str, Atlas]:
    surfaces = knee.read_surfaces(case.read())
    poses = knee.first_poses({name: s.some_points(9000) for name, s in surfaces.items()}, mirrored=case.side == "right")
    shafts = {name: knee.CROP_MM[name] - knee.CENTRE_MM[name] for name in knee.CROP_MM}
    atlases = {name: Atlas.of(surfaces[name], poses[name], shafts.get(name, NO_SHAFT)) for name in BONES}
    return {name: replace(atlas, radii=atlas.radii / poses[name].scale) for name, atlas in atlases.items()}


def _registered(case: Case, atlases: dict[str, Atlas]) -> dict[str, SphericalMap] | None:
    try:
        surfaces = knee.read_surfaces(case.read())
        poses = knee.register_knee(surfaces, atlases)[2]
    except InputError:
        return None
    return {name: encode(surfaces[name], poses[name], atlases[name].shaft_mm, SIZE) for name in BONES}


def build(cases: list[Case]) -> dict[str, Atlas]:
    """From one healthy knee of known side: register the others, take their mean, and do so again."""
    healthy = [case for case in cases if not case.outcome]
    first = next((case for case in healthy if case.side), None)
    if first is None:
        raise InputError("The atlas needs at least one healthy knee whose side is given in the cases table.")
    atlases = of_one_knee(first)
    for count in (KNEES // 3, KNEES // 3, KNEES):
        maps = [own for own in map_cases(_registered, healthy[:count], repeat(atlases)) if own]
        for name, atlas in atlases.items():
            size = np.mean([own[name].pose.scale for own in maps] or [1])  # the atlas has the mean size
            radii = size * np.nanmean([atlas.radii, *(own[name].relative for own in maps)], 0)
            atlases[name] = replace(atlas, radii=np.minimum(radii, cap_radii(atlas.shaft_mm, SIZE)))
    return atlases


def to_arrays(atlases: dict[str, Atlas], case: Case) -> dict[str, Array]:
    """With how the bones of one knee lie against its femur, from which the sample is drawn."""
    poses = knee.register_knee(knee.read_surfaces(case.read()), atlases)[2]
    femur = poses["femur"]
    arrays: dict[str, Array] = {}
    for name, atlas in atlases.items():
        arrays |= atlas.to_arrays(name)
        arrays[f"{name}_centre"] = femur.to_local(poses[name].centre) / femur.scale
        arrays[f"{name}_axes"] = femur.axes.T @ poses[name].axes
    return arrays
