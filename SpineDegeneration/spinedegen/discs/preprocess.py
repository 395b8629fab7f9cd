"""The paper's preprocessing, each step on the region and at the resolution that needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.discs.section import Frame
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import resample, shrink

PIXEL_MM = 0.7142  # the paper's
DIFFUSION_TIME = 0.15
BIAS_MM = np.array([6.0, 4.0, 4.0])
QUANTILES = np.linspace(1, 99, 15)
COLUMN_MM = np.array([[-15, -18, -20], [15, 18, 40]])  # in a disc's frame: it, its vertebrae and the canal


@dataclass(frozen=True)
class Column:
    """The spinal column with its bias field removed."""

    image: Image
    quantiles: Array  # of its mid-sagittal intensities

    def matched(self, values: Array, reference: Array) -> Array:
        """Histogram matching: these values on the reference's scale."""
        own = np.append(self.quantiles, self.quantiles[-1] * 2) + np.arange(len(reference) + 1) * 1e-6
        return np.interp(values, np.append(0, own), [0, *reference, reference[-1] * 2]).astype(np.float32)


def correct_column(scan: Image, frames: Sequence[Frame], floor: float) -> Column:
    """N4 on the column. `floor` is the scan's value where there is no signal."""
    centres = np.array([frame.origin for frame in frames])
    part = scan[scan.grid.box_around(centres, np.array([36, 34, 56]))]
    part = shrink(part, np.array([2.0, PIXEL_MM, PIXEL_MM]))
    part = part.with_array(np.maximum(part.array.astype(np.float32) - np.float32(floor), 0))
    coarse = shrink(part, BIAS_MM)
    inside = _in_column(coarse.grid, frames, COLUMN_MM)
    bias = resample(coarse.with_array(_log_bias(coarse.array, inside)), part.grid, extend=True)
    image = part.with_array(part.array / np.exp(bias.array))
    middle = image[image.grid.box_around(centres, np.array([4, 34, 56]))][:, ::2, ::2]
    values = middle.array[_in_column(middle.grid, frames, COLUMN_MM * [0.4, 1, 1])]
    return Column(image, np.percentile(values if values.size else middle.array, QUANTILES))


def denoised(column: Column, around: Grid) -> Image:
    """A part of the column after anisotropic diffusion, for as long as the paper's 15 iterations of 0.01."""
    part = column.image[column.image.grid.box_around(around.corners)]
    # Slice by slice, since slices are up to six times further apart than pixels. One tall picture holds all.
    tall = sitk.GetImageFromArray(np.pad(part.array, ((0, 0), (1, 1), (0, 0)), "edge").reshape(-1, part.grid.shape[2]))
    tall.SetSpacing(part.grid.spacing[:0:-1].tolist())
    steps = int(np.ceil(DIFFUSION_TIME * 8 / part.grid.spacing[1:].min()))  # the fewest that ITK calls stable
    smooth = sitk.GradientAnisotropicDiffusion(tall, DIFFUSION_TIME / steps, 1.0, numberOfIterations=steps)
    return part.with_array(sitk.GetArrayFromImage(smooth).reshape(len(part.array), -1, part.grid.shape[2])[:, 1:-1])


def thin_slices(image: Image) -> Image:
    """Cubic B-spline resampling across thick slices, to about the size of a pixel."""
    count, parts = len(image.array), round(image.grid.spacing[0] / PIXEL_MM / 1.4)
    if count == 1 or parts < 2:
        return image
    weights = ndimage.zoom(np.eye(count), (((count - 1) * parts + 1) / count, 1), order=3, mode="nearest")
    array = np.tensordot(weights.astype(np.float32), image.array, 1)
    steps = image.grid.affine[:3, :3] / [parts, 1, 1]
    return Image(array, Grid.from_axes(array.shape, steps, image.grid.affine[:3, 3]))


def _in_column(grid: Grid, frames: Sequence[Frame], limits: Array) -> Array:
    points = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))
    local = [(points - frame.origin) @ frame.axes for frame in frames]
    return np.any([((own >= limits[0]) & (own <= limits[1])).all(-1) for own in local], axis=0)


def _log_bias(values: Array, inside: Array) -> Array:
    inside = inside & (values > 0.02 * values.max())
    if inside.sum() < 100 or np.ptp(values[inside]) == 0:
        return np.zeros(values.shape, np.float32)
    # A coil's field hardly changes across the column, so it is fitted to the mean of the middle slices.
    weights = inside.sum(0)
    mean = ((values * inside).sum(0) / np.maximum(weights, 1)).astype(np.float32)
    image = sitk.GetImageFromArray(np.where(weights > 0, mean, np.float32(1)))
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([25])
    n4.SetNumberOfThreads(1)
    n4.Execute(image, sitk.GetImageFromArray((weights > 0).astype(np.uint8)))
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image))
    field = np.clip(field, field[weights > 0].min(), field[weights > 0].max()) - field[weights > 0].mean()
    return np.broadcast_to(field, values.shape).astype(np.float32)
