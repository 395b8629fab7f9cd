"""The maps that knees get from the segmenter's outline, which is smoother than their own mask."""

import random
from itertools import repeat
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.bones.knee import encode_knee, load_atlases
from spinedegen.bones.segment import segment
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.modelset import ModelSet
from spinedegen.training.parallel import map_cases

VOLUMES = "volumes.npz"
PER_PROCESS = 35


def resegmented_maps(work: Path, indices: list[int], folder: Path, seed: int) -> list[Array | None]:
    """For these prepared volumes: their own scan or a synthetic one, segmented and encoded. None where refused."""
    parts = np.array_split(indices, 2 * -(-len(indices) // (2 * PER_PROCESS))) if indices else []
    return [
        own for part in map_cases(_some, repeat(work / VOLUMES), parts, repeat(folder), repeat(seed)) for own in part
    ]


def _some(prepared: Path, indices: Array, folder: Path, seed: int) -> list[Array | None]:
    import torch

    from spinedegen.training.knee.synthesis import Synthesiser, acquire

    source, models = Synthesiser(prepared), ModelSet.load("knee", folder)
    found: list[Array | None] = [None] * len(indices)
    for n, index in enumerate(indices.tolist()):
        random.seed(seed + index)
        torch.manual_seed(seed + index)
        signal = source.anatomy(index, tuple(source.labels.shape[1:]), moved=False)[0]
        array = acquire(signal, thick=False).cpu().numpy() ** 2
        try:
            labels = segment(Image(array, Grid.from_axes(array.shape, SAGITTAL, np.zeros(3))), models)
            found[n] = encode_knee(labels, load_atlases(models)).relative_maps
        except InputError:
            continue
    return found
