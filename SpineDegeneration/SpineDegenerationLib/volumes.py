"""Volume nodes as the core's images, and positions between the two."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import slicer
import vtk

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.image import Acquisition, Grid, Image
from spinedegen.images.limits import check_size
from spinedegen.images.read import PICTURES, VOLUMES, picture, read_image

LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])  # and back
KJI_TO_IJK = np.eye(4)[[2, 1, 0, 3]]
HEADER = "SpineDegeneration.Header"  # what Slicer forgets of a file, kept on its node


@dataclass(frozen=True, eq=False)
class Source:
    """A node and its image, voxel for voxel. Parent transforms only place results: they change no number."""

    node: Any
    image: Image
    grid: Grid  # the node's own. The image's differs for a picture, whose scale and pose are not Slicer's

    @property
    def toRas(self) -> Array:
        """From the image's LPS to the node's RAS."""
        return LPS_TO_RAS @ self.grid.affine @ np.linalg.inv(self.image.grid.affine)

    def local(self, points: Array) -> Array:
        return points @ self.toRas[:3, :3].T + self.toRas[:3, 3]

    def toWorld(self, point: Array) -> Array:
        world = [0.0] * 3
        self.node.TransformPointToWorld(self.local(point).tolist(), world)
        return np.array(world)

    def fromWorld(self, world: Any) -> Array:
        local = [0.0] * 3
        self.node.TransformPointFromWorld(list(world), local)
        return np.linalg.solve(self.toRas, [*local, 1])[:3]

    def fromNode(self, node: Any) -> Array:
        """The matrix from another node's RAS to this one's."""
        matrix = vtk.vtkMatrix4x4()
        parents = node.GetParentTransformNode(), self.node.GetParentTransformNode()
        if parents[0] is not parents[1] and not slicer.vtkMRMLTransformNode.GetMatrixTransformBetweenNodes(
            *parents, matrix
        ):
            raise InputError(
                f"A warping transform lies between {node.GetName()} and the scan. Put both under one transform."
            )
        return slicer.util.arrayFromVTKMatrix(matrix)

    def remember(self) -> None:
        """Keep the header's facts with the volume, which a saved scene stores without them."""
        if self.node.IsA("vtkMRMLVolumeNode"):
            scale = self.image.grid.spacing[1:] / self.grid.spacing[1:]
            self.node.SetAttribute(HEADER, json.dumps([asdict(self.image.acquisition), scale.tolist()]))


def gridOf(ijkToRas: Array, shape: tuple[int, ...]) -> Grid:
    return Grid(shape, LPS_TO_RAS @ ijkToRas @ KJI_TO_IJK)


def matrixOf(grid: Grid) -> Any:
    return slicer.util.vtkMatrixFromArray(LPS_TO_RAS @ grid.affine @ KJI_TO_IJK)


def readVolume(node: Any) -> Source:
    if not node.GetImageData() or not node.GetImageData().GetNumberOfPoints():
        raise InputError(f"{node.GetName()} is empty.")
    array, matrix = slicer.util.arrayFromVolume(node), vtk.vtkMatrix4x4()
    check_size(array.size, node.GetName())
    if array.ndim == 4:
        if len(array) > 1 or array.dtype != np.uint8:
            raise InputError(f"{node.GetName()} holds several volumes or channels. Choose a single one.")
        array = np.asarray(PIL.Image.fromarray(array[0]).convert("L"))[None]
    if array.dtype.kind == "f":
        array = np.nan_to_num(array, posinf=0, neginf=0)
    node.GetIJKToRASMatrix(matrix)
    grid = gridOf(slicer.util.arrayFromVTKMatrix(matrix), array.shape)
    acquisition, spacing = Acquisition(), grid.spacing[1:]
    path = _sourceFile(node)
    if path and not path.name.lower().endswith((*PICTURES, *VOLUMES)):
        read = _readDicom(path, path.stat().st_mtime_ns)
        if read and not read.acquisition.oriented and read.grid.shape == grid.shape:
            # Slicer takes neither the calibrated scale nor the window of a radiograph.
            return Source(node, read.with_array(array) if node.GetModifiedSinceRead() else read, grid)
        acquisition = Acquisition(read.acquisition.modality, read.acquisition.echo_time_ms) if read else acquisition
    elif stored := node.GetAttribute(HEADER):
        facts, scale = json.loads(stored)
        acquisition, spacing = Acquisition(**facts | {"files": tuple(facts["files"])}), spacing * scale
    elif path and path.name.lower().endswith(PICTURES):  # the resolution in a picture file is a printer's
        acquisition, spacing = Acquisition(scale_source=None, oriented=False), np.ones(2)
    if acquisition.oriented or len(array) > 1:
        return Source(node, Image(array, grid, acquisition), grid)
    return Source(node, picture(array[0], acquisition, tuple(spacing)), grid)


def _sourceFile(node: Any) -> Path | None:
    storage, database = node.GetStorageNode(), getattr(slicer, "dicomDatabase", None)
    instances = (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    name = database.fileForInstance(instances[0]) if instances and database else storage and storage.GetFileName()
    return Path(name) if name and (Path(name).is_file() or name.lower().endswith(PICTURES)) else None


@lru_cache(maxsize=1)  # each check for edits asks again
def _readDicom(path: Path, modified: int) -> Image | None:
    """One file of the node's series. Slicer also loads formats that are not DICOM, and that the core does not know."""
    try:
        return read_image(path)
    except InputError:
        return None


def addVolume(image: Image, name: str, className: str = "vtkMRMLScalarVolumeNode") -> Any:
    grid = image.file_grid
    array = image.array.astype(np.float32) if image.array.dtype.itemsize == 8 else image.array
    node = slicer.util.addVolumeFromArray(array, matrixOf(grid), slicer.mrmlScene.GenerateUniqueName(name), className)
    Source(node, image, grid).remember()
    return node
