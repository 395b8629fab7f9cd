"""A film's landmarks and contours as markups, and the lines that are drawn from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from spinedegen.arrays import Array
from spinedegen.radiographs import anatomy, overlay
from spinedegen.radiographs.landmark_files import Marks
from spinedegen.radiographs.result import XrayResult
from SpineDegenerationLib import display
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.volumes import KJI_TO_IJK, LPS_TO_RAS, Source

LANDMARKS, CONTOUR, LEVELS, LINES = "Landmarks", "Contour", "Levels", "Lines"
POINTS, CURVE = "vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsClosedCurveNode"
LEVEL = "SpineDegeneration.Level"


def _ijkToRas(source: Source) -> Array:
    return LPS_TO_RAS @ source.grid.affine @ KJI_TO_IJK


def toRas(source: Source, pixels: Array) -> Array:
    matrix = _ijkToRas(source)
    return pixels @ matrix[:3, :2].T + matrix[:3, 3]


def pixelAt(source: Source, world: Sequence[float]) -> Array:
    return source.image.grid.to_index(source.fromWorld(world))[:0:-1]


def _pixelsOf(node: Any, source: Source) -> Array:
    matrix = np.linalg.solve(_ijkToRas(source), source.fromNode(node))
    return slicer.util.arrayFromMarkupsControlPoints(node).reshape(-1, 3) @ matrix[:2, :3].T + matrix[:2, 3]


def labelsOf(node: Any) -> list[tuple[str, str]]:
    """Each point's level and name."""
    return [node.GetNthControlPointLabel(n).partition(" ")[::2] for n in range(node.GetNumberOfControlPoints())]


def readMarks(case: Case, source: Source) -> Marks:
    """Points whose label is no landmark's are left out, such as those that a shift pushed past C2 or S1."""
    marks = Marks()
    for node in case.nodes(LANDMARKS):
        for n, ((level, name), xy) in enumerate(zip(labelsOf(node), _pixelsOf(node, source))):
            if (
                name in anatomy.POINTS.get(level, ())
                and node.GetNthControlPointPositionStatus(n) == node.PositionDefined
            ):
                marks.add(level, name, xy)
    for node in case.nodes(CONTOUR):
        if node.GetAttribute(LEVEL) in anatomy.LEVELS and node.GetNumberOfDefinedControlPoints() > 3:
            marks.contours[node.GetAttribute(LEVEL)] = _pixelsOf(node, source)
    return marks


def writeMarks(case: Case, source: Source, marks: Marks) -> None:
    case.remove(CONTOUR)
    node = case.node(LANDMARKS, POINTS)
    _style(node, (1.0, 0.3, 0.3), 1.2)
    _setPoints(node, source, {f"{level} {name}": xy for level, own in marks.points.items() for name, xy in own.items()})
    for level, contour in marks.contours.items():
        addContour(case, source, level, contour)


def addContour(case: Case, source: Source, level: str, contour: Array) -> None:
    node = case.add(CONTOUR, CURVE)
    nameContour(node, level)
    node.SetCurveTypeToLinear()
    node.SetNumberOfPointsPerInterpolatingSegment(1)
    node.SetLocked(True)
    _style(node, (0.5, 0.9, 0.6), 0.3)
    points = vtk.vtkPoints()
    points.SetData(numpy_to_vtk(toRas(source, contour), deep=True))
    node.SetAndObserveTransformNodeID(None)
    node.SetControlPointPositionsWorld(points)
    case.follow(node)


def nameContour(node: Any, level: str) -> None:
    node.SetAttribute(LEVEL, level)
    node.SetName(f"{level} contour")


def placePoint(case: Case, source: Source, level: str, name: str, pixel: Array) -> None:
    node = case.node(LANDMARKS, POINTS)
    if (level, name) in (labels := labelsOf(node)):
        node.RemoveNthControlPoint(labels.index((level, name)))
    node.AddControlPoint(toRas(source, pixel).tolist(), f"{level} {name}")


def showOverlay(case: Case, source: Source, result: XrayResult) -> None:
    strokes = overlay.balance_strokes(result) + overlay.index_strokes(result) + overlay.sinquad_strokes(result)
    counts = [len(stroke.points) for stroke in strokes]
    points, lines, surface = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    pixels = result.to_pixels(np.concatenate([np.zeros((0, 2)), *(stroke.points for stroke in strokes)]))
    points.SetData(numpy_to_vtk(toRas(source, pixels), deep=True))
    for first, count in zip(np.cumsum([0, *counts]).tolist(), counts):
        lines.InsertNextCell(count, range(first, first + count))
    surface.SetPoints(points)
    surface.SetLines(lines)
    colours = np.repeat(np.reshape([stroke.colour for stroke in strokes], (-1, 3)) * 255, counts, axis=0)
    look = display.showSurface(case, LINES, surface, colours).GetDisplayNode()
    look.SetSliceDisplayModeToProjection()
    look.SetSliceIntersectionThickness(2)
    look.SetVisibility2D(True)

    names = case.node(LEVELS, POINTS)
    names.SetLocked(True)
    _style(names, (1.0, 0.9, 0.3), 0.01, labelled=True)
    _setPoints(
        names, source, {level: np.mean(list(own.values()), axis=0) for level, own in result.marks.points.items()}
    )


def _setPoints(node: Any, source: Source, labelled: dict[str, Array]) -> None:
    with slicer.util.NodeModify(node):
        node.RemoveAllControlPoints()
        for label, pixel in labelled.items():
            node.AddControlPoint(toRas(source, pixel).tolist(), label)


def _style(node: Any, colour: tuple[float, ...], size: float, labelled: bool = False) -> None:
    look = node.GetDisplayNode()
    look.SetSelectedColor(*colour)
    look.SetGlyphScale(size)
    look.SetPointLabelsVisibility(labelled)
    look.SetPropertiesLabelVisibility(False)
