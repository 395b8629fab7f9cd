"""One case of a batch, from its files to its result folder."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

from spinedegen.analyses import ANALYSES, Analysis
from spinedegen.batch.cases import FILE_OPTIONS, Case
from spinedegen.batch.state import CORRECTED, DONE, FAILED, REFUSED, Status, write_status
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.reports.folder import SCRATCH_PREFIX, is_edited, result_folder

KEPT = "It was corrected, so it was kept, although its input or the models have changed since."


def read_case(case: Case, analysis: Analysis) -> Image | None:
    if not case.sources:
        return None
    return analysis.read(
        [Path(source) for source in case.sources], case.options.get("mm_per_pixel"), case.options.get("series")
    )


def run_case(case: Case, name: str, folder: Path, models: str | None, dicom: bool, fingerprint: str) -> Status:
    """Never raises: whatever goes wrong becomes the case's status."""
    analysis = ANALYSES[name]
    try:
        for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):  # from a run that was killed
            shutil.rmtree(scratch, ignore_errors=True)
        if is_edited(folder):
            status = Status(CORRECTED, KEPT, fingerprint)
        else:
            options: dict[str, Any] = {
                k: Path(v) if k in FILE_OPTIONS else v for k, v in case.options.items() if k in analysis.options
            }
            if not case.sources and name != "knee":
                raise InputError("The table names no image for this case.")
            analysis.write(analysis.analyze(read_case(case, analysis), models=models, **options), folder, dicom=dicom)
            status = Status(DONE, "", fingerprint)
    except InputError as error:
        status = Status(REFUSED, str(error), fingerprint)
    except Exception as error:
        status = Status(FAILED, f"{type(error).__name__}: {error}")
    return record(folder, status)


def record(folder: Path, status: Status) -> Status:
    """A refused case loses the result of its earlier input. On a full disk, the case stays unfinished."""
    with contextlib.suppress(OSError, InputError):
        folder.mkdir(parents=True, exist_ok=True)
        if status.status == REFUSED and any(folder.iterdir()):
            with result_folder(folder):
                pass
        write_status(folder, status)
    return status
