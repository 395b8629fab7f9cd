"""Sorting DICOM headers into stacks of frames, and choosing the one to measure."""

from __future__ import annotations

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from spinedegen.arrays import Array
from spinedegen.errors import InputError

MAX_FILES = 20_000
STUDY_UID = Tag("StudyInstanceUID")
DAMAGED = (EOFError, OSError, ValueError, struct.error, BytesLengthException, NotImplementedError)
RADIOGRAPHS = ("CR", "DX", "RF", "XA")


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    index: int  # within its file
    header: pydicom.Dataset

    def get(self, group: str, name: str) -> Any:
        """An attribute from the frame's functional groups, the shared ones, or a classic header."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", [])[self.index : self.index + 1]
        for groups in (*own, *self.header.get("SharedFunctionalGroupsSequence", [])):
            if groups.get(group) and name in groups.get(group)[0]:
                return groups.get(group)[0].get(name)
        return self.header.get(name)

    @property
    def position(self) -> Array | None:
        value = self.get("PlanePositionSequence", "ImagePositionPatient")
        return np.array(value, float) if value else None

    @property
    def orientation(self) -> Array | None:
        """The directions of a row and of a column."""
        value = self.get("PlaneOrientationSequence", "ImageOrientationPatient")
        return np.array(value, float).reshape(2, 3) if value else None

    @property
    def echo_time_ms(self) -> float | None:
        value = self.get("MREchoSequence", "EffectiveEchoTime") or self.header.get("EchoTime")
        return float(value) if value else None


@dataclass(frozen=True, eq=False)
class Stack:
    """The frames of one series that share a plane, a size and an echo."""

    frames: list[Frame]
    key: str  # what --series takes

    @property
    def header(self) -> pydicom.Dataset:
        return self.frames[0].header

    @property
    def plane(self) -> str | None:
        orientation = self.frames[0].orientation
        return None if orientation is None else ("sagittal", "coronal", "axial")[abs(np.cross(*orientation)).argmax()]

    @property
    def words(self) -> str:
        names = ("SeriesDescription", "ViewPosition", "ImageType", "ScanOptions")
        return re.sub(r"[\W_]+", " ", " ".join(str(self.header.get(name, "")) for name in names)).lower()

    @property
    def name(self) -> str:
        """Built from coded fields alone: a free-text description can hold a patient's name."""
        echo = self.frames[0].echo_time_ms
        facts = [self.header.get("Modality"), self.plane, echo and f"TE {echo:g} ms", f"{len(self.frames)} image(s)"]
        return f"series {self.key} ({', '.join(str(fact) for fact in facts if fact)})"

    @property
    def is_localiser(self) -> bool:
        return bool(re.search(r"\b(locali[sz]er|scout|survey|loc)\b", self.words))

    @property
    def is_3d(self) -> bool:
        return len(self.frames) >= 48


def _is_sagittal_t2(stack: Stack) -> bool:
    echo = stack.frames[0].echo_time_ms
    suppressed = re.search(r"\b(stir|tirm|spair|spir|fs|sfs|fatsat)\b", stack.words) or stack.header.get(
        "InversionTime"
    )
    return stack.plane == "sagittal" and not suppressed and (echo >= 60 if echo else "t2" in stack.words)


def _is_mr(stack: Stack) -> bool:
    return stack.header.get("Modality") == "MR"


# Each rule narrows the choice, unless it would leave nothing.
WANTED: dict[str, list[Callable[[Stack], bool]]] = {
    "any": [],
    "sagittal T2": [_is_mr, lambda s: s.plane == "sagittal" or s.is_3d, _is_sagittal_t2],
    "lateral view": [
        lambda s: s.header.get("Modality") in RADIOGRAPHS,
        lambda s: bool(re.search(r"\b(lat|lateral|ll|rl)\b", s.words)),
        lambda s: not re.search(r"\b(flex|ext)", s.words),
    ],
    "knee": [_is_mr, lambda s: s.is_3d, lambda s: s.plane == "sagittal"],
}


def read_header(path: Path) -> pydicom.Dataset | None:
    """None for a file that is not DICOM."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return pydicom.dcmread(path, stop_before_pixels=True)
    except InvalidDicomError:
        return None
    except DAMAGED as error:
        raise InputError(f"{path.name} cannot be read: the file is truncated or damaged.") from error


def study_of(path: str) -> str | None:
    """The study's UID, read without the rest of the header. None for a file that is not DICOM, or is damaged."""
    try:
        with warnings.catch_warnings(action="ignore"), Path(path).open("rb") as file:
            header = read_partial(file, lambda tag, *_: tag > STUDY_UID, specific_tags=[STUDY_UID])
            return str(header.get("StudyInstanceUID") or "") or None
    except (InvalidDicomError, *DAMAGED):
        return None


def find_stacks(paths: Sequence[Path]) -> list[Stack]:
    paths = [path.parent if path.name.upper() == "DICOMDIR" else path for path in paths]
    path = paths[0]
    found = (file for own in paths for file in ([own] if own.is_file() else own.rglob("*")) if file.is_file())
    files = sorted(islice(found, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{path} holds more than {MAX_FILES:,} files. Choose one study's folder.")
    groups: dict[tuple, list[Frame]] = defaultdict(list)
    planes: list[Array] = []
    for frame in _frames(files):
        header, plane = frame.header, None
        if (orientation := frame.orientation) is not None:
            plane = next((n for n, p in enumerate(planes) if np.allclose(p, orientation, atol=2e-3)), len(planes))
            planes[plane:] = planes[plane:] or [orientation]
        single = None if plane is not None else (frame.path, frame.index)
        groups[header.get("SeriesInstanceUID"), plane, header.Rows, header.Columns, frame.echo_time_ms, single].append(
            frame
        )
    if not groups:
        raise InputError(
            f"{path.name} holds no image that can be read: use DICOM, NIfTI, NRRD, MetaImage or a picture."
        )
    numbered: dict[int, list[list[Frame]]] = defaultdict(list)
    for frames in groups.values():
        numbered[int(frames[0].header.get("SeriesNumber") or 0)].append(frames)
    return [
        Stack(frames, f"{number}.{n}" if len(parts) > 1 else str(number))
        for number, parts in sorted(numbered.items())
        for n, frames in enumerate(sorted(parts, key=lambda f: f[0].echo_time_ms or 0), 1)
    ]


def choose_stack(stacks: list[Stack], series: str | None, want: str) -> Stack:
    candidates = stacks
    if series is not None:
        candidates = [s for s in stacks if series in (s.key, s.key.split(".")[0], s.header.get("SeriesInstanceUID"))]
    elif len({(s.header.get("PatientID"), s.header.get("StudyInstanceUID")) for s in stacks}) > 1:
        raise InputError(
            "The folder holds several patients or studies. Choose one study's folder, or use spinedegen batch."
        )
    for rule in (lambda s: not s.is_localiser, *WANTED[want]):
        candidates = [stack for stack in candidates if rule(stack)] or candidates
    if len(candidates) == 1:
        return candidates[0]
    listed = "; ".join(stack.name for stack in (candidates or stacks)[:20])
    problem = "Several series could be meant" if candidates else f"There is no series {series}"
    raise InputError(f"{problem}. Choose with --series: {listed}.")


def _frames(files: list[Path]) -> Iterator[Frame]:
    seen = set()
    for path in files:
        header = read_header(path)
        if header is None or not header.get("Rows") or header.get("Modality") == "SEG":
            continue
        identity = (
            header.get("SOPInstanceUID") or path,
            str(header.get("ImagePositionPatient")),
            header.get("EchoTime"),
        )
        if identity not in seen:  # a second copy of one file is harmless
            seen.add(identity)
            count = int(header.get("NumberOfFrames") or 1)
            if count > MAX_FILES:
                raise InputError(f"{path.name} has {count:,} frames: the limit is {MAX_FILES:,}.")
            yield from (Frame(path, index, header) for index in range(count))
