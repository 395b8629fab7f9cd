"""Segmentation nodes as the core's label maps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from spinedegen.arrays import Array, bounding_box
from spinedegen.errors import InputError
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import NEAREST, resample
from spinedegen.images.segmentation import Segment, label_of
from SpineDegenerationLib.volumes import Source, gridOf, matrixOf

LABELMAP = "Binary labelmap"
LabelNamed: TypeAlias = Callable[[str], int | None]


def labelsById(node: Any, labelNamed: LabelNamed) -> dict[str, int]:
    """The segments that are measured. One that the user added is known by its name."""
    segmentation = node.GetSegmentation()
    labels = {
        id: label_of(id) or labelNamed(segmentation.GetSegment(id).GetName()) for id in segmentation.GetSegmentIDs()
    }
    return {id: label for id, label in labels.items() if label and label < 255}


def unknownSegments(node: Any, labelNamed: LabelNamed) -> list[str]:
    segmentation, known = node.GetSegmentation(), labelsById(node, labelNamed)
    return [segmentation.GetSegment(id).GetName() for id in segmentation.GetSegmentIDs() if id not in known]


def readLabels(node: Any, source: Source, labelled: dict[str, int]) -> Image:
    """The segments as one label map on the source's image, where they lie in the scene."""
    node.CreateBinaryLabelmapRepresentation()
    segmentation, labels = node.GetSegmentation(), np.zeros(source.grid.shape, np.uint8)
    for layer in range(segmentation.GetNumberOfLayers(LABELMAP)):
        data = segmentation.GetLayerDataObject(layer, LABELMAP)
        own = {
            segmentation.GetSegment(id).GetLabelValue(): label
            for id, label in labelled.items()
            if segmentation.GetLayerIndex(id, LABELMAP) == layer
        }
        if not own or data.IsEmpty():
            continue
        grid = _layerGrid(data, source.fromNode(node))
        stored = vtk_to_numpy(data.GetPointData().GetScalars()).reshape(grid.shape)
        table = np.zeros(max(int(stored.max()), *own) + 1, np.uint8)
        table[list(own)] = list(own.values())
        box = source.grid.box_around(grid.corners)
        placed = table[stored]
        if not source.grid[box].matches(grid):
            placed = resample(Image(placed, grid), source.grid[box], NEAREST).array
        np.copyto(labels[box], placed, where=placed > 0)
    return Image(labels, source.image.grid)


def _layerGrid(data: Any, toSource: Array) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    data.GetImageToWorldMatrix(matrix)
    ijkToRas = toSource @ slicer.util.arrayFromVTKMatrix(matrix)
    ijkToRas[:, 3] = ijkToRas @ [*data.GetExtent()[::2], 1]
    return gridOf(ijkToRas, data.GetDimensions()[::-1])


def segmentationAsSource(node: Any, labelled: dict[str, int]) -> Source:
    """For a segmentation without a scan: its labels, on the grid of the scan that it was drawn on."""
    node.CreateBinaryLabelmapRepresentation()
    segmentation, data = node.GetSegmentation(), slicer.vtkOrientedImageData()
    geometry = segmentation.DetermineCommonLabelmapGeometry(
        segmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY, None
    )
    if (
        not geometry
        or not slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, data, False)
        or data.IsEmpty()
    ):
        raise InputError(f"{node.GetName()} is empty.")
    grid = _layerGrid(data, np.eye(4))
    blank = Source(node, Image(np.broadcast_to(np.uint8(0), grid.shape), grid), grid)
    return replace(blank, image=readLabels(node, blank, labelled))


def writeLabels(node: Any, source: Source, labels: Image, segments: Sequence[Segment], labelNamed: LabelNamed) -> None:
    """Replace the measured segments by one shared layer. The user's other segments stay."""
    segmentation, box = node.GetSegmentation(), bounding_box(labels.array > 0)
    data = slicer.vtkOrientedImageData()
    data.SetImageToWorldMatrix(matrixOf(source.grid))
    data.SetExtent([end for size in source.grid.shape[::-1] for end in (0, size - 1)])
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(data)
    data.SetExtent([end for part in box[::-1] for end in (part.start, part.stop - 1)])
    data.GetPointData().SetScalars(numpy_to_vtk(labels.array[box].ravel(), deep=True))
    with slicer.util.NodeModify(node):
        for id in labelsById(node, labelNamed):
            segmentation.RemoveSegment(id)
        segmentation.SetConversionParameter("Reference image geometry", geometry)
        if source.node.IsA("vtkMRMLVolumeNode"):
            node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), source.node.GetID())
        node.RemoveClosedSurfaceRepresentation()
        for segment in segments:
            own = slicer.vtkSegment()
            own.SetLabelValue(segment.label)
            own.AddRepresentation(LABELMAP, data)
            _describe(own, segment)
            segmentation.AddSegment(own, segment.id)


def describeSegments(node: Any, segments: Sequence[Segment], labelNamed: LabelNamed) -> None:
    described = {segment.label: segment for segment in segments}
    for id, label in labelsById(node, labelNamed).items():
        if label in described:
            _describe(node.GetSegmentation().GetSegment(id), described[label])


def _describe(own: Any, segment: Segment) -> None:
    own.SetName(segment.name)
    own.SetColor(*segment.colour)
    own.SetTag("TerminologyEntry", segment.terminology)


def showSurfaces(node: Any) -> None:
    """Surface nets are five times faster than the default. Joint smoothing would leave the surfaces empty."""
    for name, value in (("Conversion method", "1"), ("SurfaceNets smoothing", "1")):
        node.GetSegmentation().SetConversionParameter(name, value)
    node.CreateClosedSurfaceRepresentation()
