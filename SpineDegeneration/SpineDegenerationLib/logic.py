"""What each module's logic does: run, measure again after an edit, and export."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from spinedegen.analyses import Analysis
from spinedegen.errors import InputError
from spinedegen.images.read import with_scale
from spinedegen.modelset import ModelSet
from SpineDegenerationLib import display, requirements
from SpineDegenerationLib.case import INPUT, Case
from SpineDegenerationLib.job import Job
from SpineDegenerationLib.volumes import Source, addVolume, readVolume

WOULD_DISCARD = "This scan has corrections, which a new run would discard. Pass discardEdits=True to do so."
KEPT_OPTIONS = ("mm_per_pixel", "models", "posture")  # from one run of a scan to the next


class Measured(NamedTuple):
    case: Case
    source: Source
    result: Any
    digest: str  # of the corrections that it holds


class AnalysisLogic(ScriptedLoadableModuleLogic):
    """The scene holds all state. A subclass says how its editable nodes are written, read and measured."""

    analysis: Analysis

    def __init__(self, startJob: Callable[..., Job] = Job) -> None:
        super().__init__()
        self.job: Job | None = None
        self.onMeasured: Callable[[], None] = lambda: None
        self._startJob = startJob
        self._whenDone: Callable[[Any], Any] = lambda answer: None
        self._measured: Measured | None = None

    @property
    def inputNode(self) -> Any:
        return self.getParameterNode().GetNodeReference(INPUT)

    def select(self, node: Any) -> None:
        self.getParameterNode().SetNodeReferenceID(INPUT, node.GetID() if node else None)
        if case := self.case:
            display.showScan(case, Case.all(self.moduleName))

    @property
    def case(self) -> Case | None:
        return Case.find(self.moduleName, self.inputNode)

    @property
    def result(self) -> Any:
        """The selected scan's last measurement, or None."""
        case = self.case
        return self._measured.result if case and self._measured and self._measured.case.state is case.state else None

    def loadSample(self) -> Any:
        node = addVolume(self.analysis.sample(), f"{self.moduleName} sample")
        display.showVolume(node)
        return node

    def analyze(self, node: Any, *, discardEdits: bool = False, **options: Any) -> Any:
        """Analyse a node, show the result and return it. The options are those of the core's `analyze`."""
        call, whenDone = self._prepare(node, discardEdits, options)
        return whenDone(call())

    def start(self, node: Any, *, discardEdits: bool = False, **options: Any) -> None:
        """The same in the background. The scene changes only when `poll` finds the job finished."""
        self.startCall(*self._prepare(node, discardEdits, options), reportsProgress=True)

    def startCall(
        self, call: Callable[..., Any], whenDone: Callable[[Any], Any], reportsProgress: bool = False
    ) -> None:
        if self.job:
            raise InputError("A job is running. Wait for it, or cancel it.")
        self.job, self._whenDone = self._startJob(call, reportsProgress), whenDone

    def poll(self) -> bool:
        """Whether a job is still running. One that failed raises its cause."""
        if self.job and self.job.finished:
            job, self.job = self.job, None
            self._whenDone(job.result())
        return self.job is not None

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self.job = None

    def forget(self) -> None:
        """For when the scene closes."""
        self.cancel()
        self._measured = None

    def hasEdits(self, node: Any) -> bool:
        case = Case.find(self.moduleName, node)
        return bool(case and self._digest(case, self.read(node, case["options"])) != case["automatic"])

    def isStale(self) -> bool:
        """Whether the selected scan has results in the scene that differ from what was last measured."""
        case = self.case
        if case is None or self._measured is None or self.result is None:
            return case is not None
        return self._digest(case, self.source) != self._measured.digest

    def measure(self) -> Any:
        """Measure the selected scan as it now stands in the scene, with all corrections."""
        case = self.requireCase()
        requirements.ensure(requirements.NETWORKS)
        return self._measureWith(case, self.read(case.input, case["options"]))

    def export(self, folder: Path | str, **saving: Any) -> None:
        """Write the command line's files for the selected scan."""
        self.analysis.write(self.measure(), folder, **{"corrected": self.hasEdits(self.inputNode), **saving})

    def markSaved(self) -> None:
        """The corrections are stored, so nothing is lost if the case leaves the scene."""
        case = self.requireCase()
        case.update(automatic=self._digest(case, self.source))

    def restore(self, node: Any, folder: Path, content: Mapping[str, Any], options: Mapping[str, Any]) -> Any:
        """Bring a stored result into the scene, to review it."""
        source = self.read(node, options)
        self._adopt(source, content, self._readEditable(folder, source), options)
        return self.measure()

    def read(self, node: Any, options: Mapping[str, Any] | None) -> Source:
        source, scale = readVolume(node), (options or {}).get("mm_per_pixel")
        return replace(source, image=with_scale(source.image, scale)) if scale else source

    def requireCase(self) -> Case:
        if not (case := self.case):
            raise InputError("Analyse a scan first.")
        return case

    @property
    def source(self) -> Source:
        if self._measured and self.result is not None:
            return self._measured.source
        case = self.requireCase()
        return self.read(case.input, case["options"])

    def modelsOf(self, case: Case) -> ModelSet:
        return ModelSet.load(self.analysis.name, (case["options"] or {}).get("models"))

    def _prepare(
        self, node: Any, discardEdits: bool, options: dict[str, Any]
    ) -> tuple[Callable[..., Any], Callable[[Any], Any]]:
        if node is None:
            raise InputError("Choose a volume.")
        if not discardEdits and self.hasEdits(node):
            raise InputError(WOULD_DISCARD)
        requirements.ensure(requirements.NETWORKS)
        earlier = Case.find(self.moduleName, node)
        options = {**(earlier and earlier["options"] or {}), **options}
        source = self.read(node, options)
        before = earlier and self._digest(earlier, source)

        def whenDone(result: Any) -> Any:
            if not slicer.mrmlScene.IsNodePresent(node):
                raise InputError("The scan was removed from the scene during the run.")
            if (case := Case.find(self.moduleName, node)) and self._digest(case, source) != before:
                raise InputError("The scan was corrected during the run, so the new result was dropped.")
            case = self._adopt(source, result.to_dict(), self._editableOf(result), options)
            return self._present(Measured(case, source, result, case["automatic"]))

        arguments = {name: value for name, value in options.items() if name != "mm_per_pixel"}
        return self._call(source, arguments), whenDone

    def _call(self, source: Source, options: dict[str, Any]) -> Callable[..., Any]:
        return partial(self.analysis.analyze, source.image, **options)

    def _adopt(self, source: Source, content: Mapping[str, Any], editable: Any, options: Mapping[str, Any]) -> Case:
        case = Case.of(self.moduleName, source.node)
        kept = {name: options[name] for name in KEPT_OPTIONS if options.get(name)}
        case.update(options={name: str(value) if isinstance(value, Path) else value for name, value in kept.items()})
        (readVolume(source.node) if "mm_per_pixel" in kept else source).remember()
        self._writeEditable(case, source, content, editable)
        case.update(automatic=self._digest(case, source))
        self.select(source.node)
        display.centreThreeDView()
        return case

    def _measureWith(self, case: Case, source: Source) -> Any:
        self._measured = None
        try:
            editable = self._inScene(case, source)
            result = self._measure(case, source, editable)
            return self._present(Measured(case, source, result, self._digestOf(case, editable)))
        except InputError:
            display.showTable(case, [])  # the old values no longer hold
            raise

    def _present(self, measured: Measured) -> Any:
        self._measured = measured
        display.showTable(measured.case, measured.result.summary())
        self._show(measured.case, measured.source, measured.result)
        self.onMeasured()
        return measured.result

    def _digest(self, case: Case, source: Source) -> str:
        return self._digestOf(case, self._inScene(case, source))

    def _digestOf(self, case: Case, editable: Any) -> str:
        array, choices = self._edits(case, editable)
        return hashlib.sha256(array.tobytes() + json.dumps(choices).encode()).hexdigest()

    def _inScene(self, case: Case, source: Source) -> Any:
        """The editable part as it now stands: labels or marks."""
        raise NotImplementedError

    def _editableOf(self, result: Any) -> Any:
        raise NotImplementedError

    def _readEditable(self, folder: Path, source: Source) -> Any:
        raise NotImplementedError

    def _writeEditable(self, case: Case, source: Source, content: Mapping[str, Any], editable: Any) -> None:
        raise NotImplementedError

    def _edits(self, case: Case, editable: Any) -> tuple[Any, Any]:
        """All that a user can correct: an array, and choices that JSON can hold."""
        raise NotImplementedError

    def _measure(self, case: Case, source: Source, editable: Any) -> Any:
        raise NotImplementedError

    def _show(self, case: Case, source: Source, result: Any) -> None:
        raise NotImplementedError
