"""The optimisation loop that every network shares."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import torch

from spinedegen.reports.folder import replacing

log = logging.getLogger(__name__)
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_SECONDS = 60
WARM_UP = 0.04


def autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16)


def optimise(
    network: torch.nn.Module,
    loss_at: Callable[[float], torch.Tensor],
    checkpoint: Path,
    *,
    steps: int,
    minutes: float = math.inf,
    rate: float = 2e-3,
    decay: float = 0.05,
) -> int:
    """Train for `steps` or `minutes`, whichever ends first, going on from the checkpoint if there is one.

    `loss_at` is given the progress from 0 to 1. Returns the number of steps taken.
    """
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # the painted masks are full of them, and a CPU is slow on them
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, fused=True)
    step, seconds = 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint, DEVICE, weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        step, seconds = state["step"], state["seconds"]
        torch.manual_seed(step)
    start, saved = time.monotonic() - seconds, seconds
    while (progress := max(step / steps, seconds / 60 / minutes)) < 1:
        for group in optimiser.param_groups:
            group["lr"] = rate * min(1, 0.02 + progress / WARM_UP) * math.cos(progress * math.pi / 2) ** 2
        network.train()
        loss = loss_at(progress)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        step, seconds = step + 1, time.monotonic() - start
        if seconds - saved > CHECKPOINT_SECONDS or step == steps or seconds >= minutes * 60:
            log.info("%s: step %d, %.0f%%, loss %.3f", checkpoint.stem, step, 100 * progress, loss.item())
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            with replacing(checkpoint) as partial:
                torch.save({**state, "step": step, "seconds": seconds}, partial)
            saved = seconds
    network.eval()
    return step
