"""Each level's course over several films of one patient."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from spinedegen.errors import InputError
from spinedegen.reports.drawing import COLOURS, Chart, Series

Visit: TypeAlias = tuple[float, Mapping[str, Any]]  # years ago, and that film's result.json
FOLLOWED = {"ori": "osteophyte ratio index", "syndesmophyte_membership": "membership of new bone at a corner"}


def course(today: Sequence[Mapping[str, Any]], earlier: Sequence[Visit]) -> list[dict[str, Any]]:
    """A row per level and film, oldest first, with the change since the film before. `today` is its vertebrae."""
    if any(content.get("analysis") != "xray" for _, content in earlier):
        raise InputError("An earlier visit must be the result of a radiograph.")
    if len({years for years, _ in earlier if 0 < years <= 120}) < len(earlier):
        raise InputError("Each earlier film needs its own time, between 0 and 120 years ago.")
    visits = sorted([(0.0, today), *((years, own["vertebrae"]) for years, own in earlier)], key=lambda visit: -visit[0])
    rows: list[dict[str, Any]] = []
    for level in [v["level"] for v in today if any(v[name] is not None for name in FOLLOWED)] if earlier else []:
        before: Mapping[str, Any] = {}
        for years, vertebra in ((years, v) for years, own in visits for v in own if v["level"] == level):
            rows.append({"level": level, "years_ago": years})
            for name in FOLLOWED:
                known = vertebra[name] is not None and before.get(name) is not None
                rows[-1] |= {name: vertebra[name], f"{name}_change": vertebra[name] - before[name] if known else None}
            before = vertebra
    return rows


def course_charts(rows: Sequence[Mapping[str, Any]]) -> list[Chart]:
    charts = []
    for name, words in FOLLOWED.items():
        series = []
        for n, level in enumerate(dict.fromkeys(row["level"] for row in rows)):
            if own := [
                (-row["years_ago"], row[name]) for row in rows if row["level"] == level and row[name] is not None
            ]:
                series.append(Series(level, np.array(own)[:, 0], np.array(own)[:, 1], COLOURS[n % len(COLOURS)]))
        charts += [Chart(f"Course: {words}", "years from today", words, series)] * bool(series)
    return charts
