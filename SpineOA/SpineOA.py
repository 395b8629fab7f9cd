"""The Slicer module for bone shape."""

from typing import Any

from slicer.i18n import tr as _

from SpineDegenerationLib.module import AnalysisModule
from SpineOALib.logic import SpineOALogic
from SpineOALib.panel import SpineOAWidget
from SpineOALib.selftest import SpineOATest

__all__ = ["SpineOA", "SpineOALogic", "SpineOATest", "SpineOAWidget"]


class SpineOA(AnalysisModule):
    logicClass = SpineOALogic

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.describe(
            _("Spine OA"), _("Estimates knee osteoarthritis from the shape of the bones, and maps any segmented bone.")
        )
