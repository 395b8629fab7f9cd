"""A radiograph with square pixels and values from 0 to 1, and windows cut from it at any scale."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import PIL.Image

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.radiographs.anatomy import Frame

SMALLEST_PIXELS = 96


@dataclass(frozen=True, eq=False)
class Film:
    """Positions are in square pixels: the input's, with y multiplied by `aspect`."""

    array: Array
    aspect: float  # a pixel's height over its width
    _levels: list[PIL.Image.Image] = field(default_factory=list)

    @classmethod
    def of(cls, image: Image) -> Film:
        if image.acquisition.modality in ("MR", "CT", "US", "PT", "NM"):
            raise InputError(f"This is not a radiograph: its modality is {image.acquisition.modality}.")
        if image.grid.shape[0] != 1:
            raise InputError("This is a 3D volume, not a radiograph.")
        array = image.array[0]
        if min(array.shape) < SMALLEST_PIXELS:
            raise InputError(f"The picture has {array.shape[1]} × {array.shape[0]} pixels, too few to show a spine.")
        step = max(1, max(array.shape) // 400)
        rows = array[::step]
        low, high = np.percentile([rows[:, ::step], rows[:, ::-step]], [0.1, 99.9])  # the same when mirrored
        if high <= low:
            raise InputError("The picture is blank: nearly all of its pixels have one value.")
        scaled = np.subtract(array, low, dtype=np.float32)
        scaled /= np.float32(high - low)
        return cls(np.clip(scaled, 0, 1, out=scaled), float(image.grid.spacing[1] / image.grid.spacing[2]))

    @property
    def size(self) -> Array:
        return np.array([self.array.shape[1], self.array.shape[0] * self.aspect])

    @property
    def brighter_on_the_right(self) -> bool:
        rows = self.array[:: max(1, len(self.array) // 100)]
        return bool((rows - rows[:, ::-1])[:, rows.shape[1] // 2 :].sum(dtype=float) > 0)

    def contains(self, points: Array) -> Array:
        return np.all((points >= -0.5) & (points <= self.size - 0.5), axis=-1)

    def window(self, corner: Array, steps: Array, shape: tuple[int, int]) -> Array:
        """Pixel (row, column) of the window lies at `corner + column * steps[0] + row * steps[1]`."""
        level = int(np.clip(np.log2(np.linalg.norm(steps[0])) + 0.3, 0, 6))
        if not self._levels:
            self._levels.append(PIL.Image.fromarray(np.ascontiguousarray(self.array)))
        while len(self._levels) <= level:
            self._levels.append(self._levels[-1].reduce(2))
        matrix = steps.T / [[1], [self.aspect]]
        shift = corner / [1, self.aspect] + 0.5 - matrix.sum(1) / 2  # Pillow measures from a pixel's corner
        affine = tuple(np.column_stack([matrix, shift]).ravel() / 2**level)
        return np.asarray(
            self._levels[level].transform(
                shape[::-1], PIL.Image.Transform.AFFINE, affine, PIL.Image.Resampling.BILINEAR
            )
        )

    def crop(self, frame: Frame, pixels: int, body_pixels: float) -> Array:
        """A square around a vertebra, upright and facing left, in which its size is `body_pixels`."""
        corner = frame.to_picture(np.full(2, -(pixels - 1) / 2 / body_pixels))
        return self.window(corner, np.array([frame.back, frame.down]) * frame.size / body_pixels, (pixels, pixels))
