"""Training the first stage: each body's centre, rough corners, facing side and level."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from spinedegen.radiographs import anatomy as an
from spinedegen.training import augment as a
from spinedegen.training.loop import DEVICE
from spinedegen.training.xray import paint
from spinedegen.training.xray.bank import Bank
from spinedegen.training.xray.network import FilmNet
from spinedegen.training.xray.stage import Stage

PATCH = (384, 192)
BODY_PIXELS = 27  # bodies are shown at half to twice this size


def batch(bank: Bank, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Pictures, every level's corners in them, where the labels are complete, and which films have boxes only."""
    interest = torch.ones(len(an.LEVELS), device=DEVICE)
    interest[:7], interest[-5:] = 4, 3
    weights = bank.labelled * interest
    shares = ((~bank.boxed & ~bank.negative, 0.7), (bank.boxed, 0.22), (bank.negative, 0.08))
    weights[bank.negative, 0] = 1
    weights = torch.stack(
        [weights * own[:, None] * share / (weights * own[:, None]).sum().clamp(min=1) for own, share in shares]
    ).sum(0)
    drawn = torch.multinomial(weights.flatten(), count, replacement=True)
    film, level = drawn // len(an.LEVELS), drawn % len(an.LEVELS)
    corners, boxed, negative = bank.corners[film], bank.boxed[film], bank.negative[film]
    own = bank.corners[film, level]
    centre = torch.where(negative[:, None], bank.shapes[film * 4].flip(1) / 2, own.mean(1))[:, :, None, None]
    size = (own[:, 2] - own[:, 3]).norm(dim=1).nan_to_num(45)[:, None, None, None]

    step = size / BODY_PIXELS * a.factor(count, 2.0)
    steps = torch.cat([step * torch.where(a.chance(count, 0.5), -1, 1), step * a.factor(count, 1.2) * 1.04], 1)
    angle = (
        a.uniform(count, -1, 1) * torch.where(a.chance(count, 0.4), 0.75, 0.25) * (1 - 0.7 * boxed[:, None, None, None])
    )
    radius = PATCH[0] / (a.uniform(count, 0.02, 1.0) * torch.where(a.chance(count, 0.5), -1, 1))  # flexion, extension
    radius = torch.where(boxed[:, None, None, None] | a.chance(count, 0.4), radius * 10, radius)
    shift = torch.cat([a.uniform(count, -55, 55), a.uniform(count, -110, 110)], 1)
    shift = shift * torch.where(a.chance(count, 0.08), 3.5, 1)  # beside the spine: limbs, skull and pelvis

    def turned(xy: Tensor, by: Tensor) -> Tensor:
        x, y = xy[:, :1], xy[:, 1:]
        return torch.cat([x * by.cos() - y * by.sin(), x * by.sin() + y * by.cos()], 1)

    y, x = a.pixel_offsets(PATCH)
    grid = torch.stack(torch.broadcast_tensors(x, y))[None]
    x, y = turned(grid - shift, angle).split(1, 1)
    bent = torch.cat([torch.hypot(x + radius, y) * radius.sign() - radius, torch.atan(y / (x + radius)) * radius], 1)
    xy = bent * steps + centre
    x, y = ((corners.permute(0, 3, 1, 2) - centre) / steps).split(1, 1)
    placed = torch.cat([(x + radius) * (y / radius).cos() - radius, (x + radius) * (y / radius).sin()], 1)
    placed = (turned(placed, -angle) + shift).masked_fill((y / radius).abs() > 1.5, math.nan)

    pictures, inside = bank.read(film, xy, step)
    for _ in range(2):
        at = (level + torch.randint(-2, 2, (count,), device=DEVICE)).clamp(0, len(an.LEVELS) - 2)
        pictures = paint.with_metal(
            pictures, paint.implants(xy, bank.corners[film, at], bank.corners[film, at + 1], 0.12)[1]
        )
    # Shoulders that hide the lower neck, then the collimator's borders.
    veil = ((grid[:, 1:] + grid[:, :1] * a.uniform(count, -0.5, 0.5) - a.uniform(count, 0, 190)) / 14).sigmoid()
    pictures = pictures.lerp(a.uniform(count, 0.8, 1), veil * a.uniform(count, 0.3, 0.9) * a.chance(count, 0.3))
    low, high = (torch.cat([a.uniform(count, 30, 260), a.uniform(count, 70, 380)], 1) for _ in range(2))
    inside = inside & (((grid - shift > -low) & (grid - shift < high)).all(1, keepdim=True) | a.chance(count, 0.45))
    border = torch.where(a.chance(count, 0.5), 0, a.uniform(count, 0, 1) ** 3)
    pictures = torch.where(inside, paint.exposure(pictures, 1.8), border)

    placed = placed + (torch.tensor(PATCH[::-1], device=DEVICE)[:, None, None] - 1) / 2
    seen = a.pick(inside, placed.mean(3, keepdim=True).nan_to_num(-9), "nearest") > 0
    # Vertebrae above the highest label or below the lowest have none, unless those are C2 and S1.
    rows = corners[..., 1].flatten(1)
    top = torch.where(bank.labelled[film, 0] | negative, -math.inf, rows.nan_to_num(math.inf).amin(1))
    bottom = torch.where(bank.labelled[film, -1] | negative, math.inf, rows.nan_to_num(-math.inf).amax(1))
    complete = (xy[:, 1] > top[:, None, None]) & (xy[:, 1] < bottom[:, None, None]) | ~inside[:, 0]
    return pictures, placed.masked_fill(~seen, math.nan).permute(0, 2, 3, 1), complete[:, 2::4, 2::4], boxed


def loss(scores: Tensor, corners: Tensor, complete: Tensor, boxed: Tensor) -> Tensor:
    rows, columns = (torch.arange(n, device=DEVICE) * an.DETECTOR_STRIDE + 1.5 for n in scores.shape[2:])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
    sigma = (0.17 * (corners[:, :, 2] - corners[:, :, 3]).norm(dim=2)).clamp(min=2.6)
    distances = ((grid - corners.mean(2)[:, :, None, None]) ** 2).sum(4) / sigma[..., None, None] ** 2
    heat, level = (-0.5 * distances.nan_to_num(1e4)).exp().max(1)
    entropy = F.binary_cross_entropy_with_logits(scores[:, an.HEAT], heat, reduction="none")
    found = (entropy * (1 + 4 * heat) * complete).mean() * 30

    own = corners.nan_to_num()[torch.arange(len(corners), device=DEVICE)[:, None, None], level]
    right = own[..., 0, 0] + own[..., 3, 0] > own[..., 1, 0] + own[..., 2, 0]
    own = torch.where(right[..., None, None], own[..., [1, 0, 3, 2], :], own)
    given = scores[:, an.OFFSETS].permute(0, 2, 3, 1).unflatten(3, (4, 2)) * an.OFFSET_PIXELS + grid[:, :, None]
    extents = (given.amin(3) - own.amin(3)).abs() + (given.amax(3) - own.amax(3)).abs()
    error = torch.where(boxed[:, None, None], 0.15 * extents.mean(3), (given - own).abs().mean((3, 4)))
    error = 6 * error / (own[..., 2, :] - own[..., 3, :]).norm(dim=3).clamp(min=8)
    facing = F.binary_cross_entropy_with_logits(scores[:, an.FACES_RIGHT], right.float(), reduction="none")
    naming = F.cross_entropy(scores[:, an.LEVEL_SCORES], level, reduction="none", label_smoothing=0.02)
    weights = heat * (heat > 0.2)
    weights = weights / weights.sum((1, 2), keepdim=True).clamp(min=20)
    return found + ((error + 0.5 * facing + 0.4 * naming) * weights).sum() / len(scores)


def build(downloads: Path | None) -> FilmNet:
    network = FilmNet(downloads, 3, an.DETECTOR_STRIDE, 0, an.LEVEL_SCORES.stop)
    network.head.bias.data[an.HEAT] = -4
    return network


STAGE = Stage(build, batch, loss, count=32 if DEVICE.type == "cuda" else 6, rate=2e-3, whole_films=True)
