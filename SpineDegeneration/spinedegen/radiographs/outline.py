"""Closed contours: even spacing, smoothing, and snapping to the cortex."""

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, unit


def resampled(contour: Array, count: int) -> Array:
    closed = np.vstack([contour, contour[:1]])
    along = np.append(0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum())
    at = np.linspace(0, along[-1], count, endpoint=False)
    return np.column_stack([np.interp(at, along, axis) for axis in closed.T])


def smoothed(contour: Array, sigma_points: float) -> Array:
    return ndimage.gaussian_filter1d(contour, sigma_points, axis=0, mode="wrap")


def signed_area(contour: Array) -> float:
    x, y = contour.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def perimeter(contour: Array) -> float:
    return float(np.linalg.norm(contour - np.roll(contour, 1, 0), axis=1).sum())


def statistical_dominance(picture: Array, radius: int, threshold: float) -> Array:
    """The share of each pixel's neighbours within `radius` that are brighter by `threshold` (Piórkowski 2016)."""
    padded = np.pad(picture, radius, "edge")
    rows, columns = picture.shape
    offsets = np.argwhere(np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius)
    limit = picture + threshold
    counts = np.zeros(picture.shape, np.uint16)
    for y, x in offsets:
        counts += padded[y : y + rows, x : x + columns] >= limit
    return counts / np.float32(len(offsets))


def snapped(contour: Array, picture: Array, offsets: Array, cost: Array, stiffness: float) -> Array:
    """Move each point along its outward normal, by one of `offsets`, to where `picture` falls most.

    `cost` is what each offset costs each point. The best smooth path is found by dynamic programming.
    """
    tangents = unit(np.roll(contour, -2, 0) - np.roll(contour, 2, 0))
    normals = tangents[:, ::-1] * [1, -1] * np.sign(signed_area(contour))
    rays = contour[:, None] + normals[:, None] * offsets[:, None]
    falls = -np.gradient(ndimage.map_coordinates(picture, rays.T[::-1], order=1, mode="nearest").T, axis=1)
    costs = cost - np.tanh(falls / (2 * falls.std() + 1e-9))
    bends = stiffness * (offsets[:, None] - offsets) ** 2
    lead = len(contour) // 8  # running past both ends closes the path
    total, choices = np.zeros(len(offsets)), []
    for n in range(-lead, len(contour) + lead):
        options = total + bends
        choices.append(options.argmin(1))
        total = options.min(1) + costs[n % len(contour)]
    path = [total.argmin()]
    for choice in choices[:0:-1]:
        path.append(choice[path[-1]])
    return contour + normals * smoothed(offsets[path[::-1][lead:-lead]], 1)[:, None]


def traced(mask: Array) -> Array:
    """The outer border of one connected mask: the middle of each pixel edge along it, as (x, y)."""
    inside = np.pad(mask, 1).tolist()
    y, x = start = (np.argwhere(mask)[0] + 1).tolist()
    dy, dx = -1, 0  # the side of pixel (y, x) that the border is on
    points: list[tuple[float, float]] = []
    while not points or [y, x] != start or (dy, dx) != (-1, 0):
        points.append((x + dx / 2 - 1, y + dy / 2 - 1))
        ahead_y, ahead_x = y + dx, x - dy
        if not inside[ahead_y][ahead_x]:
            dy, dx = dx, -dy
        elif inside[ahead_y + dy][ahead_x + dx]:
            y, x, dy, dx = ahead_y + dy, ahead_x + dx, -dx, dy
        else:
            y, x = ahead_y, ahead_x
    return np.array(points)


def crossing(contour: Array, point: Array, direction: Array) -> Array | None:
    """Where the line through `point` along `direction` meets the contour, nearest to the point."""
    side = (contour - point) @ [-direction[1], direction[0]]
    after = np.roll(side, -1)
    at = np.flatnonzero((side <= 0) != (after <= 0))
    met = contour[at] + (np.roll(contour, -1, 0) - contour)[at] * (side[at] / (side[at] - after[at]))[:, None]
    return met[np.linalg.norm(met - point, axis=1).argmin()] if len(met) else None
