"""The self-test of SpineOA."""

from SpineDegenerationLib.module import AnalysisTest
from SpineOALib.logic import SpineOALogic


class SpineOATest(AnalysisTest):
    logicClass = SpineOALogic

    def test_the_sample_is_a_left_knee_near_the_healthy_mean(self) -> None:
        self.assertEqual(self.result.side, "left")
        self.assertLess(self.result.estimate.probability, 0.35)
        self.assertLess(abs(self.result.estimate.shape_score), 2)
        self.assertAlmostEqual(self.logic.measure().estimate.probability, self.result.estimate.probability, places=4)
