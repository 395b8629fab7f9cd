"""The files that every scan's result has, besides the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from spinedegen.images.image import Acquisition, Image
from spinedegen.images.segmentation import Segment, write_segmentation
from spinedegen.reports.folder import SEGMENTATION
from spinedegen.reports.page import Html
from spinedegen.reports.report import Files

PREVIEW = "preview.svg"


class Saving(TypedDict, total=False):
    """See `folder.result_folder`."""

    corrected: bool
    source: Path | None
    keep_edits: bool


def scan_files(
    content: Mapping[str, Any],
    labels: Image,
    segments: Sequence[Segment],
    acquisition: Acquisition,
    preview: Html,
    dicom: bool,
) -> Files:
    """With `dicom`, also a Segmentation object and a measurement report."""
    files: Files = {
        SEGMENTATION: lambda path: write_segmentation(labels, segments, path),
        PREVIEW: lambda path: path.write_text(preview, encoding="utf-8"),
    }
    if not dicom:
        return files
    from spinedegen.reports.dicom import dicom_files  # highdicom is slow to import

    return {**files, **dicom_files(content, labels, segments, acquisition)}
