"""Writing a result folder whole, without overwriting anyone's edit."""

import csv
import json
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen import __version__
from spinedegen.errors import InputError
from spinedegen.modelset import checksum

RESULT, MEASUREMENTS, REPORT = "result.json", "measurements.csv", "report.html"
SEGMENTATION, LANDMARKS = "segmentation.seg.nrrd", "landmarks.mrk.json"
LEDGER = ".spinedegen.json"
SCRATCH_PREFIX = ".writing-"
FORMAT = 1


def envelope(
    analysis: str, models: Mapping[str, str], warnings: Sequence[str], not_measurable: Mapping[str, str]
) -> dict[str, Any]:
    """The fields that every result.json starts with."""
    return {
        "format": FORMAT,
        "analysis": analysis,
        "version": __version__,
        "models": dict(models),
        "warnings": list(warnings),
        "not_measurable": dict(not_measurable),
    }


def plain(value: Any) -> Any:
    """JSON's own types, with numbers cut to seven significant digits."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    return value


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows for name in row))
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return plain(value)


def read_ledger(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / LEDGER).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {"corrected": False, "files": {}}


def edited_files(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of the named files that exist and are not as this product wrote them."""
    written = read_ledger(folder)["files"]
    return [n for n in names if (folder / n).exists() and checksum(folder / n) not in written.get(n, [])]


def is_edited(folder: Path) -> bool:
    ledger = read_ledger(folder)
    return ledger["corrected"] or bool(edited_files(folder, ledger["files"]))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file, which takes the place of `path` once it is whole."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


@contextmanager
def result_folder(
    out: Path | str, *, corrected: bool = False, source: Path | None = None, keep_edits: bool = False
) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `out` once all are written, result.json last.

    The ledger in `out` holds the checksums of what was written before, so that edits are told from old
    output. A `corrected` result is replaced only by another. `source` is the segmentation or landmark
    file that was measured: if it lies in `out`, it is left as it is, and the result counts as corrected.
    An edited file in the way stops the writing or, with `keep_edits`, is renamed.
    """
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. The output must be a folder.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=out) as name:
        scratch = Path(name)
        yield scratch
        kept = {source.resolve()} if source else set()
        corrected |= any(path.parent == out.resolve() for path in kept)
        made = [p.relative_to(scratch).as_posix() for p in scratch.rglob("*") if p.is_file()]
        new = {n: [checksum(scratch / n)] for n in made if (out / n).resolve() not in kept}
        ledger = read_ledger(out)
        if ledger["corrected"] and not corrected:
            raise InputError(f"{out} holds a corrected result. Choose another folder, or delete that one.")
        for path in [out / name for name in edited_files(out, new)] if keep_edits else []:
            path.replace(path.with_name(f"edited-{checksum(path)[:8]}-{path.name}"))
        if edited := edited_files(out, new):
            raise InputError(
                f"{out / edited[0]} was edited, or was not written by spinedegen, and would be overwritten. "
                "Choose another folder, or move that file."
            )
        old = ledger["files"]
        outdated = {n for n in old.keys() - new.keys() if (out / n).resolve() not in kept}
        both = {n: old.get(n, []) + new.get(n, []) for n in old.keys() | new.keys()}
        _write_ledger(out, corrected, both)
        (out / RESULT).unlink(missing_ok=True)
        for stale in outdated - set(edited_files(out, outdated)):
            if (out / stale).resolve().is_relative_to(out.resolve()):
                (out / stale).unlink(missing_ok=True)
        for file in sorted(new, key=lambda n: n == RESULT):
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).replace(out / file)
        _write_ledger(out, corrected, new)


def _write_ledger(out: Path, corrected: bool, files: Mapping[str, list[str]]) -> None:
    with replacing(out / LEDGER) as path:
        write_json(path, {"corrected": corrected, "files": files})
