"""Tables, charts and surfaces as nodes, and the views that show them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.ImageColor
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from spinedegen.arrays import Array
from spinedegen.meshes import Mesh
from spinedegen.reports.drawing import Chart
from spinedegen.reports.page import shown
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.volumes import Source

COLOURS = "colours"


def showTable(case: Case, rows: Sequence[Mapping[str, Any]]) -> None:
    node = case.node("Measurements", "vtkMRMLTableNode")
    with slicer.util.NodeModify(node):
        node.RemoveAllColumns()
        for name in rows[0] if rows else ():
            column = vtk.vtkStringArray()
            column.SetName(name)
            for row in rows:
                column.InsertNextValue(shown(row[name]))
            node.AddColumn(column)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)


def showChart(case: Case, chart: Chart) -> Any:
    node = case.node("Chart", "vtkMRMLPlotChartNode")
    node.RemoveAllPlotSeriesNodeIDs()
    case.remove("ChartPart")
    for series in chart.series:
        table = case.add("ChartPart", "vtkMRMLTableNode", hidden=True)
        slicer.util.updateTableFromArray(table, np.column_stack([series.x, series.y]).astype(float), ["x", "y"])
        plot = case.add("ChartPart", "vtkMRMLPlotSeriesNode", series.name or " ", hidden=True)
        plot.SetAndObserveTableNodeID(table.GetID())
        plot.SetXColumnName("x")
        plot.SetYColumnName("y")
        plot.SetPlotType(plot.PlotTypeScatter)
        plot.SetLineStyle(
            {"points": plot.LineStyleNone, "dashed": plot.LineStyleDash}.get(series.style, plot.LineStyleSolid)
        )
        plot.SetMarkerStyle(
            plot.MarkerStyleCircle if series.style == "points" or len(series.x) < 8 else plot.MarkerStyleNone
        )
        plot.SetColor([part / 255 for part in PIL.ImageColor.getrgb(series.colour)])
        node.AddAndObservePlotSeriesNodeID(plot.GetID())
    node.SetTitle(chart.title)
    node.SetXAxisTitle(chart.x_label)
    node.SetYAxisTitle(chart.y_label)
    slicer.modules.plots.logic().ShowChartInLayout(node)
    return node


def showMesh(case: Case, role: str, source: Source, mesh: Mesh, colours: Array) -> Any:
    """`colours` is RGB from 0 to 255: one for each point, or one for all."""
    faces = mesh.faces if np.linalg.det(source.toRas) > 0 else mesh.faces[:, ::-1]
    placed = replace(mesh, points=source.local(mesh.points), faces=faces)
    surface = placed.to_vtk()
    surface.GetPointData().SetNormals(numpy_to_vtk(placed.normals.astype(np.float32), deep=True))
    return showSurface(case, role, surface, colours)


def showSurface(case: Case, role: str, surface: Any, colours: Array) -> Any:
    array = numpy_to_vtk(np.broadcast_to(colours, (surface.GetNumberOfPoints(), 3)).astype(np.uint8), deep=True)
    array.SetName(COLOURS)
    surface.GetPointData().SetScalars(array)
    node = case.node(role, "vtkMRMLModelNode")
    node.SetAndObservePolyData(surface)
    node.SetSelectable(False)
    look = node.GetDisplayNode()
    look.SetActiveScalar(COLOURS, vtk.vtkAssignAttribute.POINT_DATA)
    look.SetScalarRangeFlag(look.UseDirectMapping)
    look.SetScalarVisibility(True)
    return node


def showScan(case: Case, others: Sequence[Case]) -> None:
    """Scans share the scanner's coordinates, so another case's outlines would look like this one's."""
    for own in others:
        for node in own.shownNodes():
            if node.IsA("vtkMRMLDisplayableNode"):
                node.SetDisplayVisibility(own.state is case.state)
    if case.input.IsA("vtkMRMLVolumeNode"):
        showVolume(case.input)


def showVolume(node: Any) -> None:
    windowed = slicer.app.layoutManager() is not None
    slicer.util.setSliceViewerLayers(background=node, fit=windowed, rotateToVolumePlane=windowed)


def centreThreeDView() -> None:
    if (layout := slicer.app.layoutManager()) and layout.threeDViewCount:
        layout.threeDWidget(0).threeDView().resetFocalPoint()


def jumpTo(source: Source, point: Array) -> None:
    slicer.modules.markups.logic().JumpSlicesToLocation(*source.toWorld(point).tolist(), True)
