"""Working with a label map of the spine: its discs, its vertebra numbers and its segments."""

import re
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, bounding_box, unit
from spinedegen.discs import convention as c
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.segmentation import BONE_COLOUR, VERTEBRA, Segment

GRADE_COLOURS = {
    None: (0.55, 0.75, 0.85),
    1: (0.10, 0.60, 0.35),
    2: (0.55, 0.80, 0.35),
    3: (1.00, 0.85, 0.25),
    4: (0.98, 0.55, 0.20),
    5: (0.85, 0.18, 0.18),
}
CANAL_COLOUR = (0.35, 0.55, 0.95)
STRAY_MM = 16
SPINOUS_DROP_MM = 14  # a vertebra's arch lies about this far below its body


def boxes_by_label(labels: Array) -> dict[int, tuple[slice, ...]]:
    if not labels.any():
        return {}
    used = bounding_box(labels > 0)
    return {
        label: tuple(slice(part.start + at.start, part.stop + at.start) for part, at in zip(box, used))
        for label, box in enumerate(ndimage.find_objects(labels[used]), 1)
        if box
    }


def disc_masks(labels: Image) -> dict[int, Image]:
    """Each disc's mask, by number, cut from a sagittal label map with a margin and without stray specks."""
    masks = {}
    for label, box in boxes_by_label(labels.array).items():
        if label > c.DISC:
            part = labels[labels.grid.box_around(labels.grid[box].corners, np.maximum(labels.grid.spacing, 5))]
            pieces, count = ndimage.label(mask := part.array == label, np.ones((3, 3, 3)))
            if count > 1:
                rows = np.array(ndimage.center_of_mass(mask, pieces, range(1, count + 1)))[:, 1]
                sizes = np.bincount(pieces.ravel())[1:]
                near = abs(rows - rows[sizes.argmax()]) * labels.grid.spacing[1] < STRAY_MM
                if sizes[~near].sum() > 0.25 * sizes.max():
                    raise InputError(f"Label {label} covers several discs. Give each its own: 201, 202, … upward.")
                mask = np.append(False, near)[pieces]
            masks[label - c.DISC] = part.with_array(mask)
    if not masks:
        raise InputError("The segmentation has no discs. Label them 201, 202, … from the lowest.")
    return masks


def centre_of(mask: Image) -> Array:
    return mask.grid.to_world(np.argwhere(mask.array).mean(0))


def number_vertebrae(labels: Image) -> Image:
    """Give each vertebra of a sagittal label map the number of the disc below it."""
    masks = disc_masks(labels)
    numbers = np.arange(min(masks), max(masks) + 1)
    found = np.array([centre_of(mask) for mask in masks.values()])
    centres = np.column_stack([np.interp(numbers, list(masks), axis) for axis in found.T])
    up = unit(np.gradient(centres, axis=0)) if len(centres) > 1 else -labels.grid.axes[None, :, 1]
    back = np.cross(up, labels.grid.axes[:, 0])
    result = labels.array.copy()
    for k, plane in enumerate(labels.array):
        pieces, count = ndimage.label((plane > 0) & (plane < c.CANAL))
        j, i = np.nonzero(pieces)
        piece = pieces[j, i] - 1
        points = labels.grid.to_world(np.column_stack([np.full(len(j), k), j, i]))
        heights = points @ up.T - (centres * up).sum(1)
        nearest = abs(heights).argmin(1)
        depth = ((points - centres[nearest]) * back[nearest]).sum(1)
        heights += np.clip(depth - 25, 0, SPINOUS_DROP_MM)[:, None]
        own = np.maximum(numbers[0] - 1 + (heights > 0).sum(1), 1)
        # A piece that lies mostly at one level is all of that vertebra; fused ones stay split.
        votes = np.zeros((count, numbers[-1] + 1))
        np.add.at(votes, (piece, own), 1)
        clear = votes.max(1) > 0.7 * votes.sum(1)
        result[k, j, i] = np.where(clear[piece], votes.argmax(1)[piece], own)
    return labels.with_array(result)


def segments(present: list[int], levels: Mapping[int, str], grades: Mapping[int, int | None]) -> list[Segment]:
    """Names, colours and SNOMED codes for the labels. `levels` and `grades` go by disc number."""
    listed = []
    for label in present:
        if label > c.DISC:
            number = label - c.DISC
            name = f"Disc {number}" + (f" ({levels[number]})" if number in levels else "")
            listed.append(Segment(label, name, GRADE_COLOURS[grades.get(number)], ("360499006", "Intervertebral disc")))
        elif label == c.CANAL:
            listed.append(Segment(label, "Spinal canal", CANAL_COLOUR, ("61853006", "Spinal canal")))
        elif label < c.CANAL:
            name = f"Vertebra {label}" + (f" ({levels[label].split('-')[0]})" if label in levels else "")
            listed.append(Segment(label, name, BONE_COLOUR, VERTEBRA))
    return listed


def label_named(name: str) -> int | None:
    """The label of a segment that a user added and named, such as "Disc 3"."""
    if match := re.match(r"(disc|vertebra)[ _]?(\d\d?)\b", name.strip(), re.IGNORECASE):
        return int(match[2]) + (c.DISC if match[1].lower() == "disc" else 0)
    return c.CANAL if "canal" in name.lower() else None
