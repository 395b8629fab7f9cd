import json

import numpy as np
import PIL.Image
import pytest
import slicer

from builders import film_file, simulated_visits
from spinedegen.batch.run import run_batch
from spinedegen.growth.model import PUBLISHED
from spinedegen.images.read import read_image
from spinedegen.radiographs import overlay, sample
from SpineDegenerationLib.radiographs import markups
from standin import strict_qt
from standin.views import slice_view

LORDOSIS = "c2_c7_lordosis_deg"


@pytest.fixture
def person(user):
    own = user("SpineDegeneration")
    own.logic.analyze(own.logic.loadSample())
    own.panel.enter()
    return own


def drag(person, label, by):
    node = person.logic.editableNodes()[0]
    index = node.GetControlPointIndexByLabel(label)
    node.SetNthControlPointPosition(index, *np.add(node.GetNthControlPointPosition(index), by))
    person.wait()


@pytest.mark.parametrize("kind", ["dicom", "jpeg", "real"])
def test_a_film_loaded_by_slicer_gives_the_command_lines_numbers(
    user, transform, samples, run, tmp_path, request, kind
):
    pixels = read_image(samples["xray"]).array[0]
    if kind == "dicom":
        scales = {
            "PixelSpacing": [0.22, 0.2],
            "ImagerPixelSpacing": [0.3, 0.3],
            "PixelSpacingCalibrationType": "FIDUCIAL",
        }
        path = film_file(
            4095 - pixels,
            tmp_path / "film.dcm",
            PhotometricInterpretation="MONOCHROME1",
            WindowCenter=2200,
            WindowWidth=3600,
            **scales,
        )
    elif kind == "jpeg":
        PIL.Image.fromarray((pixels // 16).astype(np.uint8)).convert("RGB").save(
            path := tmp_path / "film.jpg", dpi=(72, 72), quality=95
        )
    else:
        path = sorted((request.getfixturevalue("data") / "xray" / "csxa" / "images").iterdir())[0]
    person, expected = user("SpineDegeneration"), run("xray", path)
    transform(person.open(path))
    person.press("run")
    person.save_and_reopen(tmp_path / "scene.mrb")
    person.press("export", tmp_path / "export")
    ours = json.loads((tmp_path / "export" / "result.json").read_text(encoding="utf-8"))
    assert ours["measurements"] == pytest.approx(expected["measurements"], abs=0.02)
    assert [own["ori"] for own in ours["vertebrae"]] == pytest.approx(
        [own["ori"] for own in expected["vertebrae"]], abs=0.002
    )
    assert (ours["scale_source"], ours["warnings"]) == (expected["scale_source"], expected["warnings"])
    assert not person.logic.hasEdits(person.logic.inputNode)


def test_the_lines_are_drawn_and_follow_a_drag(person):
    before, shown = person.logic.result.measurements, person.table()
    pixels = slice_view().show(person.logic.inputNode, "Axial").pixels()
    for colour in (overlay.ENDPLATE, overlay.PLUMB, overlay.INDEX):
        assert (abs(pixels - np.multiply(colour, 255)).max(-1) < 3).sum() > 30
    drag(person, "C7 inferior_anterior", [0, -1.5, 0])
    assert person.logic.result.measurements[LORDOSIS] == pytest.approx(before[LORDOSIS] + 4.4, abs=1)
    assert person.table() != shown
    drag(person, "C7 inferior_anterior", [-60, 0, 0])
    assert "swapped" in person.ui.messageLabel.text
    assert person.table() == []


def test_levels_facing_posture_and_scale_are_corrected_and_nothing_is_lost(person):
    before = person.logic.result.measurements
    person.press("up")
    assert person.logic.result.measurements["c7_slope_deg"] == pytest.approx(before["t1_slope_deg"])
    person.press("down")
    person.press("flip")
    assert person.logic.result.measurements[LORDOSIS] == pytest.approx(-before[LORDOSIS], abs=1e-3)
    person.press("flip")
    assert person.logic.result.measurements == pytest.approx(before, abs=1e-3)

    view = slice_view().show(person.logic.inputNode, "Axial")
    person.ui.lengthBox.value = 200
    person.press("ruler")
    for row in (200, 600):
        person.click(view, markups.toRas(person.logic.source, np.array([600, row])))
    assert person.ui.scaleBox.value == pytest.approx(0.5, rel=0.01)
    assert person.logic.result.measurements["c2_c7_sva_mm"] == pytest.approx(
        before["c2_c7_sva_mm"] * 0.5 / 0.27, rel=0.01
    )
    person.choose("posture", "flexion")
    assert person.logic.result.measurements["c7_slope_deg"] is None


def test_an_edited_contour_changes_the_index(person):
    person.ui.contoursCheckBox.checked = True
    node = next(node for node in person.logic.editableNodes() if node.GetName() == "C4 contour")
    corner = markups.toRas(person.logic.source, person.logic.result.marks.points["C4"]["inferior_anterior"])
    index = int(np.linalg.norm(slicer.util.arrayFromMarkupsControlPoints(node) - corner, axis=1).argmin())
    assert not node.GetLocked()
    node.SetNthControlPointPosition(index, *(corner + [4, -1, 0]))
    assert {own.level: own.ori for own in person.logic.result.vertebrae}["C4"] == pytest.approx(0.23, abs=0.05)


def test_an_uncertain_contour_is_measured_only_once_it_is_accepted(user, monkeypatch):
    monkeypatch.setattr("spinedegen.radiographs.locate.MOST_INDEX_DOUBT", -1)
    person = user("SpineDegeneration")
    assert {own.ori for own in person.logic.analyze(person.logic.loadSample()).vertebrae} == {None}
    person.panel.enter()
    assert "uncertain" in person.ui.reasonsLabel.text
    person.press("acceptContours")
    assert {own.level: own.ori for own in person.logic.result.vertebrae}["C5"] > 0.15
    assert person.logic.hasEdits(person.logic.inputNode)


def test_a_whole_film_is_placed_by_guided_clicks(user):
    person, truth = user("SpineDegeneration"), sample.generate().marks.points
    person.press("sample")
    view = slice_view().show(person.logic.inputNode, "Axial", (720, 900))
    person.press("place")
    while prompt := person.ui.promptLabel.text:
        level, *words = prompt.removeprefix("Click ").rstrip(".").split()
        if "_".join(words) in truth.get(level, {}):
            person.click(view, markups.toRas(person.logic.source, truth[level]["_".join(words)]))
        else:
            person.press("skip")
        assert person.ui.promptLabel.text != prompt, person.ui.messageLabel.text
    result = person.logic.result
    assert result.measurements[LORDOSIS] == pytest.approx(20, abs=2)
    assert {own.level: own.ori for own in result.vertebrae}["C5"] > 0.15
    assert person.panel.clicks is None and person.logic.hasEdits(person.logic.inputNode)


def test_a_forecast_is_plotted_and_uses_earlier_films(person, tmp_path, run):
    logic, earlier = person.logic, person.logic.inputNode
    drag(person, "C5 inferior_anterior", [2, 0, 0])  # so that the spur was shorter then
    logic.analyze(logic.loadSample())
    person.panel.enter()
    person.choose("vertebra", "C5")
    person.press("forecast")
    plain = person.panel.forecast.forecast
    chart = logic.case.nodes("Chart")[0]
    assert (chart.GetTitle(), chart.GetNumberOfPlotSeriesNodes()) == ("The next ten years", 4)
    assert "97 vertebrae" in person.ui.forecastLabel.text
    person.press("exportForecast", tmp_path / "export")
    expected = run("forecast", "--region", "cervical", "--ori", plain.ori)["plan_years"]
    assert json.loads((tmp_path / "export" / "result.json").read_text(encoding="utf-8"))["plan_years"] == expected

    person.ui.earlierSelector.setCurrentNode(earlier)
    person.ui.yearsBox.value = 2
    person.press("addEarlier")
    assert person.table("plan") == []
    assert [row[1] for row in person.table("course") if row[0] == "C5"] == ["2.00", "0.00"]
    person.press("forecast")
    assert person.panel.forecast.forecast.growth_per_year > plain.growth_per_year
    person.choose("chart", "Course: membership of new bone at a corner")
    assert logic.case.nodes("Chart")[0].GetNumberOfPlotSeriesNodes() >= 5


def test_a_cohort_is_fitted_and_raters_are_compared_in_the_background(person, tmp_path):
    visits = simulated_visits(PUBLISHED["cervical"], 60, 0)
    np.savetxt(
        tmp_path / "visits.csv",
        np.column_stack([visits.patient, visits.age, visits.ori]),
        delimiter=",",
        header="patient,age,ori",
        comments="",
    )
    person.press("cohort", tmp_path / "visits.csv", tmp_path / "fit")
    assert float(person.table("study")[2][1]) == pytest.approx(PUBLISHED["cervical"].mu, rel=0.15)
    person.press("model", tmp_path / "fit")
    person.choose("vertebra", "C5")
    person.press("forecast")
    assert person.panel.forecast.forecast.model.source == "fitted"
    (tmp_path / "raters.csv").write_text("a,b\n1.5,1.6\n2.5,2.4\n4,4.2\n7,7")
    person.press("agreement", tmp_path / "raters.csv", tmp_path / "agreement")
    assert "excellent" in person.table("study")[0][2]
    person.press("report")
    assert strict_qt.opened.pop().toLocalFile() == str(tmp_path / "agreement" / "report.html")


def test_a_batch_case_keeps_its_scale_and_takes_a_correction(user, samples, tmp_path):
    (cases := tmp_path / "cases.csv").write_text(f"case,image,mm per pixel,posture\na,{samples['xray']},0.3,Lying")
    run_batch("xray", cases, out := tmp_path / "batch")
    before, person = json.loads((out / "a" / "result.json").read_text(encoding="utf-8")), user("SpineDegeneration")
    person.press("openBatch", out)
    drag(person, "C7 inferior_anterior", [0, -1.5, 0])
    person.press("accept")
    after = json.loads((out / "a" / "result.json").read_text(encoding="utf-8"))
    assert after["measurements"][LORDOSIS] == pytest.approx(before["measurements"][LORDOSIS] + 4, abs=1)
    assert (after["mm_per_pixel"], after["posture"]) == (0.3, "lying")
