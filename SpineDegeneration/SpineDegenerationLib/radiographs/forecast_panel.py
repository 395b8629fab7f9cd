"""The panel's section for one vertebra's forecast and earlier films."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from spinedegen.growth.forecast import Forecast
from spinedegen.growth.report import forecast_charts, write_forecast
from spinedegen.radiographs.visits import course_charts
from spinedegen.reports.drawing import Chart
from spinedegen.reports.page import worded
from SpineDegenerationLib.panel import AnalysisPanel, fillChoices, fillTable

CLINICAL, OWN_WIDTH, GIVEN = range(3)


class ForecastSection:
    def __init__(self, panel: AnalysisPanel) -> None:
        self.panel, self.ui, self.logic = panel, panel.ui, panel.logic
        self.forecast: Forecast | None = None
        self.model: str | None = None
        self._of: Any = None  # the result that the forecast was made from
        ui = self.ui
        ui.earlierSelector.setMRMLScene(slicer.mrmlScene)
        panel.on(ui.chartBox, "activated(int)", lambda: self.logic.showChart(self.charts()[ui.chartBox.currentIndex]))
        for box in (ui.vertebraBox, ui.thresholdKindBox):
            panel.on(box, "activated(int)", self.drop)
        for box in (ui.ageBox, ui.thresholdBox, ui.firstChanceBox, ui.secondChanceBox):
            panel.on(box, "valueChanged(double)", self.drop)
        panel.onClicked(
            forecastButton=self.onForecast,
            exportForecastButton=self.onExport,
            modelButton=self.onModel,
            addEarlierButton=self.onAddEarlier,
            clearEarlierButton=self.logic.clearEarlier,
        )

    def charts(self) -> list[Chart]:
        result = self.logic.result
        return (forecast_charts(self.forecast) if self.forecast else []) + course_charts(
            result.course if result else []
        )

    def drop(self) -> None:
        """A forecast stands only as long as what it was made from."""
        if self.forecast and (case := self.logic.case):
            case.remove("Chart")
        self.forecast = None

    def onForecast(self) -> None:
        ui, kind = self.ui, self.ui.thresholdKindBox.currentIndex
        self.drop()
        forecast = self.logic.forecast(
            ui.vertebraBox.currentText,
            ui.ageBox.value or None,
            ownThreshold=kind == OWN_WIDTH,
            threshold=ui.thresholdBox.value if kind == GIVEN else None,
            probabilities=(ui.firstChanceBox.value, ui.secondChanceBox.value),
            model=self.model,
        )
        self.forecast, self._of = forecast, self.logic.result
        self.logic.showChart(self.charts()[0])
        ui.chartBox.clear()

    def onExport(self) -> None:
        if self.forecast and (folder := self.panel.chooseFolder(_("Export the forecast to"))):
            write_forecast(self.forecast, folder)

    def onModel(self) -> None:
        self.drop()
        self.model = self.panel.chooseFolder(_("The folder of a fitted cohort; cancel for the published model")) or None

    def onAddEarlier(self) -> None:
        result = self.logic.addEarlier(self.ui.earlierSelector.currentNode(), self.ui.yearsBox.value)
        self.drop()
        for chart in course_charts(result.course)[:1]:
            self.logic.showChart(chart)

    def refresh(self, result: Any) -> None:
        ui, offer = self.ui, self.panel.offer
        if result is not self._of:
            self.drop()
        fillChoices(ui.vertebraBox, [own.level for own in result.vertebrae if own.ori is not None] if result else [])
        fillChoices(ui.chartBox, [chart.title for chart in self.charts()])
        offer(_("No vertebra has an osteophyte index.") * (not ui.vertebraBox.count), ui.forecastButton)
        offer(_("Make a forecast first.") * (self.forecast is None), ui.exportForecastButton)
        offer(_("Analyse a film first.") * (result is None), ui.addEarlierButton, ui.clearEarlierButton)
        ui.thresholdBox.visible = ui.thresholdKindBox.currentIndex == GIVEN
        ui.modelButton.text = _("Fitted model…") if self.model else _("Published model…")
        ui.forecastLabel.text = " ".join(self.forecast.to_dict()["warnings"]) if self.forecast else ""
        for table, rows in (
            (ui.planTable, self.forecast.summary() if self.forecast else []),
            (ui.courseTable, worded(result.course if result else [])),
        ):
            fillTable(table, rows)
            table.visible = bool(rows)
