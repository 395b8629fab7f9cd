"""The paper's seven ResNet classifiers: fine-tuned, or compared on frozen features."""

import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from spinedegen.arrays import Array
from spinedegen.bones.classifier import VARIANTS, combine
from spinedegen.bones.spherical import IMAGENET_MEAN, IMAGENET_SD, network_input
from spinedegen.training.export import export
from spinedegen.training.loop import DEVICE, autocast, optimise
from spinedegen.training.resnet import Encoder

SEPARATE = ("majority", "average")  # each bone's network is trained on its own


def channels_of(variant: str) -> list[list[int]]:
    """Which bones feed each branch's three channels."""
    if variant == "early":
        return [[0, 1, 2]]
    return [[n] * 3 for n in range(3) if variant not in VARIANTS[:3] or variant == VARIANTS[n]]


def branch_input(maps: Tensor, channels: list[int]) -> Tensor:
    """`maps` are normalised as an early-fusion input. A single bone takes each channel's normalisation in turn."""
    mean, sd = (
        torch.tensor(values, dtype=maps.dtype, device=maps.device)[:, None, None]
        for values in (IMAGENET_MEAN, IMAGENET_SD)
    )
    return ((maps * sd + mean)[:, channels] - mean) / sd


class MapNetwork(nn.Module):
    """Gives each branch's class activation map, whose mean is its log odds."""

    def __init__(self, variant: str, depth: int, downloads: Path | None) -> None:
        super().__init__()
        self.channels = channels_of(variant)
        self.encoders = nn.ModuleList(Encoder(depth, 4, downloads) for _ in self.channels)
        self.heads = nn.ModuleList(nn.Conv2d(encoder.widths[-1], 1, 1) for encoder in self.encoders)

    def forward(self, maps: Tensor) -> Tensor:
        branches = zip(self.channels, self.encoders, self.heads)
        return torch.cat([head(encoder(branch_input(maps, own))[-1]) for own, encoder, head in branches], 1)


def fine_tune(
    maps: Array,
    outcome: Array,
    variant: str,
    depth: int,
    out: Path,
    downloads: Path | None,
    steps: int,
    minutes: float = math.inf,
    start: Path | None = None,
) -> None:
    """The paper's settings: Adam at 1e-4, or at 1e-6 with decay when starting from the diagnosis model."""
    torch.manual_seed(0)
    network = MapNetwork(variant, depth, downloads).to(DEVICE)
    if start is not None:
        network.load_state_dict(torch.load(start.with_suffix(".checkpoint"), DEVICE, weights_only=True)["network"])
    weight = torch.tensor((~outcome).sum() / outcome.sum(), device=DEVICE)

    def loss_at(progress: float) -> Tensor:
        index = torch.randint(len(maps), (64 if DEVICE.type == "cuda" else 8,)).numpy()
        with autocast():
            logits = network(torch.from_numpy(network_input(maps[index])).to(DEVICE)).float().mean((2, 3))
        logits = logits if variant in SEPARATE else logits.sum(1, keepdim=True)
        truth = torch.from_numpy(outcome[index, None]).to(logits).expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits, truth, pos_weight=weight)

    rate, decay = (1e-4, 0.0) if start is None else (1e-6, 0.9)
    optimise(network, loss_at, out.with_suffix(".checkpoint"), steps=steps, minutes=minutes, rate=rate, decay=decay)
    export(network, (1, 3, *maps.shape[2:]), out, any_size=False)


@torch.no_grad()
def frozen_scores(maps: Array, outcome: Array, fold: Array, depth: int, downloads: Path | None) -> dict[str, Array]:
    """Each variant's cross-validated log odds, from a weighted logistic layer on ImageNet features."""
    encoder = Encoder(depth, 4, downloads).to(DEVICE).eval()
    inputs = torch.from_numpy(network_input(maps)).to(DEVICE)
    features = {}
    for variant in VARIANTS[:4]:
        with autocast():
            pooled = [
                encoder(branch_input(part, channels_of(variant)[0]))[-1].float().mean((2, 3))
                for part in inputs.split(16)
            ]
        features[variant] = torch.cat(pooled).cpu().numpy()
    features["late"] = np.hstack([features[bone] for bone in VARIANTS[:3]])
    scores = {variant: np.zeros(len(maps)) for variant in features}
    for variant, own in features.items():
        for n in np.unique(fold):
            model = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, class_weight="balanced", max_iter=500))
            scores[variant][fold == n] = model.fit(own[fold != n], outcome[fold != n]).decision_function(own[fold == n])
    single = np.column_stack([scores[bone] for bone in VARIANTS[:3]])
    return scores | {variant: combine(single, variant) for variant in SEPARATE}
