"""An array that knows where it lies in the patient."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import permutations, product

import numpy as np
import SimpleITK as sitk

from spinedegen.arrays import Array, bounding_box, unit
from spinedegen.errors import InputError

# Array axes of a sagittal stack, as columns in LPS: right to left, head to foot, front to back.
SAGITTAL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel positions: `affine` takes an array index, in numpy's order, to LPS millimetres."""

    shape: tuple[int, ...]
    affine: Array

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or abs(np.linalg.det(self.axes)) < 0.1:
            raise InputError("The image's spacing or orientation is invalid. Export it again.")

    @classmethod
    def from_axes(cls, shape: Array | tuple[int, ...], steps: Array, origin: Array) -> Grid:
        """`steps` has one column per array axis: the move in LPS from a voxel to the next."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = steps, origin
        return cls(tuple(int(n) for n in shape), affine)

    @classmethod
    def around(cls, points: Array, axes: Array, spacing: Array, margin_mm: Array | float = 0.0) -> Grid:
        """The grid with these axes that is centred on the points' box and covers it."""
        along = points @ np.linalg.inv(axes).T
        low, high = along.min(0) - margin_mm, along.max(0) + margin_mm
        shape = np.ceil((high - low) / spacing - 1e-3) + 1
        return cls.from_axes(shape, axes * spacing, axes @ ((low + high - (shape - 1) * spacing) / 2))

    @property
    def spacing(self) -> Array:
        """Rounded, so that a choice which depends on it is the same in every file format and pose."""
        return np.linalg.norm(self.affine[:3, :3], axis=0).round(5)

    @property
    def axes(self) -> Array:
        return unit(self.affine[:3, :3].T).T

    @property
    def extent_mm(self) -> Array:
        return self.spacing * self.shape

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.affine)))

    @property
    def corners(self) -> Array:
        return self.to_world(np.array(list(product(*[(0, n - 1) for n in self.shape]))))

    def to_world(self, index: Array) -> Array:
        return index @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: Array) -> Array:
        return (points - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def contains(self, points: Array) -> Array:
        index = self.to_index(points)
        return np.all((index >= -0.5) & (index <= np.array(self.shape) - 0.5), axis=-1)

    def box_around(self, points: Array, margin_mm: Array | float = 0.0) -> tuple[slice, ...]:
        """The index box that holds the points and a margin, cut to the grid."""
        index, margin = self.to_index(points), margin_mm / self.spacing
        low = np.clip(np.floor(index.min(0) - margin + 1e-3), 0, np.array(self.shape) - 1)
        high = np.clip(np.ceil(index.max(0) + margin - 1e-3) + 1, low + 1, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high))

    def __getitem__(self, box: tuple[slice, ...]) -> Grid:
        ranges = [range(n)[part] for n, part in zip(self.shape, box)]
        steps = self.affine[:3, :3] * [r.step for r in ranges]
        origin = self.to_world(np.array([r.start for r in ranges]))
        return Grid.from_axes(tuple(map(len, ranges)), steps, origin)

    def flat(self) -> Grid:
        """A picture's grid where ITK and Slicer put it: along the axes, from the origin."""
        return Grid.from_axes(self.shape, np.eye(3)[::-1] * [1, *self.spacing[1:]], np.zeros(3))

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and bool(np.allclose(self.corners, other.corners, atol=0.02))

    def itk_geometry(self) -> tuple[list[float], list[float], list[float]]:
        """Origin, spacing and direction in ITK's index order."""
        return (
            self.affine[:3, 3].tolist(),
            np.linalg.norm(self.affine[:3, 2::-1], axis=0).tolist(),
            self.axes[:, ::-1].ravel().tolist(),
        )


@dataclass(frozen=True)
class Acquisition:
    """What a file's header says about the scan. Nothing here identifies a patient."""

    modality: str | None = None
    echo_time_ms: float | None = None
    series: str | None = None
    scale_source: str | None = "header"  # None where the size of a pixel is unknown
    oriented: bool = True  # False for a picture, whose facing side is unknown
    files: tuple[str, ...] = ()

    def require_mri(self) -> None:
        if self.modality not in (None, "MR"):
            raise InputError(f"This is not an MRI: its modality is {self.modality}.")


@dataclass(frozen=True, eq=False)
class Image:
    """A 3D array on a grid. A single slice or a radiograph has one axis of length 1."""

    array: Array
    grid: Grid
    acquisition: Acquisition = field(default_factory=Acquisition)

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"An array of {self.array.shape} does not fit a grid of {self.grid.shape}.")

    @classmethod
    def from_itk(cls, image: sitk.Image) -> Image:
        array = sitk.GetArrayFromImage(image)
        steps = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
        return cls(array, Grid.from_axes(array.shape, steps, np.array(image.GetOrigin())))

    def to_itk(self) -> sitk.Image:
        image = sitk.GetImageFromArray(np.ascontiguousarray(self.array), isVector=False)
        origin, spacing, direction = self.grid.itk_geometry()
        image.SetOrigin(origin)
        image.SetSpacing(spacing)
        image.SetDirection(direction)
        return image

    @property
    def file_grid(self) -> Grid:
        """Where a viewer that loads the image shows it."""
        return self.grid if self.acquisition.oriented else self.grid.flat()

    def with_array(self, array: Array) -> Image:
        return replace(self, array=array)

    def __getitem__(self, box: tuple[slice, ...]) -> Image:
        return replace(self, array=self.array[box], grid=self.grid[box])

    def cropped(self, margin: int) -> Image:
        """The box around the voxels that are not zero, and `margin` more where the image has them."""
        return self[tuple(slice(max(0, s.start - margin), s.stop + margin) for s in bounding_box(self.array))]

    def intensity_range(self) -> tuple[float, float]:
        """The 0.5th and 99.5th percentile of a reoriented scan."""
        steps = [max(1, size // most) for size, most in zip(self.grid.shape, (12, 128, 128))]
        low, high = np.percentile(self.array[:: steps[0], :: steps[1], :: steps[2]], [0.5, 99.5])
        if high <= low:
            raise InputError("The image is blank: nearly all of its voxels have one value.")
        return float(low), float(high)

    def reoriented(self, axes: Array = SAGITTAL) -> Image:
        """The same voxels, transposed and flipped so that the array's axes lie nearest to `axes`."""
        cosines = axes.T @ self.grid.axes
        order = list(max(permutations(range(3)), key=lambda p: (cosines[range(3), p] ** 2).sum()))
        array = self.array.transpose(order)
        turned = replace(self, array=array, grid=Grid(array.shape, self.grid.affine[:, [*order, 3]]))
        return turned[tuple(slice(None, None, 1 if c > 0 else -1) for c in cosines[range(3), order])]
