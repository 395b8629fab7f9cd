"""Training the second stage: one vertebra's points, its body with any osteophytes, and implants."""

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

SIZE = (an.CROP, an.CROP)


def batch(bank: Bank, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Crops with their hint, the points in crop pixels, and the masks (NaN where unknown)."""
    last = len(an.LEVELS) - 1
    interest = torch.ones(last + 1, device=DEVICE)
    interest[:7], interest[-6:], interest[0], interest[-1] = 4, 2.5, 7, 4
    drawn = torch.multinomial(((bank.labelled & ~bank.boxed[:, None]) * interest).flatten(), count, replacement=True)
    film, level = drawn // (last + 1), drawn % (last + 1)
    frame = bank.frames[film, level]
    centre, axes, size = frame[:, :2], frame[:, 2:6].unflatten(1, (2, 2)), frame[:, 6, None, None]
    is_c2, is_s1 = ((level == n)[:, None, None, None] for n in (0, last))

    def to_local(points: Tensor) -> Tensor:
        return (points - centre[:, None]) @ axes.mT / size

    # From crop pixels to the vertebra's frame: as far off as the first stage may be, and in other proportions.
    angle = (torch.randn(count, device=DEVICE) * 0.11).clamp(-0.3, 0.3)
    scale = a.factor(count, 1.2).flatten() / an.BODY_PIXELS
    stretch, shear = scale * a.factor(count, 1.22).flatten() * 1.04, a.uniform(count, -0.12, 0.12).flatten()
    matrix = torch.stack(
        [scale * angle.cos(), scale * (shear - angle.sin()), stretch * angle.sin(), stretch * angle.cos()], 1
    )
    matrix = matrix.unflatten(1, (2, 2))
    shift = torch.randn(count, 1, 2, device=DEVICE) * torch.where(is_c2, 0.05, 0.075)[:, 0]
    y, x = a.pixel_offsets(SIZE)
    local = torch.stack(torch.broadcast_tensors(x, y), -1).flatten(0, 1) @ matrix.mT + shift
    local = local.mT.unflatten(2, SIZE)
    corners = to_local(bank.corners[film, level])
    extra = to_local(bank.extra[film]).masked_fill(~is_c2[:, 0], math.nan)
    points = (torch.cat([corners, extra], 1) - shift) @ torch.linalg.inv_ex(matrix)[0].mT + (an.CROP - 1) / 2
    points[:, 2:4] = points[:, 2:4].masked_fill(is_s1[:, 0], math.nan)

    unit = torch.where(is_c2, 1 / 1.9, 1.0)  # an endplate's length in the frame
    source, spurs = _narrow_discs(local, corners, ~is_c2), []
    for corner in range(4):
        wanted = a.chance(count, 0.38 if corner in (0, 3) else 0.06) & ~is_s1 & (~is_c2 | (corner > 1))
        source, spur = _spur(source, local, corners, corner, wanted, unit)
        spurs.append(spur)
    xy = ((source.flatten(2).mT @ axes) * size + centre[:, None]).mT.unflatten(2, SIZE)
    pictures, _ = bank.read(film, xy, size * scale[:, None, None])
    offset = source - corners.mean(1)[:, :, None, None]
    ray = (torch.atan2(offset[:, 1], offset[:, 0]) / (2 * math.pi) + 0.5) * bank.radii.shape[2]
    radii = bank.radii[film, level]
    near, far = (radii.gather(1, (ray.long() + n).flatten(1) % radii.shape[1]).view_as(ray) for n in (0, 1))
    body = ((near.lerp(far, ray.frac()) - a.length(offset)[:, 0]) * 150).sigmoid()[:, None]

    known = body.nan_to_num()
    bone = (pictures * known).sum((2, 3), keepdim=True) / known.sum((2, 3), keepdim=True).clamp(min=1)
    spread = ((pictures - a.blur(a.blur(pictures))).abs().mean((2, 3), keepdim=True) * 6).clamp(min=0.025)
    spur = torch.stack(spurs).amax(0)
    around = spur * (1 - known)
    soft = (pictures * around).sum((2, 3), keepdim=True) / around.sum((2, 3), keepdim=True).clamp(min=1)
    added = torch.maximum(bone - soft, spread) * a.uniform(count, 0.45, 1.5)
    raised = torch.where(a.chance(count, 0.7), added, (soft + added - pictures).clamp(min=0))
    rim = 1 + (1 - a.blur(a.blur(spur))) * a.uniform(count, 0, 2) * a.chance(count, 0.5)
    pictures = pictures + a.blur(spur * rim * (1 - known * a.chance(count, 0.5))) * raised
    for corner in (0, 3):
        pictures = (pictures + paint.shadows(local, corners[:, corner], spread)).clamp(0, 1)
    metal = []
    for upper in (level - 1, level):
        pair = [
            bank.corners[film, n.clamp(0, last)].masked_fill(((n < 0) | (n > last))[:, None, None], math.nan)
            for n in (upper, upper + 1)
        ]
        masks, shown = paint.implants(xy, pair[0], pair[1], 0.1)
        pictures = paint.with_metal(pictures, shown)
        metal.append(masks)
    # A shoulder that hides the body more or less, so that the network learns to be unsure.
    veil = ((local[:, 1:] + local[:, :1] * a.uniform(count, -1, 1) - a.uniform(count, -1.4, 0.6)) * 6).sigmoid()
    pictures = pictures.lerp(
        a.uniform(count, 0.7, 1), veil * a.uniform(count, 0.6, 1.15).clamp(max=1) * a.chance(count, 0.12)
    )
    hint = (is_c2.float() - is_s1.float()).expand_as(pictures)
    masks = torch.cat([torch.maximum(body, spur), torch.maximum(*metal)], 1)
    return torch.cat([paint.exposure(pictures, 2.8), hint], 1), points, masks


def _narrow_discs(local: Tensor, corners: Tensor, allowed: Tensor) -> Tensor:
    """Source positions that squeeze the disc above and below the body."""
    y = local[:, 1:]
    for edge, side in ((corners[..., 1].amin(1), -1), (corners[..., 1].amax(1), 1)):
        skipped = a.uniform(len(y), 0, 0.14) * (a.chance(len(y), 0.3) & allowed)
        y = y + side * skipped * ((local[:, 1:] - edge[:, None, None, None]) * side / 0.08).clamp(0, 1)
    return torch.cat([local[:, :1], y], 1)


def _spur(
    source: Tensor, local: Tensor, corners: Tensor, which: int, wanted: Tensor, unit: Tensor
) -> tuple[Tensor, Tensor]:
    """New bone at a corner, made by pulling the real corner out or by painting. Gives the source and the paint."""
    count = len(local)
    corner, neighbour = (corners[:, n, :, None, None] for n in (which, 3 - which))
    outward, away = (-1 if which in (0, 3) else 1), (-1 if which < 2 else 1)
    angle = torch.where(a.chance(count, 0.2), a.uniform(count, 0.9, 1.45), a.uniform(count, -0.4, 0.9))
    direction = torch.cat([outward * angle.cos(), away * angle.sin()], 1)
    length = (0.05 + 0.45 * a.uniform(count, 0, 1) ** 1.5) * unit
    pulled = a.chance(count, 0.25) & (length < 0.25 * unit)
    along = ((local - corner) * direction).sum(1, keepdim=True)
    across = a.length(local - corner - along * direction)
    reach = ((along + 0.08 * unit) / (length + 0.08 * unit)).clamp(0, 1) * (
        -(((along - length).clamp(min=0) / 0.3) ** 2)
    ).exp()
    pull = direction * length * reach * (-((across / (0.11 * unit)) ** 2)).exp()
    radius = a.uniform(count, 0.05, 0.16) * unit
    tip_radius = radius * a.uniform(count, 0.1, 0.6)
    base = (
        corner + F.normalize(neighbour - corner, dim=1) * radius * a.uniform(count, 0.2, 1.1) - direction * radius * 0.5
    )
    painted = (paint.bar(local, base, corner + direction * (length - tip_radius), radius, tip_radius) * 150).sigmoid()
    return source - pull * (wanted & pulled), painted * (wanted & ~pulled)


def loss(scores: Tensor, points: Tensor, masks: Tensor) -> Tensor:
    cells = torch.arange(scores.shape[2], device=DEVICE) * an.CROP_STRIDE + 0.5
    grid = torch.stack(torch.meshgrid(cells, cells, indexing="xy"), -1).flatten(0, 1)
    log_p = scores[:, an.POINT_MAPS].flatten(2).log_softmax(2)
    known = (points.isfinite() & (points > 0) & (points < an.CROP - 1)).all(2)
    points = points.nan_to_num()
    target = (-((grid - points[:, :, None]) ** 2).sum(3) / (2 * 1.3**2)).softmax(2)
    misplaced = log_p.exp() @ grid - points
    placing = 0.3 * -(target * log_p).sum(2) + 0.15 * misplaced.abs().sum(2)
    logits = F.interpolate(scores[:, an.BODY_MAP :], SIZE, mode="bilinear")
    valid, masks = masks.isfinite(), masks.nan_to_num()
    # The few pixels around the front corners decide the osteophyte index.
    rows, columns = a.pixel_offsets(SIZE)
    front = points[:, [0, 3], :, None, None] - (an.CROP - 1) / 2
    near = (-((columns - front[:, :, 0] + 8) ** 2 + (rows - front[:, :, 1]) ** 2) / 400).exp().amax(1, keepdim=True)
    weights = valid * (1 + near * (2 + 2 * masks))
    entropy = (F.binary_cross_entropy_with_logits(logits, masks, reduction="none") * weights).mean((0, 2, 3))
    # The index itself: a spur's reach is the distance from the corner to the outline's foremost point.
    reach = _foremost((2 * logits[:, :1]).sigmoid(), front) - _foremost(masks[:, :1], front) + misplaced[:, [0, 3], 0]
    measured = known[:, [0, 3]] & valid[:, :1].all((2, 3))
    index = (reach.abs() * measured).sum() / measured.sum().clamp(min=1)
    return (placing * known).sum() / known.sum().clamp(min=1) + 12 * entropy[0] + 4 * entropy[1:].sum() + 0.2 * index


def _foremost(body: Tensor, front: Tensor) -> Tensor:
    """How many columns the body covers around its upper and its lower front corner."""
    rows, columns = a.pixel_offsets(SIZE)
    beyond = (rows - front[:, :, 1]) * torch.tensor([-1, 1], device=DEVICE)[:, None, None]
    return (body * ((beyond > -12) & (beyond < 24) & (columns < front[:, :, 0] + 10))).amax(2).sum(2)


def build(downloads: Path | None) -> FilmNet:
    network = FilmNet(downloads, 2, an.CROP_STRIDE, 1, an.IMPLANT_MAPS.stop)
    network.head.bias.data[an.IMPLANT_MAPS] = -5
    return network


STAGE = Stage(build, batch, loss, count=96 if DEVICE.type == "cuda" else 16, rate=2.5e-3, whole_films=False)
