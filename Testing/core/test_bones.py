import numpy as np
import pytest
from scipy import ndimage

from builders import restored_otherwise, save
from spinedegen.bones import sample
from spinedegen.bones.analysis import analyze
from spinedegen.bones.any_bone import encode_bone
from spinedegen.bones.atlas import NO_SHAFT
from spinedegen.bones.spherical import Pose, directions, encode, map_position
from spinedegen.bones.surface import Surface
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.meshes import rotation
from spinedegen.stats.metrics import dice


@pytest.fixture(scope="module")
def drawn():
    return sample.generate()


@pytest.fixture(scope="module")
def found(drawn):
    return analyze(labels=drawn.bones)


def ellipsoid(radii, turn=(0, 0, 0)):
    grid = Grid.around(np.zeros((1, 3)), SAGITTAL, np.array([1, 0.6, 0.6]), 30)
    local = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)) @ rotation(np.array(turn, float))
    return Image((np.linalg.norm(local / radii, axis=-1) < 1).astype(np.uint8), grid)


@pytest.mark.parametrize("seed", range(3))
def test_an_ellipsoids_map_has_its_radii_and_no_holes(seed):
    rng = np.random.default_rng(seed)
    radii, turn = rng.uniform(12, 25, 3), rng.normal(size=3)
    mask = ellipsoid(radii, turn)
    encoded = encode(
        Surface.of(mask.with_array(mask.array > 0), mask.grid), Pose(np.zeros(3), rotation(turn), 1), NO_SHAFT
    )
    assert encoded.radii.shape == (224, 224)
    assert abs(encoded.radii - 1 / np.linalg.norm(directions() / radii, axis=-1)).max() < 0.6
    assert np.allclose(map_position(directions().reshape(-1, 3)), np.indices((224, 224)).reshape(2, -1))


def test_any_bone_is_registered_to_its_reference():
    result = encode_bone(ellipsoid([24, 16, 11], [0.1, 0.2, 0.1]), 1, ellipsoid([24, 16, 11]), 1)
    assert result.distance_mm < 0.3
    assert abs(result.encoded.radii - encode_bone(*(ellipsoid([24, 16, 11]), 1) * 2).encoded.radii).mean() < 0.3


def test_the_samples_bones_are_segmented(drawn):
    labels = analyze(drawn.image).labels.array
    assert min(dice(labels == n, drawn.bones.array == n) for n in (1, 2, 3)) > 0.88


def test_a_mirrored_turned_or_shortened_knee_keeps_its_estimate(drawn, found):
    mirrored = analyze(labels=drawn.bones.with_array(drawn.bones.array[::-1]))
    assert (found.side, mirrored.side) == ("left", "right")
    for other in (
        mirrored,
        analyze(labels=restored_otherwise(drawn.bones, 2, 15)),
        analyze(labels=drawn.bones[:, 18:-12, :]),
    ):
        assert other.estimate.probability == pytest.approx(found.estimate.probability, abs=0.03)


def test_new_bone_shows_where_it_grew_since_the_earlier_visit(tmp_path, drawn, run):
    array = drawn.bones.array.copy()
    side = np.argwhere(array == 1)[0]
    lump = np.linalg.norm(np.moveaxis(np.indices(array.shape), 0, -1) - side, axis=-1) < 12
    array[ndimage.binary_dilation(array == 1, iterations=3) & lump] = 1
    before = run("knee", "--labels", save(drawn.bones, tmp_path / "before.nii"))
    assert before["incidence_risk"] is None
    later = analyze(labels=drawn.bones.with_array(array), earlier=tmp_path / "out")
    mesh = later.mesh("femur")
    near = np.linalg.norm(mesh.points - drawn.bones.grid.to_world(side), axis=1) < 7
    assert mesh.values["change_mm"][near].mean() > 2
    assert np.median(abs(mesh.values["change_mm"][~near])) < 0.2
    assert later.to_dict()["shape_score_change"] == pytest.approx(later.estimate.shape_score - before["shape_score"])


def test_a_missing_or_cut_bone_and_two_knees_are_refused(drawn):
    array, grid = drawn.bones.array, drawn.bones.grid
    two = np.concatenate([array, array[::-1]])
    for labels, message in (
        (Image(array * (array != 3), grid), "No whole patella"),
        (drawn.bones[:70, :, :], "cut off"),
        (Image(two, Grid(two.shape, grid.affine)), "both knees"),
    ):
        with pytest.raises(InputError, match=message):
            analyze(labels=labels)


def test_a_scan_too_noisy_for_a_smooth_outline_is_refused(drawn):
    noise = np.random.default_rng(0).normal(0, 130, drawn.image.grid.shape)
    with pytest.raises(InputError, match="too little from the noise"):
        analyze(drawn.image.with_array(abs(drawn.image.array + noise)))


def test_a_spine_or_nothing_is_refused(samples, refused):
    assert "femur" in refused("knee", samples["discs"])
    assert "Give a knee MRI" in refused("knee")
