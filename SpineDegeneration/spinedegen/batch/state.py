"""What a batch's output folder records: its cases, and how each one stands."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spinedegen import __version__
from spinedegen.batch.cases import FILE_OPTIONS, Case
from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import FORMAT, RESULT, read_ledger, replacing

MANIFEST, STATUS = "batch.json", "status.json"
PENDING, DONE, REFUSED, FAILED, CORRECTED, ACCEPTED = "pending", "done", "refused", "failed", "corrected", "accepted"
WITH_RESULT = (DONE, CORRECTED, ACCEPTED)


@dataclass(frozen=True)
class Status:
    status: str = PENDING
    reason: str = ""
    fingerprint: str = ""


@dataclass(frozen=True)
class Batch:
    out: Path
    analysis: str
    cases: list[Case]
    models: str | None = None
    dicom: bool = False

    @classmethod
    def open(cls, out: Path | str) -> "Batch":
        try:
            content = json.loads((Path(out) / MANIFEST).read_text(encoding="utf-8"))
            if content["format"] != FORMAT:
                raise InputError(f"{out} needs another version of SpineDegeneration.")
            cases = [Case(**case | {"sources": tuple(case["sources"])}) for case in content["cases"]]
            if any(Path(case.folder).name != case.folder or case.folder == ".." for case in cases):
                raise KeyError("folder")
            return cls(Path(out), content["analysis"], cases, content["models"], content["dicom"])
        except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{out} is not the output of a batch: {MANIFEST} is missing or damaged.") from error

    @cached_property
    def _settings(self) -> list[Any]:
        return [__version__, ModelSet.load(self.analysis, self.models).versions, self.dicom]

    def fingerprint(self, case: Case, result: Mapping[str, Any] | None = None) -> str:
        """Changes with the size or time of an input file, with an option, and with the product or a model.

        With a `result`, the product and models are those that made it, so that only the input counts.
        """
        settings = [result["version"], result["models"], self.dicom] if result else self._settings
        paths = [*case.sources, *(case.options[name] for name in FILE_OPTIONS if name in case.options)]
        facts = [settings, case.options, [fact for path in paths for fact in _file_facts(Path(path))]]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]

    def save(self) -> None:
        cases = [{"name": c.name, "sources": c.sources, "options": c.options, "folder": c.folder} for c in self.cases]
        content = {
            "format": FORMAT,
            "analysis": self.analysis,
            "models": self.models,
            "dicom": self.dicom,
            "cases": cases,
        }
        with replacing(self.out / MANIFEST) as path:
            path.write_text(json.dumps(content), encoding="utf-8")


def read_status(folder: Path) -> Status:
    try:
        status = Status(**json.loads((folder / STATUS).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return Status()
    if status.status in WITH_RESULT and not (folder / RESULT).exists():
        return Status()
    if status.status not in (CORRECTED, ACCEPTED) and read_ledger(folder)["corrected"] and (folder / RESULT).exists():
        return Status(CORRECTED, "", status.fingerprint)
    return status


def write_status(folder: Path, status: Status) -> None:
    with replacing(folder / STATUS) as path:
        path.write_text(json.dumps(asdict(status)), encoding="utf-8")


def _file_facts(path: Path) -> Iterator[tuple[str, int, int]]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    if path.suffix.lower() in (".nhdr", ".mhd"):  # their voxels are in a file beside them
        files += [path.with_suffix(end) for end in (".raw", ".zraw", ".raw.gz")]
    for file in files:
        try:
            facts = file.stat()
            yield file.name, facts.st_size, facts.st_mtime_ns
        except OSError:
            yield file.name, -1, -1
