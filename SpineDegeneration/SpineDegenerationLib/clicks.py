"""Asking the user for positions in the views."""

from typing import Any

import slicer

from SpineDegenerationLib.case import removeNode

POINTS = "vtkMRMLMarkupsFiducialNode"


class Clicks:
    """Placement goes on until `stop`, or until the user ends it with a right click."""

    def __init__(self) -> None:
        self._node = slicer.mrmlScene.AddNewNodeByClass(POINTS, "Click")
        self._node.SetSaveWithScene(False)
        self._node.CreateDefaultDisplayNodes()
        self._node.GetDisplayNode().SetSaveWithScene(False)
        self._node.GetDisplayNode().SetPointLabelsVisibility(False)
        self._taken = 0
        application = slicer.app.applicationLogic()
        application.GetSelectionNode().SetReferenceActivePlaceNodeClassName(POINTS)
        application.GetSelectionNode().SetActivePlaceNodeID(self._node.GetID())
        self._interaction = application.GetInteractionNode()
        self._interaction.SetPlaceModePersistence(True)
        self._interaction.SetCurrentInteractionMode(self._interaction.Place)

    @property
    def active(self) -> bool:
        return self._interaction.GetCurrentInteractionMode() == self._interaction.Place

    def take(self) -> Any:
        """The next click's world position, or None. The point under the mouse is only a preview."""
        if (
            self._taken >= self._node.GetNumberOfControlPoints()
            or self._node.GetNthControlPointPositionStatus(self._taken) != self._node.PositionDefined
        ):
            return None
        position = [0.0] * 3
        self._node.GetNthControlPointPositionWorld(self._taken, position)
        self._taken += 1
        return position

    def stop(self) -> None:
        self._interaction.SwitchToViewTransformMode()
        removeNode(self._node)
