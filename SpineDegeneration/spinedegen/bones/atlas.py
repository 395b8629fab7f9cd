"""A bone's mean shape, and registration to it by iterative closest points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from spinedegen.arrays import Array, unit
from spinedegen.bones.spherical import Pose, directions, encode, sphere_mesh
from spinedegen.bones.surface import Surface
from spinedegen.meshes import rotation

SIZE = 112
NO_SHAFT = 1e4
FADE_MM = 5  # points count less and less toward the crop, so that the shaft's length cannot matter


@dataclass(frozen=True, eq=False)
class Atlas:
    radii: Array
    shaft_mm: float = NO_SHAFT

    @classmethod
    def of(cls, surface: Surface, pose: Pose, shaft_mm: float = NO_SHAFT) -> Atlas:
        return cls(encode(surface, pose, shaft_mm, SIZE).radii, shaft_mm)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], name: str) -> Atlas:
        return cls(arrays[f"{name}_radii"].astype(float), float(arrays[f"{name}_shaft_mm"]))

    def to_arrays(self, name: str) -> dict[str, Array]:
        return {f"{name}_radii": self.radii.astype(np.float32), f"{name}_shaft_mm": np.array(self.shaft_mm)}

    @cached_property
    def _surface(self) -> tuple[cKDTree, Array]:
        mesh = sphere_mesh(self.radii)
        keep = mesh.points[:, 2] > 0.5 - self.shaft_mm
        # Where the map jumps from one part of the bone to another, there is no surface.
        keep &= abs((mesh.normals * directions(len(self.radii)).reshape(-1, 3)).sum(1)) > 0.2
        return cKDTree(mesh.points[keep], balanced_tree=False, compact_nodes=False), mesh.normals[keep]

    def register(self, points: Array, start: Pose, rounds: int) -> tuple[Pose, float]:
        """Point-to-plane ICP: the bone moves rigidly, and the atlas is scaled to it. Also the mean distance left."""
        tree, normals = self._surface
        pose, distance = start, np.inf
        for _ in range(rounds):
            local = pose.to_local(points) / pose.scale
            local = local[local[:, 2] > -self.shaft_mm]
            if len(local) < 20:
                return pose, np.inf
            apart, nearest = tree.query(local, eps=0.2)
            normal = normals[nearest]
            errors = ((local - tree.data[nearest]) * normal).sum(1)
            fade = np.minimum((local[:, 2] + self.shaft_mm) / FADE_MM, 1)
            distance = float(np.average(np.minimum(apart, 5), weights=fade))
            weights = fade / (1 + (apart / max(2.0, 1.5 * distance)) ** 2)
            jacobian = np.column_stack([normal, np.cross(local, normal), (local * normal).sum(1) - errors])
            weighted = jacobian.T * weights
            normal_matrix = weighted @ jacobian
            step = -np.linalg.solve(normal_matrix + 0.003 * np.diag(np.diag(normal_matrix)), weighted @ errors)
            axes, scale = (pose.axes @ rotation(step[3:6]).T, float(np.clip(pose.scale / (1 + step[6]), 0.4, 2.5)))
            pose = Pose(pose.centre - axes @ step[:3] * scale, axes, scale)
            if np.linalg.norm(step * [1, 1, 1, 30, 30, 30, 30]) < 0.01:
                break
        return pose, distance


def facing_axes(pole: Array, toward: Array, *, mirrored: bool = False) -> Array:
    """A map's axes, from the direction of its poles and that of its middle."""
    z = unit(toward - pole * (toward @ pole))
    return np.column_stack([pole * (-1 if mirrored else 1), np.cross(z, pole), z])
