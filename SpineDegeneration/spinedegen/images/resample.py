"""Reading an image's values at other positions."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.images.image import Grid, Image

NEAREST, LINEAR, LABELS = sitk.sitkNearestNeighbor, sitk.sitkLinear, sitk.sitkLabelLinear


def resample(image: Image, grid: Grid, interpolator: int = LINEAR, *, extend: bool = False) -> Image:
    """The image on another grid. Outside it is zero or, with `extend`, its nearest voxel."""
    part = image[image.grid.box_around(grid.corners, image.grid.spacing * 2)]
    if interpolator not in (NEAREST, LABELS):
        part = part.with_array(part.array.astype(np.float32, copy=False))
    origin, spacing, direction = grid.itk_geometry()
    if interpolator == NEAREST:  # halfway between two voxels, a header's last digit must not decide
        origin = (origin + grid.affine[:3, :3].sum(1) * 1e-3).tolist()
    result = sitk.Resample(
        part.to_itk(),
        size=grid.shape[::-1],
        interpolator=interpolator,
        outputOrigin=origin,
        outputSpacing=spacing,
        outputDirection=direction,
        useNearestNeighborExtrapolator=extend,
    )
    return replace(image, array=sitk.GetArrayFromImage(result), grid=grid)


def shrink(image: Image, spacing: Array) -> Image:
    """Average whole blocks of voxels that fit in `spacing`, so that resampling to it does not alias."""
    factors = np.clip(np.floor(spacing / image.grid.spacing + 0.05), 1, image.grid.shape).astype(int)
    if (factors == 1).all():
        return image
    array = image.array
    for axis, factor in enumerate(factors):
        end = array.shape[axis] // factor * factor
        parts = [array[(slice(None),) * axis + (slice(n, end, factor),)] for n in range(factor)]
        array = sum(parts[1:], parts[0].astype(np.float32, copy=False))
    steps = image.grid.affine[:3, :3] * factors
    grid = Grid.from_axes(array.shape, steps, image.grid.to_world((factors - 1) / 2))
    return replace(image, array=array / np.float32(factors.prod()), grid=grid)


def sample(image: Image, points: Array) -> Array:
    """Linearly interpolated values at LPS points of any shape; outside, the nearest voxel's."""
    index = np.moveaxis(image.grid.to_index(points), -1, 0)
    return ndimage.map_coordinates(image.array, index, np.float32, order=1, mode="nearest")


def on_grid(labels: Image, grid: Grid) -> Image:
    """A label map on another grid, voxel for voxel where only the axis order differs."""
    turned = labels.reoriented(grid.axes)
    if turned.grid.matches(grid):
        return replace(turned, grid=grid)
    return resample(labels, grid, NEAREST)


def for_network(scan: Image, grid: Grid, intensities: tuple[float, float]) -> Array:
    """An MRI on `grid`, from 0 to 1. The square root keeps detail in dark tissue."""
    low, high = intensities
    part = shrink(scan[scan.grid.box_around(grid.corners, 2.0)], np.minimum(grid.spacing, 2.0))
    # In the scan's voxels, and rounded: a network in 8 bits would turn a header's last digit into another outline.
    steps = np.linalg.solve(part.grid.affine, grid.affine)
    fineness = np.array([2**14, 2**14, 2**14, 2**6])
    voxels = Image(part.array.astype(np.float32) - np.float32(low), Grid(part.grid.shape, np.eye(4)))
    values = resample(voxels, Grid(grid.shape, np.round(steps * fineness) / fineness)).array
    return np.sqrt(np.clip(values / np.float32(high - low), 0, 1))
