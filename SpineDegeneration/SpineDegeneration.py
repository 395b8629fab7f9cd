"""The Slicer module for lateral radiographs."""

from typing import Any

from slicer.i18n import tr as _

from SpineDegenerationLib.module import AnalysisModule
from SpineDegenerationLib.radiographs.logic import SpineDegenerationLogic
from SpineDegenerationLib.radiographs.panel import SpineDegenerationWidget
from SpineDegenerationLib.radiographs.selftest import SpineDegenerationTest

__all__ = ["SpineDegeneration", "SpineDegenerationLogic", "SpineDegenerationTest", "SpineDegenerationWidget"]


class SpineDegeneration(AnalysisModule):
    logicClass = SpineDegenerationLogic

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.describe(
            _("Spine Degeneration"),
            _("Measures sagittal balance and osteophytes on a lateral radiograph, and forecasts their growth."),
        )
