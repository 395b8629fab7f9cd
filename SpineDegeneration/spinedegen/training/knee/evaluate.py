"""Every accuracy and robustness figure for the knee."""

import importlib.util
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from spinedegen.arrays import Array
from spinedegen.bones import classifier
from spinedegen.bones.atlas import Atlas
from spinedegen.bones.convention import BONES, CARTILAGE
from spinedegen.bones.knee import encode_knee, load_atlases
from spinedegen.bones.segment import segment
from spinedegen.errors import InputError
from spinedegen.images.read import read_image
from spinedegen.images.segmentation import labels_for
from spinedegen.modelset import ModelSet
from spinedegen.reports import drawing
from spinedegen.stats.metrics import auc, dice, mean_of, with_interval
from spinedegen.training.evaluation import Evaluation
from spinedegen.training.knee import atlases as atlas_building
from spinedegen.training.knee import cohorts
from spinedegen.training.knee.dataset import Case, read_cases
from spinedegen.training.knee.resegmented import VOLUMES, resegmented_maps
from spinedegen.training.knee.robustness import changed_probabilities
from spinedegen.training.knee.round_trip import round_trip
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import TEST_FOLD, Run, models_for, unseen

CHANGED_EVERY = 8  # robustness is measured on every eighth knee
CUT = 0.35  # about the share of the training knees with osteoarthritis


@dataclass
class Seen:
    case: Case
    probability: float | None = None
    maps: Array | None = None
    scores: dict[str, float] = field(default_factory=dict)
    changed: dict[str, float] = field(default_factory=dict)  # the probability after each change


def evaluate(data: Path, sets: Path | None, models: Path | None, repeats: int) -> Evaluation:
    cases = [case for case in read_cases(data, sets)[0] if case.labels]
    folders, warnings = models_for(cases, "knee", models)
    final = ModelSet.load("knee", models)
    result, run = Evaluation("knee", final.versions, warnings), Run(models or final.folder, "knee")
    segmentable = unseen(cases, "knee", models)
    cases = [case if case in segmentable else replace(case, image=None) for case in cases]
    other = atlas_building.of_one_knee(next((c for c in reversed(cases) if c.side and not c.outcome), cases[0]))
    thorough = [n % CHANGED_EVERY == 0 or "classifier" not in case.use for n, case in enumerate(cases)]
    everyone = map_cases(observe, cases, folders, thorough, repeat(other))
    learned = {case.subject for case in cases if "classifier" in case.use}
    for name in dict.fromkeys(case.set_name for case in cases):
        own = [seen for seen in everyone if seen.case.set_name == name]
        result.add(
            name, "Knees measured", mean_of([s.case.subject for s in own], [s.probability is not None for s in own])
        )
        for figure in dict.fromkeys(figure for seen in own for figure in seen.scores):
            result.add(
                name, figure, mean_of(*zip(*[(s.case.subject, s.scores[figure]) for s in own if figure in s.scores]))
            )
        graded = [s for s in own if s.probability is not None and s.case.outcome is not None]
        graded = [s for s in graded if "classifier" in s.case.use or s.case.subject not in learned]
        if len({seen.case.outcome for seen in graded}) == 2:
            _diagnosis(result, name, graded)
            if "classifier" in graded[0].case.use and run.folds and importlib.util.find_spec("monai"):
                _variants(result, name, graded, final, run)
                _through_segmenter(result, name, graded, [case for case in cases if "segmenter" in case.use], run)
        _robustness(result, name, [seen for seen in own if seen.changed])
    return result


def observe(case: Case, folder: Path, thorough: bool, other: dict[str, Atlas]) -> Seen:
    models, labels, seen = ModelSet.load("knee", folder), case.read().reoriented(), Seen(case)
    if case.image:
        scan = read_image(case.image).reoriented()
        found, truth = segment(scan, models).array, labels_for(labels, scan).array
        seen.scores |= {
            f"Dice, {bone}": dice(found == n, truth == n) for bone, n in BONES.items() if (truth == n).any()
        }
    try:
        knee = encode_knee(labels, atlases := load_atlases(models))
    except InputError:
        return seen
    seen.maps = knee.relative_maps
    seen.probability = classifier.estimate(seen.maps, models).probability
    if case.side:
        seen.scores["Side right"] = knee.side == case.side
    if not thorough:
        return seen
    for bone, encoded in knee.maps.items():
        errors = round_trip(
            knee.surfaces[bone], encoded, atlases[bone].shaft_mm, labels.with_array(labels.array == CARTILAGE[bone])
        )
        seen.scores |= {f"Round trip in mm, {bone}, {part}": error for part, error in errors.items()}
    if "classifier" in case.use:
        seen.changed = changed_probabilities(labels, knee, other, models)
    return seen


def _columns(graded: list[Seen]) -> tuple[Array, Array, Array]:
    subjects, outcome, probability = zip(*((s.case.subject, s.case.outcome, s.probability) for s in graded))
    return np.array(subjects), np.array(outcome, bool), np.array(probability, float)


def _scores(subjects: Array, outcome: Array, scores: Array, cut: float) -> dict[str, dict[str, float]]:
    return {
        "AUC": with_interval(auc, subjects, outcome, scores),
        "Sensitivity": mean_of(subjects[outcome], scores[outcome] >= cut),
        "Specificity": mean_of(subjects[~outcome], scores[~outcome] < cut),
    }


def _diagnosis(result: Evaluation, name: str, graded: list[Seen]) -> None:
    subjects, outcome, probability = _columns(graded)
    for figure, estimate in _scores(subjects, outcome, probability, CUT).items():
        result.add(name, figure + f" at a probability of {CUT}" * (figure != "AUC"), estimate)
    result.add(name, "Mean probability minus the share with osteoarthritis", mean_of(subjects, probability - outcome))
    result.add(name, "Brier score", mean_of(subjects, (probability - outcome) ** 2))
    errors = np.array([s.scores.get("Round trip in mm, femur, whole cropped bone", np.nan) for s in graded])
    known, wrong = np.isfinite(errors), (probability >= CUT) != outcome
    if 0 < wrong[known].sum() < known.sum():
        result.add(
            name,
            "AUC of the encoding error for a wrong class",
            with_interval(auc, subjects[known], wrong[known], errors[known]),
        )


def _variants(result: Evaluation, name: str, graded: list[Seen], final: ModelSet, run: Run) -> None:
    from spinedegen.training.knee.networks import frozen_scores

    subjects, outcome, probability = _columns(graded)
    fold = np.array([run.folds[subject] for subject in subjects])
    maps = classifier.filled(
        np.array([seen.maps for seen in graded]), final.arrays(f"{classifier.DIAGNOSIS}.npz")["healthy_mean"]
    )
    scores = {"these models": probability - CUT, **frozen_scores(maps, outcome, fold, run.depth, run.downloads)}
    result.tables[f"Against the paper's variants on frozen ResNet-{run.depth} features, {name}"] = [
        {"Model": variant}
        | {
            k: f"{v['value']:.3f} ({v['low']:.3f} to {v['high']:.3f})"
            for k, v in _scores(subjects, outcome, own, 0).items()
        }
        for variant, own in scores.items()
    ]
    curves = [
        drawing.Series(v, rates[0], rates[1], colour)
        for v, rates, colour in zip(scores, [roc_curve(outcome, own) for own in scores.values()], drawing.COLOURS)
    ]
    result.charts.append(drawing.Chart(f"ROC, {name}", "1 − specificity", "sensitivity", curves))
    if checks := cohorts.split_checks([seen.case for seen in graded], fold):
        result.tables[f"Independence from the folds, {name}"] = [{"Of": check, "p": p} for check, p in checks.items()]


def _through_segmenter(result: Evaluation, name: str, graded: list[Seen], prepared_cases: list[Case], run: Run) -> None:
    folds, models = run.folds, ModelSet.load("knee", run.folder(TEST_FOLD))
    own = [s for s in graded if folds[s.case.subject] == TEST_FOLD and s.case in prepared_cases]
    if not (run.work / VOLUMES).exists() or len({seen.case.outcome for seen in own}) < 2:
        return
    maps = resegmented_maps(run.work, [prepared_cases.index(seen.case) for seen in own], models.folder, seed=0)
    through = np.array([np.nan if one is None else classifier.estimate(one, models).probability for one in maps])
    subjects, outcome, direct = _columns(own)
    kept = np.isfinite(through)
    result.add(name, "Synthetic scans of left-out knees measured", mean_of(subjects, kept))
    for way, scores in (("from their masks", direct), ("through the segmenter", through)):
        result.add(name, f"AUC of those knees {way}", with_interval(auc, subjects[kept], outcome[kept], scores[kept]))
    result.add(
        name, "Probability through the segmenter minus from the mask", mean_of(subjects[kept], (through - direct)[kept])
    )


def _robustness(result: Evaluation, name: str, changed: list[Seen]) -> None:
    rows = []
    for change in changed[0].changed if changed else ():
        shifts = np.array([abs(seen.changed[change] - (seen.probability or 0)) for seen in changed])
        kept = shifts[np.isfinite(shifts)]
        if len(kept):
            rows.append({"Change": change, "Knees": len(shifts), "Refused": len(shifts) - len(kept)})
            rows[-1] |= {
                "Mean shift": f"{kept.mean():.3f}",
                "Largest": f"{kept.max():.3f}",
                "Within 0.05": (kept <= 0.05).mean(),
            }
    if rows:
        result.tables[f"Shift of the probability, {name}"] = rows
