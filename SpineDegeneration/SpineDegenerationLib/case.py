"""One scan's results in the scene: a state node, and the nodes that it owns, in one folder."""

import json
import uuid
from typing import Any

import slicer

from spinedegen.errors import InputError

STATE_NODE = "vtkMRMLScriptedModuleNode"
OWNER, INPUT, FOLDER_UID = "SpineDegeneration.CaseOf", "Input", "SpineDegenerationCase"
FORMAT = 1


class Case:
    def __init__(self, node: Any) -> None:
        self.state = node
        if self["format"] not in (None, FORMAT):
            raise InputError("This scene's results need a newer version of SpineDegeneration.")

    @classmethod
    def all(cls, moduleName: str) -> list["Case"]:
        nodes = slicer.util.getNodesByClass(STATE_NODE)
        return [cls(node) for node in nodes if node.GetAttribute(OWNER) == moduleName and node.GetNodeReference(INPUT)]

    @classmethod
    def find(cls, moduleName: str, input: Any) -> "Case | None":
        return next((case for case in cls.all(moduleName) if case.input is input), None)

    @classmethod
    def of(cls, moduleName: str, input: Any) -> "Case":
        """The input's case, which is created if there is none."""
        if case := cls.find(moduleName, input):
            return case
        case = cls(slicer.mrmlScene.AddNewNodeByClass(STATE_NODE, f"{input.GetName()} {moduleName}"))
        case.state.SetAttribute(OWNER, moduleName)
        case.state.SetNodeReferenceID(INPUT, input.GetID())
        case.update(format=FORMAT, uid=uuid.uuid4().hex)
        return case

    @property
    def input(self) -> Any:
        return self.state.GetNodeReference(INPUT)

    def __getitem__(self, name: str) -> Any:
        return json.loads(self.state.GetParameter(name) or "null")

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            self.state.SetParameter(name, json.dumps(value))

    def nodes(self, role: str) -> list[Any]:
        found = (self.state.GetNthNodeReference(role, n) for n in range(self.state.GetNumberOfNodeReferences(role)))
        return [node for node in found if node]

    def node(self, role: str, className: str) -> Any:
        """The one node in this role, under the input's transform. It is created if there is none."""
        return self.follow(self.state.GetNodeReference(role) or self.add(role, className))

    def add(self, role: str, className: str, name: str | None = None, *, hidden: bool = False) -> Any:
        node = slicer.mrmlScene.CreateNodeByClass(className)
        node.UnRegister(None)
        node.SetName(name or f"{self.input.GetName()} {role.lower()}")
        node.SetHideFromEditors(hidden)
        slicer.mrmlScene.AddNode(node)
        if node.IsA("vtkMRMLDisplayableNode"):
            node.CreateDefaultDisplayNodes()
        self.state.AddNodeReferenceID(role, node.GetID())
        if not hidden:
            self._file(node)
        return self.follow(node)

    def follow(self, node: Any) -> Any:
        if node.IsA("vtkMRMLTransformableNode"):
            node.SetAndObserveTransformNodeID(self.input.GetTransformNodeID())
        return node

    def remove(self, role: str) -> None:
        for node in self.nodes(role):
            removeNode(node)
        self.state.RemoveNodeReferenceIDs(role)

    def shownNodes(self) -> list[Any]:
        roles = (self.state.GetNthNodeReferenceRole(n) for n in range(self.state.GetNumberOfNodeReferenceRoles()))
        return [node for role in roles if role != INPUT for node in self.nodes(role)]

    def discard(self) -> None:
        """Remove the case and its input."""
        hierarchy, folder = _hierarchy(), _hierarchy().GetItemByUID(FOLDER_UID, self["uid"])
        for node in [*self.shownNodes(), self.input, self.state]:
            removeNode(node)
        if folder:
            hierarchy.RemoveItem(folder, False, False)

    def _file(self, node: Any) -> None:
        hierarchy = _hierarchy()
        if not (folder := hierarchy.GetItemByUID(FOLDER_UID, self["uid"])):
            folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), self.state.GetName())
            hierarchy.SetItemUID(folder, FOLDER_UID, self["uid"])
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.SetItemParent(item, folder)
        else:
            hierarchy.CreateItem(folder, node)


def removeNode(node: Any) -> None:
    """With its display node, which not every module's logic removes."""
    display = node.GetDisplayNode() if node.IsA("vtkMRMLDisplayableNode") else None
    for part in (node, display):
        if part and slicer.mrmlScene.IsNodePresent(part):
            slicer.mrmlScene.RemoveNode(part)


def _hierarchy() -> Any:
    return slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
