"""All prepared films on the training device, read at any positions."""

from pathlib import Path

import numpy as np
import PIL.Image
import torch
from torch import Tensor

from spinedegen.training.cache import unpack_pictures
from spinedegen.training.loop import DEVICE

HALVINGS = 4


class Bank:
    def __init__(self, path: Path, left_out: int | None) -> None:
        arrays = np.load(path)
        own = arrays["fold"] != left_out
        pictures = [PIL.Image.fromarray(p) for p, keep in zip(unpack_pictures(arrays), own) if keep]
        levels = [np.asarray(picture.reduce(2**n)) for picture in pictures for n in range(HALVINGS)]
        self.pixels = torch.from_numpy(np.concatenate([level.ravel() for level in levels])).to(DEVICE)
        self.shapes = torch.tensor([level.shape for level in levels], device=DEVICE)
        self.starts = self.shapes.prod(1).cumsum(0) - self.shapes.prod(1)
        self.corners, self.frames, self.radii, self.extra, self.negative, self.boxed = (
            torch.from_numpy(arrays[name][own]).to(DEVICE)
            for name in ("corners", "frames", "radii", "extra", "negative", "boxed")
        )
        self.labelled = self.frames[..., 0].isfinite()

    def read(self, film: Tensor, xy: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """Values from 0 to 1 at (batch, 2, row, column), and whether each position lies on the film."""
        level = (step.flatten().log2() + 0.3).clamp(0, HALVINGS - 1).long()
        entry = film * HALVINGS + level
        start, (rows, columns) = self.starts[entry][:, None, None], self.shapes[entry].T[..., None, None]
        x, y = ((xy + 0.5) / 2 ** level[:, None, None, None] - 0.5).unbind(1)
        inside = (x >= 0) & (y >= 0) & (x < columns - 1) & (y < rows - 1)
        x, y = x * inside, y * inside
        at = start + y.long() * columns + x.long()
        upper, lower = (self.pixels[i].float().lerp(self.pixels[i + 1].float(), x.frac()) for i in (at, at + columns))
        return (upper.lerp(lower, y.frac()) * inside / 255)[:, None], inside[:, None]
