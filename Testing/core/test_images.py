import gzip
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

from builders import restored_otherwise, save
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import on_grid, resample, sample, shrink
from spinedegen.images.segmentation import VERTEBRA, Segment, read_labels, write_segmentation
from spinedegen.meshes import align, rotation


def noise(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(4, 12, 3))
    grid = Grid.from_axes(shape, SAGITTAL * rng.uniform(0.5, 4, 3), rng.normal(0, 50, 3))
    return Image(rng.integers(0, 200, shape, np.uint8), grid)


@pytest.mark.parametrize("seed", range(12))
def test_any_axis_order_reorients_to_the_same_voxels_and_places(seed):
    image = noise(seed)
    other = restored_otherwise(image, seed)
    assert np.array_equal(other.reoriented().array, image.array)
    assert other.reoriented().grid.matches(image.grid)
    assert np.array_equal(on_grid(image, other.grid).array, other.array)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".nhdr", ".mhd"])
def test_an_oblique_volume_survives_each_format(tmp_path, suffix):
    image = restored_otherwise(noise(1), 3, degrees=17)
    read = read_image(save(image, tmp_path / f"scan{suffix}"))
    assert np.array_equal(read.array, image.array)
    assert read.grid.matches(image.grid)


@pytest.mark.parametrize("seed", range(5))
def test_shrinking_and_resampling_keep_a_ramp_in_place(seed):
    grid = restored_otherwise(
        Image(np.zeros((20, 24, 28)), Grid.from_axes((20, 24, 28), SAGITTAL, np.ones(3))), seed, 30
    ).grid
    slope = np.random.default_rng(seed).normal(size=3)
    ramp = Image(grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)) @ slope, grid)
    middle = grid.corners.mean(0)
    for image in (
        shrink(ramp, np.array([2, 3, 4])),
        resample(ramp, Grid.around(middle[None], SAGITTAL, np.ones(3), 3)),
    ):
        assert sample(image, middle[None] + 0.4)[0] == pytest.approx((middle + 0.4) @ slope, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_procrustes_recovers_a_similarity(seed):
    rng = np.random.default_rng(seed)
    points, turn, shift = rng.normal(size=(30, 3)), 1.7 * rotation(rng.normal(size=3)), rng.normal(size=3)
    found = align(points, points @ turn.T + shift, scaled=True)
    assert np.allclose(found[0], turn) and np.allclose(found[1], shift)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".png"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path, image = tmp_path / f"scan{suffix}", noise(2)
    if suffix == ".png":
        PIL.Image.fromarray(image.array.reshape(-1, image.grid.shape[2])).save(path)
    else:
        save(image, path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_a_picture_has_no_scale_until_it_is_given_one(tmp_path):
    PIL.Image.fromarray(np.arange(600, dtype=np.uint16).reshape(20, 30) * 100).save(
        path := tmp_path / "a.TIF", dpi=(72, 72)
    )
    assert read_image(path).acquisition.scale_source is None
    assert read_image(path).array.max() == 59_900
    assert np.allclose(read_image(path, 0.25).grid.spacing[1:], 0.25)


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap is Linux's.")
@pytest.mark.parametrize("name", ["huge.nrrd", "huge.mha", "huge.nii.gz"])
def test_a_header_that_claims_an_enormous_image_is_refused_under_a_memory_cap(tmp_path, name):
    small = save(Image(np.zeros((77, 77, 77), np.uint8), Grid((77, 77, 77), np.eye(4))), tmp_path / name)
    if name.endswith(".gz"):
        content = gzip.compress(
            gzip.decompress(small.read_bytes()).replace(np.int16([77] * 3).tobytes(), np.int16([30000] * 3).tobytes())
        )
    else:
        content = small.read_bytes().replace(b"77 77 77", b"30000 30000 30000")
    small.write_bytes(content)
    command = [
        "prlimit",
        f"--data={2 * 2**30}",
        sys.executable,
        "-m",
        "spinedegen",
        "discs",
        small,
        "--out",
        tmp_path / "out",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "the limit is 300,000,000" in done.stderr


def test_a_segmentation_keeps_its_labels(tmp_path):
    labels = restored_otherwise(noise(4), 1, 10)
    labels = labels.with_array(np.uint8([0, 3, 201])[labels.array % 3])
    write_segmentation(
        labels, [Segment(n, "é", (1, 0, 0), VERTEBRA) for n in (3, 201)], path := tmp_path / "ü.seg.nrrd"
    )
    assert np.array_equal(read_labels(path).array, labels.array)
    assert read_labels(path).grid.matches(labels.grid)
