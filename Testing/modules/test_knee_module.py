import json

import numpy as np
import pytest
import slicer

from spinedegen.bones.result import PAINTS
from standin.views import three_d_view


def colours(logic):
    return slicer.util.arrayFromModelPointData(logic.case.nodes("Femur")[0], "colours").copy()


def test_the_whole_workflow(user, transform, samples, run, tmp_path):
    person, expected = user("SpineOA"), run("knee", samples["knee"])
    logic, volume = person.logic, person.open(samples["knee"])
    transform(volume)
    person.press("run")
    person.press("export", tmp_path / "export")
    assert json.loads((tmp_path / "export" / "result.json").read_text(encoding="utf-8")) == expected
    assert {path.name for path in (tmp_path / "export").iterdir()} == {
        path.name for path in (tmp_path / "out").iterdir()
    }
    assert person.ui.mapsLabel.pixmap.width() == 384
    assert ((three_d_view().show().pixels().astype(int) @ [1, 0, -1]) > 40).sum() > 100
    drivers = colours(logic)
    person.choose("paint", PAINTS["distance_mm"][0])
    assert not np.array_equal(colours(logic), drivers)

    mask = slicer.util.arrayFromSegmentBinaryLabelmap(logic.segmentationNode, "label_1", volume)
    k, j, i = np.argwhere(mask)[0]
    mask[k - 3 : k + 3, j - 6 : j + 6, i - 6 : i + 6] = 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, logic.segmentationNode, "label_1", volume)
    person.press("measure")
    person.press("earlier", tmp_path / "out")
    assert person.ui.paintBox.currentText == PAINTS["change_mm"][0]
    assert slicer.util.arrayFromModelPointData(logic.case.nodes("Femur")[0], "change_mm").max() > 2
    shown = person.table()
    person.save_and_reopen(tmp_path / "scene.mrb")
    assert person.table() == shown and len(shown) == 4


def test_a_segmentation_alone_is_analysed_and_any_segment_is_mapped(user, tmp_path):
    person = user("SpineOA")
    first = person.logic.analyze(person.logic.loadSample())
    person.save_and_reopen(tmp_path / "scene.mrb")
    assert not person.logic.hasEdits(person.logic.inputNode)
    node = person.logic.segmentationNode
    person.ui.inputSelector.setCurrentNode(node)
    person.press("run")
    assert person.logic.result.scan is None
    assert person.logic.result.estimate.probability == pytest.approx(first.estimate.probability, abs=1e-4)
    for name in ("bone", "reference"):
        getattr(person.ui, f"{name}Selector").setCurrentNode(node)
        person.choose(name, "Patella")
    person.press("encode")
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Patella spherical map")).shape == (1, 224, 224)
    person.press("exportMap", tmp_path / "map")
    assert (
        json.loads((tmp_path / "map" / "result.json").read_text())["measurements"]["distance_from_reference_mm"] < 0.3
    )
