"""Training the bone segmentation network on synthetic and real scans."""

import math
import random
from collections import deque
from pathlib import Path

import torch
from monai.networks.nets import DynUNet
from torch import Tensor, nn

from spinedegen.bones.convention import BONES
from spinedegen.training.export import export
from spinedegen.training.knee.synthesis import Synthesiser, scanned
from spinedegen.training.loop import DEVICE, autocast, optimise

FILTERS = (16, 32, 64, 96, 128)
CLASSES = len(BONES) + 1
POOL = 48
WHOLE_KNEES_FROM = 0.95  # the progress until which a CPU trains on smaller patches


def build() -> nn.Module:
    """V-Net's design: residual blocks, strided convolutions and a Dice loss. It starts at half size, for speed."""
    levels = len(FILTERS)
    body = DynUNet(
        spatial_dims=3,
        in_channels=1,
        out_channels=16,
        kernel_size=[3] * levels,
        strides=[2] * levels,
        upsample_kernel_size=[2] * (levels - 1),
        filters=FILTERS,
        norm_name="batch",
        act_name=("relu", {"inplace": True}),
        res_block=True,
    )
    return nn.Sequential(body, nn.ConvTranspose3d(16, CLASSES, 2, 2))


def loss(scores: Tensor, bones: Tensor, has_patella: Tensor) -> Tensor:
    scores, bones = (own.flatten(2)[..., ::5] for own in (scores, bones))  # a fifth of the voxels is plenty
    p = scores.float().contiguous().softmax(1)
    # Where the patella has no label, as in OAI-ZIB, it may be called either patella or background.
    unlabelled = p[:, 3:] * ~has_patella[:, None, None]
    p = torch.cat([p[:, :1] + unlabelled, p[:, 1:3], p[:, 3:] - unlabelled], 1)
    truth = torch.cat([1 - bones.sum(1, keepdim=True), bones], 1)
    over = (0, 2)
    dice = (2 * (p * truth).sum(over) + 1) / ((p * p + truth * truth).sum(over) + 1)
    return 1 - dice[1:].mean() - 2 * (truth * (p + 1e-6).log()).sum(1).mean()


def train(prepared: Path, left_out: int | None, out: Path, steps: int, minutes: float = math.inf) -> int:
    torch.manual_seed(0)
    source = Synthesiser(prepared, left_out)
    network = build().to(DEVICE, memory_format=torch.channels_last_3d)
    has_patella = torch.stack([(labels == BONES["patella"]).any() for labels in source.labels])
    count = 4 if DEVICE.type == "cuda" else 2

    pool: deque[tuple[int, Tensor, Tensor]] = deque(maxlen=POOL)

    def loss_at(progress: float) -> Tensor:
        size = (128 if DEVICE.type == "cuda" or progress > WHOLE_KNEES_FROM else 96,) * 3
        if pool and pool[0][1].shape != size:
            pool.clear()
        # Painting costs a CPU as much as learning, so half of a batch is earlier anatomy, scanned anew.
        new = [(case, *source.anatomy(case, size)) for case in random.choices(source.cases.tolist(), k=count // 2)]
        pool.extend(new)
        drawn = new + [
            (case, image.flip(0), bones.flip(1)) for case, image, bones in random.choices(pool, k=count // 2)
        ]
        cases = [case for case, _, _ in drawn]
        images, bones = map(torch.stack, zip(*(scanned(image, bones) for _, image, bones in drawn)))
        with autocast():
            scores = network(images.contiguous(memory_format=torch.channels_last_3d))
        return loss(scores, bones, has_patella[cases])

    taken = optimise(network, loss_at, out.with_suffix(".checkpoint"), steps=steps, minutes=minutes, rate=3e-3)
    export(network, (1, 1, 64, 64, 64), out, any_size=True)
    return taken
