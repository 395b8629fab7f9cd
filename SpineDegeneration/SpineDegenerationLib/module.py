"""What each module tells Slicer about itself, and its self-test's set-up."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

from SpineDegenerationLib.logic import AnalysisLogic


class AnalysisModule(ScriptedLoadableModule):
    logicClass: type[AnalysisLogic]

    def describe(self, title: str, helpText: str) -> None:
        self.parent.title = title
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        self.parent.contributors = ["The SpineDegeneration developers"]
        self.parent.helpText = helpText + " " + _("For research; not a medical device.")
        self.parent.acknowledgementText = _(
            "The model cards in the manual credit the methods' papers and the training data."
        )
        slicer.app.connect("startupCompleted()", self.registerSample)

    def registerSample(self) -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="SpineDegeneration",
            sampleName=f"{self.moduleName}Sample",
            thumbnailFileName=str(Path(self.parent.path).parent / "Resources" / "Icons" / f"{self.moduleName}.png"),
            customDownloader=lambda source: self.logicClass().loadSample(),
        )


class AnalysisTest(ScriptedLoadableModuleTest):
    """Each test starts with the generated sample, analysed."""

    logicClass: type[AnalysisLogic]

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)
        self.logic: Any = self.logicClass()
        self.volume = self.logic.loadSample()
        self.result = self.logic.analyze(self.volume)

    def runTest(self, **options: Any) -> None:
        for name in [name for name in dir(self) if name.startswith("test_")]:
            self.setUp()
            getattr(self, name)()
            self.delayDisplay(f"{name} passed")
