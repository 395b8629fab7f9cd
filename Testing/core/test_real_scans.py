"""Scans that no shipped model was trained on. `spinedegen evaluate` has the full figures."""

import numpy as np
import PIL.Image
import pytest

from spinedegen.bones import analysis as knees
from spinedegen.bones.any_bone import encode_bone
from spinedegen.discs import analysis as discs
from spinedegen.images.read import read_image
from spinedegen.images.segmentation import labels_for, read_labels
from spinedegen.radiographs import analysis as films
from spinedegen.stats.metrics import dice


def test_routine_scans_get_five_named_discs_and_only_the_t2_ones_a_grade(data):
    results = [discs.analyze(path) for path in sorted((data / "lumbar" / "zukic" / "images").iterdir())]
    for result in results:
        assert {"L5-S1", "L4-L5", "L3-L4", "L2-L3", "L1-L2"} <= {disc.level for disc in result.discs}
    assert sorted(any(disc.grade for disc in result.discs) for result in results) == [False] + [True] * 5


def test_a_scan_without_the_sacrum_has_no_level_names(data):
    result = discs.analyze(next((data / "lumbar" / "sct").glob("*.nii.gz")))
    assert len(result.discs) > 4
    assert {disc.level for disc in result.discs} == {None}


def test_the_cervical_lordosis_of_csxa(data):
    errors = []
    for path in sorted((data / "xray" / "csxa" / "images").iterdir()):
        ours, theirs = (
            films.analyze(path, marks).measurements["c2_c7_lordosis_deg"]
            for marks in (None, path.parents[1] / "landmarks.csv")
        )
        errors.append(ours - theirs)
    assert np.sqrt(np.mean(np.square(errors))) < 4


def test_the_low_field_knee(data):
    scan = read_image(data / "knee" / "mri" / "lowfield_image.nii.gz")
    found, truth = (
        knees.analyze(scan).labels.array,
        labels_for(read_labels(data / "knee" / "mri" / "lowfield_labels.nii.gz"), scan).array,
    )
    assert (np.array([dice(found == n, truth == n) for n in (1, 2, 3)]) > [0.95, 0.95, 0.88]).all()


def test_the_noisy_echo_of_a_dess_scan_is_refused_and_the_clear_one_measured(data, run, refused):
    assert run("knee", data / "knee" / "mri" / "dess_echo1.nii.gz")["oa_probability"] < 0.35
    assert "noise" in refused("knee", data / "knee" / "mri" / "dess_echo2.nii.gz")


def test_a_vertebral_body_loses_its_arch_and_fits_its_neighbour(data):
    masks = [read_labels(path) for path in sorted((data / "ct" / "verse").glob("verse*_labels.nii.gz"))]
    lumbar = next(mask for mask in masks if (mask.array == 22).any())
    result = encode_bone(lumbar, 22, lumbar, 21, vertebral_body=True)
    assert result.distance_mm < 1.5
    assert result.encoded.radii.max() < 35


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("discs", "knee/mri/dess_echo1*"),
        ("discs", "knee/mri/lowfield_image*"),
        ("knee", "lumbar/zukic/images/*"),
        ("knee", "lumbar/sct/*.nii.gz"),
        ("xray", "dicom/radiographs/*.dcm"),
    ],
)
def test_another_part_of_the_body_is_refused(data, refused, command, pattern):
    paths = sorted(data.glob(pattern))
    assert paths and all(refused(command, path) for path in paths)


def test_a_radiograph_is_no_mri_and_an_mri_slice_no_radiograph(tmp_path, data, refused):
    for path in sorted((data / "xray" / "csxa" / "images").iterdir())[:3]:
        assert "No lumbar spine" in refused("discs", path, "--mm-per-pixel", 0.3)
    for path in sorted((data / "lumbar" / "zukic" / "images").iterdir())[:3]:
        array = read_image(path).reoriented().array
        PIL.Image.fromarray(array[len(array) // 2].astype(np.uint16)).save(tmp_path / "slice.png")
        assert "No cervical or lumbar spine" in refused("xray", tmp_path / "slice.png")
