"""The charts and files of a forecast and of a cohort's fit."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spinedegen.growth.forecast import BAND_YEARS, Forecast
from spinedegen.reports import drawing, folder, page
from spinedegen.reports.drawing import BLUE, GREY, ORANGE, RED, Chart, Series
from spinedegen.reports.report import write_report

if TYPE_CHECKING:
    from spinedegen.growth.validation import CohortResult, Curve

MOST_POINTS = 600


def forecast_charts(result: Forecast) -> list[Chart]:
    time = "age in years" if result.state == "population" else "years from today"
    low, mean, high = result.band
    path = [
        Series("mean", BAND_YEARS, mean),
        Series("95% band", BAND_YEARS, low, GREY, "dashed"),
        Series("", BAND_YEARS, high, GREY, "dashed"),
        Series("threshold", BAND_YEARS[[0, -1]], np.full(2, result.threshold), RED),
    ]
    survival = [
        Series("below it then (the plan's)", result.years, result.below_threshold),
        Series("never reached it yet", result.years, result.first_passage, ORANGE),
    ]
    charts = [
        Chart("The next ten years", time, "osteophyte ratio index", path),
        Chart("Staying under the threshold", time, "probability", survival),
        Chart(
            "Time to the threshold",
            time,
            "probability per year",
            [Series("", result.years, result.passage_density, ORANGE)],
        ),
    ]
    return {"population": charts[1:], "past the threshold": charts[:1]}.get(result.state, charts)


def write_forecast(result: Forecast, out: Path | str) -> None:
    content = result.to_dict()
    row = {name: value for name, value in content.items() if isinstance(value, float)}
    row |= {f"plan_years_{p:g}": years for p, years in zip(result.probabilities, result.plan_years)}
    facts = (
        f"A {result.model.region} vertebra: {result.state}. The threshold is {result.threshold:.2f} "
        f"({result.threshold_source}). It is reached after {result.mean_remaining_years:.1f} years on average. "
        "The plan follows the paper's curve, the chance to be below the threshold at that time."
    )
    body = [page.tag("p", facts), page.table(result.summary()), page.row(*map(drawing.chart, forecast_charts(result)))]
    write_report(out, "Osteophyte forecast", content, [row], body)


def write_cohort(result: CohortResult, out: Path | str) -> None:
    content, model = result.to_dict(), result.fit.model
    ages = np.linspace(1, result.visits.age.max(), 80)
    reaching = [
        Series("model: first passage", ages, model.survival(result.threshold, ages, first_passage=True), ORANGE),
        Series("model: below threshold", ages, model.survival(result.threshold, ages)),
    ]
    charts = [
        Chart(
            "No osteophyte yet",
            "age in years",
            "probability",
            [*_steps(result.formation_curve), Series("model", ages, model.not_formed(ages))],
        ),
        Chart(
            f"Index under {result.threshold:.2f}",
            "age in years",
            "probability",
            _steps(result.threshold_curve) + reaching,
        ),
    ]
    body = [page.table(result.summary())]
    if later := result.held_out:
        some, ends = (slice(None, None, 1 + len(later.observed) // MOST_POINTS), np.array([0, later.predicted.max()]))
        series = [
            Series("", later.predicted[some], later.observed[some], BLUE, "points"),
            Series("", ends, ends, GREY, "dashed"),
        ]
        charts.append(Chart("Later visits, held out", "predicted index", "observed index", series))
        body.append(page.table(page.worded([content["held_out"]])))
    body.append(page.row(*map(drawing.chart, charts)))
    files = {"model.json": partial(folder.write_json, content=model.to_dict())}
    write_report(out, "Growth model of a cohort", content, result.summary(), body, files)


def _steps(curve: Curve) -> list[Series]:
    some = slice(None, None, 1 + len(curve.ages) // MOST_POINTS)
    x = np.repeat(curve.ages[some], 2)
    survival, low, high = (np.repeat(np.append(1, v[some]), 2)[1:-1] for v in (curve.survival, curve.low, curve.high))
    return [
        Series("95% band", np.append(x, x[::-1]), np.append(low, high[::-1]), GREY, "area"),
        Series("Kaplan–Meier", x, survival, RED),
    ]
