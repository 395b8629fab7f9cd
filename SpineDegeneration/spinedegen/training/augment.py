"""Random changes of geometry and appearance, for whole batches of 2D pictures on the training device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from spinedegen.training.loop import DEVICE


def uniform(count: int, low: float, high: float) -> Tensor:
    """One value per picture, shaped to broadcast over (batch, channel, row, column)."""
    return torch.rand(count, 1, 1, 1, device=DEVICE) * (high - low) + low


def chance(count: int, probability: float) -> Tensor:
    return uniform(count, 0, 1) < probability


def factor(count: int, most: float) -> Tensor:
    """Between 1 / most and most, evenly in the logarithm."""
    return uniform(count, -math.log(most), math.log(most)).exp()


def smooth_noise(count: int, channels: int, cells: tuple[int, int], size: tuple[int, ...]) -> Tensor:
    coarse = torch.randn(count, channels, *cells, device=DEVICE)
    return F.interpolate(coarse, size, mode="bilinear", align_corners=True)


def pixel_offsets(size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Each pixel's y and x from the picture's centre."""
    y, x = (torch.arange(n, device=DEVICE) - (n - 1) / 2 for n in size)
    return y[:, None], x[None, :]


def positions(centre_yx: Tensor, size: tuple[int, ...], angle: Tensor, step_y: Tensor, step_x: Tensor) -> Tensor:
    """Source (x, y) for each pixel of turned and scaled windows, as (batch, 2, row, column)."""
    y, x = pixel_offsets(size)
    y, x = y * step_y, x * step_x
    turned = torch.cat([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], 1)
    return turned + centre_yx.flip(1)[:, :, None, None]


def pick(pictures: Tensor, xy: Tensor, mode: str = "bilinear") -> Tensor:
    height, width = pictures.shape[2:]
    grid = torch.stack([(2 * xy[:, 0] + 1) / width - 1, (2 * xy[:, 1] + 1) / height - 1], -1)
    return F.grid_sample(pictures.float(), grid, mode, align_corners=False)


def length(xy: Tensor) -> Tensor:
    return torch.hypot(xy[:, :1], xy[:, 1:])


def blur(pictures: Tensor, axes: int = 2) -> Tensor:
    """A box of three along each of the last axes. On a CPU, sums are several times faster than pooling."""
    pictures = F.pad(pictures, [1, 1] * axes, "replicate")
    for axis in range(-axes, 0):
        size = pictures.shape[axis] - 2
        pictures = pictures.narrow(axis, 0, size) + pictures.narrow(axis, 1, size) + pictures.narrow(axis, 2, size)
    return pictures / 3**axes


def vary_appearance(pictures: Tensor, strength: float = 1.0) -> Tensor:
    """Uneven brightness, contrast, saturation, sharpness and noise, for pictures from 0 to 1."""
    count, size = len(pictures), pictures.shape[2:]
    pictures = pictures * (smooth_noise(count, 1, (4, 3), size) * uniform(count, 0, 0.25 * strength)).exp()
    pictures = pictures.clamp(min=0) ** factor(count, 1.7**strength) * factor(count, 1.4**strength)
    soft = blur(pictures)
    soft = torch.where(chance(count, 0.25 * strength), blur(soft), soft)
    pictures = pictures + (soft - pictures) * uniform(count, -0.7, 1) * chance(count, 0.6)
    noise = torch.randn_like(pictures) * uniform(count, 0, 0.06 * strength) * chance(count, 0.5)
    return (pictures + noise + uniform(count, -0.08, 0.08) * strength).clamp(0, 1)
