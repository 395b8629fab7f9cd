"""The active shape model: search along the normals, then move only as the modes allow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spinedegen.arrays import Array, unit
from spinedegen.discs.section import Frame
from spinedegen.discs.shape_model import ANGLES, AROUND, FACES, RADII, ShapeModel
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import sample
from spinedegen.meshes import Mesh, rotation

# For points and their normals: how far along each normal the border lies, and how sure that is (0 to 1).
Search: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]

STEP_MM = 0.5
PROFILE_MM = np.arange(-4, 4.1, 2 * STEP_MM)
LIMIT_SD = 4.0
# Points that share a grey-level profile: the endplates' middles and edges, and the back, sides and front.
_sector = np.digitize(-np.cos(ANGLES), [-0.6, 0.5])
PROFILE_GROUPS = np.append(np.where(RADII[:, None] == 1, 2 + _sector, RADII[:, None] > 0.7), [0, 0])
assert len(PROFILE_GROUPS) == len(RADII) * AROUND + 2


@dataclass(frozen=True, eq=False)
class Fit:
    frame: Frame
    scale: float
    weights: Array  # of the modes, in standard deviations

    def mesh(self, model: ShapeModel) -> Mesh:
        return Mesh(self.frame.points(*(self.scale * model.shape(self.weights)).T), FACES)


def start_at(model: ShapeModel, frame: Frame, width_mm: float) -> Fit:
    """The mean disc, as wide as given, with its mid-sagittal section centred in the frame."""
    return Fit(frame, width_mm / np.ptp(model.mean[abs(model.mean[:, 0]) < 1, 2]), np.zeros(len(model.modes)))


def fit(model: ShapeModel, start: Fit, search: Search, view: Grid, noise_mm: float, rounds: int = 10) -> Fit:
    """Points outside the field of view find no border: the modes and the start place them."""
    # What the start is trusted to: shift in mm, turn in radians, the logarithm of the size, then the modes.
    trust = np.concatenate([[1.5, 4, 4], [0.15, 0.04, 0.06], [0.1], np.ones(len(model.modes))]) ** -2
    state = np.concatenate([np.zeros(7), start.weights])
    current = start
    for _ in range(rounds):
        mesh = current.mesh(model)
        normals = mesh.normals
        offsets, certainty = search(mesh.points, normals)
        weights = certainty * in_view(view, mesh.points) / (noise_mm**2 + 0.15 * offsets**2)
        arms, turned = (mesh.points - current.frame.origin) @ start.frame.axes, normals @ start.frame.axes
        by_mode = current.scale * (model.modes * (normals @ current.frame.axes)).sum(2).T
        jacobian = np.column_stack([turned, np.cross(arms, turned), (arms * turned).sum(1), by_mode])
        weighted = jacobian.T * weights
        state = state + np.linalg.solve(weighted @ jacobian + np.diag(trust), weighted @ offsets - trust * state)
        state[7:] = np.clip(state[7:], -LIMIT_SD, LIMIT_SD)
        frame = Frame(start.frame.points(*state[:3]), start.frame.axes @ rotation(state[3:6]))
        current = Fit(frame, start.scale * np.exp(state[6]), state[7:])
    return current


def in_view(view: Grid, points: Array) -> Array:
    """A single slice shows the points within 3 mm of it."""
    reach = np.where(np.array(view.shape) == 1, 3 / view.spacing, 0.1)
    index = view.to_index(points)
    return np.all((index >= -reach) & (index <= np.array(view.shape) - 1 + reach), axis=1)


def mask_search(mask: Image, reach_mm: float = 6) -> Search:
    """Finds where a normal leaves the mask."""
    shares = mask.with_array(mask.array.astype(np.float32))
    steps = np.arange(-reach_mm, reach_mm + 0.1, STEP_MM)

    def search(points: Array, normals: Array) -> tuple[Array, Array]:
        along = sample(shares, points[:, None] + normals[:, None] * steps[:, None]) - 0.5
        leaves = (along[:, :-1] >= 0) & (along[:, 1:] < 0)
        at = steps[:-1] + STEP_MM * along[:, :-1] / np.maximum(along[:, :-1] - along[:, 1:], 1e-6)
        nearest = np.where(leaves, abs(at), np.inf).argmin(1)
        found = leaves.any(1)
        return np.where(found, at[np.arange(len(at)), nearest], 0), found.astype(float)

    return search


def profiles(image: Image, points: Array, normals: Array, reach_mm: float) -> tuple[Array, Array]:
    """The candidate offsets, and at each the grey levels along the normal: (points, offsets, samples)."""
    span = reach_mm + PROFILE_MM[-1]
    steps = np.arange(-span, span + 0.1, STEP_MM)
    along = np.sqrt(np.maximum(sample(image, points[:, None] + normals[:, None] * steps[:, None]), 0))
    windows = sliding_window_view(along, 2 * len(PROFILE_MM) - 1, axis=1)[..., ::2]
    return np.arange(-reach_mm, reach_mm + 0.1, STEP_MM), windows / (along.mean() + 1e-6)


def border_scores(windows: Array, arrays: dict[str, Array]) -> Array:
    """The log odds that each profile is centred on the disc's border, from two Gaussian profile models."""
    scores = np.zeros(windows.shape[:2])
    for sign, name in ((-0.5, "border"), (0.5, "elsewhere")):
        offsets = windows - arrays[f"{name}_mean"][PROFILE_GROUPS, None]
        scores += sign * (offsets @ arrays[f"{name}_precision"][PROFILE_GROUPS] * offsets).sum(2)
    return np.clip(scores, -8, 6)


def image_search(image: Image, arrays: dict[str, Array], reach_mm: float) -> Search:
    """Finds the profile along a normal that looks most like a disc's border."""

    def search(points: Array, normals: Array) -> tuple[Array, Array]:
        steps, windows = profiles(image, points, normals, reach_mm)
        scores = border_scores(windows, arrays) - (steps / reach_mm) ** 2
        return steps[scores.argmax(1)], 1 / (1 + np.exp(-scores.max(1) - 1))

    return search


def fit_from_point(model: ShapeModel, arrays: dict[str, Array], image: Image, start: Fit) -> Fit:
    """Fit to the image from several starts around a point in the disc, and keep the best."""

    def evidence(candidate: Fit) -> float:
        mesh = candidate.mesh(model)
        scores = border_scores(profiles(image, mesh.points, mesh.normals, 0)[1], arrays)[:, 0]
        away = np.linalg.norm((candidate.frame.origin - start.frame.origin) @ start.frame.axes / [8, 5, 14])
        return float(scores[in_view(image.grid, mesh.points)].mean() - away**2)

    fits = []
    for tilt in (-0.2, 0, 0.2):
        for back in (-4, 4):
            axes = start.frame.axes @ rotation(unit(np.array([1.0, 0, 0])) * tilt)
            moved = replace(start, frame=Frame(start.frame.points(0, 0, back), axes))
            fits.append(fit(model, moved, image_search(image, arrays, 4), image.grid, 2.0, 5))
    return fit(model, max(fits, key=evidence), image_search(image, arrays, 2), image.grid, 1.5, 5)
