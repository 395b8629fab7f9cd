"""Dates as people type them. One that could be read in two ways is never guessed."""

import contextlib
import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from spinedegen.tables import Row

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME = re.compile(r"[ T]\d\d?:\d\d.*")


def read_dates(rows: Sequence[Row], columns: Sequence[str]) -> list[list[date]]:
    """The dates of each column. Whether day or month comes first is settled by the dates that allow only one."""
    cells = [[(row, name, readings(row.text(name))) for row in rows] for name in columns]
    orders = {"day", "month"}
    for row, name, found in (cell for column in cells for cell in column):
        if not found:
            raise row.error(f"{name} is '{row.text(name)}', which is not a date. Write it like 2021-03-28.")
        orders &= found.keys()
        if not orders:
            raise row.error(f"{name} '{row.text(name)}' has day and month in another order than earlier rows.")
    for row, name, found in (cell for column in cells for cell in column) if len(orders) > 1 else ():
        if found["day"] != found["month"]:
            raise row.error(
                f"{name} '{row.text(name)}' could have the day or the month first. Write it like 2021-03-28."
            )
    order = min(orders)
    return [[found[order] for _, _, found in column] for column in cells]


@lru_cache(maxsize=100_000)
def readings(text: str) -> dict[str, date]:
    """What the text means if the day comes first, and if the month does."""
    text = TIME.sub("", text.lower())
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    named = [n for n, month in enumerate(MONTHS, 1) if month in text]
    meant: dict[str, Sequence[str | int]] = {}
    if len(named) == 1 and sorted(len(n) == 4 for n in numbers) == [False, True]:
        day, year = sorted(numbers, key=len)
        meant = dict.fromkeys(("day", "month"), (year, named[0], day))
    elif len(numbers) == 3 and len(numbers[0]) == 4:
        meant = dict.fromkeys(("day", "month"), numbers)
    elif len(numbers) == 3 and len(numbers[2]) == 4:
        meant = {"day": numbers[::-1], "month": (numbers[2], *numbers[:2])}
    found = {}
    for order, parts in meant.items():
        with contextlib.suppress(ValueError, OverflowError):
            found[order] = date(*map(int, parts))
    return found
