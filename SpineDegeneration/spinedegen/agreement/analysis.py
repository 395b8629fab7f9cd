"""Agreement of each measurement, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.agreement.ratings import Ratings, from_folders, from_table
from spinedegen.errors import InputError
from spinedegen.reports import drawing, folder, page
from spinedegen.reports.drawing import Chart, Series
from spinedegen.reports.report import write_report
from spinedegen.stats.agreement import Icc, compare, intraclass

LEAST_CASES = 3
MOST_PLOTS, MOST_POINTS = 15, 2000


@dataclass(frozen=True, eq=False)
class Agreement:
    ratings: Ratings
    absolute: Icc
    consistency: Icc

    def pairs(self) -> dict[str, np.ndarray]:
        raters = self.ratings.raters
        return {
            f"{raters[b]} − {raters[a]}": self.ratings.values[:, [a, b]] for a, b in combinations(range(len(raters)), 2)
        }

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {"raters": self.ratings.raters, "cases": len(self.ratings.values)}
        for name, icc in (("icc2_1", self.absolute), ("icc3_1", self.consistency)):
            content |= {name: icc.value, f"{name}_interval": [icc.low, icc.high], f"{name}_grade": icc.grade}
        return content | {"pairs": [compare(pair).to_row(name) for name, pair in self.pairs().items()]}

    def bland_altman(self) -> list[Chart]:
        charts = []
        for name, pair in list(self.pairs().items())[:MOST_PLOTS]:
            found, ends = compare(pair), np.percentile(pair.mean(1), [0, 100])
            some = pair[:: 1 + len(pair) // MOST_POINTS]
            series = [
                Series("", some.mean(1), some[:, 1] - some[:, 0], style="points"),
                Series("", ends, np.full(2, found.mean_error), drawing.RED),
            ]
            series += [
                Series("", ends, np.full(2, limit), drawing.GREY, "dashed") for limit in found.limits_of_agreement
            ]
            charts.append(Chart(name, "mean of the two", "difference", series))
        return charts


@dataclass(frozen=True)
class AgreementResult:
    measurements: dict[str, Agreement]
    warnings: list[str]
    not_measurable: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        each = {name: own.to_dict() for name, own in self.measurements.items()}
        if len(each) == 1:
            return folder.envelope("agreement", {}, self.warnings, self.not_measurable) | next(iter(each.values()))
        several = dict.fromkeys(
            ("icc2_1", "icc3_1"), "There are several measurements: see by_measurement, or use --measurement."
        )
        content = folder.envelope("agreement", {}, self.warnings, self.not_measurable | several)
        return content | dict.fromkeys(several) | {"by_measurement": each}

    def summary(self) -> list[dict[str, Any]]:
        return [
            {"Measurement": name, "Cases": len(own.ratings.values)}
            | {
                kind: f"{icc.value:.3f} ({icc.low:.3f} to {icc.high:.3f}), {icc.grade}"
                for kind, icc in (("Absolute, ICC(2,1)", own.absolute), ("Consistency, ICC(3,1)", own.consistency))
            }
            for name, own in self.measurements.items()
        ]


def agreement(*sources: Path | str, measurement: str | None = None) -> AgreementResult:
    """From one table, or from two or more raters' folders. Cases that a rater left out are dropped."""
    paths: Sequence[Path] = [Path(source) for source in sources]
    found = [from_table(paths[0])] if len(paths) == 1 else from_folders(paths)
    if measurement and len(paths) > 1:
        names, found = [r.measurement for r in found], [r for r in found if r.measurement == measurement]
        if not found:
            raise InputError(f"The results have no {measurement}. They have: {', '.join(names)}.")
    results, warnings, missing = {}, [], {}
    for ratings in found:
        whole = ratings.values[np.isfinite(ratings.values).all(1)]
        if len(whole) < LEAST_CASES:
            missing[ratings.measurement] = f"Fewer than {LEAST_CASES} cases have a value from every rater."
        elif not np.ptp(whole, axis=0).any():
            missing[ratings.measurement] = "Every case has the same value, so agreement is not defined."
        else:
            results[ratings.measurement] = Agreement(replace(ratings, values=whole), *intraclass(whole))
            if dropped := len(ratings.values) - len(whole):
                warnings.append(f"{ratings.measurement}: {dropped} case(s) lack a rater's value and were left out.")
    if not results:
        raise InputError(next(iter(missing.values()), "The results hold no numbers."))
    return AgreementResult(results, warnings, missing)


def write_result(result: AgreementResult, out: Path | str) -> None:
    content, body, rows = result.to_dict(), [page.table(result.summary())], []
    for name, own in result.measurements.items():
        pairs = own.to_dict()["pairs"]
        rows += [
            {
                "measurement": name,
                "comparison": "all raters",
                "icc2_1": own.absolute.value,
                "icc3_1": own.consistency.value,
            }
        ]
        rows += [{"measurement": name, **pair} for pair in pairs]
        body += [
            page.tag("h2", name),
            page.table(page.worded(pairs)),
            page.row(*map(drawing.chart, own.bland_altman())),
        ]
    write_report(out, "Agreement between raters", content, rows, body)
