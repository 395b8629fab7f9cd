"""Stepping through a batch's cases in the scene."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from spinedegen.batch import cohort, state
from spinedegen.batch.worker import read_case
from spinedegen.errors import InputError
from spinedegen.images.segmentation import read_labels
from spinedegen.reports.folder import SEGMENTATION
from spinedegen.reports.tidy import read_result
from SpineDegenerationLib import display
from SpineDegenerationLib.case import Case, removeNode
from SpineDegenerationLib.logic import AnalysisLogic
from SpineDegenerationLib.volumes import addVolume

WOULD_DISCARD = "This case has corrections that were not accepted. Accept it, or pass discardEdits=True."


class Review:
    """One case is in the scene at a time. They come in the gallery's order, the doubtful first."""

    def __init__(self, logic: AnalysisLogic, folder: Path | str) -> None:
        self.logic, self.batch = logic, state.Batch.open(folder)
        if self.batch.analysis != logic.analysis.name:
            raise InputError(f"This is a batch of {self.batch.analysis}. Open it in that analysis's module.")
        entries = sorted((cohort.read_entry(self.batch, case)[0] for case in self.batch.cases), key=lambda e: e.rank)
        self.cases = [entry.case for entry in entries if entry.status.status in state.WITH_RESULT]
        if not self.cases:
            raise InputError("No case of this batch has a result.")
        self.index, self.node = -1, None

    @property
    def folder(self) -> Path:
        return self.batch.out / self.cases[self.index].folder

    @property
    def status(self) -> str:
        return state.read_status(self.folder).status

    def hasEdits(self) -> bool:
        return self.node is not None and self.logic.hasEdits(self.node)

    def show(self, index: int, *, discardEdits: bool = False) -> Any:
        if not discardEdits and self.hasEdits():
            raise InputError(WOULD_DISCARD)
        self._unload()
        self.index = index % len(self.cases)
        case = self.cases[self.index]
        status, content = state.read_status(self.folder), read_result(self.folder)
        if status.status == state.DONE and status.fingerprint != self.batch.fingerprint(case, content):
            raise InputError(f"The input of {case.name} has changed or moved. Run the batch again.")
        if (image := read_case(case, self.logic.analysis)) is None:
            self.node = addVolume(read_labels(self.folder / SEGMENTATION), case.name, "vtkMRMLLabelMapVolumeNode")
        else:
            self.node = addVolume(image, case.name)
        display.showVolume(self.node)
        return self.logic.restore(self.node, self.folder, content, {"models": self.batch.models})

    def accept(self) -> Callable[[], Any]:
        """Write the case as it now stands. Returns the call that brings the cohort's table up to date."""
        case = Case.find(self.logic.moduleName, self.node)
        if case is None:
            raise InputError("No case of the batch is in the scene.")
        self.logic.select(self.node)
        self.logic.export(self.folder, corrected=True, dicom=self.batch.dicom, keep_edits=True)
        self.logic.markSaved()
        cohort.accept(self.batch, self.cases[self.index])
        return partial(cohort.write_cohort, self.batch)

    def _unload(self) -> None:
        if case := Case.find(self.logic.moduleName, self.node):
            case.discard()
        elif self.node:
            removeNode(self.node)
        self.node = None
