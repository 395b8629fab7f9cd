"""The Slicer module for lumbar MRI."""

from typing import Any

from slicer.i18n import tr as _

from DiscDegenerationLib.logic import DiscDegenerationLogic
from DiscDegenerationLib.panel import DiscDegenerationWidget
from DiscDegenerationLib.selftest import DiscDegenerationTest
from SpineDegenerationLib.module import AnalysisModule

__all__ = ["DiscDegeneration", "DiscDegenerationLogic", "DiscDegenerationTest", "DiscDegenerationWidget"]


class DiscDegeneration(AnalysisModule):
    logicClass = DiscDegenerationLogic

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.describe(_("Disc Degeneration"), _("Segments, measures and grades the discs of a sagittal T2 lumbar MRI."))
