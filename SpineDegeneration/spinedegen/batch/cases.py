"""The cases in a folder tree or a table."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from spinedegen.analyses import Analysis
from spinedegen.errors import InputError
from spinedegen.images.dicom_series import study_of
from spinedegen.images.read import PICTURES, VOLUMES
from spinedegen.reports.folder import LEDGER, RESULT
from spinedegen.tables import Row, read_table

MAX_CASES = 200_000
IMAGES = (*VOLUMES, *PICTURES)
NOT_DICOM = (
    ".csv",
    ".txt",
    ".json",
    ".xlsx",
    ".xml",
    ".html",
    ".htm",
    ".md",
    ".pdf",
    ".raw",
    ".zraw",
    ".raw.gz",
    "dicomdir",
)
ALIASES = {"path": "image", "file": "image", "scan": "image", "name": "case", "id": "case", "case_id": "case"}
FILE_OPTIONS = ("labels", "landmarks")
PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][\w-]{0,59}", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    sources: tuple[str, ...]  # one image file, or a DICOM study's files and folders; none for labels alone
    options: dict[str, Any] = field(default_factory=dict)
    folder: str = ""  # in the batch's output


def find_cases(source: Path, analysis: Analysis, out: Path) -> list[Case]:
    cases = _in_tree(source.resolve(), out.resolve()) if source.is_dir() else _in_table(source, analysis)
    if not cases:
        raise InputError(f"{source} holds no cases: no DICOM, NIfTI, NRRD, MetaImage or picture was found.")
    if len(cases) > MAX_CASES:
        raise InputError(f"{source} holds more than {MAX_CASES:,} cases. Split it.")
    alike = Counter(case.name.casefold() for case in cases)
    return [replace(case, folder=_folder(case.name, alike[case.name.casefold()] > 1)) for case in cases]


def _folder(name: str, has_twin: bool) -> str:
    """A name that is safe on every file system, and that no other case has."""
    if PLAIN_NAME.fullmatch(name) and not has_twin:
        return name
    letters = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[-40:]
    return f"{letters or 'case'}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:10]}"


def _in_table(path: Path, analysis: Analysis) -> list[Case]:
    cases: dict[str, Case] = {}
    try:
        rows = read_table(path, ["image"], ALIASES)
    except InputError:
        if analysis.name != "knee":
            raise
        rows = read_table(path, ["labels"], ALIASES)
    beside = str(path.parent.resolve())

    def located(row: Row, column: str) -> str:
        return os.path.normpath(Path(beside, row.text(column).replace("\\", "/")))

    for row in rows:
        given = [name for name in (*analysis.options, "series", "mm_per_pixel") if not row.lacks(name)]
        options: dict[str, Any] = {
            name: located(row, name) if name in FILE_OPTIONS else row.text(name).lower() for name in given
        }
        if "mm_per_pixel" in options:
            options["mm_per_pixel"] = row.number("mm_per_pixel")
        if "series" in options:  # a spreadsheet takes it for a number
            options["series"] = re.sub(r"^(\d+)\.0$", r"\1", options["series"].replace(",", "."))
        name = row.text("case") or _without_suffix(row.text("image") or row.text("labels"))
        if not name or name in cases:
            raise row.error(
                f"the case '{name}' is listed twice. Tell them apart in a column named case."
                if name
                else "it names no image."
            )
        cases[name] = Case(name, (located(row, "image"),) if row.text("image") else (), options)
    return list(cases.values())


def _in_tree(root: Path, out: Path) -> list[Case]:
    """Each image file is a case, and so is each DICOM study, however its files are spread."""
    images, studies = [], defaultdict(list)
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(folder, name) != out)
        if LEDGER in files and RESULT in files:  # a result, whose segmentation is no case
            continue
        paths = [f"{folder}{os.sep}{name}" for name in sorted(files) if name[0] != "."]
        images += [path for path in paths if path.lower().endswith(IMAGES)]
        for study, source in _studies([p for p in paths if not p.lower().endswith(IMAGES + NOT_DICOM)]):
            studies[study].append(source)
    found: list[tuple[str, tuple[str, ...]]] = [(path, (path,)) for path in images]
    folders_of = {study: os.path.commonpath([Path(path).parent for path in paths]) for study, paths in studies.items()}
    shared = Counter(folders_of.values())
    for study, paths in studies.items():
        own = folders_of[study]
        found.append((own if shared[own] == 1 and own != str(root) else paths[0], tuple(paths)))
    relative = [path[len(str(root)) :].lstrip(os.sep).replace(os.sep, "/") for path, _ in found]
    stems = Counter(map(_without_suffix, relative))
    names = [stem if stems[stem := _without_suffix(path)] == 1 else path for path in relative]
    return sorted((Case(name, sources) for name, (_, sources) in zip(names, found)), key=lambda case: case.name)


def _studies(paths: list[str]) -> Iterator[tuple[str, str]]:
    """One folder's files by study. If three of many agree, the rest are not opened; the reader checks them."""
    sampled = {study_of(paths[n]) for n in (0, len(paths) // 2, -1)} if len(paths) > 6 else set()
    if len(sampled) == 1 and (study := sampled.pop()):
        yield from ((study, path) for path in paths)
        return
    found = {path: study_of(path) for path in paths}
    known = set(found.values()) - {None}
    for path, study in found.items():
        if study:
            yield study, path
        elif path.lower().endswith((".dcm", ".ima")):  # damaged: a reason to refuse its study, or a case of its own
            yield (str(*known) if len(known) == 1 else path), path


def _without_suffix(name: str) -> str:
    return next((name[: -len(end)] for end in (*IMAGES, ".dcm") if name.lower().endswith(end)), name)
