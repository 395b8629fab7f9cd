"""The label values, and what the segmentation network takes and gives."""

import numpy as np

from spinedegen.arrays import Array

CANAL = 100
DISC = 200  # the n-th disc from the lowest is DISC + n, and the vertebra above it is n
MAX_DISCS = 24

PIXEL_MM = 0.8
CONTEXT_MM = 4.0  # the network also sees the slices this far to each side
STRIDE = 32  # its input is a multiple of this, in rows and columns
BACKGROUND_CLASS, VERTEBRA_CLASS, CANAL_CLASS, DISC_CLASS = range(4)
CLASSES = 4
LEVELS = 7  # further outputs count a disc up from the sacrum; the last means "seventh or higher"


def classes_of(labels: Array) -> Array:
    """Label values as the network's classes."""
    table = np.full(256, VERTEBRA_CLASS, np.uint8)
    table[0], table[CANAL], table[CANAL + 1 : DISC + 1] = BACKGROUND_CLASS, CANAL_CLASS, BACKGROUND_CLASS
    table[DISC + 1 :] = DISC_CLASS
    return table[labels]


def with_context(slices: int, spacing_mm: float) -> Array:
    """For each slice, the indices of the three slices that the network sees."""
    step = max(1, round(CONTEXT_MM / spacing_mm))
    return np.clip(np.arange(slices)[:, None] + [-step, 0, step], 0, slices - 1)
