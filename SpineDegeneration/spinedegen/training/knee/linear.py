"""The linear model on spherical maps: ridge regression, tuned and calibrated by cross-validation."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.linear_model import LogisticRegression

from spinedegen.arrays import Array
from spinedegen.bones import classifier
from spinedegen.bones.spherical import shrunk
from spinedegen.errors import InputError
from spinedegen.stats.metrics import auc
from spinedegen.training.folds import assign_folds

PENALTIES = (1, 3, 10)
LATER_BONES = (1, 0.15)  # the weight of each bone after the first
INNER_FOLDS = 5
LEAST_OF_EACH = 5


@dataclass(frozen=True, eq=False)
class Examples:
    maps: Array  # (n, bones, size, size)
    subjects: Array
    outcome: Array
    target: Array  # the grade where there is one, which says more than yes or no

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(self.maps[rows], self.subjects[rows], self.outcome[rows], self.target[rows])

    def check(self) -> None:
        if min(len(set(self.subjects[self.outcome == value])) for value in (True, False)) < LEAST_OF_EACH:
            raise InputError(
                f"The classifier needs at least {LEAST_OF_EACH} subjects with the outcome and {LEAST_OF_EACH} without."
            )


def fit(examples: Examples, start: dict[str, Array] | None = None) -> dict[str, Array]:
    """With `start`, fine-tune: keep that model's normalisation, and shrink toward its weights."""
    examples.check()
    healthy = (
        np.nanmean(shrunk(examples.maps[~examples.outcome], classifier.MAP_SIZE), 0)
        if start is None
        else start["healthy_mean"]
    )
    bands = classifier.bands(examples.maps, healthy)
    spread = (
        bands.std(0) + np.array([0.15, 0.05, 0.05], np.float32)[:, None, None] if start is None else start["spread"]
    )
    features = classifier.standardised(bands, spread)
    prior = np.zeros(features.shape[1:]) if start is None else start["weights"] * 1.0
    offset = np.tensordot(features, prior, 4)
    if start is not None:
        scale = max(np.polyfit(offset, examples.target, 1)[0], 0)
        prior, offset = prior * scale, offset * scale
    flat = (features - features.mean(0)).reshape(len(features), features.shape[1], -1)
    kernels = np.array([bone @ bone.T for bone in flat.transpose(1, 0, 2)], float)
    sizes = np.trace(kernels, axis1=1, axis2=2) / len(flat)
    residual = examples.target - offset
    folds = assign_folds(zip(examples.outcome.astype(str), examples.subjects), INNER_FOLDS)
    fold = np.array([folds[subject] for subject in examples.subjects])

    def solve(kernel: Array, rows: Array, penalty: float) -> Array:
        return np.linalg.solve(
            kernel[rows][:, rows] + penalty * np.eye(rows.sum()), residual[rows] - residual[rows].mean()
        )

    tried = []
    for later, penalty in product(LATER_BONES, PENALTIES):
        shares = np.append(1, np.full(len(kernels) - 1, later))
        shares = shares / shares.sum() / sizes
        kernel, scores = np.tensordot(shares, kernels, 1), offset.copy()
        for n in range(INNER_FOLDS):
            scores[fold == n] += kernel[fold == n][:, fold != n] @ solve(kernel, fold != n, penalty)
        tried.append((auc(examples.outcome, scores), shares, kernel, penalty, scores))
    inner_auc, shares, kernel, penalty, scores = max(tried, key=lambda trial: trial[0])
    change = (np.tensordot(solve(kernel, fold >= 0, penalty), flat, 1) * shares[:, None]).reshape(prior.shape)
    scores = scores + (features.mean(0) * change).sum()  # as `classifier.linear_parts` sums them
    return {
        "healthy_mean": healthy.astype(np.float32),
        "spread": spread.astype(np.float32),
        "weights": (prior + change).astype(np.float32),
        "healthy_score": np.array([scores[~examples.outcome].mean(), scores[~examples.outcome].std()]),
        "calibration": calibrate(scores, examples.outcome),
        "inner_auc": np.array(inner_auc),
    }


def calibrate(scores: Array, outcome: Array) -> Array:
    """Platt's slope and offset, from scores of subjects that the model never saw."""
    scale = scores.std() + 1e-9
    line = LogisticRegression(C=10).fit(scores[:, None] / scale, outcome)
    return np.array([line.coef_[0, 0] / scale, line.intercept_[0]])
