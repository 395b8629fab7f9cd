"""A bone's smooth surface, from its mask."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import shrink
from spinedegen.meshes import Mesh

SMOOTHING_MM = 0.7
VOXEL_MM = 0.75  # finer masks are averaged to about this, which the smoothing hides


@dataclass(frozen=True, eq=False)
class Surface:
    field: Image  # 1 inside the bone, 0 outside, and a half on its surface
    mesh: Mesh  # open where the scan ends
    view: Grid  # of the scan

    @classmethod
    def of(cls, mask: Image, view: Grid) -> "Surface":
        from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
        from vtkmodules.vtkCommonDataModel import vtkImageData
        from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

        field = shrink(mask, np.full(3, VOXEL_MM))
        sigma = np.maximum(SMOOTHING_MM / field.grid.spacing, 0.55)
        field = field.with_array(
            ndimage.gaussian_filter(field.array, sigma, output=np.float32, mode="nearest", truncate=2.5)
        )
        image, contour = vtkImageData(), vtkFlyingEdges3D()
        image.SetDimensions(field.grid.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(field.array.ravel()))
        contour.SetInputData(image)
        contour.SetValue(0, 0.5)
        contour.ComputeNormalsOff()
        contour.Update()
        found = contour.GetOutput()
        points = field.grid.to_world(vtk_to_numpy(found.GetPoints().GetData())[:, ::-1])
        faces = vtk_to_numpy(found.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
        return cls(field, Mesh(points, faces[:, :: -1 if np.linalg.det(field.grid.axes) > 0 else 1]), view)

    def some_points(self, count: int) -> Array:
        """About `count` points, spread evenly over the surface."""
        points = self.mesh.points
        return points[np.random.default_rng(0).choice(len(points), min(count, len(points)), replace=False)]
