"""The panel's section for tables: a cohort's growth model, and agreement between raters."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from spinedegen.reports.folder import REPORT
from SpineDegenerationLib import requirements
from SpineDegenerationLib.panel import AnalysisPanel, fillTable


class StudySection:
    def __init__(self, panel: AnalysisPanel) -> None:
        self.panel, self.ui = panel, panel.ui
        self.report: Path | None = None
        panel.onClicked(
            cohortButton=self.onCohort,
            agreementButton=self.onAgreement,
            ratersButton=self.onRaters,
            reportButton=self.onReport,
        )

    def onCohort(self) -> None:
        from spinedegen.growth.report import write_cohort
        from spinedegen.growth.validation import analyze_cohort

        if table := self._chooseTable(_("A table of visits")):
            self._start(
                partial(analyze_cohort, table, ("cervical", "lumbar")[self.ui.cohortRegionBox.currentIndex]),
                write_cohort,
            )

    def onAgreement(self) -> None:
        if table := self._chooseTable(_("A table with a column for each rater")):
            self._startAgreement([table])

    def onRaters(self) -> None:
        if folder := self.panel.chooseFolder(_("A folder that holds a folder of results for each rater")):
            self._startAgreement(sorted(path for path in Path(folder).iterdir() if path.is_dir()) or [folder])

    def onReport(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.report)))

    def _startAgreement(self, sources: list[Any]) -> None:
        from spinedegen.agreement.analysis import agreement, write_result

        self._start(partial(agreement, *sources), write_result)

    def _chooseTable(self, title: str) -> str:
        path = qt.QFileDialog.getOpenFileName(self.panel.parent, title, "", _("Tables (*.csv *.tsv *.txt *.xlsx)"))
        if path.lower().endswith(".xlsx"):
            requirements.ensure(requirements.EXCEL)
        return path

    def _start(self, call: Callable[[], Any], write: Callable[[Any, str], None]) -> None:
        def whenDone(result: Any) -> None:
            write(result, out)
            self.report = Path(out, REPORT)
            fillTable(self.ui.studyTable, result.summary())
            self.panel.message = "\n".join(result.to_dict()["warnings"])

        if out := self.panel.chooseFolder(_("Write the results to")):
            self.report = None
            self.panel.logic.startCall(call, whenDone)

    def refresh(self) -> None:
        ui = self.ui
        self.panel.offer(
            _("Wait for the job, or cancel it.") * (self.panel.logic.job is not None),
            ui.cohortButton,
            ui.agreementButton,
            ui.ratersButton,
        )
        self.panel.offer(_("Analyse a table first.") * (self.report is None), ui.reportButton)
        ui.studyTable.visible = self.report is not None
