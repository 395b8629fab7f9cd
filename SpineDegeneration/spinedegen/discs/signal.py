"""T2 signal: whether the scan has it, the cerebrospinal fluid's, and each disc's two Gaussians."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.discs import convention as c
from spinedegen.discs.preprocess import Column, denoised, thin_slices
from spinedegen.discs.section import Frame
from spinedegen.errors import NotMeasurable
from spinedegen.images.image import Image
from spinedegen.images.resample import NEAREST, resample, sample

BINS = 64
SHORTEST_T2_ECHO_MS = 45
FLUID_REACH_MM = 45
# Fluid over marrow, and fluid over the brightest tissue nearby.
T2_OVER_MARROW, T2_OVER_BRIGHTEST = 0.95, 0.5


@dataclass(frozen=True)
class Mixture:
    mixture_weight: float  # the nucleus's share
    annulus_mean: float
    annulus_variance: float
    nucleus_mean: float
    nucleus_variance: float

    def densities(self, x: Array) -> Array:
        """The annulus's and the nucleus's part of the density."""
        means = np.array([[self.annulus_mean], [self.nucleus_mean]])
        variances = np.array([[self.annulus_variance], [self.nucleus_variance]])
        weights = np.array([[1 - self.mixture_weight], [self.mixture_weight]])
        return weights * np.exp(-((x - means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)


@dataclass(frozen=True, eq=False)
class Histogram:
    centres: Array
    density: Array


@dataclass(frozen=True, eq=False)
class Fluid:
    """The canal's voxels, and how bright they are beside the other tissues."""

    points: Array
    values: Array
    over_marrow: float
    over_brightest: float

    def level_at(self, point: Array) -> float:
        """The signal of fluid near a disc. Nerve roots fill much of the canal, hence the high percentile."""
        distances = np.linalg.norm(self.points - point, axis=1)
        return float(np.percentile(self.values[distances < max(FLUID_REACH_MM, distances.min() + 25)], 90))


def find_fluid(column: Column, labels: Image, frames: list[Frame], echo_time_ms: float | None) -> Fluid:
    """The fluid of a T2-weighted scan. Any other contrast has no T2 signal to measure."""
    if echo_time_ms is not None and echo_time_ms < SHORTEST_T2_ECHO_MS:
        raise NotMeasurable(f"The scan is not T2-weighted: its echo time is {echo_time_ms:g} ms.")
    image = column.image
    canal = resample(labels, image.grid, NEAREST).array == c.CANAL
    canal = ndimage.binary_erosion(canal, np.ones((1, 3, 3)))
    if canal.sum(axis=(1, 2)).max() * image.grid.spacing[1:].prod() < 60:
        raise NotMeasurable("The spinal canal is not in view, so the contrast cannot be confirmed as T2.")
    values = image.array[canal]
    down, back = np.array([-16, -13, 13, 16])[:, None], np.arange(-10, 11, 2)
    marrow = np.median([sample(image, frame.points(0, down, back)) for frame in frames])
    fluid = np.percentile(values, 80)
    brightest = np.percentile(image.array[canal.any((1, 2))][:, ::2, ::2], 99)
    found = Fluid(
        image.grid.to_world(np.argwhere(canal)),
        values,
        float(fluid / max(marrow, 1e-6)),
        float(fluid / max(brightest, 1e-6)),
    )
    if found.over_marrow < T2_OVER_MARROW or found.over_brightest < T2_OVER_BRIGHTEST:
        raise NotMeasurable("The scan is not T2-weighted: the fluid in the canal is dark, as on T1.")
    return found


def nucleus_signal(column: Column, frame: Frame, width_mm: float, height_mm: float) -> float:
    """The mean of the middle half of the mid-sagittal section, before histogram matching."""
    span = np.linspace(-0.25, 0.25, 21)
    return float(sample(column.image, frame.points(0, span[::2, None] * height_mm, span * width_mm)).mean())


def disc_histogram(column: Column, mask: Image, reference: Array) -> Histogram:
    """Of the preprocessed voxels in the mask eroded by 1 mm."""
    image = thin_slices(denoised(column, mask.grid))
    inside = resample(mask, image.grid, extend=True).array > 0.49  # not 0.5, on which whole new slices lie
    reach = np.maximum(np.round(1 / image.grid.spacing), [0, 1, 1]).astype(int)
    ball = ((np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach) ** 2 / np.maximum(reach, 1) ** 2).sum(-1) <= 1
    values = column.matched(image.array[ndimage.binary_erosion(inside, ball, border_value=1)], reference)
    if len(values) < 20 or np.ptp(values) == 0:
        raise NotMeasurable("Too little of this disc is left after eroding it by 1 mm.")
    density, edges = np.histogram(values, BINS, density=True)
    return Histogram((edges[:-1] + edges[1:]) / 2, density)


def fit_mixture(histogram: Histogram) -> Mixture:
    """Expectation maximisation on the bins, started from the halves below and above the mean."""
    x, mass = histogram.centres.astype(float), histogram.density / histogram.density.sum()
    shares = np.array([x <= mass @ x, x > mass @ x]) * mass
    previous = np.inf
    for _ in range(300):
        weights = np.maximum(shares.sum(1), 1e-12)
        means = shares @ x / weights
        variances = (shares * (x - means[:, None]) ** 2).sum(1) / weights + (x[1] - x[0]) ** 2 / 12
        dark, bright = np.argsort(means)
        mixture = Mixture(weights[bright], means[dark], variances[dark], means[bright], variances[bright])
        densities = mixture.densities(x) + 1e-300
        shares = densities / densities.sum(0) * mass
        likelihood = mass @ np.log(densities.sum(0))
        if abs(likelihood - previous) < 1e-6:
            break
        previous = likelihood
    return mixture
