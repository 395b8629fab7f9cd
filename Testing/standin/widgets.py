"""The two custom widgets that the panels use, with the properties and signals of Slicer's."""

import slicer
from PyQt5 import QtWidgets
from PyQt5.QtCore import pyqtProperty, pyqtSignal


def stored(kind, name):
    """A Qt property, and the setter that a loaded .ui calls."""

    def write(self, value):
        self.values[name] = value
        self.changed()

    return pyqtProperty(kind, lambda self: self.values[name], write), write


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text, setText = stored(str, "text")
    collapsed, setCollapsed = stored(bool, "collapsed")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.values = {"text": "", "collapsed": False}

    def changed(self):
        self.setTitle(("▸ " if self.collapsed else "▾ ") + self.text)
        self.setMaximumHeight(20 if self.collapsed else 10_000)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    currentNodeIDChanged = pyqtSignal(str)
    nodeTypes, setNodeTypes = stored("QStringList", "nodeTypes")
    noneEnabled, setNoneEnabled = stored(bool, "noneEnabled")
    addEnabled, setAddEnabled = stored(bool, "addEnabled")
    removeEnabled, setRemoveEnabled = stored(bool, "removeEnabled")
    showChildNodeTypes, setShowChildNodeTypes = stored(bool, "showChildNodeTypes")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.values, self._scene, self._node, self._box = {}, None, None, QtWidgets.QComboBox()
        QtWidgets.QHBoxLayout(self).addWidget(self._box)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)

    def changed(self):
        pass

    def setMRMLScene(self, scene):
        self._scene = scene
        scene.AddObserver(slicer.vtkMRMLScene.NodeRemovedEvent, self._onNodeRemoved)

    def _onNodeRemoved(self, scene, event):
        if self._node and not scene.IsNodePresent(self._node):
            self.setCurrentNode(None)

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        if self._scene is None or (node and node.GetClassName() not in self.nodeTypes):
            raise ValueError("The selector has no scene, or does not list this node.")
        if node is not self._node:
            self._node = node
            self._box.clear()
            self._box.addItem(node.GetName() if node else "None")
            self.currentNodeIDChanged.emit(node.GetID() if node else "")
