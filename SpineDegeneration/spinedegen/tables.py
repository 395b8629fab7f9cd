"""Reading tables as people save them: CSV with any usual separator, or Excel."""

from __future__ import annotations

import csv
import io
import math
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from spinedegen.errors import InputError

MAX_BYTES = 200_000_000
MISSING = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}
TITLE_ROWS = 30


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


@dataclass(frozen=True, slots=True)
class Row:
    """One row's cells by column key, with its place for messages."""

    cells: Mapping[str, str]
    file: str
    line: int

    def error(self, message: str) -> InputError:
        return InputError(f"{self.file}, row {self.line}: {message}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def lacks(self, column: str) -> bool:
        return self.text(column).casefold() in MISSING

    def number(self, column: str) -> float | None:
        """The cell's value, with a decimal point or comma; None where it is missing."""
        if self.lacks(column):
            return None
        text = self.text(column)
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is '{text}', which is not a number.")
        return value

    def required(self, column: str) -> float:
        value = self.number(column)
        if value is None:
            raise self.error(f"{column} is empty.")
        return value

    def flag(self, column: str, default: bool) -> bool:
        words = {"": default, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
        if self.text(column).casefold() not in words:
            raise self.error(f"{column} is '{self.text(column)}'. Write true or false.")
        return words[self.text(column).casefold()]


def read_table(path: Path | str, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """The rows under the first header that has the required columns. `aliases` maps other names to them."""

    def keys(cells: Sequence[str]) -> list[str]:
        return [(aliases or {}).get(key, key) for key in map(column_key, cells)]

    path = Path(path)
    header, lines = find_header(path, lambda cells, below: set(required) <= set(keys(cells)))
    if not header:
        raise InputError(f"{path.name} needs a header row with the columns {', '.join(required)}.")
    return rows_under(keys(header), lines, path.name)


def rows_under(names: Sequence[str], lines: list[tuple[int, list[str]]], file: str) -> list[Row]:
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f"{file} has two columns for {name}. Remove or rename one.")
    rows = [Row(dict(zip(names, cells)), file, line) for line, cells in lines]
    for row, (_, cells) in zip(rows, lines):
        if any(cells[len(names) :]):
            raise row.error("it has more cells than the header. Put values that hold a comma in quotes.")
    return rows


def find_header(
    path: Path, is_header: Callable[[list[str], list[str]], bool]
) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the numbered lines below it that are not empty. Both are empty if none is found.

    `is_header` is given a line and the next one.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_BYTES // 1_000_000} MB.")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            readings = _sheets(path)
        else:
            text = path.read_text(encoding="utf-8-sig")
            readings = [csv.reader(io.StringIO(text), delimiter=d, skipinitialspace=True) for d in "\t;,|"]
        for reading in readings:
            stripped = enumerate(([cell.strip() for cell in cells] for cells in reading), 1)
            lines = ((n, cells) for n, cells in stripped if any(cells))
            top = list(islice(lines, TITLE_ROWS))
            for at, ((_, cells), (_, below)) in enumerate(zip(top, [*top[1:], (0, [])]), 1):
                if is_header(cells, below):
                    return cells, [line for line in chain(top[at:], lines) if line[1] != cells]
    except (UnicodeDecodeError, csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path.name} cannot be read. Save it as CSV in UTF-8, or as .xlsx.") from error
    return [], []


def _sheets(path: Path) -> list:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    return [(["" if cell is None else str(cell) for cell in row] for row in sheet.values) for sheet in book]
