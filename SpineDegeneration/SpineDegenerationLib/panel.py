"""What each module's panel has: the input, the run, the table, export, and the review of a batch."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from spinedegen.errors import InputError
from spinedegen.reports.page import by_reason, shown
from SpineDegenerationLib.clicks import Clicks
from SpineDegenerationLib.logic import AnalysisLogic
from SpineDegenerationLib.review import Review

POLL_MS = 50


class AnalysisPanel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass connects its own .ui in `connectOwn`, and keeps it up to date in `refreshOwn`."""

    logicClass: type[AnalysisLogic]
    inputTypes = ["vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode"]

    def __init__(self, parent: Any = None, logic: AnalysisLogic | None = None) -> None:
        self.logic: Any = logic or self.logicClass()
        self.review: Review | None = None
        self.clicks: Clicks | None = None
        self.message, self._busy = "", False
        self._onClick: Callable[[Any], Any] = lambda position: None
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        super().setup()
        form = slicer.util.loadUI(str(Path(__file__).with_name("panel.ui")))
        slicer.util.findChild(form, "ownPart").layout().addWidget(
            slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        )
        self.layout.addWidget(form)
        ui = self.ui = slicer.util.childWidgetVariables(form)
        ui.inputSelector.nodeTypes = self.inputTypes
        ui.inputSelector.setMRMLScene(slicer.mrmlScene)
        self._timer = qt.QTimer()
        self._timer.interval = POLL_MS
        self._timer.connect("timeout()", self._onTimer)
        self.on(ui.inputSelector, "currentNodeIDChanged(QString)", self.onInputChanged)
        self.onClicked(
            sampleButton=lambda: self.logic.select(self.logic.loadSample()),
            runButton=self.onRun,
            cancelButton=self.stop,
            measureButton=self.logic.measure,
            exportButton=self.onExport,
            openBatchButton=self.onOpenBatch,
            previousButton=lambda: self.onStep(-1),
            nextButton=lambda: self.onStep(1),
            acceptButton=self.onAccept,
        )
        self.connectOwn()
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._onSceneClosing)
        for event in (slicer.mrmlScene.EndCloseEvent, slicer.mrmlScene.EndImportEvent):
            self.addObserver(slicer.mrmlScene, event, self._onSceneChanged)
        self.logic.onMeasured = lambda: self.attempt(lambda: None)  # as from the Python console
        self.attempt(lambda: None)

    def connectOwn(self) -> None:
        raise NotImplementedError

    def refreshOwn(self, result: Any) -> None:
        raise NotImplementedError

    def runOptions(self) -> dict[str, Any]:
        return {}

    def enter(self) -> None:
        self.attempt(self.catchUp)

    def exit(self) -> None:
        self.attempt(self.stopClicks)

    def cleanup(self) -> None:
        self._timer.stop()
        self.stop()
        self.removeObservers()

    def on(self, widget: Any, signal: str, action: Callable[[], Any]) -> None:
        widget.connect(signal, lambda *ignored: self.attempt(action))

    def onClicked(self, **actions: Callable[[], Any]) -> None:
        for name, action in actions.items():
            self.on(getattr(self.ui, name), "clicked()", action)

    def attempt(self, action: Callable[[], Any]) -> None:
        """Do it, show its failure, and refresh. The signals that this sets off, and a scene's loading, do nothing."""
        if self._busy or slicer.mrmlScene.IsBatchProcessing():
            return
        self._busy, self.message = True, ""
        try:
            action()
        except (InputError, OSError) as error:
            self.message = str(error)
        except Exception as error:
            logging.exception("%s failed", self.moduleName)
            self.message = f"{type(error).__name__}: {error}"
        try:
            self.refresh()
        finally:
            self._busy = False

    def catchUp(self) -> None:
        """Measure what was edited elsewhere, or loaded with a scene."""
        if self.logic.inputNode is None:
            self.logic.select(self.ui.inputSelector.currentNode())
        if self.logic.isStale():
            self.logic.measure()

    def onInputChanged(self) -> None:
        self.stopClicks()
        self.logic.select(self.ui.inputSelector.currentNode())
        self.catchUp()

    def onRun(self) -> None:
        node = self.logic.inputNode
        if not self.logic.hasEdits(node) or self._mayDiscard():
            self.stopClicks()
            self.logic.start(node, discardEdits=True, **self.runOptions())

    def onExport(self) -> None:
        if folder := self.chooseFolder(_("Export the results to")):
            self.logic.export(folder)
            self.message = _("The results are in {folder}.").format(folder=folder)

    def onOpenBatch(self) -> None:
        if folder := self.chooseFolder(_("The output folder of a batch")):
            self.review = Review(self.logic, folder)
            self.review.show(0)

    def onStep(self, by: int) -> None:
        if self.review and (not self.review.hasEdits() or self._mayDiscard()):
            self.stopClicks()
            self.review.show(self.review.index + by, discardEdits=True)

    def onAccept(self) -> None:
        if self.review:
            self.logic.startCall(self.review.accept(), lambda counts: None)

    def chooseFolder(self, title: str) -> str:
        return qt.QFileDialog.getExistingDirectory(self.parent, title)

    def _mayDiscard(self) -> bool:
        return slicer.util.confirmOkCancelDisplay(_("This discards your corrections of this scan. Go on?"))

    def askForClicks(self, onClick: Callable[[Any], Any]) -> None:
        self.stopClicks()
        self.clicks, self._onClick = Clicks(), onClick

    def stopClicks(self) -> None:
        if self.clicks:
            self.clicks.stop()
            self.clicks = None

    def stop(self) -> None:
        self.logic.cancel()
        self.stopClicks()

    def _onTimer(self) -> None:
        """Clicks are taken here too, because a point must not be removed while its own event is being handled."""
        if self._busy:
            return
        if self.clicks and (position := self.clicks.take()):
            self.attempt(lambda: self._onClick(position))
            if self.clicks:
                self.clicks.resume()
        elif self.clicks and not self.clicks.active:
            self.attempt(self.stopClicks)
        elif self.logic.job and self.logic.job.finished:
            self.attempt(self.logic.poll)
        elif self.logic.job:
            done, step = self.logic.job.progress
            self.ui.progressBar.value, self.ui.progressBar.format = round(100 * done), step

    def _onSceneClosing(self, caller: Any, event: Any) -> None:
        self.stopClicks()
        self.logic.forget()
        self.review = None

    def _onSceneChanged(self, caller: Any, event: Any) -> None:
        qt.QTimer.singleShot(0, lambda: self.attempt(self.catchUp if self.parent.isEntered else lambda: None))

    def refresh(self) -> None:
        ui, result, running = self.ui, self.logic.result, self.logic.job is not None
        ui.inputSelector.setCurrentNode(self.logic.inputNode)
        if running or self.clicks:
            self._timer.start()
        else:
            self._timer.stop()
        ui.progressBar.visible, ui.cancelButton.visible = running, running or self.clicks is not None
        wait = _("Wait for the job, or cancel it.") * running
        self.offer(wait or _("Choose a volume.") * (self.logic.inputNode is None), ui.runButton)
        self.offer(wait or _("Analyse a scan first.") * (self.logic.case is None), ui.measureButton, ui.exportButton)
        self.offer(wait, ui.openBatchButton)
        self.offer(
            wait or _("Open a batch first.") * (self.review is None), ui.previousButton, ui.nextButton, ui.acceptButton
        )
        review = self.review
        ui.batchLabel.text = (
            f"{review.index + 1} / {len(review.cases)}: {review.cases[review.index].name} ({review.status})"
            if review
            else ""
        )
        ui.messageLabel.text, ui.messageLabel.visible = self.message, bool(self.message)
        content = result.to_dict() if result else {"warnings": [], "not_measurable": {}}
        ui.warningsLabel.text, ui.warningsLabel.visible = "\n".join(content["warnings"]), bool(content["warnings"])
        ui.reasonsLabel.text = "\n".join(by_reason(content["not_measurable"]))
        fillTable(ui.resultTable, result.summary() if result else [])
        self.refreshOwn(result)

    def offer(self, missing: str, *widgets: Any) -> None:
        """Enable the widgets, or say what is missing."""
        for widget in widgets:
            widget.enabled, widget.toolTip = not missing, missing or widget.whatsThis

    def onEditSegments(self) -> None:
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(self.logic.segmentationNode)
        if self.logic.inputNode.IsA("vtkMRMLScalarVolumeNode"):
            editor.setSourceVolumeNode(self.logic.inputNode)


def fillTable(table: Any, rows: Sequence[Mapping[str, Any]]) -> None:
    columns = list(rows[0]) if rows else []
    table.rowCount, table.columnCount = len(rows), len(columns)
    table.setHorizontalHeaderLabels(columns)
    for r, row in enumerate(rows):
        for c, name in enumerate(columns):
            table.setItem(r, c, qt.QTableWidgetItem(shown(row[name])))
    table.resizeColumnsToContents()


def fillChoices(box: Any, choices: Sequence[str], chosen: str | None = None) -> None:
    """The present choice stays if it can."""
    chosen = box.currentText if chosen is None else chosen
    box.clear()
    box.addItems(list(choices))
    box.currentIndex = choices.index(chosen) if chosen in choices else 0
