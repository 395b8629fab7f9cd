"""`slicer.app` and the Python modules that only the desktop application has, around a real MRML scene."""

import importlib
import importlib.metadata
import re
import sys
import tempfile
from functools import cache
from types import SimpleNamespace

import slicer
import vtk
from PyQt5 import QtCore, QtWidgets

from standin import scripted, strict_qt, widgets

LOGICS = {
    "Colors": slicer.vtkMRMLColorLogic,
    "SubjectHierarchy": slicer.vtkSlicerSubjectHierarchyModuleLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
    "Plots": slicer.vtkSlicerPlotsLogic,
    "Cameras": slicer.vtkSlicerCamerasModuleLogic,
}
samples = {}


class ModuleFrame(QtWidgets.QWidget):
    isEntered = QtCore.pyqtProperty(bool, lambda self: True)

    def self(self):
        return self.panel


class Module:
    """qSlicerScriptedLoadableModule. It takes no other attributes."""

    __slots__ = (
        "name",
        "path",
        "title",
        "categories",
        "contributors",
        "helpText",
        "acknowledgementText",
        "_code",
        "_own",
        "_frame",
    )

    def __init__(self, name):
        self._code = importlib.import_module(name)
        self.name, self.path, self._frame = name, self._code.__file__, None
        self._own = getattr(self._code, name)(self)

    def widgetRepresentation(self):
        if self._frame is None:
            self._frame = ModuleFrame()
            QtWidgets.QVBoxLayout(self._frame)
            self._frame.panel = getattr(self._code, f"{self.name}Widget")(strict_qt.Proxy(self._frame))
            self._frame.panel.setup()
            self._frame.show()
        return strict_qt.Proxy(self._frame)

    def unload(self):
        if self._frame:
            self._frame.panel.cleanup()
            self._frame.hide()
        self._frame = None

    def runTest(self):
        getattr(self._code, f"{self.name}Test")().runTest()


class Application:
    applicationName = "Slicer"

    def __init__(self):
        self._folder, self._modules, self._atStartup = tempfile.TemporaryDirectory(), {}, []
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        self._logic = slicer.vtkSlicerApplicationLogic()
        self._logic.SetMRMLScene(scene)
        self._logic.SetTemporaryPath(self._folder.name)
        self._logic.SetSliceLogics(vtk.vtkCollection())
        self._logic.SetViewLogics(vtk.vtkCollection())
        scene.SetCacheManager(slicer.vtkCacheManager())
        scene.GetCacheManager().SetRemoteCacheDirectory(self._folder.name)
        scene.SetDataIOManager(slicer.vtkDataIOManager())
        scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
        scene.AddNewNodeByClass("vtkMRMLCrosshairNode").SetCrosshairName("default")
        scene.AddNewNodeByClass("vtkMRMLLayoutNode")
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
        slicer.modules = SimpleNamespace()
        for name, kind in LOGICS.items():
            logic = self.attached(kind())
            self._logic.SetModuleLogic(name, logic)
            setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
        self._logic.SetColorLogic(slicer.modules.colors.logic())
        self._logic.GetColorLogic().AddDefaultColorNodes()

    def attached(self, logic):
        logic.SetMRMLApplicationLogic(self._logic)
        logic.SetMRMLScene(slicer.mrmlScene)
        return logic

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return None  # as with --no-main-window

    def testingEnabled(self):
        return True

    def moduleManager(self):
        return self

    def connect(self, signature, function):
        assert signature == "startupCompleted()"
        self._atStartup.append(function)

    def module(self, name):
        if name not in self._modules:
            self._modules[name] = Module(name)
            setattr(slicer.modules, name.lower(), self._modules[name])
            while self._atStartup:
                self._atStartup.pop()()
        return self._modules[name]


def _register_sample(category, sampleName, thumbnailFileName, customDownloader):
    samples[sampleName] = SimpleNamespace(thumbnail=thumbnailFileName, load=lambda: customDownloader(None))


def _pip_check(requirement):
    return any(importlib.metadata.distributions(name=re.match(r"[\w-]+", requirement)[0]))


def _pip_ensure(requirements, constraints, requester):
    raise RuntimeError("User declined package installation")


@cache
def start():
    slicer.app, slicer.qSlicerScriptedLoadableModule = Application(), Module
    slicer.qSlicerScriptedLoadableModuleWidget = strict_qt.Proxy
    own = {
        "ScriptedLoadableModule": scripted,
        "i18n": SimpleNamespace(tr=lambda text: text, translate=lambda context, text: text),
        "packaging": SimpleNamespace(pip_check=_pip_check, pip_ensure=_pip_ensure),
    }
    vars(slicer).update(own)
    sys.modules.update({f"slicer.{name}": module for name, module in own.items()})
    sys.modules.update(qt=strict_qt.module(), ctkCollapsibleButton=widgets, qMRMLNodeComboBox=widgets)
    sys.modules["SampleData"] = SimpleNamespace(
        SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=_register_sample)
    )
    return slicer.app
