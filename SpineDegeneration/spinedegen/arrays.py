"""Array helpers and the one array alias."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def unit(vectors: Array) -> Array:
    """Scale vectors along the last axis to length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def bounding_box(mask: Array) -> tuple[slice, ...]:
    """The smallest box that holds a mask that is not empty."""
    axes = range(mask.ndim)
    used = [np.flatnonzero(mask.any(axis=tuple(a for a in axes if a != axis))) for axis in axes]
    return tuple(slice(int(indices[0]), int(indices[-1]) + 1) for indices in used)


def window(array: Array, start: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """Cut a window from the last axes, with zeros where it reaches past the array."""
    result = np.zeros(array.shape[: -len(shape)] + shape, array.dtype)
    source: list[Any] = []
    target: list[Any] = []
    for first, size, limit in zip(start, shape, array.shape[-len(shape) :]):
        low = max(first, 0)
        high = max(min(first + size, limit), low)
        source.append(slice(low, high))
        target.append(slice(low - first, high - first))
    result[(..., *target)] = array[(..., *source)]
    return result


def softmax(scores: Array, axis: int) -> Array:
    raised = np.exp(scores - scores.max(axis, keepdims=True))
    return raised / raised.sum(axis, keepdims=True)


def sigmoid(scores: Array | float) -> Array:
    return 0.5 + 0.5 * np.tanh(np.asarray(scores) / 2)
