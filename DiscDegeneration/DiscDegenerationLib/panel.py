"""The panel of DiscDegeneration."""

from typing import Any

from slicer.i18n import tr as _

from DiscDegenerationLib.logic import DiscDegenerationLogic
from spinedegen.discs.levels import LUMBOSACRAL, names_from
from SpineDegenerationLib.panel import AnalysisPanel, fillChoices

LEVELS = [*names_from(LUMBOSACRAL)[::-1], *names_from("L6-S1")[1::-1]]
STEPS_PER_SD = 10


class DiscDegenerationWidget(AnalysisPanel):
    logicClass = DiscDegenerationLogic

    @property
    def disc(self) -> Any:
        """The table runs from the highest disc down."""
        row, result = self.ui.resultTable.currentRow(), self.logic.result
        return result.discs[-1 - row] if result and 0 <= row < len(result.discs) else None

    def connectOwn(self) -> None:
        ui, logic = self.ui, self.logic
        self.sliders = [ui.mode1Slider, ui.mode2Slider, ui.mode3Slider]
        self.on(ui.resultTable, "itemSelectionChanged()", self.onDiscChosen)
        self.on(ui.levelBox, "activated(int)", lambda: logic.nameLevel(self.disc.number, ui.levelBox.currentText))
        self.on(
            ui.gradeBox,
            "activated(int)",
            lambda: logic.overrideGrade(self.disc.number, ui.gradeBox.currentIndex or None),
        )
        for slider in self.sliders:
            self.on(
                slider,
                "valueChanged(int)",
                lambda: logic.showShape(self.disc.number, [s.value / STEPS_PER_SD for s in self.sliders]),
            )
        self.onClicked(
            editButton=self.onEditSegments,
            addButton=self.onAdd,
            deleteButton=lambda: logic.deleteDisc(self.disc.number),
        )

    def runOptions(self) -> dict[str, Any]:
        return {"mm_per_pixel": self.ui.scaleBox.value} if self._isPicture() and self.ui.scaleBox.value else {}

    def _isPicture(self) -> bool:
        data = self.logic.inputNode and self.logic.inputNode.GetImageData()
        return bool(data and data.GetDimensions()[2] == 1)

    def onInputChanged(self) -> None:
        self.ui.scaleBox.value = 0
        super().onInputChanged()

    def onDiscChosen(self) -> None:
        if disc := self.disc:
            self.logic.showDisc(disc.number)
            for slider, weight in zip(self.sliders, [] if disc.shape_weights is None else disc.shape_weights):
                slider.value = round(float(weight) * STEPS_PER_SD)

    def onAdd(self) -> None:
        def add(position: Any) -> None:
            self.stopClicks()
            self.logic.addDisc(position)

        self.askForClicks(add)
        self.message = _("Click the middle of the missed disc.")

    def refreshOwn(self, result: Any) -> None:
        ui, disc = self.ui, self.disc
        ui.scaleLabel.visible = ui.scaleBox.visible = self._isPicture()
        self.offer(_("Analyse a scan first.") * (self.logic.case is None), ui.editButton, ui.addButton)
        choose = _("Choose a disc in the table.") * (disc is None)
        self.offer(choose, ui.levelBox, ui.gradeBox, ui.deleteButton)
        self.offer(choose or disc.reasons.get("shape_modes", ""), *self.sliders)
        fillChoices(ui.levelBox, LEVELS)
        ui.levelBox.currentIndex = LEVELS.index(disc.level) if disc and disc.level else -1
        model = _("The model's: {grade}").format(grade=disc.grade.pfirrmann if disc and disc.grade else "–")
        fillChoices(ui.gradeBox, [model, *"12345"], str(disc and disc.pfirrmann_override))
