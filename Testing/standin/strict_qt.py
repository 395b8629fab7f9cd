"""A `qt` module over PyQt5 that is as strict as PythonQt, and stricter where PythonQt fails silently."""

import inspect
import os
import types

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PyQt5 import QtCore, QtGui, QtWidgets, uic  # noqa: E402

APPLICATION = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
slot_errors = []
answers = []  # what the next file dialogs return
opened = []


class Proxy:
    """A name is a Qt property first and a method second. New attributes and unknown signals raise."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def _property(self, name):
        meta = self._target.metaObject()
        index = meta.indexOfProperty("objectName" if name == "name" else name)
        return meta.property(index) if index >= 0 else None

    def __getattr__(self, name):
        if (found := self._property(name)) is not None:
            return wrap(self._target.property(found.name()))
        method = getattr(self._target, name)
        return lambda *arguments: wrap(method(*map(unwrap, arguments)))

    def __setattr__(self, name, value):
        if (found := self._property(name)) is None or not found.isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        kinds = {"bool": (bool,), "int": (int,), "double": (int, float), "QString": (str,)}.get(found.typeName())
        if (kinds and type(value) not in kinds) or not self._target.setProperty(found.name(), unwrap(value)):
            raise TypeError(f"{name} is a {found.typeName()}, not {value!r}")

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)

    def connect(self, signature, function):
        if self._target.metaObject().indexOfSignal(signature) < 0:
            raise ValueError(f"{type(self._target).__name__} has no signal {signature}")
        name, _, listed = signature[:-1].partition("(")
        getattr(self._target, name).connect(slot(function, len(listed.split(",")) if listed else 0))


def slot(function, given=0):
    """PythonQt passes as many of the signal's arguments as the function takes."""
    parameters = inspect.signature(function).parameters.values()
    count = given if any(p.kind == p.VAR_POSITIONAL for p in parameters) else min(given, len(parameters))

    def call(*arguments):
        try:
            function(*arguments[:count])
        except Exception as error:
            slot_errors.append(error)

    return call


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


def process_events():
    APPLICATION.processEvents()
    if slot_errors:
        raise slot_errors.pop(0)


class QTimer(Proxy):
    def __init__(self):
        super().__init__(QtCore.QTimer())

    @staticmethod
    def singleShot(milliseconds, function):
        QtCore.QTimer.singleShot(milliseconds, slot(function))


class QUiLoader:
    def load(self, file):
        widget = uic.loadUi(file.fileName())
        file.close()
        return Proxy(widget)


class QFileDialog:
    @staticmethod
    def getExistingDirectory(parent, caption):
        return str(answers.pop(0))

    @staticmethod
    def getOpenFileName(parent, caption, folder, filter):
        return str(answers.pop(0))


def module():
    qt = types.ModuleType("qt")
    vars(qt).update(QTimer=QTimer, QUiLoader=QUiLoader, QFileDialog=QFileDialog, QFile=QtCore.QFile, QUrl=QtCore.QUrl)
    vars(qt).update(
        QTableWidgetItem=QtWidgets.QTableWidgetItem, QPixmap=QtGui.QPixmap, QMessageBox=QtWidgets.QMessageBox
    )
    qt.QDesktopServices = types.SimpleNamespace(openUrl=opened.append)
    return qt
