"""Every accuracy figure for lumbar MRI."""

from functools import cache
from itertools import permutations, repeat
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.discs import grading
from spinedegen.modelset import ModelSet
from spinedegen.stats.metrics import auc, mean_of, quadratic_kappa, with_interval
from spinedegen.training.discs import calibration, paper_tables
from spinedegen.training.discs.dataset import read_dataset
from spinedegen.training.discs.observe import LOWEST, Observation, observe
from spinedegen.training.evaluation import Evaluation
from spinedegen.training.folds import assign_folds
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import Run, models_for, unseen

CALIBRATION_PARTS = 5


def evaluate(data: Path, sets: Path | None, models: Path | None, repeats: int) -> Evaluation:
    cases = read_dataset(data, sets).cases
    cases = [c for c in cases if c.image and (c.grades or c.boxes or c.kind in ("all", "discs"))]
    cases = unseen(cases, "discs", models)
    folders, warnings = models_for(cases, "discs", models)
    result = Evaluation("discs", ModelSet.load("discs", models).versions, warnings)
    by_set: dict[str, list[Observation]] = {}
    everyone = map_cases(observe, cases, folders, repeat(True))
    graded = [(seen, ModelSet.load("discs", folder)) for seen, folder in zip(everyone, folders) if seen.graded]
    _add_grades(graded, bool(models and Run(models, "discs").trained_once))
    for seen in everyone:
        by_set.setdefault(seen.case.set_name, []).append(seen)
    jobs = []
    for name, observations in by_set.items():
        _segmentation(result, name, observations)
        if job := _grades(result, name, observations):
            jobs.append((name, *job, repeats))
    for tables in map_cases(paper_tables.classification_tables, *zip(*jobs)) if jobs else []:
        result.tables |= tables
    _reproducibility(result, by_set)
    return result


def _add_grades(graded: list[tuple[Observation, ModelSet]], recalibrate: bool) -> None:
    """A grader trained once is calibrated on the test fold, so here each part of that takes the others' calibration."""
    scores = [grading.network_scores(seen.crops / 255, models) for seen, models in graded]
    parts = assign_folds([("", seen.case.subject) for seen, _ in graded], CALIBRATION_PARTS)

    @cache
    def without(part: int) -> dict[str, np.ndarray]:
        others = [n for n, (seen, _) in enumerate(graded) if parts[seen.case.subject] != part]
        return calibration.fit([graded[n][0] for n in others], [scores[n] for n in others])

    for (seen, models), own in zip(graded, scores):
        arrays = without(parts[seen.case.subject]) if recalibrate else models.arrays(grading.CALIBRATION)
        for number, grade in zip(seen.graded, grading.grades_from(own, seen.measured, arrays)):
            seen.rows[number] |= {
                "pfirrmann": grade.pfirrmann,
                "degenerate": grade.degeneration_probability,
                **grade.findings,
            }


def _segmentation(result: Evaluation, name: str, observations: list[Observation]) -> None:
    for figure in dict.fromkeys(figure for seen in observations for figure in seen.scores):
        pairs = [(seen.case.subject, value) for seen in observations for value in seen.scores.get(figure, [])]
        result.add(name, figure, mean_of(*zip(*pairs)))
    checked = [(s.case.subject, [ok for n, ok in s.right.items() if n in LOWEST]) for s in observations if s.right]
    if checked:
        discs = [(subject, ok) for subject, oks in checked for ok in oks]
        result.add(name, "Lowest five discs found and named, per disc", mean_of(*zip(*discs)))
        result.add(name, "The same, all of a scan", mean_of(*zip(*[(subject, all(oks)) for subject, oks in checked])))


def _grades(result: Evaluation, name: str, observations: list[Observation]) -> tuple | None:
    """Discs are joined to their grades by the level that the pipeline gave them, right or wrong."""
    listed: list[tuple[Any, ...]] = [
        (s.case.subject, s.rows.get(n, {}), truth) for s in observations for n, truth in s.case.grades.items()
    ]
    joined: list[tuple[Any, ...]] = [
        (subject, row, truth) for subject, row, truth in listed if row.get("pfirrmann") and "pfirrmann" in truth
    ]
    if not joined:
        return None
    result.add(
        name, "Reference discs that got a grade", mean_of(*zip(*[(s, bool(r.get("pfirrmann"))) for s, r, _ in listed]))
    )
    subjects = np.array([subject for subject, _, _ in joined])

    def column(side: int, key: str) -> np.ndarray:
        return np.array([entry[side].get(key) for entry in joined], float)

    given, actual = column(1, "pfirrmann"), column(2, "pfirrmann")
    result.add(name, "Pfirrmann, quadratic-weighted kappa", with_interval(quadratic_kappa, subjects, given, actual))
    result.add(name, "Pfirrmann, exact", mean_of(subjects, given == actual))
    result.add(name, "Pfirrmann, within one grade", mean_of(subjects, abs(given - actual) <= 1))
    result.add(name, "Pfirrmann 3 or more, AUC", with_interval(auc, subjects, actual >= 3, column(1, "degenerate")))
    for finding in grading.FINDINGS:
        truth, scores = column(2, finding), column(1, finding)
        if (known := np.isfinite(truth + scores)).any():
            result.add(
                name, f"{finding.title()}, AUC", with_interval(auc, subjects[known], truth[known], scores[known])
            )
    return np.column_stack([column(1, feature) for feature in paper_tables.FEATURES]), actual >= 3, subjects


def _reproducibility(result: Evaluation, by_set: dict[str, list[Observation]]) -> None:
    by_subject: dict[str, list[Observation]] = {}
    for observations in by_set.values():
        for seen in observations:
            if seen.case.exact_spacing:
                by_subject.setdefault(seen.case.subject, []).append(seen)
    comparisons = {
        "the same person's 3D and routine scans": [
            (a.rows, b.rows) for own in by_subject.values() for a, b in permutations(own, 2) if a.thin and not b.thin
        ],
        "3D scans and thick slices averaged from them": [
            (s.rows, s.thick_rows) for own in by_subject.values() for s in own
        ],
    }
    for title, scans in comparisons.items():
        pairs = [(a[n], b[n]) for a, b in scans for n in a.keys() & b.keys()]
        if rows := paper_tables.reproducibility(pairs):
            result.tables[f"Reproducibility: {title}"] = rows
