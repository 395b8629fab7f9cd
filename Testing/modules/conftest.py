import time

import numpy as np
import PIL.Image
import pytest
import slicer

from spinedegen.meshes import rotation
from standin import application, strict_qt

application.start()


class User:
    """Drives one module's panel as a person would."""

    def __init__(self, name):
        self.panel = slicer.util.getModuleWidget(name)
        self.ui, self.logic = self.panel.ui, self.panel.logic

    def press(self, name, *answers, fails=False):
        button = getattr(self.ui, f"{name}Button")
        assert button.enabled, button.toolTip
        strict_qt.answers[:] = answers
        button.click()
        self.wait(fails)

    def choose(self, name, text):
        box = getattr(self.ui, f"{name}Box")
        assert box.enabled and box.findText(text) >= 0
        box.currentIndex = box.findText(text)
        strict_qt.unwrap(box).activated.emit(box.currentIndex)
        self.wait()

    def wait(self, fails=False):
        strict_qt.process_events()
        while self.logic.job:
            time.sleep(0.02)
            strict_qt.process_events()
        assert fails or "Error" not in self.ui.messageLabel.text

    def click(self, view, world):
        view.click(world)
        time.sleep(0.08)
        self.wait()

    def open(self, path):
        if path.suffix in (
            ".jpg",
            ".png",
        ):  # slicer-core has no reader for pictures; this is what the application's gives
            pixels, printed = np.asarray(PIL.Image.open(path))[None], np.diag([-0.3528, -0.3528, 1, 1])
            node = slicer.util.addVolumeFromArray(
                pixels, printed, path.stem, f"vtkMRML{'Vector' if pixels.ndim == 4 else 'Scalar'}VolumeNode"
            )
            node.AddDefaultStorageNode(str(path))
        else:
            node = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.stem, 0)
        self.ui.inputSelector.setCurrentNode(node)
        return node

    def table(self, name="result"):
        table = getattr(self.ui, f"{name}Table")
        return [[table.item(r, c).text() for c in range(table.columnCount)] for r in range(table.rowCount)]

    def save_and_reopen(self, path):
        assert slicer.mrmlScene.WriteToMRB(str(path))
        slicer.mrmlScene.Clear(0)
        self.wait()
        assert self.table() == []
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)
        self.wait()


@pytest.fixture
def user():
    opened = []

    def of(name):
        opened.append(slicer.app.module(name))
        return User(name)

    yield of
    slicer.mrmlScene.Clear(0)
    strict_qt.process_events()
    for module in opened:
        module.unload()


@pytest.fixture
def transform():
    """Puts a node under a turn and a shift."""

    def apply(node):
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([rotation(np.array([0.3, -0.5, 0.2])), [40, -25, 70]])
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        slicer.util.updateTransformMatrixFromArray(parent, matrix)
        node.SetAndObserveTransformNodeID(parent.GetID())

    return apply
