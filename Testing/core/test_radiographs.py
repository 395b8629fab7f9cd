import json

import numpy as np
import PIL.Image
import pytest

from builders import film_file
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import sample
from spinedegen.radiographs.analysis import analyze


@pytest.fixture(scope="module")
def drawn():
    return sample.generate()


@pytest.fixture(scope="module")
def found(drawn):
    return analyze(drawn.image)


def test_the_samples_corners_and_spur_are_found(drawn, found):
    errors = [
        np.linalg.norm(found.marks.points[level][name] - xy)
        for level in an.CERVICAL
        for name, xy in drawn.marks.points[level].items()
    ]
    assert np.median(errors) < 0.08 * sample.WIDTH
    indices = {vertebra.level: vertebra.ori for vertebra in found.vertebrae if vertebra.ori is not None}
    assert indices.pop(sample.SPUR_LEVEL) == pytest.approx(0.24, abs=0.08)
    assert max(indices.values()) < 0.07


def test_a_mirrored_film_gives_the_same_values(drawn, found):
    mirrored = analyze(drawn.image.with_array(drawn.image.array[:, :, ::-1]))
    assert (found.to_dict()["faces"], mirrored.to_dict()["faces"]) == ("left", "right")
    assert mirrored.measurements == pytest.approx(found.measurements, abs=0.5)


def test_a_picture_without_a_scale_gives_angles_and_no_millimetres(tmp_path, drawn, found, run):
    PIL.Image.fromarray(drawn.image.array[0]).save(path := tmp_path / "film.png")
    result = run("xray", path)
    assert result["measurements"]["c7_slope_deg"] == pytest.approx(found.measurements["c7_slope_deg"], abs=0.01)
    assert result["measurements"]["c2_c7_sva_mm"] is result["segments"][0]["middle_height_mm"] is None
    assert "no scale" in result["not_measurable"]["c2_c7_sva_mm"]
    scaled = run("xray", path, "--mm-per-pixel", 2 * sample.MM_PER_PIXEL)
    assert scaled["measurements"]["c2_c7_sva_mm"] == pytest.approx(2 * found.measurements["c2_c7_sva_mm"], abs=0.01)


def test_an_inverted_dicom_with_tall_pixels_gives_the_same_angles(tmp_path, drawn, found, run):
    rows = drawn.image.array[0].reshape(-1, 2, sample.SHAPE[1]).mean(1)
    path = film_file(
        4095 - rows, tmp_path / "film", PhotometricInterpretation="MONOCHROME1", ImagerPixelSpacing=[0.54, 0.27]
    )
    result = run("xray", path)
    for name in ("c2_c7_lordosis_deg", "c7_slope_deg", "c2_c7_sva_mm"):
        assert result["measurements"][name] == pytest.approx(found.measurements[name], abs=2)
    assert "too long" in " ".join(result["warnings"])


@pytest.mark.parametrize("name", ["landmarks.mrk.json", "result.json"])
def test_written_landmarks_give_the_same_result_again(tmp_path, samples, run, name):
    first = run("xray", samples["xray"], out=tmp_path / "first")
    again = run("xray", samples["xray"], "--landmarks", tmp_path / "first" / name)
    assert again["measurements"] == pytest.approx(first["measurements"], abs=0.01)
    assert [own["ori"] for own in again["vertebrae"]] == pytest.approx(
        [own["ori"] for own in first["vertebrae"]], abs=0.002
    )


def test_a_table_of_corners_is_measured_and_gets_contours(tmp_path, drawn, samples, run):
    rows = [
        f"{level.lower()};{name.replace('_', ' ')};{x};{y}"
        for level, own in drawn.marks.points.items()
        for name, (x, y) in own.items()
    ]
    (table := tmp_path / "points.csv").write_text("\n".join(["Level;Point;X;Y", *rows]))
    result = run("xray", samples["xray"], "--landmarks", table)
    assert result["measurements"]["c2_c7_lordosis_deg"] == pytest.approx(20, abs=0.01)
    assert {own["level"]: own["ori"] for own in result["vertebrae"]}[sample.SPUR_LEVEL] > 0.15


def test_an_earlier_film_gives_each_levels_change(tmp_path, samples, run):
    earlier = run("xray", samples["xray"], out=tmp_path / "earlier")
    then = next(own for own in earlier["vertebrae"] if own["level"] == "C5")
    then["ori"] -= 0.1
    (tmp_path / "earlier" / "result.json").write_text(json.dumps(earlier))
    rows = [
        row
        for row in run("xray", samples["xray"], "--earlier", 4, tmp_path / "earlier")["course"]
        if row["level"] == "C5"
    ]
    assert [row["years_ago"] for row in rows] == [4, 0]
    assert (rows[1]["ori_change"], rows[1]["syndesmophyte_membership_change"]) == pytest.approx((0.1, 0), abs=1e-5)


def test_what_is_no_spine_film_or_does_not_fit_it_is_refused(tmp_path, samples, refused):
    PIL.Image.new("L", (600, 600), 90).save(tmp_path / "blank.png")
    assert "blank" in refused("xray", tmp_path / "blank.png")
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 255, (600, 600), np.uint8)).save(tmp_path / "noise.png")
    assert "No cervical or lumbar spine" in refused("xray", tmp_path / "noise.png")
    assert "3D volume" in refused("xray", samples["discs"])
    (tmp_path / "points.csv").write_text("level,point,x,y\nC3,superior_anterior,5000,10")
    assert "do not fit this film" in refused("xray", samples["xray"], "--landmarks", tmp_path / "points.csv")
    (tmp_path / "points.json").write_text("[1, 2")
    assert "damaged" in refused("xray", samples["xray"], "--landmarks", tmp_path / "points.json")
