"""The statistical shape model of a disc: corresponding points, Procrustes alignment and PCA."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs.section import Frame
from spinedegen.images.image import Image
from spinedegen.images.resample import sample
from spinedegen.meshes import Mesh, align, ring_faces

FILE = "shape.npz"
AROUND = 32
# Rings from the upper endplate's centre over the rim to the lower's: the share of the radius, and the side.
RADII = np.array([0.22, 0.45, 0.66, 0.83, 0.94, 1, 0.94, 0.83, 0.66, 0.45, 0.22])
SIDES = np.sign(np.arange(len(RADII)) - len(RADII) // 2)
ANGLES = np.arange(AROUND) * 2 * np.pi / AROUND  # from the back, toward the left
RING_POINTS = len(RADII) * AROUND
UPPER_POLE, LOWER_POLE = RING_POINTS, RING_POINTS + 1
MODES = 14

_ring, _next = np.arange(AROUND), (np.arange(AROUND) + 1) % AROUND
FACES = np.concatenate(
    [
        ring_faces(len(RADII), AROUND),
        np.column_stack([np.full(AROUND, UPPER_POLE), _ring, _next]),
        np.column_stack([np.full(AROUND, LOWER_POLE), *(RING_POINTS - AROUND + i for i in (_next, _ring))]),
    ]
)[:, ::-1]
MIRRORED = np.append((np.arange(len(RADII))[:, None] * AROUND + -_ring % AROUND).ravel(), [UPPER_POLE, LOWER_POLE])


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Shapes are in a disc's frame (left, down, back), at the mean's size in millimetres."""

    mean: Array  # (points, 3)
    modes: Array  # (modes, points, 3), each one standard deviation long

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> ShapeModel:
        return cls(arrays["mean"].astype(float), arrays["modes"].astype(float))

    def shape(self, weights: Array) -> Array:
        return self.mean + np.tensordot(weights, self.modes[: len(weights)], 1)

    def project(self, points: Array) -> Array:
        """b = Pᵀ(x − x̄) after alignment, in standard deviations."""
        flat = self.modes.reshape(len(self.modes), -1)
        return flat @ (_aligned(points, self.mean) - self.mean).ravel() / (flat**2).sum(1)

    def placed_like(self, weights: Array, points: Array) -> Mesh:
        """The shape with these weights, at the position and size of a fitted disc."""
        matrix, shift = align(self.shape(self.project(points)), points, scaled=True)
        return Mesh(self.shape(weights) @ matrix.T + shift, FACES)


def corresponding_points(mask: Image, frame: Frame) -> Array:
    """A whole disc's surface in its frame: each point at a fixed angle and share of the disc's radius."""
    smooth = mask.with_array(mask.array.astype(np.float32))
    radius, down = np.arange(0, 42, 0.4), np.arange(-14, 14.01, 0.4)
    left, back = np.sin(ANGLES), np.cos(ANGLES)
    rays = frame.points(np.outer(left, radius)[..., None], down, np.outer(back, radius)[..., None])
    shares = sample(smooth, rays) * mask.grid.contains(rays)
    outline = (shares.max(2) >= 0.5).sum(1) * 0.4
    thickness = shares.sum(2) * 0.4
    middle = (shares * down).sum(2) * 0.4 / np.maximum(thickness, 1e-6)
    rings = np.empty((len(RADII), AROUND, 3))
    for n in range(AROUND):
        at = RADII * outline[n]
        level = np.interp(np.minimum(at, outline[n] - 0.6), radius, middle[n])
        rings[:, n] = np.column_stack(
            [at * left[n], level + SIDES * np.interp(at, radius, thickness[n]) / 2, at * back[n]]
        )
    poles = [[0, middle[0, 0] + side * thickness[0, 0] / 2, 0] for side in (-1, 1)]
    return np.concatenate([rings.reshape(-1, 3), poles])


def build(shapes: Array) -> ShapeModel:
    """The model of shapes given in their own frames, and of their mirror images."""
    shapes = np.concatenate([shapes, shapes[:, MIRRORED] * [-1, 1, 1]])
    start = shapes.mean(0) - shapes.mean((0, 1))
    mean = start
    for _ in range(4):
        aligned = np.array([_aligned(shape, mean) for shape in shapes])
        mean = _aligned(aligned.mean(0), start)
    _, singular, directions = np.linalg.svd((aligned - mean).reshape(len(shapes), -1), full_matrices=False)
    modes = (directions * singular[:, None] / np.sqrt(len(shapes) - 1)).reshape(-1, *mean.shape)
    # Left and right are unknown in much of the data, so the symmetric modes, which ignore them, come first.
    symmetric = (modes * modes[:, MIRRORED] * [-1, 1, 1]).sum((1, 2)) > 0
    first = np.flatnonzero(symmetric)[:3]
    modes = modes[[*first, *np.setdiff1d(np.arange(MODES), first)][:MODES]]
    thickening = (modes[:, :RING_POINTS, 1] * np.repeat(SIDES, AROUND)).sum(1)
    return ShapeModel(mean, modes * np.where(thickening > 0, -1, 1)[:, None, None])  # positive is thinner


def _aligned(points: Array, mean: Array) -> Array:
    """Procrustes into the mean's tangent space."""
    matrix, shift = align(points, mean, scaled=True)
    moved = points @ matrix.T + shift - mean.mean(0)
    centred = mean - mean.mean(0)
    return moved * (centred**2).sum() / (moved * centred).sum() + mean.mean(0)
