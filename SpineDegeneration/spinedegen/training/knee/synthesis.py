"""MRI-like images made from label maps, with random anatomy around the bones and random contrast."""

import math
import random
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from spinedegen.bones import convention as c
from spinedegen.training.augment import blur
from spinedegen.training.loop import DEVICE

FAT, MARROW, MUSCLE, TENDON, CARTILAGE, FLUID, CORTEX = range(7)
# The ranges of those tissues' signal: with bright marrow, with fat suppressed (and DESS), and anything at all.
CONTRASTS = (
    ((0.55, 1), (0.45, 0.95), (0.08, 0.45), (0, 0.12), (0.1, 0.6), (0.05, 1), (0, 0.1)),
    ((0.04, 0.35), (0.02, 0.22), (0.25, 0.65), (0.02, 0.3), (0.35, 0.95), (0.45, 1), (0, 0.08)),
    ((0, 1), (0, 1), (0, 1), (0, 0.5), (0, 1), (0, 1), (0, 0.2)),
)
# Where a patch lies, in mm from the joint (left, down, back): on the joint, on the patella, and out in the muscles.
PATCH_CENTRES = (
    ((-22, 22), (-36, 30), (-30, 20)),
    ((-15, 15), (-45, -5), (-48, -15)),
    ((-35, 35), (-55, 55), (15, 50)),
)
# The SPL atlas's label values.
SPL_MUSCLES, SPL_TENDONS, SPL_VESSELS, SPL_FIBULA = slice(12, 27), slice(31, 49), slice(61, 79), 97
SPL_PATELLAR_TENDON = 35
between = random.uniform


class Synthesiser:
    def __init__(self, prepared: Path, left_out: int | None = None) -> None:
        arrays = dict(np.load(prepared))
        self.cases = np.flatnonzero(arrays["fold"] != left_out)
        self.labels, self.images, self.surroundings, self.joint = (
            torch.from_numpy(arrays[name]).to(DEVICE) for name in ("labels", "images", "surroundings", "joint")
        )
        self.image_of = np.where(arrays["has_image"], arrays["has_image"].cumsum() - 1, -1)

    def anatomy(self, case: int, size: tuple[int, ...], *, moved: bool = True) -> tuple[Tensor, Tensor]:
        """The tissues' signal, and each voxel's share of the three bones. Unless `moved`, the bones stay put."""
        at = self._positions(size, moved)
        labels = self.labels[case]
        cartilage = (labels >= c.CARTILAGE["femur"]) & (labels < c.MENISCI)
        parts = self._read(torch.stack([*(labels == n for n in c.BONES.values()), cartilage, labels == c.MENISCI]), at)
        if self.image_of[case] >= 0:
            image = self._read(self.images[self.image_of[case]][None], at, padding="zeros")[0].div(255) ** 2
        else:
            image = self._paint(labels, parts, at)
        return image, parts[:3]

    def _positions(self, size: tuple[int, ...], moved: bool) -> Tensor:
        """For each voxel, where it is taken from, in millimetres from the joint: (3, …)."""
        grid = torch.stack(torch.meshgrid(*(torch.arange(n, device=DEVICE) for n in size), indexing="ij")).float()
        if not moved:
            return grid - self.joint[:, None, None, None]
        x, y, z = (random.gauss(0, 0.14) for _ in range(3))
        turn = torch.linalg.matrix_exp(torch.tensor([[0, -z, y], [z, 0, -x], [-y, x, 0]]))
        scales = torch.tensor([between(0.93, 1.07) for _ in range(3)]) * between(0.88, 1.15)
        scales[0] *= random.choice((-1, 1))
        shift = torch.tensor([between(*limits) for limits in random.choices(PATCH_CENTRES, (5, 3, 2))[0]])
        matrix, shift = (
            (turn * scales).to(DEVICE),
            (shift - turn * scales @ torch.tensor(size).float() / 2).to(DEVICE),
        )
        at = torch.einsum("ab,bijk->aijk", matrix, grid) + shift[:, None, None, None]
        at[2] += F.softplus(-at[1], 0.1) * between(-0.1, 0.35) * (random.random() < 0.4)  # a bent knee
        return at + _noise(size, 6, 3) * between(0, 2)

    def _read(self, volumes: Tensor, at: Tensor, mode: str = "bilinear", padding: str = "border") -> Tensor:
        extent = torch.tensor(volumes.shape[1:], device=DEVICE)
        grid = ((at.movedim(0, -1) + self.joint) * 2 + 1) / extent - 1
        return F.grid_sample(volumes[None].float(), grid.flip(-1)[None], mode, padding, align_corners=False)[0]

    def _paint(self, labels: Tensor, parts: Tensor, at: Tensor) -> Tensor:
        size = at.shape[1:]
        signal = [between(*limits) for limits in random.choices(CONTRASTS, (4, 4.5, 1.5))[0]]
        table = torch.full((256,), signal[FAT])
        table[SPL_MUSCLES] = signal[MUSCLE] * (1 + 0.1 * torch.randn(15))
        table[SPL_TENDONS], table[SPL_PATELLAR_TENDON] = signal[TENDON] * between(1, 1.6), signal[FAT]
        table[SPL_VESSELS] = torch.rand(18) * between(0.3, 1)
        around = at * between(0.88, 1.12) + _noise(size, 5, 3) * 3.5
        atlas = self._read(self.surroundings[None], around, "nearest")[0].long()
        image = table.to(DEVICE)[atlas]
        left, down, back = at
        # More muscle than the atlas has: bulk against the shafts, and lumps anywhere.
        bulk = _noise(size, 6)[0] + (down.abs() - between(35, 70)) / 18 + (back / 35).clamp(-1, 0.6)
        image = image.lerp(_level(signal[MUSCLE] * between(0.85, 1.15)), _step(bulk - between(0, 1.5), 8))
        for tissue in random.sample((FAT, MUSCLE, TENDON, FLUID), 2):
            image = image.lerp(
                _level(signal[tissue]), _step(_noise(size, random.randint(7, 16))[0] - between(1.1, 2.2), 10)
            )

        bone = parts[:3].sum(0)
        smooth = _blur(torch.stack([bone, (atlas == SPL_FIBULA).float()]))
        wide = _enlarged(_blur(_blur(F.avg_pool3d(bone[None], 2))), size)[0]
        near_joint = (-(((down + 12) / 38) ** 2)).exp()
        effusion = _step(wide * near_joint * 9 + _noise(size, 9)[0] - between(1.6, 4), 6) * (wide > 0.01)
        image = image.lerp(
            _level(signal[TENDON] * between(1, 2)), _step(wide * 6 + _noise(size, 8)[0] - between(1.5, 3.5), 5)
        )
        image = image.lerp(_level(signal[FLUID]), effusion)
        image = image.lerp(_level(signal[TENDON]), self._extensor_tendon(labels, at))
        outline = (
            torch.hypot(
                left / between(52, 75),
                (back - between(0, 12)) / torch.where(back > 0, between(60, 105), between(60, 78)),
            )
            + _noise(size, 4)[0] * 0.04
        )
        image = image.lerp(_level(signal[FAT] * between(0.8, 1.3)), _step(outline - between(0.8, 0.95), 60))
        for sheets in (9, 17):  # fascia, septa and small vessels
            sheet = (-((_noise(size, sheets)[0] * between(6, 14)) ** 2)).exp() * _step(
                _noise(size, 7)[0] - between(-0.3, 1), 4
            )
            image = image.lerp(_level(between(0, 0.7)), sheet * between(0, 0.9))
        image = image * _texture(size, 0.22)
        skin = _step(1 - outline + wide * 4, 70)
        image = image.lerp(_level(between(0.1, 0.7)), _step(outline - 0.97 - wide * 4, 70) * between(0, 1)) * skin
        image = image.lerp(_level(signal[CARTILAGE]) * _texture(size, 0.12), (parts[3] * 1.3).clamp(max=1))
        image = image.lerp(_level(signal[TENDON]), parts[4])

        marrow = signal[MARROW] * _texture(size, 0.16)
        marrow = marrow.lerp(
            _level(between(0.05, 0.7)), _step(_noise(size, 10)[0] - between(1.2, 3.2), 3) * between(0, 0.8)
        )  # lesions
        plate = torch.minimum((down + between(26, 38)).abs(), (down - between(10, 18)).abs()) + _noise(size, 8)[0] * 2
        marrow = marrow * (1 - between(-0.3, 0.6) * (-(plate**2)).exp())  # the growth plates' scars
        whole = smooth.amax(0)
        outer = between(0.15, 0.5)
        image = image.lerp(_level(signal[CORTEX]), _step(whole - outer, 16))
        shaft = _step(torch.maximum(-down - between(45, 65), down - between(25, 50)), 0.15)
        inner = _step(whole - max(outer + 0.03, between(0.42, 0.72)) - _noise(size, 8)[0] * 0.05, 16)
        inner = inner * (1 - shaft * _step(between(0.65, 0.95) - wide, 25) * (bone > 0.01))
        return image.lerp(marrow, inner)

    def _extensor_tendon(self, labels: Tensor, at: Tensor) -> Tensor:
        """A band from the thigh over the patella's front to the tibial tuberosity."""
        patella = (labels[::2, ::2, ::2] == c.BONES["patella"]).float()
        sums = [patella.sum([a for a in range(3) if a != axis]) for axis in range(3)]
        centre = (
            torch.stack([(s * torch.arange(len(s), device=DEVICE)).sum() * 2 / s.sum().clamp(min=1) for s in sums])
            - self.joint
        )
        left, down, back = at - centre[:, None, None, None]
        path = -between(2, 7) + F.relu(down - 14) * between(0.25, 0.5) + F.relu(-down - 18) * between(0, 0.3)
        return _step(1 - (left / between(12, 18)) ** 4 - ((back - path) / between(2, 4)) ** 2, 4) * (down < 85)


def _level(value: float) -> Tensor:
    return torch.full((), value, device=DEVICE)


def _step(values: Tensor, sharpness: float) -> Tensor:
    return (values * sharpness).sigmoid()


def _noise(size: tuple[int, ...], cells: int, channels: int = 1) -> Tensor:
    coarse = _blur(torch.randn(channels, *[2 * cells] * 3, device=DEVICE)) * 4.5
    return _enlarged(coarse, size)


def _blur(volumes: Tensor) -> Tensor:
    return blur(volumes, 3)


def _enlarged(volumes: Tensor, size: tuple[int, ...]) -> Tensor:
    """Trilinear interpolation as three matrix products, which a CPU does ten times faster."""
    for new in size:
        weights = F.interpolate(torch.eye(volumes.shape[1], device=DEVICE)[None], new, mode="linear")[0]
        volumes = volumes.movedim(1, -1) @ weights
    return volumes


def _texture(size: tuple[int, ...], most: float) -> Tensor:
    grain = torch.randn(size, device=DEVICE) * between(0, most / 2)
    return (grain + _noise(size, 26)[0] * between(0, most) + _noise(size, 6)[0] * between(0, most)).exp()


def scanned(image: Tensor, bones: Tensor) -> tuple[Tensor, Tensor]:
    """The network's input and target, with slices of any thickness and a field of view that may cut the knee."""
    seen = _field_of_view(image.shape)
    return (acquire(image, thick=True) * seen)[None], bones * seen


def acquire(image: Tensor, thick: bool) -> Tensor:
    """A coil's bias, slices of any thickness in any plane, noise, and the scaling that analysis applies."""
    size = image.shape
    image = image * (_noise(size, 2)[0] * between(0, 0.4)).exp()
    image = image.lerp(_blur(image[None])[0], between(-0.3, 0.7))[None, None]
    coarse = list(size)
    if thick and random.random() < 0.5:
        axis = random.choice((0, 0, 0, 1, 2))
        coarse[axis] = round(size[axis] / between(1.2, 5))
    image = F.adaptive_avg_pool3d(image, coarse)
    noise = torch.randn(2, *image.shape, device=DEVICE) * between(0, 0.3) ** 2
    image = _enlarged(torch.hypot(image + noise[0], noise[1])[0], size)[0]
    top = image[::4, ::4, ::4].flatten().quantile(0.995) * math.exp(between(-0.2, 0.5))
    return (image / top.clamp(min=1e-3)).clamp(0, 1) ** between(0.38, 0.65)


def _field_of_view(size: tuple[int, ...]) -> Tensor:
    seen = torch.zeros(size, device=DEVICE)
    ends = [[int(n * between(0, 0.22)) * (random.random() < 0.3) for _ in range(2)] for n in size]
    seen[tuple(slice(first, n - last) for n, (first, last) in zip(size, ends))] = 1
    return seen
