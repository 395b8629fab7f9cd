from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from builders import restored_otherwise, save
from spinedegen.discs import sample, shape_model
from spinedegen.discs.analysis import analyze
from spinedegen.discs.editing import add_disc, delete_disc
from spinedegen.discs.levels import count_up, name_discs
from spinedegen.discs.section import disc_frame, measure_section
from spinedegen.discs.signal import Histogram, fit_mixture
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Acquisition, Grid, Image
from spinedegen.images.segmentation import read_labels
from spinedegen.meshes import rotation
from spinedegen.modelset import ModelSet
from spinedegen.stats.metrics import dice

LUMBAR = ["L5-S1", "L4-L5", "L3-L4", "L2-L3", "L1-L2"]


@pytest.fixture(scope="module")
def drawn():
    return sample.generate()


@pytest.fixture(scope="module")
def found(drawn):
    return analyze(drawn.image)


def heights(result):
    return [disc.planar.height_mm for disc in result.discs[:5]]


@pytest.mark.parametrize("seed", range(6))
def test_a_wedge_of_known_size_is_measured_at_any_tilt(seed):
    rng = np.random.default_rng(seed)
    height, width, wedge, tilt = rng.uniform([6, 30, -4, -30], [12, 42, 10, 40])
    grid = Grid.around(np.zeros((1, 3)), SAGITTAL, np.array([2, 0.4, 0.4]), 30)
    local = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)) @ rotation(np.radians([tilt, 0, 0])) @ SAGITTAL
    left, down, back = np.moveaxis(local, -1, 0)
    mask = Image(
        (np.hypot(left / 25, 2 * back / width) < 1) & (abs(down) < height / 2 - back * np.tan(np.radians(wedge / 2))),
        grid,
    )
    planar = measure_section(mask, disc_frame(mask, SAGITTAL))
    assert (planar.height_mm, planar.width_mm, planar.wedge_angle_deg) == pytest.approx((height, width, wedge), abs=0.6)


def test_the_mixture_recovers_two_gaussians():
    rng = np.random.default_rng(0)
    density, edges = np.histogram(np.append(rng.normal(30, 8, 60_000), rng.normal(80, 14, 40_000)), 64, density=True)
    mixture = fit_mixture(Histogram((edges[1:] + edges[:-1]) / 2, density))
    assert list(vars(mixture).values()) == pytest.approx([0.4, 30, 64, 80, 196], rel=0.05)


def test_the_shape_modes_project_back_and_show_thinning_and_wedging():
    model = shape_model.ShapeModel.from_arrays(ModelSet.load("discs").arrays(shape_model.FILE))
    moved = model.shape(np.array([1.5, -1, 0.5])) @ rotation(np.array([0.2, 0.4, -0.1])).T * 1.2 + 7
    assert model.project(moved)[:4] == pytest.approx([1.5, -1, 0.5, 0], abs=0.05)
    grid = Grid.around(np.zeros((1, 3)), SAGITTAL, np.array([2, 0.4, 0.4]), 32)

    def planar(weights):
        mask = Image(shape_model.Mesh(model.shape(weights) @ SAGITTAL.T, shape_model.FACES).fill(grid), grid)
        return measure_section(mask, disc_frame(mask, SAGITTAL))

    ends = [(planar(-2 * mode), planar(2 * mode)) for mode in np.eye(3)]
    assert ends[0][0].height_mm - ends[0][1].height_mm > 4
    assert max(abs(low.wedge_angle_deg - high.wedge_angle_deg) for low, high in ends) > 8


@pytest.mark.parametrize("missed", [1, 2, 3, 4])
def test_a_missed_disc_leaves_a_gap_in_the_count(missed):
    centres = np.outer(np.cumsum([0, 36, 39, 38, 35, 33]), [0, 0, 1])
    assert count_up(np.delete(centres, missed, 0)).tolist() == [n for n in range(6) if n != missed]


def test_one_named_level_names_the_rest_and_l6_is_allowed():
    assert name_discs([1, 2, 4], (2, "l4/5")) == {1: "L5-S1", 2: "L4-L5", 4: "L2-L3"}
    assert name_discs([1, 2, 3], (3, "L4-L5")) == {1: "L6-S1", 2: "L5-L6", 3: "L4-L5"}
    with pytest.raises(InputError, match="cannot be L5-S1"):
        name_discs([1, 2, 3], (3, "L5-S1"))


def test_the_samples_discs_are_found_named_and_graded(drawn, found):
    assert [disc.level for disc in found.discs[:5]] == LUMBAR
    assert min(dice(found.labels.array == n, drawn.discs.array == n) for n in range(201, 206)) > 0.75
    assert found.discs[1].pfirrmann > found.discs[3].pfirrmann
    assert sum(found.discs[1].grade.pfirrmann_probabilities) == pytest.approx(1)
    assert found.discs[1].shape_weights[0] > found.discs[2].shape_weights[0] + 1


@pytest.mark.parametrize("seed", [1, 2])
def test_axis_order_and_obliquity_change_nothing(tmp_path, drawn, found, run, seed):
    other = restored_otherwise(drawn.image, seed, degrees=9)
    result = run("discs", save(other, tmp_path / "scan.nii.gz"))
    assert [disc["height_mm"] for disc in result["discs"][:5]] == pytest.approx(heights(found), abs=0.005)
    assert read_labels(tmp_path / "out" / "segmentation.seg.nrrd").grid.matches(other.grid)


def test_given_labels_are_measured_with_or_without_vertebra_numbers(drawn, found):
    merged = found.labels.with_array(
        np.where((found.labels.array > 0) & (found.labels.array < 100), 1, found.labels.array)
    )
    again = analyze(drawn.image, restored_otherwise(merged, 3))
    assert heights(again) == pytest.approx(heights(found))
    assert [disc.level for disc in again.discs[:5]] == LUMBAR
    assert (again.labels.array == found.labels.array).mean() > 0.999


def test_a_disc_comes_back_from_one_point_and_its_neighbours_keep_their_numbers(drawn, found):
    without = delete_disc(found.labels, 3)
    assert without.renumbered[4] == 4
    added = add_disc(drawn.image, without.labels, found.discs[2].frame.origin + [1, 3, 1], found.models)
    assert added.number == 3
    assert dice(added.labels.array == 203, drawn.discs.array == 203) > 0.8


def test_without_the_sacrum_levels_stay_unnamed_until_one_is_given(drawn, found):
    row = int(drawn.image.grid.to_index(found.discs[2].frame.origin)[1])
    upper = drawn.image[:, : row + 16, :]
    assert {disc.level for disc in analyze(upper).discs} == {None}
    assert [disc.level for disc in analyze(upper, lowest_level="L3-L4").discs[:2]] == ["L3-L4", "L2-L3"]


def test_one_slice_facing_either_way_gets_planar_features_and_no_3d_ones(tmp_path, drawn, found, run, refused):
    results = []
    for step in (1, -1):
        PIL.Image.fromarray(drawn.image.array[8, :, ::step].astype(np.uint16)).save(path := tmp_path / "slice.png")
        results.append(run("discs", path, "--mm-per-pixel", 0.75))
    left, right = ([disc["height_mm"] for disc in result["discs"][:5]] for result in results)
    assert np.median(abs(np.subtract(left, heights(found)))) < 0.6
    assert right == pytest.approx(left, abs=0.01)
    assert results[0]["discs"][0]["shape_modes"] is None
    assert "single slice" in results[0]["not_measurable"]["L5-S1.shape_modes"]
    assert "--mm-per-pixel" in refused("discs", path)


def test_a_short_echo_gets_no_signal_features_or_grade(drawn):
    disc = analyze(replace(drawn.image, acquisition=Acquisition("MR", 9))).to_dict()["discs"][0]
    assert disc["height_mm"] > 5
    assert disc["pfirrmann"] is disc["nucleus_mean"] is disc["signal_to_csf"] is None


def test_what_is_no_lumbar_scan_is_refused(tmp_path, drawn, samples, refused):
    assert "blank" in refused("discs", save(drawn.image.with_array(drawn.image.array * 0), tmp_path / "blank.nii"))
    assert "axial stack" in refused("discs", save(drawn.image[:, ::20, :], tmp_path / "axial.nii"))
    assert "No lumbar spine" in refused("discs", samples["knee"])
    assert "does not exist" in refused("discs", tmp_path / "absent.nii")
