"""Ratings from a table with a column per rater, or from several raters' result folders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.reports.folder import RESULT
from spinedegen.reports.tidy import read_result, tidy_rows
from spinedegen.tables import Row, column_key, find_header, rows_under

CASE_COLUMN = re.compile(
    r"|(.*_)?(case|id|subject|patient|target|image|film|scan|name|level|vertebra|no|nr|number|item|index)s?(_?(id|no|name|number))?|unnamed_0"
)
NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
MOST_RATERS = 50


@dataclass(frozen=True, eq=False)
class Ratings:
    measurement: str
    raters: list[str]
    values: Array  # a row per case; NaN where a rater gave none


def from_table(path: Path) -> Ratings:
    def is_header(cells: list[str], below: list[str]) -> bool:
        return sum(map(bool, cells)) >= max(2, sum(map(bool, below)) - 1) and any(map(NUMBER.fullmatch, below))

    header, lines = find_header(path, is_header)
    if (
        not header
        or all(NUMBER.fullmatch(cell) for cell in header[1:] if cell)
        and not CASE_COLUMN.fullmatch(column_key(header[0]))
    ):
        raise InputError(f"{path.name} needs a header row that names two raters or more, above a row per case.")
    rows = rows_under([name or f"column {n}" for n, name in enumerate(header, 1)], lines, path.name)
    for n, name in enumerate(header[1:], 2):
        if not name and (row := next((row for row in rows if row.text(f"column {n}")), None)):
            raise row.error(f"column {n} has a value but no header.")
    raters = [name for n, name in enumerate(header) if name and not _names_cases(name, rows, first=n == 0)]
    if not 2 <= len(raters) <= MOST_RATERS:
        raise InputError(
            f"{path.name} has {len(raters)} column(s) of ratings. It needs one for each of 2 to {MOST_RATERS} raters."
        )
    cells = [(row, row.text(name)) for row in rows for name in raters]
    for row, text in cells if any("." in text for _, text in cells) else []:
        if "," in text:
            raise row.error(
                f"'{text}' has a comma while other values have a point. Use one decimal sign, and none for thousands."
            )
    return Ratings(path.stem, raters, np.array([[row.number(name) for name in raters] for row in rows], float))


def _names_cases(name: str, rows: list[Row], *, first: bool) -> bool:
    texts = [row.text(name) for row in rows if not row.lacks(name)]
    rater = re.search(r"rater|reader|observer|judge", name, re.IGNORECASE)
    if not texts or not rater and (CASE_COLUMN.fullmatch(column_key(name)) or not any(map(NUMBER.fullmatch, texts))):
        return True
    if (
        not rater
        and first
        and len(texts) > 3
        and all(map(str.isdecimal, texts))
        and (np.diff(list(map(int, texts))) == 1).all()
    ):
        raise InputError(f"The first column, '{name}', counts upward. Name it 'case' or 'rater 1', whichever it is.")
    return False


def from_folders(folders: Sequence[Path]) -> list[Ratings]:
    """Each folder holds one rater's result folders, named alike. Every level of a case counts as a case."""
    values: dict[str, dict[tuple[Path, str], list[float]]] = {}
    for n, folder in enumerate(folders):
        cases = sorted(path.parent for path in folder.rglob(RESULT))
        if not cases:
            raise InputError(f"{folder} holds no results. Give one table, or a folder of results for each rater.")
        for case in cases:
            for row in tidy_rows(read_result(case)):
                if type(row["value"]) in (int, float) and row["measurement"] != "confidence":
                    own = values.setdefault(row["measurement"], {})
                    own.setdefault((case.relative_to(folder), row["level"]), [np.nan] * len(folders))[n] = row["value"]
    names = [folder.resolve().name for folder in folders]
    raters = names if len(set(names)) == len(names) else [f"{n}: {name}" for n, name in enumerate(names, 1)]
    return [Ratings(name, raters, np.array(list(own.values()))) for name, own in values.items()]
