"""The self-test of DiscDegeneration."""

from DiscDegenerationLib.logic import DiscDegenerationLogic
from SpineDegenerationLib.module import AnalysisTest


class DiscDegenerationTest(AnalysisTest):
    logicClass = DiscDegenerationLogic

    def test_the_thin_dark_disc_of_the_sample_is_found_and_graded_worst(self) -> None:
        discs = self.result.discs
        self.assertEqual([disc.level for disc in discs[:5]], ["L5-S1", "L4-L5", "L3-L4", "L2-L3", "L1-L2"])
        self.assertLess(discs[1].planar.height_mm, discs[2].planar.height_mm - 2)
        self.assertAlmostEqual(discs[2].planar.width_mm, 35, delta=4)
        self.assertGreaterEqual(discs[1].pfirrmann, 3)
        self.assertLessEqual(discs[3].pfirrmann, 2)

    def test_a_deleted_disc_comes_back_from_one_point(self) -> None:
        before = self.logic.disc(3)
        self.assertNotIn("L3-L4", [disc.level for disc in self.logic.deleteDisc(3).discs])
        after = self.logic.addDisc(self.logic.source.toWorld(before.frame.origin)).discs[2]
        self.assertEqual(after.level, "L3-L4")
        self.assertAlmostEqual(after.planar.height_mm, before.planar.height_mm, delta=2)
