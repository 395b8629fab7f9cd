"""Triangle surfaces, and their way into VTK, files and label maps."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.images.image import Grid


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Array  # (n, 3), LPS millimetres
    faces: Array  # (m, 3), counter-clockwise seen from outside
    values: dict[str, Array] = field(default_factory=dict)  # one per point

    @property
    def normals(self) -> Array:
        a, b, c = self.points[self.faces.T]
        areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
        sums = [np.bincount(self.faces.ravel(), part, len(self.points)) for part in areas.T]
        return unit(np.column_stack(sums))

    def to_vtk(self) -> Any:
        from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
        from vtkmodules.vtkCommonCore import vtkPoints
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

        points, cells, surface = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(self.points.astype(np.float32), deep=True))
        cells.SetData(3, numpy_to_vtkIdTypeArray(self.faces.astype(np.int64).ravel(), deep=True))
        surface.SetPoints(points)
        surface.SetPolys(cells)
        for name, values in self.values.items():
            array = numpy_to_vtk(values.astype(np.float32), deep=True)
            array.SetName(name)
            surface.GetPointData().AddArray(array)
        return surface

    def write(self, path: Path) -> None:
        """A .vtp file in LPS, which is what Slicer assumes."""
        from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

        writer = vtkXMLPolyDataWriter()
        writer.SetInputData(self.to_vtk())
        writer.SetCompressionLevel(1)
        writer.WriteToOutputStringOn()  # Python reports a full disk; VTK only logs it
        writer.Write()
        path.write_text(writer.GetOutputString(), encoding="ascii")

    def fill(self, grid: Grid) -> Array:
        """The voxels inside this closed surface."""
        from vtkmodules.util.numpy_support import vtk_to_numpy
        from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

        stencil, image = vtkPolyDataToImageStencil(), vtkImageStencilToImage()
        # The nudge keeps a slice from passing exactly through a ring of vertices.
        stencil.SetInputData(Mesh(grid.to_index(self.points)[:, ::-1] + 1e-3, self.faces).to_vtk())
        stencil.SetOutputWholeExtent([end for size in grid.shape[::-1] for end in (0, size - 1)])
        image.SetInputConnection(stencil.GetOutputPort())
        image.Update()
        return vtk_to_numpy(image.GetOutput().GetPointData().GetScalars()).reshape(grid.shape) > 0


def ring_faces(rings: int, around: int) -> Array:
    """Triangles between consecutive closed rings of points."""
    index = np.arange(rings * around).reshape(rings, around)
    a, b = index[:-1], index[1:]
    c, d = np.roll(a, -1, 1), np.roll(b, -1, 1)
    return np.stack([a, b, c, c, b, d], -1).reshape(-1, 3)


def align(source: Array, target: Array, *, scaled: bool) -> tuple[Array, Array]:
    """Procrustes: the matrix and shift for which `source @ matrix.T + shift` lies nearest to `target`."""
    a, b = source - source.mean(0), target - target.mean(0)
    u, singular, vt = np.linalg.svd(b.T @ a)
    signs = np.ones(len(singular))
    signs[-1] = np.sign(np.linalg.det(u @ vt))
    matrix = (u * signs) @ vt * (singular @ signs / (a**2).sum() if scaled else 1)
    return matrix, target.mean(0) - matrix @ source.mean(0)


def rotation(vector: Array) -> Array:
    """The rotation about `vector` by its length in radians (Rodrigues)."""
    angle = np.linalg.norm(vector)
    cross = np.cross(np.eye(3), unit(vector))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
