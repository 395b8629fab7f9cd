"""Images, DICOM files and cohorts that the tests make for themselves."""

from itertools import permutations

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import generate_uid

from spinedegen.growth.visits import Visits
from spinedegen.images.image import Grid, Image
from spinedegen.meshes import rotation

PATIENT = {"PatientName": "Müller^Secret", "PatientID": "ID-778899", "PatientBirthDate": "19570314"}


def save(image, path):
    sitk.WriteImage(image.to_itk(), str(path))
    return path


def restored_otherwise(image, seed, degrees=0):
    """The same voxels in another axis order and direction, in a scanner frame that is turned."""
    rng = np.random.default_rng(seed)
    order = list(permutations(range(3)))[rng.integers(6)]
    other = image.reoriented(image.grid.axes[:, order] * rng.choice([-1, 1], 3))
    turn, axis = np.eye(4), rng.normal(size=3)
    turn[:3, :3] = rotation(np.radians(degrees) * axis / np.linalg.norm(axis))
    return Image(other.array, Grid(other.grid.shape, turn @ other.grid.affine))


def dataset(pixels, sop_class, study=None, **fields):
    header = pydicom.Dataset()
    header.update({"SpecificCharacterSet": "ISO_IR 192", **PATIENT, "PatientSex": "F", "SOPClassUID": sop_class})
    header.update({"StudyInstanceUID": study or generate_uid(), "SeriesInstanceUID": generate_uid(), "SeriesNumber": 1})
    header.update({"StudyDate": "20240102", "StudyTime": "101010", "StudyID": "1", "InstanceNumber": 1})
    header.set_pixel_data(np.ascontiguousarray(pixels, np.uint16), "MONOCHROME2", 12)
    header.update(fields)
    return header


def write(header, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def film_file(pixels, path, study=None, **fields):
    return write(dataset(pixels, pydicom.uid.ComputedRadiographyImageStorage, study, Modality="CR", **fields), path)


def _geometry(grid, k):
    return {
        "ImagePositionPatient": grid.to_world(np.array([k, 0, 0])).round(5).tolist(),
        "ImageOrientationPatient": grid.axes.T[[2, 1]].ravel().round(8).tolist(),
        "PixelSpacing": grid.spacing[1:].round(6).tolist(),
    }


def mr_series(image, folder, study=None, number=1, echoes=(100,), **fields):
    """Files without extensions, whose names are not in slice order."""
    fields = {"Modality": "MR", "SeriesInstanceUID": generate_uid(), "SeriesNumber": number, **fields}
    study = study or generate_uid()
    names = iter(np.random.default_rng(number).permutation(len(image.array) * len(echoes)))
    return [
        write(
            dataset(
                plane + n,
                pydicom.uid.MRImageStorage,
                study,
                EchoTime=echo,
                FrameOfReferenceUID=generate_uid(entropy_srcs=[study]),
                SliceThickness=4,
                **_geometry(image.grid, k),
                **fields,
            ),
            folder / f"IM{number}_{next(names)}",
        )
        for n, echo in enumerate(echoes)
        for k, plane in enumerate(image.array)
    ]


def enhanced_mr(image, path):
    def item(**fields):
        own = pydicom.Dataset()
        own.update(fields)
        return own

    order, shared = np.random.default_rng(0).permutation(len(image.array)), _geometry(image.grid, 0)
    header = dataset(
        image.array[order], pydicom.uid.EnhancedMRImageStorage, Modality="MR", FrameOfReferenceUID=generate_uid()
    )
    header.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=shared["ImageOrientationPatient"])],
            PixelMeasuresSequence=[item(PixelSpacing=shared["PixelSpacing"], SliceThickness=4)],
            MREchoSequence=[item(EffectiveEchoTime=100)],
        )
    ]
    header.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=_geometry(image.grid, k)["ImagePositionPatient"])])
        for k in order
    ]
    return write(header, path)


def simulated_visits(model, patients, seed, visits=6):
    """One vertebra each, at uneven visits. The index is folded at zero, where no film could show less."""
    rng = np.random.default_rng(seed)
    ages = rng.uniform(30, 70, (patients, 1)) + rng.uniform(0.5, 3, (patients, visits)).cumsum(1)
    since = np.maximum(ages - model.a * rng.weibull(model.b, (patients, 1)), 0)
    steps = np.diff(since, prepend=0)
    ori = abs((model.mu * steps + model.sigma * np.sqrt(steps) * rng.normal(size=steps.shape)).cumsum(1))
    patient = np.repeat(np.arange(patients), visits)
    return Visits.of(patient, patient, ages.ravel(), ori.ravel())
