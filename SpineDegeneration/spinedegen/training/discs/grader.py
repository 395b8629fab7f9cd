"""Training the network that scores a disc's grade and findings."""

import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from spinedegen.training import augment as a
from spinedegen.training.export import export
from spinedegen.training.loop import DEVICE, autocast, optimise
from spinedegen.training.resnet import Encoder

WINDOW = (76, 124)


class Grader(torch.nn.Module):
    def __init__(self, downloads: Path | None, outputs: int) -> None:
        super().__init__()
        self.encoder = Encoder(18, 3, downloads, channels=2)
        self.head = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(self.encoder.widths[-1], outputs))

    def forward(self, crops: Tensor) -> Tensor:
        return self.head(self.encoder((crops - 0.4) * 4)[-1].mean((2, 3)))


def train(
    prepared: Path, left_out: int | None, out: Path, downloads: Path | None, steps: int, minutes: float = math.inf
) -> int:
    """`prepared` has the crops, their folds, and targets: the grade, then the findings (NaN if unknown)."""
    torch.manual_seed(0)
    arrays = np.load(prepared)
    own = arrays["fold"] != left_out
    crops, targets = (torch.from_numpy(arrays[name][own]).to(DEVICE) for name in ("crops", "targets"))
    network = Grader(downloads, targets.shape[1]).to(DEVICE, memory_format=torch.channels_last)
    centre = (torch.tensor([crops.shape[2:]], device=DEVICE) - 1) / 2
    count = 64

    def loss_at(progress: float) -> Tensor:
        index = torch.randint(len(crops), (count,), device=DEVICE)
        scale = a.factor(count, 1.1)
        upside_down = torch.where(a.chance(count, 0.3), -1, 1)
        steps_yx = scale * a.factor(count, 1.08) * upside_down, scale * a.factor(count, 1.08)
        shift = torch.randn(count, 2, device=DEVICE) * 2
        batch = (
            a.pick(crops[index], a.positions(centre + shift, WINDOW, a.uniform(count, -0.12, 0.12), *steps_yx)) / 255
        )
        batch = torch.cat([a.vary_appearance(batch[:, :1], 0.45), batch[:, 1:]], 1)
        with autocast():
            scores = network(batch.contiguous(memory_format=torch.channels_last)).float()
        grade, findings = targets[index, 0] - 3, targets[index, 1:]
        each = F.binary_cross_entropy_with_logits(scores[:, 1:], findings.nan_to_num(), reduction="none")
        return F.smooth_l1_loss(scores[:, 0], grade) + 0.7 * (each * findings.isfinite()).mean()

    taken = optimise(network, loss_at, out.with_suffix(".checkpoint"), steps=steps, minutes=minutes, rate=1e-3)
    export(network, (1, 2, *WINDOW), out, any_size=False)
    return taken
