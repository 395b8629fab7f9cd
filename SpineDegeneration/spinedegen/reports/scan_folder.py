"""The files that every scan's result has."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from spinedegen.images.image import Acquisition, Image
from spinedegen.images.segmentation import Segment, write_segmentation
from spinedegen.reports import folder
from spinedegen.reports.page import Html

PREVIEW = "preview.svg"


class Saving(TypedDict, total=False):
    corrected: bool  # see `folder.result_folder`
    source: Path | None
    keep_edits: bool
    dicom: bool  # also write a Segmentation object and a measurement report


@contextmanager
def scan_folder(
    out: Path | str,
    content: Mapping[str, Any],
    rows: Iterable[Mapping[str, Any]],
    labels: Image,
    segments: Sequence[Segment],
    acquisition: Acquisition,
    preview: Html,
    **saving: Unpack[Saving],
) -> Iterator[Path]:
    """Yield the scratch folder, for the report and the analysis's own files."""
    options: dict[str, Any] = {name: value for name, value in saving.items() if name != "dicom"}
    with folder.result_folder(out, **options) as scratch:
        folder.write_json(scratch / folder.RESULT, content)
        folder.write_csv(scratch / folder.MEASUREMENTS, rows)
        write_segmentation(labels, segments, scratch / folder.SEGMENTATION)
        (scratch / PREVIEW).write_text(preview, encoding="utf-8")
        if saving.get("dicom"):
            from spinedegen.reports.dicom import write_dicom  # highdicom is slow to import

            write_dicom(content, labels, segments, acquisition, scratch)
        yield scratch
