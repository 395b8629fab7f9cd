"""Fitting the model to a cohort: Equations 6 and 7, and a bootstrap over patients."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.growth.model import GrowthModel
from spinedegen.growth.visits import Visits

Formation = Literal["interpolated", "interval"]
PARAMETERS = ("a", "b", "mu", "sigma")
LEAST_OSTEOPHYTES = 3


@dataclass(frozen=True, eq=False)
class Histories:
    """What the likelihoods need: one entry per vertebra, and one per step between two of its visits."""

    patient: Array
    free_until: Array  # the last age without an osteophyte before the first with one; 0 if there is none
    first_seen: Array  # the first age with one; infinite if there is none
    first_ori: Array
    step_vertebra: Array
    step_years: Array
    step_growth: Array

    @classmethod
    def of(cls, visits: Visits) -> "Histories":
        count, vertebra = visits.vertebra.max() + 1, visits.vertebra
        first_seen, free_until, first_ori = np.full(count, np.inf), np.zeros(count), np.zeros(count)
        np.minimum.at(first_seen, vertebra[visits.ori > 0], visits.age[visits.ori > 0])
        formed = visits.age >= first_seen[vertebra]
        np.maximum.at(free_until, vertebra[~formed], visits.age[~formed])
        first = visits.age == first_seen[vertebra]
        first_ori[vertebra[first]] = visits.ori[first]
        step = formed[:-1] & (np.diff(vertebra) == 0)
        patient = visits.patient[np.searchsorted(vertebra, np.arange(count))]
        return cls(
            patient,
            free_until,
            first_seen,
            first_ori,
            vertebra[1:][step],
            np.diff(visits.age)[step],
            np.diff(visits.ori)[step],
        )

    @property
    def formed(self) -> Array:
        return np.isfinite(self.first_seen)

    def totals(self) -> tuple[Array, Array]:
        """Each vertebra's years and growth from its first visit with an osteophyte to its last."""
        years, growth = (
            np.bincount(self.step_vertebra, v, len(self.patient)) for v in (self.step_years, self.step_growth)
        )
        return years, growth

    def formation_ages(self, mu: float) -> Array:
        """As in the paper, where the line through the first and last index meets zero; censored ages otherwise.

        A vertebra whose line does not reach zero within its life takes the cohort's rate.
        """
        years, growth = self.totals()
        own = growth / np.maximum(years, 1e-9)
        rate = np.where(own * np.where(self.formed, self.first_seen, 0) > self.first_ori, own, mu)
        return np.where(
            self.formed,
            np.maximum(self.first_seen - self.first_ori / rate, np.maximum(self.free_until, 1)),
            self.free_until,
        )


@dataclass(frozen=True)
class Fit:
    model: GrowthModel
    formation: Formation
    intervals: dict[str, tuple[float, float]] | None


def fit_cohort(
    visits: Visits, region: str, formation: Formation = "interpolated", bootstrap: int = 0, seed: int = 0
) -> Fit:
    histories = Histories.of(visits)
    years, growth = histories.totals()
    if np.count_nonzero(years) < LEAST_OSTEOPHYTES:
        raise InputError(
            f"The fit needs at least {LEAST_OSTEOPHYTES} vertebrae with an osteophyte at two visits or more."
        )
    a, b, mu, sigma = _estimate(histories, np.ones(len(years)), formation)
    if not mu > 0 or not sigma > 1e-9:
        raise InputError(
            "The indices do not grow on average, or have no scatter, so the model does not fit this cohort."
        )
    if not np.isfinite(a + b):
        raise InputError(
            "The visits do not show when osteophytes form. The cohort needs vertebrae without one, at several ages."
        )
    grown = years > 0
    # The growth rates' variance beyond what the diffusion explains, by the method of moments.
    beyond = ((growth[grown] - mu * years[grown]) ** 2 - sigma**2 * years[grown]).sum() / (years**2).sum()
    model = GrowthModel(region, a, b, mu, sigma, float(np.sqrt(max(beyond, 0))), "fitted")
    if not bootstrap:
        return Fit(model, formation, None)
    rng, patients = np.random.default_rng(seed), visits.patient.max() + 1
    draws = (np.bincount(rng.integers(patients, size=patients), minlength=patients) for _ in range(bootstrap))
    with np.errstate(all="ignore"):
        estimates = [_estimate(histories, draw[histories.patient], formation, (a, b)) for draw in draws]
    limits = np.nanpercentile(estimates, [2.5, 97.5], axis=0).T.tolist()
    return Fit(model, formation, {name: (low, high) for name, (low, high) in zip(PARAMETERS, limits)})


def _estimate(
    h: Histories, weights: Array, formation: Formation, start: tuple[float, float] = (55, 3)
) -> tuple[float, float, float, float]:
    own = weights[h.step_vertebra]
    mu = float(own @ h.step_growth / (own @ h.step_years))  # Equation 7 has its maximum in closed form
    sigma = float(np.sqrt(own @ ((h.step_growth - mu * h.step_years) ** 2 / h.step_years) / own.sum()))
    if not mu > 0:
        return np.nan, np.nan, mu, sigma
    if formation == "interval":
        return *fit_weibull(h.free_until, h.first_seen, weights, start), mu, sigma
    ages = h.formation_ages(mu)
    return *fit_weibull(ages, np.where(h.formed, ages, np.inf), weights, start), mu, sigma


def fit_weibull(low: Array, high: Array, weights: Array, start: tuple[float, float] = (55, 3)) -> tuple[float, float]:
    """Scale and shape for events between `low` and `high`: equal if exact (Equation 6), `high` infinite if censored."""
    exact, bounded = low == high, np.isfinite(high) & (low < high)
    log_low, log_high = np.log(np.maximum(low, 1e-9)), np.log(high[bounded])
    share = weights / weights.sum()

    def cost(x: Array) -> tuple[float, Array]:
        b = np.exp(x[1])
        z, z_high = np.minimum(b * (log_low - x[0]), 50), np.minimum(b * (log_high - x[0]), 50)
        hazard, hazard_high = np.exp(z), np.exp(z_high)
        gap = np.maximum(hazard_high - hazard[bounded], 1e-300)
        pull = share[bounded] / np.expm1(np.minimum(gap, 500))
        value = share[exact] @ (x[1] + z[exact]) - share @ hazard + share[bounded] @ np.log(-np.expm1(-gap))
        by_scale = b * (share @ hazard - share[exact].sum() - pull @ gap)
        by_shape = (
            share[exact] @ (1 + z[exact]) - share @ (hazard * z) + pull @ (hazard_high * z_high - (hazard * z)[bounded])
        )
        return -value, -np.array([by_scale, by_shape])

    bounds = np.log([[1.0, 2000.0], [0.1, 100.0]])
    best = minimize(
        cost, np.log(start), jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-8}
    ).x
    a, b = np.exp(best) if (abs(best[:, None] - bounds) > 1e-3).all() else (np.nan, np.nan)
    return float(a), float(b)
