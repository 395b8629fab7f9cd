"""How much of a bone's surface its spherical map loses."""

import numpy as np
from scipy.spatial import cKDTree

from spinedegen.arrays import Array
from spinedegen.bones.spherical import SphericalMap
from spinedegen.bones.surface import Surface
from spinedegen.images.image import Image
from spinedegen.meshes import Mesh

POINTS = 2500
UNDER_CARTILAGE_MM = 1.0


def distances(points: Array, mesh: Mesh) -> Array:
    """From each point to the nearest place on the triangles."""
    from vtkmodules.vtkCommonCore import reference
    from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator

    locator, surface = vtkStaticCellLocator(), mesh.to_vtk()
    locator.SetDataSet(surface)
    locator.BuildLocator()
    closest, cell, part, squared = [0.0] * 3, reference(0), reference(0), reference(0.0)
    found = []
    for point in points:
        locator.FindClosestPoint(point, closest, cell, part, squared)
        found.append(squared.get())
    return np.sqrt(found)


def round_trip(surface: Surface, encoded: SphericalMap, shaft_mm: float, cartilage: Image | None) -> dict[str, float]:
    """The mean point-to-surface distance, as the mean of both directions."""
    rebuilt = encoded.to_mesh()
    original = surface.some_points(2 * POINTS)
    original = original[encoded.pose.to_local(original)[:, 2] > -shaft_mm * encoded.pose.scale]
    returned = rebuilt.points[(encoded.on_bone & encoded.seen).ravel()]
    returned = returned[np.random.default_rng(0).integers(len(returned), size=POINTS)]
    both = [(original, distances(original, rebuilt)), (returned, distances(returned, surface.mesh))]
    errors = {"whole cropped bone": float(np.mean([apart.mean() for _, apart in both]))}
    if cartilage is not None and cartilage.array.any():
        tree = cKDTree(cartilage.grid.to_world(np.argwhere(cartilage.array)))
        under = [apart[tree.query(at, distance_upper_bound=2)[0] < UNDER_CARTILAGE_MM] for at, apart in both]
        errors["under the cartilage"] = float(np.mean([apart.mean() for apart in under]))
    return errors
