"""Training slices, each pixel with the classes that its labels still allow."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, window
from spinedegen.discs import convention as c
from spinedegen.discs.stack import stack_grid
from spinedegen.images.image import Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import LABELS, for_network, resample
from spinedegen.training.cache import pack_pictures, save_arrays
from spinedegen.training.discs.dataset import Case

CANVAS = (400, 320)
BACKGROUND, VERTEBRA, CANAL, DISC = (1 << n for n in range(c.CLASSES))
ANY = BACKGROUND | VERTEBRA | CANAL | DISC
NO_DISC = ANY & ~DISC


def prepare(cases: list[Case], folds: dict[str, int], path: Path) -> None:
    parts: dict[str, list] = {}
    first = 0
    for case in cases:
        scan = case.read().reoriented()
        grid = stack_grid(scan.grid)
        slices = for_network(scan, grid, scan.intensity_range())
        allowed, levels = _targets(case, scan, grid)
        known = np.argwhere((levels > 0).any(0))
        row, column = (known.min(0) + known.max(0)) / 2 if len(known) else np.array(grid.shape[1:]) / 2
        start = [
            int(np.clip(middle - size / 2, min(0, (whole - size) // 2), max(whole - size, (whole - size) // 2)))
            for middle, size, whole in zip((row, column), CANVAS, grid.shape[1:])
        ]
        slices, allowed, levels = (window(a, tuple(start), CANVAS) for a in (slices, allowed, levels))
        count = len(slices)
        fields = {
            "images": np.round(slices * 255).astype(np.uint8),
            "allowed": np.where(allowed == 0, BACKGROUND, allowed).astype(np.uint8),
            "levels": np.minimum(levels, c.LEVELS).astype(np.uint8),
            "context": c.with_context(count, grid.spacing[0]) + first,
            "centre": np.tile([row - start[0], column - start[1]], (count, 1)),
            "kind": np.full(count, case.kind),
            "fold": np.full(count, folds[case.subject]),
            "share": np.full(count, 1 / count),
        }
        for name, values in fields.items():
            parts.setdefault(name, []).append(values)
        first += count
    arrays = {name: np.concatenate(values) for name, values in parts.items()}
    save_arrays(path, **pack_pictures(arrays.pop("images")), **arrays)


def _targets(case: Case, scan: Image, grid: Grid) -> tuple[Array, Array]:
    """Allowed classes as bits, and each disc's count from the sacrum (0 where unknown)."""
    if case.labels is None:
        if case.boxes:
            return _from_boxes(case.boxes, scan.grid, grid)
        fill = BACKGROUND if case.kind == "not-a-spine-mri" else ANY
        return np.full(grid.shape, fill, np.uint8), np.zeros(grid.shape, np.uint8)
    given = read_image(case.labels, case.mm_per_pixel)
    labels = resample(given.with_array(given.array.astype(np.uint8)), grid, LABELS).array
    if case.kind == "bodies":
        return _from_bodies(labels, grid)
    levels = np.where(labels > c.DISC, labels - c.DISC, 0)
    allowed = (1 << c.classes_of(labels)).astype(np.uint8)
    if case.kind == "discs":
        allowed[levels == 0] = NO_DISC
        allowed[:, : max(0, np.flatnonzero(levels.any((0, 2)))[0] - int(12 / c.PIXEL_MM))] = ANY
    return allowed, levels


def _from_boxes(boxes: dict[int, list[float]], source: Grid, grid: Grid) -> tuple[Array, Array]:
    allowed, levels = np.full(grid.shape, NO_DISC, np.uint8), np.zeros(grid.shape, np.uint8)
    rows, columns = np.ogrid[: grid.shape[1], : grid.shape[2]]
    for number, (x0, y0, x1, y1) in sorted(boxes.items()):
        low, high = grid.to_index(source.to_world(np.array([[0, y0, x0], [0, y1, x1]])))[:, 1:]
        (row, column), (height, width) = (low + high) / 2, (high - low) / 2
        allowed[0, (abs(rows - row) < height + 6) & (abs(columns - column) < width + 8)] = ANY
        levels[0, ((rows - row) / height) ** 2 + ((columns - column) / width) ** 2 < 0.5] = number
    allowed[:, : max(0, int(low[0]))] = ANY  # discs above the highest box have none
    return allowed, levels


def _from_bodies(labels: Array, grid: Grid) -> tuple[Array, Array]:
    """Bodies numbered from L5. The core of the gap between two of them is a disc."""
    bodies = labels > 0
    reach = np.ones((1, int(22 / c.PIXEL_MM), 1), bool)
    levels = np.zeros(labels.shape, np.uint8)
    for number in range(2, int(labels.max()) + 1):
        pair = (labels == number) | (labels == number - 1)
        closed = ndimage.minimum_filter(ndimage.maximum_filter(pair, footprint=reach), footprint=reach)
        below = np.maximum.accumulate(labels == number, axis=1)
        above = np.maximum.accumulate((labels == number - 1)[:, ::-1], axis=1)[:, ::-1]
        levels[closed & below & above & ~bodies] = number
    levels[~ndimage.binary_erosion(levels > 0, np.ones((1, 3, 5)))] = 0
    away_mm = ndimage.distance_transform_edt(~(bodies | (levels > 0)), grid.spacing)
    behind = np.maximum.accumulate(bodies.any(0), axis=1)
    allowed = np.where(away_mm > 7, NO_DISC, ANY).astype(np.uint8)
    rows = np.flatnonzero(bodies.any((0, 2)))
    in_front = ~ndimage.maximum_filter1d(behind, len(reach[0]), axis=0)
    allowed[((away_mm > 7) & in_front) | (away_mm > 65)] = BACKGROUND
    lowest = np.argwhere(labels == 1).mean(0)
    allowed[(away_mm < 20) & (np.arange(labels.shape[1])[:, None] > lowest[1])] = ANY  # L5-S1
    allowed[:, : rows[0] + 8] = ANY
    allowed[ndimage.binary_erosion(bodies, np.ones((1, 5, 5)))] = VERTEBRA
    allowed[levels > 0] = DISC
    return allowed, levels
