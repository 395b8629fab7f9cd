"""The self-test of SpineDegeneration."""

from spinedegen.radiographs.sample import SPUR_LEVEL, TILTS_DEG
from SpineDegenerationLib.module import AnalysisTest
from SpineDegenerationLib.radiographs.logic import SpineDegenerationLogic


class SpineDegenerationTest(AnalysisTest):
    logicClass = SpineDegenerationLogic

    def test_the_sample_has_the_lordosis_and_the_osteophyte_that_were_drawn(self) -> None:
        self.assertAlmostEqual(
            self.result.measurements["c2_c7_lordosis_deg"], TILTS_DEG["C7"] - TILTS_DEG["C2"], delta=5
        )
        largest = max((own for own in self.result.vertebrae if own.ori is not None), key=lambda own: own.ori)
        self.assertEqual(largest.level, SPUR_LEVEL)
        self.assertGreater(largest.ori, 0.1)

    def test_the_forecast_starts_from_the_measured_index(self) -> None:
        forecast = self.logic.forecast(SPUR_LEVEL)
        self.assertAlmostEqual(forecast.plan_years[1], (0.52 - forecast.ori) / 0.0145553, places=3)
