import shutil
import subprocess

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.fileset import FileSet
from pydicom.uid import generate_uid

from builders import PATIENT, enhanced_mr, film_file, mr_series, restored_otherwise
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.segmentation import read_labels

SMALL = Image(
    np.random.default_rng(0).integers(1, 4000, (5, 40, 48)),
    Grid.from_axes((5, 40, 48), SAGITTAL * [4, 0.7, 0.6], np.array([3, -9, 20])),
)


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed (Debian's dcmtk and dicom3tools).")


def assert_same(read, image):
    read, image = read.reoriented(), image.reoriented()
    assert np.array_equal(read.array, image.array)
    assert read.grid.matches(image.grid)


@pytest.mark.parametrize("seed", range(4))
def test_classic_and_enhanced_files_give_the_volume(tmp_path, seed):
    image = restored_otherwise(SMALL, seed, degrees=12)
    mr_series(image, tmp_path / "検査 é")
    assert_same(read_image(tmp_path / "検査 é"), image)
    assert_same(read_image(enhanced_mr(image, tmp_path / "enhanced")), image)


def test_the_sagittal_t2_is_chosen_from_a_study_and_its_dicomdir(tmp_path):
    study, other = generate_uid(), SMALL.with_array(SMALL.array // 2)
    files = mr_series(other, tmp_path / "a", study, 1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    files += mr_series(other, tmp_path / "a", study, 2, echoes=(9,))
    files += mr_series(other.reoriented(SAGITTAL[:, [1, 2, 0]]), tmp_path / "a", study, 3)
    files += mr_series(SMALL.with_array(SMALL.array - 1), tmp_path / "a", study, 4, echoes=(20, 110))
    files += mr_series(other, tmp_path / "a", study, 5, SeriesDescription="t2_stir_sag")
    media = FileSet()
    for path in files:
        media.add(path)
    media.write(tmp_path / "cd")
    for source in (tmp_path / "a", tmp_path / "cd" / "DICOMDIR"):
        read = read_image(source, want="sagittal T2")
        assert np.array_equal(read.reoriented().array, SMALL.array)
        assert read.acquisition.series.startswith("series 4.2 (MR, sagittal, TE 110 ms")


def test_two_candidates_are_listed_and_one_can_be_named(tmp_path):
    study = generate_uid()
    mr_series(SMALL.with_array(SMALL.array // 2), tmp_path, study, 3)
    mr_series(SMALL, tmp_path, study, 7)
    with pytest.raises(InputError, match="--series: series 3 .*; series 7"):
        read_image(tmp_path, want="sagittal T2")
    assert_same(read_image(tmp_path, series="7"), SMALL)


def test_missing_and_duplicated_slices_are_refused_but_a_copied_file_is_not(tmp_path):
    files = mr_series(SMALL, tmp_path)
    shutil.copy(files[2], tmp_path / "copy")
    assert_same(read_image(tmp_path), SMALL)
    twin = pydicom.dcmread(files[2])
    twin.SOPInstanceUID = generate_uid()
    twin.save_as(tmp_path / "copy")
    with pytest.raises(InputError, match="two slices lie at one position"):
        read_image(tmp_path)
    (tmp_path / "copy").unlink()
    files[2].unlink()
    with pytest.raises(InputError, match="slices are missing"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    ("fields", "spacing", "source"),
    [
        (
            {
                "PixelSpacing": [0.1, 0.12],
                "ImagerPixelSpacing": [0.2, 0.2],
                "EstimatedRadiographicMagnificationFactor": 1.25,
            },
            [0.1, 0.12],
            "calibrated PixelSpacing",
        ),
        (
            {
                "PixelSpacing": [0.2, 0.2],
                "ImagerPixelSpacing": [0.2, 0.2],
                "EstimatedRadiographicMagnificationFactor": 1.25,
            },
            [0.16, 0.16],
            "ImagerPixelSpacing / magnification",
        ),
        ({"ImagerPixelSpacing": [0.2, 0.3]}, [0.2, 0.3], "ImagerPixelSpacing"),
        ({"PixelSpacing": [0, 0]}, [1, 1], None),
    ],
)
def test_a_films_scale_comes_in_the_stated_order(tmp_path, fields, spacing, source):
    film = read_image(film_file(SMALL.array[0], tmp_path / "film.dcm", **fields))
    assert np.allclose(film.grid.spacing[1:], spacing)
    assert film.acquisition.scale_source == source


@pytest.mark.parametrize("codec", [None, ["dcmcjpeg", "+e1"], ["dcmcjpls"], ["dcmcrle"]])
def test_monochrome1_is_inverted_once_whatever_the_compression(tmp_path, codec):
    path = film_file(4095 - SMALL.array[0], tmp_path / "film.dcm", PhotometricInterpretation="MONOCHROME1")
    if codec:
        subprocess.run([tool(codec[0]), *codec[1:], path, path := tmp_path / "packed.dcm"], check=True)
    assert np.ptp(read_image(path).array[0] - SMALL.array[0]) == 0


def test_a_films_window_is_applied(tmp_path):
    values = read_image(film_file(SMALL.array[0], tmp_path / "film.dcm", WindowCenter=2000, WindowWidth=1000)).array[0]
    assert np.ptp(values[SMALL.array[0] < 1490]) == 0 < np.ptp(values[abs(SMALL.array[0] - 2000) < 400])


def test_a_header_with_enormous_frames_is_refused(tmp_path):
    with pytest.raises(InputError, match="the limit is"):
        read_image(film_file(SMALL.array[0], tmp_path / "film.dcm", Rows=65000, Columns=65000))


def test_real_echoes_are_kept_apart_and_real_jpeg_2000_is_read(data):
    with pytest.raises(InputError, match=r"1 \(.*4 image.*3 \("):
        read_image(data / "dicom" / "knee_multi_echo")
    films = [read_image(path) for path in (data / "dicom" / "radiographs").iterdir() if path.suffix != ".md"]
    assert sum(np.ptp(film.array) > 0 and film.array.size > 10**6 for film in films) == 3


@pytest.mark.parametrize(
    ("analysis", "enhanced"), [("discs", False), ("discs", True), ("xray", False), ("knee", False)]
)
def test_dicom_output_holds_the_result_and_is_valid(tmp_path, samples, run, analysis, enhanced):
    image, source, out = read_image(samples[analysis]), tmp_path / "study", tmp_path / "out"
    if analysis == "xray":
        film_file(image.array[0], source / "film", ImagerPixelSpacing=[0.27, 0.27], PatientOrientation=["P", "F"])
    else:
        enhanced_mr(image, source / "all") if enhanced else mr_series(image, source)
    result = run(analysis, source, "--dicom")

    labels, stored = read_labels(out / "segmentation.seg.nrrd"), highdicom.seg.segread(out / "segmentation.dcm")
    if analysis == "xray":
        numbers = stored.get_pixels_by_source_instance([stored.get_source_image_uids()[0][2]], combine_segments=True)
    else:
        volume = stored.get_volume(combine_segments=True)
        own = Image(volume.array, Grid(volume.array.shape, volume.affine)).reoriented().cropped(0)
        numbers, labels = own.array, labels.reoriented().cropped(0)
        assert own.grid.matches(labels.grid)
    assert np.array_equal(numbers, np.unique(labels.array, return_inverse=True)[1])

    name, value = {
        "discs": lambda: ("height mm", result["discs"][1]["height_mm"]),
        "xray": lambda: ("c2 c7 lordosis deg", result["measurements"]["c2_c7_lordosis_deg"]),
        "knee": lambda: ("oa probability", result["oa_probability"]),
    }[analysis]()
    dump = subprocess.run(
        [tool("dsrdump"), out / "measurements.dcm"], capture_output=True, text=True, check=True
    ).stdout
    assert f'"{name}")="{value}"' in dump
    for file in out.iterdir():
        if file.suffix == ".dcm":
            verdict = subprocess.run([tool("dciodvfy"), file], capture_output=True, text=True, errors="replace").stderr
            assert [line for line in verdict.splitlines() if line.startswith("Error")] == []
            assert pydicom.dcmread(file).PatientName == PATIENT["PatientName"]
        else:
            assert not any(
                secret.encode() in file.read_bytes()
                for secret in ("Secret", PATIENT["PatientID"], PATIENT["PatientBirthDate"])
            )


def test_dicom_output_needs_dicom_input(samples, refused):
    assert "needs a DICOM input" in refused("xray", samples["xray"], "--dicom")
