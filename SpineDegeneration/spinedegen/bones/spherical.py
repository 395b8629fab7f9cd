"""A bone as a spherical map of distances from its centre, and the way back to 3D."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.bones.surface import Surface
from spinedegen.images.resample import sample
from spinedegen.meshes import Mesh, ring_faces

SIZE = 224
STEP_MM = 0.6
BOUND_CELLS = 28
IMAGENET_MEAN, IMAGENET_SD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@cache
def directions(size: int = SIZE) -> Array:
    """Rows run over the elevation, with the poles on x. Columns run around, and the middle pixel looks along z."""
    steps = (np.arange(size) + 0.5) / size - 0.5
    phi, theta = np.meshgrid(steps * np.pi, steps * 2 * np.pi, indexing="ij")
    return np.stack([np.sin(phi), np.cos(phi) * np.sin(theta), np.cos(phi) * np.cos(theta)], -1)


def cap_radii(shaft_mm: float, size: int = SIZE) -> Array:
    """How far each ray runs to the plane that crops the shaft."""
    return shaft_mm / np.maximum(-directions(size)[..., 2], 1e-9)


def map_position(local: Array, size: int = SIZE) -> Array:
    """The row and column at which each point lies, as (2, n)."""
    phi, theta = (np.arctan2(local[:, 0], np.hypot(local[:, 1], local[:, 2])), np.arctan2(local[:, 1], local[:, 2]))
    return (np.array([phi / np.pi, theta / (2 * np.pi)]) + 0.5) * size - 0.5


def sphere_mesh(radii: Array) -> Mesh:
    size = len(radii)
    return Mesh((directions(size) * radii[..., None]).reshape(-1, 3), ring_faces(size, size))


def shrunk(values: Array, size: int) -> Array:
    """Block means over the last two axes."""
    factor = values.shape[-1] // size
    return values.reshape(*values.shape[:-2], size, factor, size, factor).mean((-3, -1))


@dataclass(frozen=True, eq=False)
class Pose:
    """Where the atlas's frame lies in the patient. The axes are left-handed for a mirrored bone."""

    centre: Array
    axes: Array  # z points at the articular surface
    scale: float  # the bone's size over the atlas's

    def to_local(self, points: Array) -> Array:
        return (points - self.centre) @ self.axes

    def to_world(self, local: Array) -> Array:
        return local @ self.axes.T + self.centre


@dataclass(frozen=True, eq=False)
class SphericalMap:
    radii: Array  # mm, to the outermost surface or to the plane that crops the shaft
    seen: Array  # False where the scan ends before the bone does
    on_bone: Array  # False on that plane
    pose: Pose

    @property
    def seen_radii(self) -> Array:
        """NaN where unseen."""
        return np.where(self.seen, self.radii, np.nan).astype(np.float32)

    @property
    def relative(self) -> Array:
        """Those at the atlas's size."""
        return self.seen_radii / np.float32(self.pose.scale)

    def to_mesh(self, values: dict[str, Array] | None = None, size: int = SIZE) -> Mesh:
        """The bone in the patient again. `values` are maps of any size that divides this one's."""
        local = sphere_mesh(shrunk(self.radii, size))
        spread = {
            name: ndimage.zoom(v, size / len(v), order=1, mode="nearest", grid_mode=True).ravel()
            for name, v in (values or {}).items()
        }
        return Mesh(
            self.pose.to_world(local.points), local.faces[:, :: int(np.sign(np.linalg.det(self.pose.axes)))], spread
        )


def encode(surface: Surface, pose: Pose, shaft_mm: float, size: int = SIZE) -> SphericalMap:
    """March each ray inward to the surface. The shaft is cropped `shaft_mm` behind the centre, at the atlas's size."""
    rays = directions(size).reshape(-1, 3)
    cap = cap_radii(shaft_mm * pose.scale, size).ravel()
    local = pose.to_local(surface.mesh.points)
    local = local[local[:, 2] > -shaft_mm * pose.scale - 2]
    furthest = np.zeros((BOUND_CELLS, BOUND_CELLS))
    np.maximum.at(
        furthest,
        tuple(np.clip(map_position(local, BOUND_CELLS).round(), 0, BOUND_CELLS - 1).astype(int)),
        np.linalg.norm(local, axis=1),
    )
    furthest[furthest == 0] = furthest.max()
    furthest = ndimage.maximum_filter(furthest, 3, mode=("nearest", "wrap"))
    radii = np.minimum(np.kron(furthest, np.ones((size // BOUND_CELLS,) * 2)).ravel() + STEP_MM, cap)

    world = rays @ pose.axes.T

    def field(which: Array, at: Array) -> Array:
        points = pose.centre + world[which] * at[:, None]
        return sample(surface.field, points) * surface.field.grid.contains(points) - 0.5

    active = np.arange(len(rays))
    outside = field(active, radii)
    on_bone = (outside < 0) | (radii < cap)
    active, outside = active[outside < 0], outside[outside < 0]
    while len(active):
        steps = np.where(outside < -0.499, 2.5 * STEP_MM, STEP_MM * np.where(outside < -0.3, 1, 0.6))
        nearer = field(active, radii[active] - steps)
        hit = nearer >= 0
        radii[active] -= steps * np.where(hit, outside / np.minimum(outside - nearer, -1e-9), 1)
        going = ~hit & (radii[active] > STEP_MM)
        active, outside = active[going], nearer[going]
    seen = surface.view.contains(pose.centre + world * (radii + on_bone)[:, None])
    radii, seen, on_bone = (v.reshape(size, size) for v in (np.maximum(radii, STEP_MM), seen, on_bone))
    return SphericalMap(radii, seen, on_bone, pose)


def network_input(maps: Array) -> Array:
    """The paper's input from (…, 1 or 3, row, column): each map over its maximum, then ImageNet's normalisation."""
    scaled = maps / maps.max((-2, -1), keepdims=True)
    return ((scaled - IMAGENET_MEAN[:, None, None]) / IMAGENET_SD[:, None, None]).astype(np.float32)
