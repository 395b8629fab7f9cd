"""The disc paper's Tables 2 to 4, its tests between feature sets, and its reproducibility analysis."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC

from spinedegen.arrays import Array
from spinedegen.discs.result import MIXTURE
from spinedegen.stats.metrics import auc

FEATURES = ("height_mm", "width_mm", "width_height_ratio", "shape_mode_1", "shape_mode_2", "shape_mode_3", *MIXTURE)
GROUPS = {"A": range(3), "B": range(3, 6), "C": range(6, 11)}  # planar, 3D shape, signal
FEATURE_SETS = ("A", "B", "C", "A+C", "B+C", "A+B+C")
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "LDA": lambda: LinearDiscriminantAnalysis(priors=[0.5, 0.5]),
    "SVM": lambda: LinearSVC(class_weight="balanced", dual=False),
}
TRAINING_SHARE = 0.6
SELECTION_REPEATS = 20


def subject_splits(subjects: Array, truth: Array, repeats: int, seed: int = 0) -> list[Array]:
    """Masks of the training discs. Subjects are stratified by their share of degenerate discs."""
    rng = np.random.default_rng(seed)
    _, owner = np.unique(subjects, return_inverse=True)
    share = np.bincount(owner, truth) / np.bincount(owner)
    splits = []
    for _ in range(repeats):
        rank = np.argsort(np.lexsort([rng.random(len(share)), share]))
        training = ((rank * TRAINING_SHARE + rng.random()) % 1 < TRAINING_SHARE)[owner]
        if all(0 < truth[part].sum() < part.sum() for part in (training, ~training)):
            splits.append(training)
    return splits


def validate(classifier: str, table: Array, truth: Array, splits: Sequence[Array]) -> Array:
    """AUC, accuracy, sensitivity and specificity on the other discs of each split."""
    results = []
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for training in splits:
            scaled = (table - table[training].mean(0)) / (table[training].std(0) + 1e-12)
            scores = (
                CLASSIFIERS[classifier]().fit(scaled[training], truth[training]).decision_function(scaled[~training])
            )
            actual = truth[~training]
            right = (scores > 0) == actual
            results.append([auc(actual, scores), right.mean(), right[actual].mean(), right[~actual].mean()])
    return np.array(results)


def select_backward(
    classifier: str, table: Array, truth: Array, splits: Sequence[Array], columns: list[int]
) -> list[int]:
    """Drop one feature at a time, and keep the subset with the best AUC."""

    def score(subset: Sequence[int]) -> float:
        return validate(classifier, table[:, subset], truth, splits)[:, 0].mean()

    path = [(score(columns), columns)]
    while len(columns) > 1:
        path.append(max((score(subset), list(subset)) for subset in combinations(columns, len(columns) - 1)))
        columns = path[-1][1]
    return max(reversed(path), key=lambda step: step[0])[1]


def classification_tables(
    name: str, table: Array, truth: Array, subjects: Array, repeats: int
) -> dict[str, list[dict]]:
    """`table` has a column per feature, NaN where it was not measurable."""
    available = np.isfinite(table).mean(0) > 0.5
    whole = np.isfinite(table[:, available]).all(1)
    table, truth, subjects = table[whole], truth[whole], subjects[whole]
    splits = subject_splits(subjects, truth, repeats) if whole.any() else []
    if len(splits) < 2:
        return {}
    choosing = subject_splits(subjects, truth, SELECTION_REPEATS, seed=1)
    singles = [
        {"Feature": f"{n + 1}: {FEATURES[n]}"}
        | {kind: f"{validate(kind, table[:, [n]], truth, splits)[:, 0].mean():.3f}" for kind in CLASSIFIERS}
        for n in np.flatnonzero(available)
    ]
    combined, tests = [], []
    for kind in CLASSIFIERS:
        aucs = {}
        for feature_set in FEATURE_SETS:
            columns = [n for group in feature_set.split("+") for n in GROUPS[group]]
            if available[columns].all():
                chosen = select_backward(kind, table, truth, choosing, columns)
                results = validate(kind, table[:, chosen], truth, splits)
                aucs[feature_set] = results[:, 0]
                means = zip(("AUC", "Accuracy", "Sensitivity", "Specificity"), results.mean(0))
                row = {"Classifier": kind, "Features": feature_set} | {key: f"{value:.3f}" for key, value in means}
                combined.append(row | {"Selected": [n + 1 for n in chosen]})
        for a, b in combinations(aucs, 2):
            difference, p = aucs[b].mean() - aucs[a].mean(), stats.ttest_ind(aucs[a], aucs[b]).pvalue
            tests.append(
                {"Classifier": kind, "Sets": f"{b} against {a}", "AUC gain": f"{difference:.3f}", "p": f"{p:.2g}"}
            )
    title = f"{name} ({len(truth)} discs, {truth.sum()} with grade 3 or more)"
    return {f"Table 2, {title}": singles, f"Tables 3 and 4, {title}": combined, f"Unpaired t tests, {title}": tests}


def reproducibility(pairs: Sequence[tuple[dict, dict]]) -> list[dict]:
    """The same discs, as rows from a 3D scan and from thick slices: Spearman's r and a two-way ANOVA."""
    rows = []
    for feature in FEATURES[:6]:
        both = np.array([[a["label"], a[feature], b[feature]] for a, b in pairs], float).reshape(-1, 3)
        level, thin, thick = both[np.isfinite(both).all(1)].T
        if len(level) >= 2 * len(set(level)) + 3:
            sequence, interaction = two_way_anova(level, thin, thick)
            rows.append(
                {
                    "Feature": feature,
                    "Discs": len(level),
                    "Spearman r": stats.spearmanr(thin, thick).statistic,
                    "Bias, thick minus 3D": (thick - thin).mean(),
                    "p, sequence": f"{sequence:.2g}",
                    "p, sequence by level": f"{interaction:.2g}",
                }
            )
    return rows


def two_way_anova(level: Array, first: Array, second: Array) -> tuple[float, float]:
    """p for the method, and for its interaction with level. Each disc has both methods, so the design is orthogonal."""
    _, group, sizes = np.unique(level, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(group, values) / sizes for values in (first, second)])
    freedom = 2 * (len(level) - len(sizes))
    error = ((np.array([first, second]) - means[:, group]) ** 2).sum() / freedom
    shift = (second - first).mean()
    method = len(level) * shift**2 / 2
    interaction = (sizes * (means[1] - means[0] - shift) ** 2).sum() / 2 / max(len(sizes) - 1, 1)
    return stats.f.sf(method / error, 1, freedom), stats.f.sf(interaction / error, len(sizes) - 1, freedom)
