"""Agreement between raters, as both radiograph papers report it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import fdtri, stdtrit

from spinedegen.arrays import Array


@dataclass(frozen=True)
class Icc:
    value: float
    low: float
    high: float

    @property
    def grade(self) -> str | None:
        """Koo and Li's words, the stricter of the two papers' scales."""
        limits = ((0.90, "excellent"), (0.75, "good"), (0.50, "moderate"), (-np.inf, "poor"))
        return next((word for limit, word in limits if self.value > limit), None)


@dataclass(frozen=True)
class Comparison:
    """The second rater against the first."""

    cases: int
    absolute: Icc
    mean_error: float
    mean_error_interval: tuple[float, float]
    sd: float
    rmse: float
    pearson_r: float
    percentage_difference: float  # the mean of |a − b| / |mean|; NaN where values have both signs

    @property
    def limits_of_agreement(self) -> tuple[float, float]:
        return self.mean_error - 1.96 * self.sd, self.mean_error + 1.96 * self.sd

    def to_row(self, name: str) -> dict[str, Any]:
        return {
            "comparison": name,
            "cases": self.cases,
            "icc2_1": self.absolute.value,
            "mean_error": self.mean_error,
            "mean_error_low": self.mean_error_interval[0],
            "mean_error_high": self.mean_error_interval[1],
            "sd": self.sd,
            "rmse": self.rmse,
            "pearson_r": self.pearson_r,
            "percentage_difference": self.percentage_difference,
        }


def intraclass(ratings: Array) -> tuple[Icc, Icc]:
    """ICC(2,1), absolute agreement, and ICC(3,1), consistency, for a row per case (Shrout and Fleiss 1979)."""
    n, k = ratings.shape
    residuals = ratings - ratings.mean(0) - ratings.mean(1, keepdims=True) + ratings.mean()
    cases, raters = k * ratings.mean(1).var(ddof=1), n * ratings.mean(0).var(ddof=1)
    freedom = (n - 1) * (k - 1)
    error = max((residuals**2).sum() / freedom, 1e-14 * cases)
    with np.errstate(all="ignore"):
        ratios = cases / error * np.array([1, 1 / fdtri(n - 1, freedom, 0.975), fdtri(freedom, n - 1, 0.975)])
        consistency = Icc(*map(float, (ratios - 1) / (ratios + k - 1)))
        value = (cases - error) / (cases + (k - 1) * error + k * (raters - error) / n)
        # Satterthwaite's degrees of freedom.
        a, b = k * value * raters / error, n * (1 + (k - 1) * value) - k * value
        v = freedom * (a + b) ** 2 / ((n - 1) * a**2 + b**2)
        lower, upper = fdtri(n - 1, v, 0.975), fdtri(v, n - 1, 0.975)
        rest = k * raters + (k * n - k - n) * error
        low = n * (cases - lower * error) / (lower * rest + n * cases)
        high = n * (upper * cases - error) / (rest + n * upper * cases)
    return Icc(float(value), float(low), float(high)), consistency


def compare(pairs: Array) -> Comparison:
    """`pairs` has a row per case and two columns."""
    errors, means = pairs[:, 1] - pairs[:, 0], pairs.mean(1)
    mean, sd = float(errors.mean()), float(errors.std(ddof=1))
    half = float(stdtrit(len(pairs) - 1, 0.975) * sd / np.sqrt(len(pairs)))
    one_sign = (pairs >= 0).all() or (pairs <= 0).all()
    percent = 100 * float(np.mean(abs(errors) / np.where(means == 0, 1, abs(means)))) if one_sign else np.nan
    with np.errstate(all="ignore"):
        r = float(np.corrcoef(pairs.T)[0, 1])
    rmse = float(np.sqrt((errors**2).mean()))
    return Comparison(len(pairs), intraclass(pairs)[0], mean, (mean - half, mean + half), sd, rmse, r, percent)
