"""One vertebra's forecast and follow-up plan."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.growth.model import CLINICAL_THRESHOLDS, PUBLISHED, GrowthModel
from spinedegen.reports.folder import envelope

BAND_YEARS = np.linspace(0, 10, 21)
THRESHOLD_MM = 10
LARGEST_INDEX, OLDEST = 2.0, 120
STAGES = ("Observation", "Frequent follow-up and physical therapy", "Closer follow-up and medication")
MEANING = (
    "This predicts when an osteophyte reaches a size. "
    "Pain was not observed, and the plan is the paper's example, not advice."
)
PUBLISHED_BASIS = "The model comes from 97 vertebrae with osteophytes, at one hospital."


@dataclass(frozen=True, eq=False)
class Forecast:
    model: GrowthModel
    ori: float | None
    age: float | None
    threshold: float
    threshold_source: str
    probabilities: tuple[float, float]
    growth_per_year: float
    mean_remaining_years: float
    plan_years: tuple[float, float]  # from today; from birth for the population
    plan_years_range: tuple[tuple[float, float], ...] | None
    years: Array
    below_threshold: Array
    first_passage: Array
    passage_density: Array
    band: Array  # over BAND_YEARS: the lower limit, the mean and the upper limit

    @property
    def state(self) -> str:
        if not self.ori:
            return "population" if self.age is None else "no osteophyte yet"
        return "past the threshold" if self.ori >= self.threshold else "growing"

    def to_dict(self) -> dict[str, Any]:
        notes = [MEANING] + [PUBLISHED_BASIS] * (self.model.source == "published")
        missing = (
            {}
            if self.plan_years_range
            else {"plan_years_range": "There is no measured index whose error could move the plan."}
        )
        return {
            **envelope("forecast", {"growth": self.model.source}, notes, missing),
            "model": asdict(self.model),
            "state": self.state,
            "ori": self.ori,
            "age_years": self.age,
            "threshold": self.threshold,
            "threshold_source": self.threshold_source,
            "mean_formation_age_years": self.model.mean_formation_age(),
            "mean_threshold_age_years": self.model.mean_threshold_age(self.threshold),
            "growth_per_year": self.growth_per_year,
            "mean_remaining_years": self.mean_remaining_years,
            "plan_curve": "below_threshold",
            "plan_probabilities": list(self.probabilities),
            "plan_years": list(self.plan_years),
            "plan_years_range": self.plan_years_range,
            "curves": {
                name: getattr(self, name).tolist()
                for name in ("years", "below_threshold", "first_passage", "passage_density")
            },
            "band": dict(zip(("years", "low", "mean", "high"), [BAND_YEARS.tolist(), *self.band.tolist()])),
        }

    def summary(self) -> list[dict[str, Any]]:
        ends = [0.0, *self.plan_years]
        chances = [
            f"over {self.probabilities[0]:.0%}",
            f"over {self.probabilities[1]:.0%}",
            f"under {self.probabilities[1]:.0%}",
        ]
        ranges = ["", *(f"{low:.1f} to {high:.1f}" for low, high in self.plan_years_range or ())]
        start = "From age" if self.state == "population" else "From year"
        rows = [
            {"Stage": s, start: at, "Chance to be below the threshold": p} for s, at, p in zip(STAGES, ends, chances)
        ]
        if self.plan_years_range:
            rows = [row | {"With measuring error": text} for row, text in zip(rows, ranges)]
        return rows[2:] if self.state == "past the threshold" else rows


def forecast(
    region: str | GrowthModel,
    ori: float | None = None,
    age: float | None = None,
    *,
    threshold: float | None = None,
    width_mm: float | None = None,
    earlier: Sequence[Sequence[float]] = (),
    error: float = 0.03,
    probabilities: Sequence[float] = (0.8, 0.5),
) -> Forecast:
    """From today's index; from the age, if there is no osteophyte yet; or, with neither, for the population.

    `earlier` holds (years ago, index) from the same vertebra's earlier films, and `error` is the index's.
    """
    if not isinstance(region, GrowthModel) and region.lower() not in PUBLISHED:
        raise InputError("The region must be cervical or lumbar.")
    model = region if isinstance(region, GrowthModel) else PUBLISHED[region.lower()]
    _check(ori, age, threshold, width_mm, earlier, error, probabilities)
    source = "user" if threshold else "10 mm over the vertebra's width" if width_mm else "clinical"
    limit = threshold or (THRESHOLD_MM / width_mm if width_mm else CLINICAL_THRESHOLDS[model.region])
    first, second = probabilities
    if ori:
        own, rise = replace(model, mu=own_rate(model, ori, earlier, error)), limit - ori
        plan = own.years_until(rise, first), own.years_until(rise, second)
        spans = tuple((own.years_until(rise - error, p), own.years_until(rise + error, p)) for p in probabilities)
        years = np.linspace(0, np.clip(1.6 * plan[1], 10, 100), 101)
        curves = (
            [curve(rise, years) for curve in (own.below, own.never_reached, own.passage_density)]
            if rise > 0
            else np.zeros((3, len(years)))
        )
        band = ori + own.mu * BAND_YEARS + np.outer([-1.96, 0, 1.96], own.sigma * np.sqrt(BAND_YEARS))
        remaining = max(rise, 0) / own.mu
    else:
        own, start, spans = model, age or 0.0, None
        remaining = model.mean_threshold_age(limit, start) - start
        plan = (_falls_to(model, limit, start, first), _falls_to(model, limit, start, second))
        years = np.linspace(0, max(10, 1.6 * plan[1]), 81)
        curves = [model.survival(limit, start + years, start, first_passage=passage) for passage in (False, True)]
        curves.append(model.threshold_age_density(limit, start + years, start))
        band = _band_before_formation(model, start)
    below, passage, density = curves
    return Forecast(
        model,
        ori,
        age,
        limit,
        source,
        (first, second),
        own.mu,
        remaining,
        plan,
        spans,
        years,
        below,
        passage,
        density,
        np.maximum(band, 0),
    )


def own_rate(model: GrowthModel, ori: float, earlier: Sequence[Sequence[float]], error: float) -> float:
    """The vertebra's growth since its first film with an osteophyte, shrunk toward the population's."""
    grown = [visit for visit in earlier if visit[1] > 0]
    if not grown:
        return model.mu
    years, then = max(map(tuple, grown))
    noise = model.sigma**2 / years + 2 * (error / years) ** 2
    weight = model.rate_sd**2 / (model.rate_sd**2 + noise)
    return max(model.mu + weight * ((ori - then) / years - model.mu), model.mu / 10)  # the model needs growth


def _falls_to(model: GrowthModel, threshold: float, start: float, probability: float) -> float:
    low, high = 0.0, 4 * model.mean_threshold_age(threshold) + model.years_until(threshold, probability / 2)
    for _ in range(4):
        years = np.linspace(low, high, 17)
        past = int(np.argmax(np.append(model.survival(threshold, start + years[1:-1], start), 0) < probability))
        low, high = years[past : past + 2]
    return float(low + high) / 2


def _band_before_formation(model: GrowthModel, start: float) -> Array:
    ages = start + BAND_YEARS
    sizes = np.linspace(0, 10 * model.mu + 8 * model.sigma, 24)
    under = np.array([model.survival(size, ages, start) for size in sizes])
    low, high = ([np.interp(p, column, sizes) for column in under.T] for p in (0.025, 0.975))
    return np.array([low, model.mean_index(ages, start), high])


def _check(
    ori: float | None,
    age: float | None,
    threshold: float | None,
    width_mm: float | None,
    earlier: Sequence[Sequence[float]],
    error: float,
    probabilities: Sequence[float],
) -> None:
    limits = [("index", ori, 0, LARGEST_INDEX), ("age", age, 0, OLDEST), ("threshold", threshold, 0.001, LARGEST_INDEX)]
    limits += [("vertebra's width in mm", width_mm, 5, 100), ("measuring error", error, 0, 0.5)]
    limits += [("earlier index", then, 0, LARGEST_INDEX) for _, then in earlier]
    limits += [("time since an earlier film, in years,", years, 0.01, OLDEST) for years, _ in earlier]
    for name, value, low, high in limits:
        if value is not None and not low <= value <= high:
            raise InputError(f"The {name} is {value:g}. It must be from {low:g} to {high:g}.")
    if ori == 0 and age is None:
        raise InputError("With no osteophyte yet, the forecast depends on the age. Give it.")
    if earlier and ori is None:
        raise InputError("Earlier films need today's index too.")
    if threshold and width_mm:
        raise InputError("Give either a threshold or the vertebra's width.")
    if len(probabilities) != 2 or not 0.999 >= probabilities[0] > probabilities[1] >= 0.001:
        raise InputError("Give two probabilities between 0 and 1, the higher first, such as 0.8 0.5.")
