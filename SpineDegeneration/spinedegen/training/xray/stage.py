"""Training either of the two radiograph networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from spinedegen.training.export import export
from spinedegen.training.loop import DEVICE, autocast, optimise
from spinedegen.training.xray.bank import Bank
from spinedegen.training.xray.network import FilmNet


@dataclass(frozen=True)
class Stage:
    build: Callable[[Path | None], FilmNet]
    batch: Callable[[Bank, int], tuple[Tensor, ...]]  # the pictures, then what `loss` takes after the scores
    loss: Callable[..., Tensor]
    count: int  # of pictures in a batch
    rate: float
    whole_films: bool  # of any size. Its rough corners can do with 8 bits; the final ones keep their precision

    def train(
        self,
        prepared: Path,
        left_out: int | None,
        out: Path,
        downloads: Path | None,
        steps: int,
        minutes: float = math.inf,
    ) -> int:
        torch.manual_seed(0)
        bank = Bank(prepared, left_out)
        network = self.build(downloads).to(DEVICE, memory_format=torch.channels_last)

        def loss_at(progress: float) -> Tensor:
            pictures, *targets = self.batch(bank, self.count)
            with autocast():
                scores = network(pictures)
            return self.loss(scores.float(), *targets)

        taken = optimise(network, loss_at, out.with_suffix(".checkpoint"), steps=steps, minutes=minutes, rate=self.rate)
        typical = [self.batch(bank, 2)[0] for _ in range(32 if self.whole_films else 1)]
        example = (1, *typical[0].shape[1:])
        export(network, example, out, any_size=self.whole_films, typical=typical if self.whole_films else None)
        return taken
