"""What earlier releases wrote must open. Each archive in Testing/stored holds one format's files, and never changes."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import slicer

from spinedegen.batch.cohort import write_cohort
from spinedegen.batch.state import Batch
from spinedegen.errors import InputError
from spinedegen.reports.tidy import read_result
from SpineDegenerationLib.review import Review


@pytest.fixture(autouse=True, params=sorted((Path(__file__).parents[1] / "stored").glob("*.zip")), ids=lambda p: p.stem)
def stored(request, tmp_path, monkeypatch):
    """Generated inputs, and the results, batch, growth model and scene that were made from them."""
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    os.utime(tmp_path / "slice.nrrd", ns=(10**18, 10**18))  # as it was; a zip file does not keep it exactly
    monkeypatch.chdir(tmp_path)


def test_a_films_landmarks_give_its_values_again(run):
    again = run(
        "xray", "film.png", "--landmarks", "film/landmarks.mrk.json", "--mm-per-pixel", 0.54, "--earlier", 2, "film"
    )
    assert again["measurements"] == pytest.approx(read_result(Path("film"))["measurements"], abs=1e-3)
    assert max(row["ori"] or 0 for row in again["course"] if row["years_ago"]) == pytest.approx(0.24, abs=0.01)


def test_a_knee_measured_with_other_models_is_still_an_earlier_visit(run):
    again = run("knee", "--labels", "knee/segmentation.seg.nrrd", "--earlier", "knee")
    assert again["models"] != read_result(Path("knee"))["models"]
    assert again["shape_score_change"] == pytest.approx(0, abs=1e-4)
    assert "another segmenter" in again["warnings"][0]


def test_a_growth_model_forecasts(run):
    mu = read_result(Path("fit"))["model"]["mu"]
    assert run("forecast", "--region", "lumbar", "--ori", 0.1, "--model", "fit")["growth_per_year"] == mu


def test_a_batch_made_with_other_models_is_reviewed_until_its_input_changes(user):
    review, before = Review(user("DiscDegeneration").logic, "batch"), read_result(Path("batch/a"))
    result = review.show(0).to_dict()
    assert result["models"] != before["models"]
    now, then = ([disc["height_mm"] for disc in own["discs"]] for own in (result, before))
    assert now == pytest.approx(then, abs=1e-3)
    assert write_cohort(Batch.open("batch")) == {"done": 1}
    os.utime("slice.nrrd")
    with pytest.raises(InputError, match="has changed"):
        review.show(0)


def test_a_scene_opens_with_its_corrections(user):
    logics = [user(name).logic for name in ("DiscDegeneration", "SpineDegeneration", "SpineOA")]
    assert slicer.mrmlScene.ReadFromMRB(str(Path("scene.mrb").resolve()), True)
    discs, film, knee = (logic.measure() for logic in logics)
    assert (discs.discs[1].level, discs.discs[1].pfirrmann_override) == ("L5-L6", 5)
    assert np.isclose(discs.discs[1].planar.height_mm, 4.572, atol=0.001)
    assert (film.spine.posture, film.spine.mm_per_pixel) == ("flexion", 0.54)
    assert np.isclose(film.measurements["c2_c7_lordosis_deg"], 18.553, atol=0.001)
    assert (knee.side, logics[2].case["paint"]) == ("left", "distance_mm")
    assert [logic.hasEdits(logic.inputNode) for logic in logics[:2]] == [True, False]
