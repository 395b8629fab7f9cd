"""A result as a DICOM Segmentation object and a TID 1500 measurement report."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.coding import Code

from spinedegen import __version__
from spinedegen.errors import InputError
from spinedegen.images.image import Acquisition, Image
from spinedegen.images.segmentation import ANATOMY, Segment
from spinedegen.reports.report import Files
from spinedegen.reports.tidy import tidy_rows

SEGMENTATION, REPORT = "segmentation.dcm", "measurements.dcm"
PRODUCT, SCHEME = "SpineDegeneration", "99SPINEDEGEN"
UNITS = {"mm": "millimeter", "mm3": "cubic millimeter", "deg": "degree", "%": "percent", "1": "no units"}
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
IMAGING = Code("363679005", "SCT", "Imaging procedure")
# Type 2 attributes, which highdicom copies and which anonymisers often remove.
MAY_BE_EMPTY = [
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
]


def dicom_files(
    content: Mapping[str, Any], labels: Image, segments: Sequence[Segment], acquisition: Acquisition
) -> Files:
    """Both objects join the scan's study, and so carry its patient."""
    if not acquisition.files:
        raise InputError("DICOM output needs a DICOM input, whose study it joins.")
    objects = {}
    with _using_the_scans_header():
        sources = [_source(path) for path in acquisition.files]
        if segments:
            objects[SEGMENTATION] = _segmentation(labels, segments, sources, acquisition.oriented)
            if not acquisition.oriented:
                objects[SEGMENTATION].PatientOrientation = sources[0].get("PatientOrientation")
        objects[REPORT] = _report(content, segments, sources, [*sources, *objects.values()])
    return {name: partial(_save, dataset) for name, dataset in objects.items()}


@contextmanager
def _using_the_scans_header() -> Iterator[None]:
    """Its faults can show while an object is built, and again while that is encoded."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (AttributeError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The scan's DICOM header lacks what DICOM output needs: {error}") from error


def _save(dataset: pydicom.Dataset, path: Path) -> None:
    with _using_the_scans_header():
        dataset.SpecificCharacterSet = "ISO_IR 192"
        dataset.save_as(path)


def _source(path: str) -> pydicom.Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    header.decode()
    for name in MAY_BE_EMPTY:
        header.setdefault(name, None)
    return header


def _new_series(number: int, description: str) -> dict[str, Any]:
    return {
        "series_instance_uid": hd.UID(),
        "sop_instance_uid": hd.UID(),
        "series_number": number,
        "instance_number": 1,
        "series_description": f"{PRODUCT} {description}",
        "manufacturer": PRODUCT,
    }


def _segmentation(
    labels: Image, segments: Sequence[Segment], sources: list[pydicom.Dataset], oriented: bool
) -> pydicom.Dataset:
    algorithm = hd.AlgorithmIdentificationSequence(PRODUCT, ARTIFICIAL_INTELLIGENCE, __version__)
    descriptions = [
        hd.seg.SegmentDescription(
            number, segment.name, _snomed(ANATOMY), _snomed(segment.snomed), "SEMIAUTOMATIC", algorithm
        )
        for number, segment in enumerate(segments, 1)
    ]
    numbers = np.zeros(256, np.uint8)
    numbers[[segment.label for segment in segments]] = np.arange(1, len(segments) + 1)
    geometry = {}
    if oriented and "NumberOfFrames" in sources[0]:  # its frames may be in another order, or hold other echoes too
        origins = labels.grid.to_world(np.outer(np.arange(labels.grid.shape[0]), [1, 0, 0]))
        step, *pixel = labels.grid.spacing.tolist()
        geometry = {
            "plane_positions": [hd.PlanePositionSequence("PATIENT", origin.tolist()) for origin in origins],
            "plane_orientation": hd.PlaneOrientationSequence("PATIENT", labels.grid.axes.T[[2, 1]].ravel().tolist()),
            "pixel_measures": hd.PixelMeasuresSequence(pixel, step, step),
        }
    return hd.seg.Segmentation(
        sources,
        numbers[labels.array],
        "BINARY",
        descriptions,
        manufacturer_model_name=PRODUCT,
        software_versions=__version__,
        device_serial_number="none",
        content_label="DEGENERATION",
        **geometry,
        **_new_series(900, "segmentation"),
    )


def _report(
    content: Mapping[str, Any],
    segments: Sequence[Segment],
    sources: list[pydicom.Dataset],
    evidence: list[pydicom.Dataset],
) -> pydicom.Dataset:
    numbers = {segment.label: number for number, segment in enumerate(segments, 1)}
    named = {segment.name: segment.label for segment in segments}
    named |= {disc["level"] or f"label {disc['label']}": disc["label"] for disc in content.get("discs", [])}
    groups = []
    for level, rows in groupby(tidy_rows(content), lambda row: row["level"]):
        values = {row["measurement"]: row["value"] for row in rows}
        measurements = [_measurement(name, value) for name, value in values.items() if isinstance(value, int | float)]
        if not measurements:
            continue
        side = (
            [] if level or "side" not in content else [hd.sr.QualitativeEvaluation(_own("side"), _own(content["side"]))]
        )
        group = {
            "tracking_identifier": hd.sr.TrackingIdentifier(hd.UID(), level or "whole case"),
            "measurements": measurements,
        }
        if level in named:
            series = hd.sr.SourceSeriesForSegmentation(sources[0].SeriesInstanceUID)
            segment = hd.sr.ReferencedSegment(
                evidence[-1].SOPClassUID, evidence[-1].SOPInstanceUID, numbers[named[level]], source_series=series
            )
            groups.append(hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **group))
        else:
            groups.append(hd.sr.MeasurementsAndQualitativeEvaluations(qualitative_evaluations=side or None, **group))
    device = hd.sr.DeviceObserverIdentifyingAttributes(hd.UID(), name=PRODUCT)
    observer = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(Code("121007", "DCM", "Device"), device)
    )
    report = hd.sr.MeasurementReport(observer, IMAGING, groups)
    return hd.sr.Comprehensive3DSR(evidence, report[0], **_new_series(901, "measurements"))


def _snomed(code: tuple[str, str]) -> Code:
    return Code(code[0], "SCT", code[1])


def _own(name: str) -> Code:
    """No standard code exists for most of the values, so they keep their names from result.json."""
    return Code(name, SCHEME, name.replace("_", " "))


def _measurement(name: str, value: float) -> hd.sr.Measurement:
    unit = name.rsplit("_", 1)[-1].replace("percent", "%")
    unit = unit if unit in UNITS else "1"
    return hd.sr.Measurement(_own(name), float(f"{value:.7g}"), Code(unit, "UCUM", UNITS[unit]))
