"""From a scan to numbered vertebrae, canal and discs."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, bounding_box, softmax
from spinedegen.discs import convention as c
from spinedegen.discs.labels import number_vertebrae
from spinedegen.discs.levels import count_up, lowest_number
from spinedegen.discs.stack import stack_grid
from spinedegen.errors import InputError
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import NEAREST, for_network, resample
from spinedegen.modelset import ModelSet

NETWORK = "segmenter.onnx"
SEARCH_STEP_MM = 14
COLUMN_MM = np.array([44, 60, 55])  # how far from the discs the spine reaches, along each axis
SAME_DISC_MM = 13
SMALLEST_SECTION_MM2 = 35
UNCERTAIN = "It is uncertain which disc is L5-S1, as with a transitional vertebra. Check the levels."
NOT_A_SPINE = "No lumbar spine was found. The scan must be a sagittal MRI that shows at least two discs."


@dataclass(frozen=True)
class Segmentation:
    labels: Image
    sacrum_in_view: bool  # if so, label 201 is L5-S1
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Found:
    voxels: Array  # (n, 3) indices

    @property
    def centre(self) -> Array:
        return self.voxels.mean(0)


def segment(scan: Image, models: ModelSet) -> Segmentation:
    """Segment a scan that is reoriented to sagittal."""
    intensities = scan.intensity_range()
    whole = stack_grid(scan.grid)
    grid = whole[_find_column(scan, whole, intensities, models)]
    slices = for_network(scan, grid, intensities)
    scores = np.stack([_run(slices[three], models) for three in c.with_context(len(slices), grid.spacing[0])])
    probabilities = softmax(scores[:, : c.CLASSES], 1)
    classes = probabilities.argmax(1)

    discs = _find_discs(classes, probabilities[:, c.DISC_CLASS], grid)
    middles = [
        d.voxels[abs(d.voxels[:, 0] - np.percentile(d.voxels[:, 0], 50, method="lower")) * grid.spacing[0] < 5]
        for d in discs
    ]
    votes = np.array([softmax(scores[k, c.CLASSES :, j, i], 1).mean(0) for k, j, i in map(np.transpose, middles)])
    centres = grid.to_world(np.array([disc.centre for disc in discs]))
    counts = count_up(centres)
    room_mm = (whole.shape[1] - whole.to_index(centres[0])[1]) * c.PIXEL_MM
    first, confidence = lowest_number(counts, votes, room_mm)
    in_view = first is not None
    numbers = np.minimum(counts + (first or 1), c.MAX_DISCS)
    warnings = []
    if in_view and confidence < 0.85:
        warnings.append(UNCERTAIN)

    coarse = np.zeros(grid.shape, np.uint8)
    for number, disc in zip(numbers, discs):
        coarse[tuple(disc.voxels.T)] = c.DISC + number
    for label, which in ((1, c.VERTEBRA_CLASS), (c.CANAL, c.CANAL_CLASS)):
        coarse[_near_column(classes == which, coarse > 0)] = label
    labels = _on_scan(number_vertebrae(Image(coarse, grid)), probabilities, scan)
    return Segmentation(labels, in_view, tuple(warnings))


def _run(three_slices: Array, models: ModelSet) -> Array:
    _, rows, columns = three_slices.shape
    padded = np.pad(three_slices, ((0, 0), (0, -rows % c.STRIDE), (0, -columns % c.STRIDE)))
    return models.run(NETWORK, padded[None])[0, :, :rows, :columns]


def _find_column(scan: Image, whole: Grid, intensities: tuple[float, float], models: ModelSet) -> tuple[slice, ...]:
    """Look at single slices from the middle outward, until they stop showing more of the discs."""
    count = whole.shape[0]
    if count == 1:
        return (slice(None),) * 3
    step = max(1, round(SEARCH_STEP_MM / whole.spacing[0]))
    seen: dict[int, Array] = {}
    for index in sorted(range(count // 2 % step, count, step), key=lambda k: abs(k - count // 2)):
        best = max(seen, key=lambda k: len(seen[k]), default=index)
        if seen and len(seen[best]) * c.PIXEL_MM**2 > 400 and abs(index - best) > step:
            continue
        one = for_network(scan, whole[index : index + 1, :, :], intensities)
        discs = _run(one[[0, 0, 0]], models)[: c.CLASSES].argmax(0) == c.DISC_CLASS
        parts = ndimage.label(discs)[0]
        pixels = np.argwhere(discs & (np.bincount(parts.ravel()) * c.PIXEL_MM**2 > SMALLEST_SECTION_MM2)[parts])
        seen[index] = np.insert(pixels, 0, index, axis=1)
    voxels = np.concatenate(list(seen.values())).astype(float)
    if not len(voxels):
        raise InputError(NOT_A_SPINE)
    voxels[:, 0] = voxels[:, 0].mean()
    box = whole.box_around(whole.to_world(voxels), COLUMN_MM)
    # Little lies in front of the discs. Keep the width just under a multiple of the network's stride.
    front = box[2].start + int(max(0, voxels[:, 2].min() - box[2].start - 16 / c.PIXEL_MM))
    return box[0], box[1], slice(front, front + -((front - box[2].stop) // c.STRIDE) * c.STRIDE)


def _find_discs(classes: Array, probability: Array, grid: Grid) -> list[_Found]:
    """The discs from the lowest up: groups of disc voxels that lie against a vertebra."""
    parts, _ = ndimage.label(classes == c.DISC_CLASS, np.ones((3, 3, 3)))
    pieces = [
        np.argwhere(parts[box] == n) + [part.start for part in box]
        for n, box in enumerate(ndimage.find_objects(parts), 1)
    ]
    discs: list[_Found] = []
    for piece in sorted(pieces, key=len, reverse=True):
        offsets = [abs(piece.mean(0) - disc.centre) * grid.spacing for disc in discs]
        same = [n for n, offset in enumerate(offsets) if offset[1] < SAME_DISC_MM]
        # Beside the waist of a vertebra, a dark vessel can look like a small disc between two real ones.
        dwarfed = any(o[1] < 27 and len(piece) < 0.25 * len(d.voxels) for o, d in zip(offsets, discs))
        if same and max(offsets[same[0]]) < 28:
            discs[same[0]] = _Found(np.concatenate([discs[same[0]].voxels, piece]))
        elif not same and not dwarfed:
            discs.append(_Found(piece))
    discs = [disc for disc in discs if _is_disc(disc, classes, probability)]
    discs = [disc for disc in discs if not _is_stray(disc, discs, grid)]
    widths = [np.hypot(*np.ptp(disc.voxels[:, 1:], axis=0)) * c.PIXEL_MM for disc in discs]
    if len(discs) < 2 or max(widths) < 24:
        raise InputError(NOT_A_SPINE)
    return sorted(discs, key=lambda disc: -disc.centre[1])


def _is_disc(disc: _Found, classes: Array, probability: Array) -> bool:
    k, j, i = disc.voxels.T
    reach = round(14 / c.PIXEL_MM)
    beside = [classes[k, np.clip(j + step, 0, classes.shape[1] - 1), i] for step in (-reach, reach)]
    return bool(
        np.bincount(k).max() * c.PIXEL_MM**2 > SMALLEST_SECTION_MM2
        and probability[k, j, i].mean() > 0.72
        and max(np.mean(side == c.VERTEBRA_CLASS) for side in beside) > 0.25
    )


def _is_stray(disc: _Found, discs: list[_Found], grid: Grid) -> bool:
    """Beside a larger disc, as between two spinous processes; or small, and more than a vertebra from every other."""
    larger = [abs(disc.centre - other.centre) * grid.spacing for other in discs if len(other.voxels) > len(disc.voxels)]
    if any(down < 35 and back > 38 for _, down, back in larger):
        return True
    away = [np.linalg.norm((disc.centre - other.centre) * grid.spacing) for other in discs if other is not disc]
    return bool(min(away, default=0) > 52 and len(disc.voxels) < 0.4 * np.median([len(d.voxels) for d in discs]))


def _near_column(mask: Array, column: Array) -> Array:
    """The mask without specks, and without parts that lie in front of the column, or far above or below it."""
    parts, _ = ndimage.label(mask)
    _, rows, columns = bounding_box(column)
    margin, sizes = round(10 / c.PIXEL_MM), np.bincount(parts.ravel())
    keep = sizes > max(20, 0.01 * sizes[1:].max(initial=0))
    keep &= np.isin(np.arange(len(keep)), parts[:, max(0, rows.start - margin) : rows.stop + margin, columns.start :])
    return mask & keep[parts]


def _on_scan(coarse: Image, probabilities: Array, scan: Image) -> Image:
    """Labels on the scan's grid, with borders from the interpolated probabilities."""
    grid = coarse.grid
    used = tuple(slice(max(0, s.start - 2), s.stop + 2) for s in bounding_box(coarse.array > 0))
    box = scan.grid.box_around(grid[used].corners, grid.spacing / 2)
    target = scan.grid[box]
    classes = c.classes_of(coarse.array[used])
    fine, best, rest = (
        np.zeros(target.shape, np.uint8),
        np.zeros(target.shape, np.float32),
        np.ones(target.shape, np.float32),
    )
    for which in range(1, c.CLASSES):
        own = ndimage.maximum_filter(np.where(classes == which, coarse.array[used], 0), (3, 5, 5))
        own = np.where(classes == which, coarse.array[used], own)
        share = resample(Image(probabilities[:, which][used] * (own > 0), grid[used]), target, extend=True).array
        numbers = resample(Image(own, grid[used]), target, NEAREST, extend=True).array
        np.copyto(fine, numbers, where=share > best)
        np.maximum(best, share, out=best)
        rest -= share
    labels = np.zeros(scan.grid.shape, np.uint8)
    labels[box] = fine * (best > rest)
    return Image(labels, scan.grid)
