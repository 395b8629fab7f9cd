"""What the labelled films lack, painted in: spurs, implants, shadows, and other machines' look."""

import torch
import torch.nn.functional as F
from torch import Tensor

from spinedegen.training import augment as a


def _at(points: Tensor) -> Tensor:
    return points[:, :, None, None]


def bar(xy: Tensor, start: Tensor, end: Tensor, radius: Tensor, end_radius: Tensor | None = None) -> Tensor:
    """How far inside a rounded, tapering bar each position lies; negative outside."""
    along = end - start
    share = (((xy - start) * along).sum(1, keepdim=True) / (along**2).sum(1, keepdim=True).clamp(min=1e-9)).clamp(0, 1)
    radius = radius if end_radius is None else radius.lerp(end_radius, share)
    return radius - a.length(xy - start - share * along)


def implants(xy: Tensor, upper: Tensor, lower: Tensor, probability: float) -> tuple[Tensor, Tensor]:
    """Metal between two bodies, given by their corners: a mask of each kind, and where the metal shows."""
    present = a.chance(len(xy), probability).flatten() & (upper + lower).isfinite().all(2).all(1)
    masks, shown = (xy.new_zeros(len(xy), channels, *xy.shape[2:]) for channels in (3, 1))
    if present.any():
        masks[present], shown[present] = _implants(xy[present], upper[present], lower[present])
    return masks, shown


def _implants(xy: Tensor, upper: Tensor, lower: Tensor) -> tuple[Tensor, Tensor]:
    count = len(xy)
    u, d = ([_at(corner) for corner in quad.unbind(1)] for quad in (upper, lower))
    back = (u[2] - u[3] + d[1] - d[0]) / 2
    size = back.norm(dim=1, keepdim=True).clamp(min=1e-3)

    def mask(inside: Tensor) -> Tensor:
        return (inside / size * 90).sigmoid()

    pedicle = a.chance(count, 0.25)
    ends = [
        torch.where(
            pedicle, (q[1] * 2 + q[2]) / 3 + 0.75 * back, q[0].lerp(q[3], a.uniform(count, 0.35, 0.65)) - 0.07 * back
        )
        for q in (u, d)
    ]
    beyond = (ends[1] - ends[0]) * a.uniform(count, 0.12, 0.4)
    plate = bar(xy, ends[0] - beyond, ends[1] + beyond, size * a.uniform(count, 0.05, 0.11))
    for end in ends:
        for _ in range(2):
            tip = (
                end
                + back * torch.where(pedicle, -1.8, 1) * a.uniform(count, 0.65, 0.9)
                + beyond * a.uniform(count, -0.5, 0.5)
            )
            thread = 1 + 0.25 * torch.sin(a.length(xy - end) / size * 70)
            plate = torch.maximum(plate, bar(xy, end, tip, size * a.uniform(count, 0.045, 0.09) * thread))

    front, rear = (u[3] + d[0]) / 2, (u[2] + d[1]) / 2
    half = torch.stack([-back[:, 1], back[:, 0]], 1) * a.uniform(count, 0.1, 0.18)
    x, y = (
        ((xy - (front + rear) / 2) * v).sum(1, keepdim=True) / (v**2).sum(1, keepdim=True).clamp(min=1e-6)
        for v in (back, half)
    )
    length = a.uniform(count, 0.28, 0.45)
    block = mask(torch.minimum(length - x.abs(), (1 - y.abs()) * 0.14) * size)
    markers = block * ((x.abs() - length + 0.04).abs() < 0.025)  # a plastic cage shows only these
    window = mask(torch.minimum(length * 0.6 - x.abs(), (0.5 - y.abs()) * 0.14) * size) * a.chance(count, 0.6)
    cage = torch.where(a.chance(count, 0.35), markers, block * (1 - 0.7 * window))
    plates = mask(torch.minimum(0.46 - x.abs(), (0.35 - (y.abs() - 1).abs()) * 0.14) * size)
    keel = mask(torch.minimum(0.3 - x.abs(), (0.6 - (y.abs() - 1.6).abs()) * 0.14) * size) * a.chance(count, 0.5)
    ball = mask((1 - torch.hypot(x / 0.22, y)) * 0.15 * size) * a.chance(count, 0.6)
    prosthesis = torch.maximum(torch.maximum(plates, keel), ball)

    kind = a.uniform(count, 0, 1)
    on = torch.cat([kind < 0.55, (kind > 0.3) & (kind < 0.78), kind >= 0.78], 1)
    masks = torch.cat([mask(plate), block, prosthesis], 1) * on
    return masks, (torch.cat([mask(plate), cage, prosthesis], 1) * on).amax(1, keepdim=True)


def shadows(local: Tensor, near: Tensor, contrast: Tensor) -> Tensor:
    """Brightness to add: a wire, or the edge of a rib or shoulder, that passes a corner and is no spur."""
    count = len(local)
    angle = a.uniform(count, 0, 2 * torch.pi)
    x, y = (local - _at(near)).split(1, 1)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    across = across + a.uniform(count, -0.16, 0.16) + a.uniform(count, -0.3, 0.3) * along**2
    width = torch.where(a.chance(count, 0.5), a.uniform(count, 0.008, 0.05), a.uniform(count, 0.08, 0.9))
    band = ((width - (across - width).abs()) * a.uniform(count, 40, 150)).sigmoid()
    return band * contrast * a.uniform(count, -0.4, 2) * a.chance(count, 0.25)


def with_metal(pictures: Tensor, metal: Tensor) -> Tensor:
    return pictures + metal * (1.05 - pictures) * a.uniform(len(pictures), 0.55, 1)


def exposure(pictures: Tensor, coarsest: float) -> Tensor:
    """Another machine: its tone curve, edge enhancement, resolution, noise and 8-bit steps."""
    count, size = len(pictures), pictures.shape[2:]
    for shrink in (coarsest, coarsest**0.5):
        small = F.interpolate(pictures, scale_factor=1 / shrink, mode="bilinear", antialias=True)
        pictures = torch.where(a.chance(count, 0.2), F.interpolate(small, size, mode="bicubic"), pictures)
    wide = F.interpolate(F.avg_pool2d(pictures, 16), size, mode="bilinear")
    pictures = (pictures + (pictures - wide) * a.uniform(count, -0.5, 1.2) * a.chance(count, 0.6)).clamp(0, 1)
    curve = a.smooth_noise(count, 1, (1, 5), (1, 32)).mul(0.5).exp().cumsum(3)
    bent = a.pick(curve / curve[..., -1:], torch.cat([pictures * 31, torch.zeros_like(pictures)], 1))
    pictures = torch.where(a.chance(count, 0.5), bent, pictures)
    pictures = pictures + a.smooth_noise(count, 1, (size[0] // 14, size[1] // 14), size) * a.uniform(count, 0, 0.025)
    pictures = a.vary_appearance(pictures, 0.45) ** a.factor(count, 1.6)
    return (pictures * 255).round() / 255
