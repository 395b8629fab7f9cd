"""Any scan as the stack of sagittal slices that the network takes."""

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.discs.convention import PIXEL_MM
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image

SLICE_MM = 2.0
THICK_MM = 2.5
MAX_TILT_COSINE = np.cos(np.radians(25))
MAX_EXTENT_MM = 1200


def sagittal_axes(grid: Grid) -> Array:
    """Orthonormal working axes for a reoriented grid: its own where they are nearly sagittal."""
    own = grid.axes
    normal = unit(np.cross(own[:, 1], own[:, 2]))
    can_reslice = grid.shape[0] > 1 and grid.spacing[0] < THICK_MM and grid.extent_mm[0] > 60
    if normal[0] < MAX_TILT_COSINE and can_reslice:
        normal = SAGITTAL[:, 0]
    down = own[:, 1] if own[:, 1] @ SAGITTAL[:, 1] > MAX_TILT_COSINE else SAGITTAL[:, 1]
    down = unit(down - normal * (down @ normal))
    return np.column_stack([normal, down, np.cross(normal, down)])


def stack_grid(grid: Grid) -> Grid:
    """Slices of `PIXEL_MM` that cover a reoriented grid. Thick slices stay where they were taken."""
    axes = sagittal_axes(grid)
    step = abs(grid.affine[:3, 0] @ axes[:, 0]).round(5)
    spacing = np.array([step if step > 1.5 or grid.shape[0] == 1 else SLICE_MM, PIXEL_MM, PIXEL_MM])
    return Grid.around(grid.corners, axes, spacing)


def check_geometry(scan: Image) -> None:
    """Refuse a reoriented scan from which no sagittal view of the spine can be made."""
    grid = scan.grid
    scan.acquisition.require_mri()
    if scan.acquisition.scale_source is None:
        raise InputError("The picture has no scale. Give --mm-per-pixel.")
    for axis, plane in ((1, "an axial"), (2, "a coronal")):
        if grid.spacing[axis] > THICK_MM and grid.spacing[axis] > grid.spacing[0] or grid.shape[axis] < 24:
            raise InputError(
                f"This is {plane} stack of {grid.shape[axis]} slices, {grid.spacing[axis]:.1f} mm apart: "
                "too few to show the discs from the side. Use the sagittal T2 series."
            )
    if grid.extent_mm.max() > MAX_EXTENT_MM or grid.extent_mm[1:].min() < 40:
        size = " × ".join(f"{mm:.0f}" for mm in grid.extent_mm[1:])
        raise InputError(f"The image covers {size} mm, which is no lumbar scan. Check its scale.")
