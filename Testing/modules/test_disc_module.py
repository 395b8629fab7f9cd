import json
from pathlib import Path

import numpy as np
import pytest
import slicer

from builders import mr_series, restored_otherwise, save
from spinedegen.batch.run import run_batch
from spinedegen.errors import InputError
from spinedegen.images.read import read_image
from standin.views import slice_view, three_d_view


def exported(person, folder):
    person.press("export", folder)
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


def levels(person):
    return [row[0] for row in person.table()[::-1]]


def select(person, number):
    person.ui.resultTable.selectRow(len(person.table()) - number)
    person.wait()


@pytest.fixture(params=["generated", "real"])
def scan(request, samples, tmp_path):
    real = request.param == "real"
    path = (
        sorted((request.getfixturevalue("data") / "lumbar" / "zukic" / "images").glob("*_t2*"))[0]
        if real
        else samples["discs"]
    )
    return save(restored_otherwise(read_image(path), 5, degrees=11), tmp_path / "oblique.nrrd")


def test_the_whole_workflow_on_an_oblique_scan_under_a_transform(user, transform, scan, run, tmp_path):
    person, expected = user("DiscDegeneration"), run("discs", scan)
    logic, volume = person.logic, person.open(scan)
    transform(volume)
    person.press("run")
    ours = exported(person, tmp_path / "export")
    for own, theirs in zip(ours["discs"], expected["discs"], strict=True):
        for name, value in theirs.items():
            assert own[name] == (
                pytest.approx(value, abs=0.01, rel=1e-3) if isinstance(value, float | list) else value
            ), name
    assert {path.name for path in (tmp_path / "export").iterdir()} == {
        path.name for path in (tmp_path / "out").iterdir()
    }
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    assert len({hierarchy.GetItemParent(hierarchy.GetItemByDataNode(node)) for node in logic.case.shownNodes()}) == 1
    del hierarchy  # one that outlives its scene breaks the next
    segment = logic.segmentationNode.GetSegmentation().GetSegment("label_202")
    assert segment.GetName() == "Disc 2 (L4-L5)" and "360499006" in segment.GetTerminology()

    view = slice_view().show(volume, "Sagittal")
    select(person, 3)
    centre = logic.source.toWorld(logic.disc(3).frame.origin)
    assert slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3] == pytest.approx(centre, abs=1)
    assert logic.case.nodes("Chart")[0].GetTitle() == "Signal of L3-L4"
    red, green, blue = view.pixels()[300, 250].astype(int)
    assert max(red, green) - blue > 10  # the disc's fill, over a grey scan
    sizes = []
    for value in (-20, 20):
        person.ui.mode1Slider.value = value
        sizes.append(
            np.linalg.svd(np.cov(slicer.util.arrayFromModelPoints(logic.case.nodes("Deformed disc")[0]).T))[1][2]
        )
    assert sizes[0] > 1.5 * sizes[1]
    assert np.ptp(three_d_view().show().pixels().astype(int) @ [1, 0, -1]) > 100

    person.choose("grade", "5")
    select(person, 4)
    person.choose("grade", "1")
    select(person, 3)
    person.press("delete")
    assert levels(person)[:3] == ["L5-S1", "L4-L5", "L2-L3"]
    person.press("add")
    person.click(view, centre)
    assert levels(person)[:5] == ["L5-S1", "L4-L5", "L3-L4", "L2-L3", "L1-L2"]
    assert logic.disc(3).pfirrmann_override is None

    mask = slicer.util.arrayFromSegmentBinaryLabelmap(logic.segmentationNode, "label_202", volume)
    points = logic.source.image.grid.to_world(np.argwhere(mask)) - logic.disc(2).frame.origin
    mask[tuple(np.argwhere(mask)[points @ logic.disc(2).frame.axes[:, 2] < -10].T)] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, logic.segmentationNode, "label_202", volume)
    person.panel.enter()
    assert logic.disc(2).planar.width_mm < expected["discs"][1]["width_mm"] - 4
    select(person, 1)
    person.choose("level", "L6-S1")
    assert levels(person)[:3] == ["L6-S1", "L5-L6", "L4-L5"]
    with pytest.raises(InputError, match="has corrections"):
        logic.analyze(volume)

    corrected = exported(person, tmp_path / "export")
    assert (corrected["discs"][3]["pfirrmann"], corrected["discs"][3]["pfirrmann_model"]) == (
        1,
        expected["discs"][3]["pfirrmann"],
    )
    shown = person.table()
    person.save_and_reopen(tmp_path / "scene.mrb")
    assert [row[:6] for row in person.table()] == [row[:6] for row in shown]
    assert logic.hasEdits(logic.inputNode)


def test_running_again_asks_before_it_discards_edits(user, monkeypatch):
    person = user("DiscDegeneration")
    slicer.util.getModuleLogic("DiscDegeneration").analyze(volume := person.logic.loadSample())
    assert levels(person)[0] == "L5-S1"
    assert not person.logic.hasEdits(volume)
    person.logic.overrideGrade(1, 5)
    for answer, grade in ((False, 5), (True, None)):
        monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, answer=answer: answer)
        person.press("run")
        assert person.logic.disc(1).pfirrmann_override == grade


def test_a_segment_of_the_users_counts_by_its_name(user):
    logic = user("DiscDegeneration").logic
    height = logic.analyze(volume := logic.loadSample()).discs[2].planar.height_mm
    node = logic.segmentationNode
    mask = slicer.util.arrayFromSegmentBinaryLabelmap(node, "label_203", volume)
    node.RemoveSegment("label_203")
    slicer.util.updateSegmentBinaryLabelmapFromArray(
        mask, node, own := node.GetSegmentation().AddEmptySegment("", "Mine", (1, 0, 0)), volume
    )
    assert "Not measured: Mine." in " ".join(logic.measure().warnings)
    node.GetSegmentation().GetSegment(own).SetName("disc 3")
    assert logic.measure().discs[2].planar.height_mm == pytest.approx(height)


def test_a_t1_loaded_from_dicom_stays_ungraded_in_a_reopened_scene(user, samples, tmp_path):
    person = user("DiscDegeneration")
    person.open(Path(mr_series(read_image(samples["discs"]), tmp_path / "t1", echoes=(9,))[0]))
    person.press("run")
    person.save_and_reopen(tmp_path / "scene.mrb")
    assert {row[1] for row in person.table()} == {"–"}
    assert "echo time is 9 ms" in person.ui.reasonsLabel.text


def test_a_batch_is_stepped_through_corrected_and_accepted(user, samples, tmp_path):
    (cases := tmp_path / "cases.csv").write_text(
        f"case,image\na,{samples['discs']}\nb,{samples['discs']}\nc,absent.nii"
    )
    run_batch("discs", cases, out := tmp_path / "batch", workers=1)
    person = user("DiscDegeneration")
    person.press("openBatch", out)
    assert person.ui.batchLabel.text == "1 / 2: a (done)"
    select(person, 1)
    person.choose("grade", "5")
    person.press("accept")
    assert "a,accepted,,L5-S1,pfirrmann,5" in (out / "cohort.csv").read_text(encoding="utf-8")
    person.press("next")
    assert person.logic.disc(1).pfirrmann_override is None
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    person.press("previous")
    assert person.logic.disc(1).pfirrmann_override == 5
    assert run_batch("discs", cases, out) == {"accepted": 1, "done": 1, "refused": 1}
