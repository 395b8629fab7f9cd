"""Scores of classifiers and segmentations."""

from collections.abc import Callable, Sequence

import numpy as np

from spinedegen.arrays import Array


def dice(a: Array, b: Array) -> float:
    return 2 * int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a) + np.count_nonzero(b)), 1)


def auc(truth: Array, scores: Array) -> float:
    """The chance that a positive case scores above a negative one; ties count half."""
    truth = truth.astype(bool)
    negative = np.sort(scores[~truth])
    below = np.searchsorted(negative, scores[truth], "left") + np.searchsorted(negative, scores[truth], "right")
    return float(below.mean() / 2 / len(negative)) if len(negative) and truth.any() else np.nan


def quadratic_kappa(a: Array, b: Array) -> float:
    """Cohen's kappa with quadratic weights, for grades one step apart."""
    by_chance = a.var() + b.var() + (a.mean() - b.mean()) ** 2
    return float(1 - ((a - b) ** 2).mean() / by_chance) if by_chance else np.nan


def with_interval(
    statistic: Callable[..., float], subjects: Sequence | Array, *columns: Array, repeats: int = 1000
) -> dict[str, float]:
    """A statistic of the columns with its 95% interval, from a bootstrap over subjects."""
    _, owner = np.unique(subjects, return_inverse=True)
    rows = [np.flatnonzero(owner == n) for n in range(owner.max() + 1)]
    rng = np.random.default_rng(0)
    draws = (np.concatenate([rows[n] for n in rng.integers(len(rows), size=len(rows))]) for _ in range(repeats))
    values = np.array([statistic(*(column[draw] for column in columns)) for draw in draws])
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2.5, 97.5]) if len(values) else (np.nan, np.nan)
    return {"value": float(statistic(*columns)), "low": low, "high": high, "n": len(owner), "subjects": len(rows)}


def mean_of(subjects: Sequence | Array, values: Sequence | Array) -> dict[str, float]:
    return with_interval(np.mean, subjects, np.array(values, float))
