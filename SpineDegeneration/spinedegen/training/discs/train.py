"""Rebuilding every lumbar model. Each step is skipped if its file exists, so a rerun resumes."""

import logging
from functools import partial
from pathlib import Path

from spinedegen.discs import grading, shape_model
from spinedegen.discs.segment import NETWORK
from spinedegen.modelset import ModelSet
from spinedegen.training.cache import save_arrays
from spinedegen.training.discs import calibration, grader, segmenter, shapes, slices
from spinedegen.training.discs.dataset import Case, read_dataset
from spinedegen.training.discs.observe import Observation, observe
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import Run, unseen

log = logging.getLogger(__name__)
SEGMENTER_STEPS, GRADER_STEPS = 9000, 1400


def train(data: Path, sets: Path | None, run: Run, fold_count: int, command: str) -> None:
    dataset = read_dataset(data, sets)
    cases = [case for case in dataset.cases if case.train]
    folds = run.split([(case.set_name, case.subject) for case in cases], fold_count)
    if not (prepared := run.work / "slices.npz").exists():
        log.info("Preparing slices")
        slices.prepare([case for case in cases if case.image], folds, prepared)
    run.train_network(NETWORK, partial(segmenter.train, prepared), SEGMENTER_STEPS)
    if run.missing(shape_model.FILE):
        log.info("Building the shape model")
        _build_shape_models([case for case in cases if case.labels and case.kind != "bodies"], run)
    graded = [case for case in cases if case.grades and case.image]
    if not (crops := run.work / "crops.npz").exists():
        run.write_cards(dataset.credits, command)
        calibration.prepare(_observe(graded, run), folds, crops)
    run.train_network(grading.NETWORK, partial(grader.train, crops, downloads=run.downloads), GRADER_STEPS)
    if run.missing(grading.CALIBRATION):
        run.write_cards(dataset.credits, command)
        _calibrate(_observe(unseen(graded, "discs", run.root), run), run)
        run.write_cards(dataset.credits, command)


def _observe(cases: list[Case], run: Run) -> list[Observation]:
    log.info("Measuring %d graded scans", len(cases))
    folds = run.folds
    return [
        seen for seen in map_cases(observe, cases, [run.folder(folds[case.subject]) for case in cases]) if seen.graded
    ]


def _calibrate(seen: list[Observation], run: Run) -> None:
    """From subjects that their grader never saw. If those are one fold, the evaluation makes its own calibration."""
    folds = run.folds
    own_folds = [folds[one.case.subject] for one in seen]
    scores = [
        grading.network_scores(one.crops / 255, ModelSet.load("discs", run.folder(n)))
        for one, n in zip(seen, own_folds)
    ]
    for fold in run.every_model:
        own = [n for n, other in enumerate(own_folds) if other != fold or run.trained_once]
        save_arrays(
            run.folder(fold) / grading.CALIBRATION, **calibration.fit([seen[n] for n in own], [scores[n] for n in own])
        )


def _build_shape_models(cases: list[Case], run: Run) -> None:
    read, folds = map_cases(shapes.read_examples, cases), run.folds
    for fold in run.missing(shape_model.FILE):
        own = [found for case, found in zip(cases, read) if folds[case.subject] != fold]
        examples = [example for found, _ in own for example in found]
        arrays = shapes.build_arrays(examples, [quantiles for _, quantiles in own if quantiles is not None])
        save_arrays(run.folder(fold) / shape_model.FILE, **arrays)
