"""From the grading network's scores to probabilities."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from spinedegen.arrays import Array
from spinedegen.discs import grading
from spinedegen.errors import InputError
from spinedegen.stats.metrics import auc
from spinedegen.training.cache import save_arrays
from spinedegen.training.discs.observe import Observation

LEAST_FINDING_AUC = 0.80


def targets_of(seen: Observation) -> Array:
    """A row per crop: the reference grade and findings, NaN where there is none."""
    names = ("pfirrmann", *grading.FINDINGS)
    rows = [[seen.case.grades.get(n, {}).get(name, np.nan) for name in names] for n in seen.graded]
    return np.array(rows, np.float32).reshape(-1, len(names))


def trusted(seen: Observation) -> Array:
    """Crops with a grade, from scans whose levels do not contradict their reference."""
    return np.isfinite(targets_of(seen)[:, 0]) & np.array([seen.right.get(n, True) for n in seen.graded], bool)


def prepare(observations: list[Observation], folds: dict[str, int], path: Path) -> None:
    kept = [(seen, trusted(seen)) for seen in observations if trusted(seen).any()]
    if not kept:
        raise InputError("No disc that was found has a Pfirrmann grade. Check the grades table's subjects.")
    save_arrays(
        path,
        crops=np.concatenate([seen.crops[use] for seen, use in kept]),
        targets=np.concatenate([targets_of(seen)[use] for seen, use in kept]),
        fold=np.concatenate([np.full(use.sum(), folds[seen.case.subject]) for seen, use in kept]),
    )


def fit(observations: list[Observation], scores: list[Array]) -> dict[str, Array]:
    """`scores` must come from networks that never saw these subjects."""
    use = np.concatenate([trusted(seen) for seen in observations])
    table = np.concatenate([grading.predictors(s, seen.measured) for seen, s in zip(observations, scores)])[use]
    targets = np.concatenate([targets_of(seen) for seen in observations])[use]
    lines = [_finding(own, truth) for own, truth in zip(np.concatenate(scores)[use].T[1:], targets.T[1:])]
    slopes, offsets, shipped = map(np.array, zip(*lines))
    ordinal = fit_ordinal(table, targets[:, 0].astype(int))
    return {**ordinal, "finding_slopes": slopes, "finding_offsets": offsets, "finding_shipped": shipped}


def fit_ordinal(table: Array, grades: Array) -> dict[str, Array]:
    def unpack(x: Array) -> dict[str, Array]:
        return {"thresholds": np.cumsum([x[0], *np.exp(x[1:4])]), "weights": x[4:]}

    def cost(x: Array) -> float:
        chances = grading.grade_probabilities(table, unpack(x))[np.arange(len(grades)), grades - 1]
        return float(0.01 * (x**2).sum() - np.log(chances + 1e-9).sum())

    return unpack(minimize(cost, np.zeros(4 + table.shape[1])).x)


def _finding(scores: Array, truth: Array) -> tuple[float, float, bool]:
    known = np.isfinite(truth)
    if len(set(truth[known])) < 2:
        return 0.0, 0.0, False
    line = LogisticRegression().fit(scores[known, None], truth[known])
    return line.coef_[0, 0], line.intercept_[0], auc(truth[known], scores[known]) >= LEAST_FINDING_AUC
