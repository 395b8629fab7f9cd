"""A cohort's fit, checked as in the paper: against Kaplan-Meier, and on later visits held out."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.growth.fit import PARAMETERS, Fit, Formation, Histories, fit_cohort
from spinedegen.growth.forecast import MEANING
from spinedegen.growth.visits import Visits, read_visits
from spinedegen.reports.folder import envelope

TRAINING_SHARE = 0.6  # of the visits with an osteophyte, by the time since it was first seen
FEW_PATIENTS = 20


@dataclass(frozen=True, eq=False)
class Curve:
    ages: Array
    survival: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class HeldOut:
    after_years: float
    predicted: Array
    observed: Array
    half_band: Array


@dataclass(frozen=True, eq=False)
class CohortResult:
    visits: Visits
    fit: Fit
    threshold: float
    formation_curve: Curve
    threshold_curve: Curve
    held_out: HeldOut | None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        model, later, curve = self.fit.model, self.held_out, self.threshold_curve
        missing = {} if later else {"held_out": "Too few later visits are left to hold out."}
        missing |= {} if self.fit.intervals else {"intervals": "No bootstrap was asked for."}
        expected = model.survival(self.threshold, curve.ages[:: max(1, len(curve.ages) // 500)], first_passage=True)
        gap = abs(expected - curve.survival[:: max(1, len(curve.ages) // 500)]).max()
        return {
            **envelope("cohort fit", {"growth": model.source}, [MEANING, *self.warnings], missing),
            "model": asdict(model),
            "formation": self.fit.formation,
            "intervals": self.fit.intervals,
            "patients": int(self.visits.patient.max() + 1),
            "vertebrae": int(self.visits.vertebra.max() + 1),
            "visits": len(self.visits.age),
            "threshold": self.threshold,
            "mean_formation_age_years": model.mean_formation_age(),
            "mean_threshold_age_years": model.mean_threshold_age(self.threshold),
            "largest_gap_to_kaplan_meier": float(gap),
            "held_out": later
            and {
                "after_years": later.after_years,
                "visits": len(later.observed),
                "share_in_95_percent_band": float((abs(later.observed - later.predicted) <= later.half_band).mean()),
                "rmse": float(np.sqrt(((later.observed - later.predicted) ** 2).mean())),
            },
        }

    def summary(self) -> list[dict[str, Any]]:
        intervals = self.fit.intervals or {}
        return [
            {
                "Parameter": name,
                "Estimate": f"{getattr(self.fit.model, name):.5g}",
                "95% interval": " to ".join(f"{limit:.4g}" for limit in intervals.get(name, ())) or None,
            }
            for name in PARAMETERS
        ]


def analyze_cohort(
    table: Path | str,
    region: str,
    *,
    threshold: float | None = None,
    formation: Formation = "interpolated",
    bootstrap: int = 500,
) -> CohortResult:
    """Fit a table of visits. Without `threshold`, the check uses the median index, which many vertebrae reach."""
    if not 0 <= bootstrap <= 100_000 or (threshold is not None and not 0 < threshold <= 2):
        raise InputError("The bootstrap takes 0 to 100,000 samples, and the threshold must be above 0 and at most 2.")
    visits, warnings = read_visits(table, region)
    fit, histories = fit_cohort(visits, region, formation, bootstrap), Histories.of(visits)
    if visits.patient.max() + 1 < FEW_PATIENTS:
        warnings.append(f"With fewer than {FEW_PATIENTS} patients, the intervals are probably too narrow.")
    formed_at = histories.formation_ages(fit.model.mu)
    threshold = threshold or float(np.median(visits.ori[visits.ori > 0]))
    reaching = kaplan_meier(*_threshold_ages(visits, formed_at, threshold))
    return CohortResult(
        visits,
        fit,
        threshold,
        kaplan_meier(formed_at, histories.formed),
        reaching,
        _hold_out(visits, histories, region),
        warnings,
    )


def kaplan_meier(ages: Array, happened: Array) -> Curve:
    """With Greenwood's 95% band on the log-log scale."""
    times, group = np.unique(ages, return_inverse=True)
    events, at_risk = np.bincount(group, happened), np.bincount(group)[::-1].cumsum()[::-1]
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(all="ignore"):
        spread = np.nan_to_num(
            1.96 * np.sqrt(np.cumsum(events / at_risk / (at_risk - events))) / -np.log(survival), posinf=0
        )
    return Curve(times, survival, survival ** np.exp(spread), survival ** np.exp(-spread))


def _threshold_ages(visits: Visits, formed_at: Array, threshold: float) -> tuple[Array, Array]:
    """When each vertebra first reached the threshold, between the visits around it; or its last visit."""
    ages = visits.age[np.append(np.diff(visits.vertebra) > 0, True)]
    over = np.flatnonzero(visits.ori >= threshold)
    which, first = np.unique(visits.vertebra[over], return_index=True)
    at = over[first]
    grown = (at > 0) & (visits.vertebra[at - 1] == which) & (visits.ori[at - 1] > 0)
    age, ori = np.where(grown, visits.age[at - 1], formed_at[which]), np.where(grown, visits.ori[at - 1], 0)
    ages[which] = age + (visits.age[at] - age) * (threshold - ori) / (visits.ori[at] - ori)
    return ages, np.isin(np.arange(len(ages)), which)


def _hold_out(visits: Visits, histories: Histories, region: str) -> HeldOut | None:
    since = visits.age - histories.first_seen[visits.vertebra]
    cut = float(np.quantile(since[since > 0], TRAINING_SHARE))
    later = since > cut
    try:
        model = fit_cohort(visits.where(~later), region).model
    except InputError:
        return None
    if not later.any():
        return None
    last = np.maximum.accumulate(np.where(later, 0, np.arange(len(later))))[later]
    years = visits.age[later] - visits.age[last]
    return HeldOut(cut, visits.ori[last] + model.mu * years, visits.ori[later], 1.96 * model.sigma * np.sqrt(years))
