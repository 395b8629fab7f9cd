"""The panel of SpineDegeneration: correcting a film's landmarks."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from spinedegen.radiographs.balance import POSTURES
from spinedegen.radiographs.editing import REGIONS
from SpineDegenerationLib.panel import AnalysisPanel, fillChoices, fillTable
from SpineDegenerationLib.radiographs.forecast_panel import ForecastSection
from SpineDegenerationLib.radiographs.logic import SpineDegenerationLogic
from SpineDegenerationLib.radiographs.study_panel import StudySection

EDITS = (slicer.vtkMRMLMarkupsNode.PointModifiedEvent, slicer.vtkMRMLMarkupsNode.PointRemovedEvent)
CORNER_COLUMNS = {
    "level": "Level",
    "shape_key": "Key",
    "syndesmophyte_membership": "New bone",
    "finding": "Finding",
    "spur_direction": "Spur",
}


class SpineDegenerationWidget(AnalysisPanel):
    logicClass = SpineDegenerationLogic

    def connectOwn(self) -> None:
        ui, logic = self.ui, self.logic
        self._watched: list[Any] = []
        self._wanted: list[tuple[str, str]] = []
        fillChoices(ui.postureBox, POSTURES)
        fillChoices(ui.regionBox, list(REGIONS))
        self.on(ui.postureBox, "activated(int)", lambda: logic.setPosture(ui.postureBox.currentText))
        self.on(ui.contoursCheckBox, "toggled(bool)", lambda: logic.unlockContours(ui.contoursCheckBox.checked))
        self.on(ui.scaleBox, "valueChanged(double)", lambda: logic.setScale(ui.scaleBox.value or None))
        self.onClicked(
            upButton=lambda: logic.shiftLevels(-1),
            downButton=lambda: logic.shiftLevels(1),
            flipButton=logic.flipFacing,
            acceptContoursButton=logic.acceptContours,
            rulerButton=self.onRuler,
            placeButton=self.onPlace,
            skipButton=self.onSkip,
        )
        self.forecast, self.study = ForecastSection(self), StudySection(self)

    def onRuler(self) -> None:
        ends = []

        def take(position: Any) -> None:
            ends.append(position)
            if len(ends) == 2:
                self.stopClicks()
                self.logic.calibrate(*ends, self.ui.lengthBox.value)

        self.askForClicks(take)
        self.message = _("Click both ends of the object.")

    def onPlace(self) -> None:
        def take(position: Any) -> None:
            level, name = self._wanted[0]
            try:
                self.logic.placePoint(level, name, position)
            finally:
                if (level, name) not in self.logic.missingPoints(region):
                    self.onSkip()

        region = self.ui.regionBox.currentText
        if wanted := self.logic.missingPoints(region):
            self.askForClicks(take)
        else:
            self.message = _("No point is missing there.")
        self._wanted = wanted

    def onSkip(self) -> None:
        self._wanted = self._wanted[1:]
        if not self._wanted:
            self.stopClicks()

    def stopClicks(self) -> None:
        self._wanted = []
        super().stopClicks()

    def _onEdited(self, caller: Any, event: Any) -> None:
        if self.logic.case:
            self.attempt(self.logic.update)

    def refreshOwn(self, result: Any) -> None:
        ui, case = self.ui, self.logic.case
        if (nodes := self.logic.editableNodes()) != self._watched:
            self.removeObservers(self._onEdited)
            for node in nodes:
                for event in EDITS:
                    self.addObserver(node, event, self._onEdited)
            self._watched = nodes
        corrections = (
            ui.upButton,
            ui.downButton,
            ui.flipButton,
            ui.postureBox,
            ui.scaleBox,
            ui.rulerButton,
            ui.contoursCheckBox,
        )
        self.offer(_("Analyse a film first, or place its points.") * (case is None), *corrections)
        self.offer(_("Choose a volume.") * (self.logic.inputNode is None), ui.placeButton)
        self.offer(_("No point is being placed.") * (not self._wanted), ui.skipButton)
        self.offer(
            _("No contour is uncertain.") * (not result or not result.findings.uncertain_contours),
            ui.acceptContoursButton,
        )
        point = " ".join(self._wanted[0]).replace("_", " ") if self._wanted else ""
        ui.promptLabel.text = point and _("Click {point}.").format(point=point)
        options = case["options"] if case else {}
        ui.postureBox.currentIndex = POSTURES.index(options.get("posture", POSTURES[0]))
        ui.scaleBox.value = options.get("mm_per_pixel") or 0
        ui.contoursCheckBox.checked = any(not node.GetLocked() for node in nodes[1:])
        shapes = [vertebra.to_dict() for vertebra in result.vertebrae if vertebra.shape] if result else []
        fillTable(ui.cornerTable, [{title: row[name] for name, title in CORNER_COLUMNS.items()} for row in shapes])
        self.forecast.refresh(result)
        self.study.refresh()
