"""A disc's own frame, and the measurements in its mid-sagittal section."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.errors import NotMeasurable
from spinedegen.images.image import Image
from spinedegen.images.resample import sample

STEP_MM = 0.25
HEIGHT_SPANS = ((0.25, 0.75), (0.1, 0.3), (0.7, 0.9))  # central, anterior, posterior; as shares of the width
MIDLINE_MM = np.array([-2.0, 0.0, 2.0])  # the section is the mean of these planes


@dataclass(frozen=True, eq=False)
class Frame:
    origin: Array  # the centre of the mid-sagittal section
    axes: Array  # columns: to the left, down through the disc, to its back

    def points(self, left: Array | float, down: Array | float, back: Array | float) -> Array:
        return np.stack(np.broadcast_arrays(left, down, back), -1) @ self.axes.T + self.origin


@dataclass(frozen=True)
class Planar:
    height_mm: float
    width_mm: float
    width_height_ratio: float
    anterior_height_mm: float
    posterior_height_mm: float
    wedge_angle_deg: float
    height_index: float


def cut_off(mask: Image, scan: Image) -> Array:
    """Along each axis, whether the disc reaches the scan's first and last slice: (3, 2)."""
    index = scan.grid.to_index(mask.grid.to_world(np.argwhere(mask.array)))
    return np.column_stack([(index < 0.5).sum(0), (index > np.array(scan.grid.shape) - 1.5).sum(0)]) > 2


def disc_frame(mask: Image, axes: Array, midline: Array | None = None) -> Frame:
    """The frame of a disc in a scan with these sagittal axes. `midline` is a point on its middle plane."""
    local = mask.grid.to_world(np.argwhere(mask.array)) @ axes
    middle = (
        local[:, 0].mean() if midline is None else np.clip(midline @ axes[:, 0], *np.percentile(local[:, 0], [0, 100]))
    )
    away = abs(local[:, 0] - middle)
    weights = np.exp(-((away - away.min()) ** 2) / 18)
    centre = np.average(local, 0, weights)
    centre[0] = middle
    along = np.linalg.eigh(np.cov(local[:, 1:].T, aweights=weights, bias=True))[1][:, 1]
    back = np.array([0, *along * (1 if along[1] >= 0 else -1)])
    down = np.cross([-1, 0, 0], back)
    left = np.array([1.0, 0, 0])
    if np.ptp(local[:, 0]) > 20:  # enough of the disc to see a sideways tilt, as in scoliosis
        left = unit(left + np.polyfit(local[:, 0], local @ down, 1)[0] * down)
    return Frame(axes @ centre, axes @ np.column_stack([left, np.cross(back, left), back]))


def section(mask: Image, frame: Frame, down: Array, back: Array) -> Array:
    """The disc's share of each point of its mid-sagittal section, (down, back)."""
    planes = frame.points(MIDLINE_MM[:, None, None], down[:, None], back)
    return sample(mask.with_array(mask.array.astype(np.float32)), planes).mean(0)


def measure_section(mask: Image, frame: Frame) -> Planar:
    down, back = np.arange(-16, 16.1, STEP_MM), np.arange(-40, 40.1, STEP_MM)
    shares = section(mask, frame, down, back)
    thickness = shares.sum(0) * STEP_MM
    inside = np.flatnonzero(shares.max(0) >= 0.5)
    if len(inside) * STEP_MM < 12:
        raise NotMeasurable("Too little of this disc is segmented in the mid-sagittal plane.")
    width = (np.ptp(inside) + 1) * STEP_MM
    position = (np.arange(len(back)) - inside[0] + 0.5) * STEP_MM / width  # 0 at the front, 1 at the back

    def between(low: float, high: float) -> Array:
        return (position >= low) & (position <= high)

    height, anterior, posterior = (float(thickness[between(*span)].mean()) for span in HEIGHT_SPANS)
    if height < 0.5:
        raise NotMeasurable("The middle of this disc is not segmented: it may be collapsed or fused.")
    plate = between(0.1, 0.9) & (thickness > 0.3)
    middle = (shares * down[:, None]).sum(0)[plate] * STEP_MM / thickness[plate]
    upper, lower = (np.polyfit(back[plate], middle + side * thickness[plate] / 2, 1)[0] for side in (-1, 1))
    wedge = float(np.degrees(np.arctan(upper) - np.arctan(lower)))
    return Planar(height, width, width / height, anterior, posterior, wedge, (anterior + posterior) / (2 * width))
