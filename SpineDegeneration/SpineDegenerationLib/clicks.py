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
        self._selection = slicer.app.applicationLogic().GetSelectionNode()
        self._interaction = slicer.app.applicationLogic().GetInteractionNode()
        self.resume()

    def resume(self) -> None:
        """Any markups node that is added to the scene takes the placement over."""
        self._selection.SetReferenceActivePlaceNodeClassName(POINTS)
        self._selection.SetActivePlaceNodeID(self._node.GetID())
        self._interaction.SetPlaceModePersistence(True)
        self._interaction.SetCurrentInteractionMode(self._interaction.Place)

    @property
    def active(self) -> bool:
        placing = self._interaction.GetCurrentInteractionMode() == self._interaction.Place
        return placing and self._selection.GetActivePlaceNodeID() == self._node.GetID()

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
