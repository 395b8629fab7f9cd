"""Training the segmentation network from full, partial and missing labels."""

import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from monai.networks.nets import DynUNet
from torch import Tensor

from spinedegen.discs import convention as c
from spinedegen.training import augment as a
from spinedegen.training.cache import unpack_pictures
from spinedegen.training.export import export
from spinedegen.training.loop import DEVICE, autocast, optimise

FILTERS = (16, 32, 64, 96, 128, 160)
PATCH = (288, 160)
# How often each kind of case is drawn, before and after the network starts to label pixels itself.
SHARES = {"all": (45, 38), "bodies": (22, 16), "discs": (12, 10), "none": (16, 32), "not-a-spine-mri": (5, 4)}
RELABEL_AT = (0.3, 0.6)
CONFIDENT = 0.8


def build() -> torch.nn.Module:
    halvings = len(FILTERS) - 1
    return DynUNet(
        spatial_dims=2,
        in_channels=3,
        out_channels=c.CLASSES + c.LEVELS,
        kernel_size=[3] * len(FILTERS),
        strides=[1] + [2] * halvings,
        upsample_kernel_size=[2] * halvings,
        filters=FILTERS,
        norm_name="batch",
        act_name=("relu", {"inplace": True}),
    )


class Slices:
    """The prepared slices of every subject outside one fold."""

    def __init__(self, path: Path, left_out: int | None) -> None:
        arrays = dict(np.load(path))
        arrays["images"] = np.stack(unpack_pictures(arrays))
        self.images, self.given, self.levels, self.context, self.centre = (
            torch.from_numpy(arrays[name]).to(DEVICE) for name in ("images", "allowed", "levels", "context", "centre")
        )
        self.allowed = self.given.clone()
        share = arrays["share"] * (arrays["fold"] != left_out)
        weights = np.zeros((2, len(share)))
        for kind, shares in SHARES.items():
            own = share * (arrays["kind"] == kind)
            weights += np.outer(shares, own / max(own.sum(), 1e-9))
        self.weights = torch.from_numpy(weights).float().to(DEVICE)
        partial = np.isin(arrays["kind"], ("bodies", "discs", "none")) & (share > 0)
        self.partial = torch.from_numpy(np.flatnonzero(partial)).to(DEVICE)

    @torch.no_grad()
    def relabel(self, network: torch.nn.Module) -> None:
        """Self-training: settle each open pixel on which the network is confident at two contrasts."""
        network.eval()
        for index in self.partial.split(4) if len(self.partial) else []:
            images = F.pad(self.images[self.context[index]] / 255, (0, 0, 0, -self.images.shape[1] % c.STRIDE))
            with autocast():
                scores = torch.stack([network(images**gamma)[:, : c.CLASSES].float() for gamma in (0.8, 1.25)]).mean(0)
            given = self.given[index]
            scores = scores[:, :, : given.shape[1]].masked_fill(~_bits(given), -1e4)
            confidence, best = scores.softmax(1).max(1)
            # A boxed or derived disc that the network misses must not be taught as something else.
            settled = confidence > CONFIDENT
            for level in range(1, c.LEVELS + 1):
                marked = self.levels[index] == level
                missed = (marked & (best == c.DISC_CLASS)).sum((1, 2), keepdim=True) < 40
                settled &= ~(marked & missed)
            self.allowed[index] = torch.where(settled, 1 << best, given).to(torch.uint8)

    def batch(self, count: int, self_trained: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Augmented images, each pixel's share of each class (0 where that is open), and the labels."""
        index = torch.multinomial(self.weights[int(self_trained)], count, replacement=True)
        reach = torch.where(a.chance(count, 0.15), 110, 30)[:, 0, 0]
        shift = torch.cat([a.uniform(count, -90, 90)[:, 0, 0], a.uniform(count, -1, 1)[:, 0, 0] * reach], 1)
        scale = a.factor(count, 1.25)
        mirror = torch.where(a.chance(count, 0.15), -1, 1)
        angle = a.uniform(count, -1, 1) * torch.where(a.chance(count, 0.25), 0.6, 0.2)
        steps = scale * a.factor(count, 1.15), scale * a.factor(count, 1.15) * mirror
        xy = a.positions(self.centre[index].float() + shift, PATCH, angle, *steps)
        xy = xy + a.smooth_noise(count, 2, (9, 5), PATCH) * a.uniform(count, 0, 4)

        images = a.pick(self.images[self.context[index]], xy) / 255
        allowed = _bits(self.allowed[index])
        known = a.pick(allowed & (allowed.sum(1, keepdim=True) == 1), xy)
        labels = a.pick(torch.stack([self.allowed[index], self.levels[index]], 1), xy, "nearest").long()
        y, _ = a.pixel_offsets(PATCH)
        cut = (y > a.uniform(count, -20, 144)) & a.chance(count, 0.2)  # the scan ends above the sacrum
        cut |= (y < a.uniform(count, -144, -20)) & a.chance(count, 0.1)
        labels = labels * ~cut
        outside = labels[:, :1] == 0
        known = known * ~outside
        known[:, :1] += outside
        labels[:, :1] += outside
        return _vary(images, known) * ~outside, known, labels


def _bits(allowed: Tensor) -> Tensor:
    return (allowed[:, None] >> torch.arange(c.CLASSES, device=DEVICE)[:, None, None]) & 1 > 0


def _vary(images: Tensor, known: Tensor) -> Tensor:
    count = len(images)
    images = torch.where(a.chance(count, 0.2), images[:, 1:2], images)  # a single slice
    images = torch.where(a.chance(count, 0.5), images.flip(1), images)
    images = images.lerp(images.mean(1, keepdim=True), a.uniform(count, 0, 0.5) * a.chance(count, 0.3))
    tissue = a.blur(known)
    # Dark fluid as on T1, dark marrow as with fat suppression, and discs that have dried out.
    for which, low, high, probability in (
        (c.CANAL_CLASS, 0.3, 0.8, 0.15),
        (c.VERTEBRA_CLASS, 0.55, 1.35, 0.25),
        (c.DISC_CLASS, 0.6, 1.3, 0.25),
    ):
        change = (a.uniform(count, low, high) - 1) * a.chance(count, probability)
        images = images * (1 + tissue[:, which : which + 1] * change)
    voids = (a.smooth_noise(count, 1, (18, 10), PATCH) - 1.5).mul(6).sigmoid() * a.chance(count, 0.12)
    saturated = torch.where(a.chance(count, 0.15), a.uniform(count, 1, 1.8), 1)
    return a.vary_appearance(images * (1 - voids) * saturated)


def loss(scores: Tensor, known: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over the allowed classes, Dice where the class is known, and the discs' levels."""
    log_p = scores[:, : c.CLASSES].log_softmax(1)
    settled = known.sum(1, keepdim=True) > 0.99
    open_term = -log_p.masked_fill(~_bits(labels[:, 0]), -1e4).logsumexp(1, keepdim=True)
    entropy = torch.where(settled, -(known * log_p).sum(1, keepdim=True), open_term).mean()
    p, truth = log_p.exp() * settled, known * settled
    dice = (2 * (p * truth).sum((0, 2, 3)) + 1) / ((p * p + truth * truth).sum((0, 2, 3)) + 1)
    levels = labels[:, 1] - 1
    naming = F.cross_entropy(scores[:, c.CLASSES :], levels, ignore_index=-1, reduction="sum")
    return 2 * entropy + 1 - dice[1:].mean() + 0.15 * naming / (levels >= 0).sum().clamp(min=1)


def train(prepared: Path, left_out: int | None, out: Path, steps: int, minutes: float = math.inf) -> int:
    torch.manual_seed(0)
    slices = Slices(prepared, left_out)
    network = build().to(DEVICE, memory_format=torch.channels_last)
    pending = list(RELABEL_AT)

    def loss_at(progress: float) -> Tensor:
        if pending and progress >= pending[0]:
            pending[:] = [at for at in pending if at > progress]
            slices.relabel(network)
            network.train()
        images, known, labels = slices.batch(32 if DEVICE.type == "cuda" else 8, progress >= RELABEL_AT[0])
        with autocast():
            scores = network(images.contiguous(memory_format=torch.channels_last))
        return loss(scores.float().contiguous(), known, labels)

    taken = optimise(network, loss_at, out.with_suffix(".checkpoint"), steps=steps, minutes=minutes, rate=3e-3)
    export(network, (1, 3, *PATCH), out, any_size=True, typical=(slices.batch(2, False)[0] for _ in range(48)))
    return taken
