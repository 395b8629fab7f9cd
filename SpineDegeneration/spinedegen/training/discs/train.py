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
from spinedegen.training.discs.observe import observe
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import Run

log = logging.getLogger(__name__)
SEGMENTER_STEPS, GRADER_STEPS = 4400, 500


def train(data: Path, sets: Path | None, run: Run, fold_count: int, command: str) -> None:
    dataset = read_dataset(data, sets)
    cases = [case for case in dataset.cases if case.train]
    folds = run.split([(case.set_name, case.subject) for case in cases], fold_count)
    if not (prepared := run.work / "slices.npz").exists():
        log.info("Preparing slices")
        slices.prepare([case for case in cases if case.image], folds, prepared)
    run.train_large(
        NETWORK, partial(segmenter.train, prepared, steps=run.steps or SEGMENTER_STEPS, minutes=run.minutes)
    )
    if run.missing(shape_model.FILE):
        log.info("Building the shape model")
        _build_shape_models([case for case in cases if case.labels and case.kind != "bodies"], run)
    if run.missing(grading.CALIBRATION):
        run.write_cards(dataset.credits, command)
        log.info("Measuring the graded scans")
        graded = [case for case in cases if case.grades and case.image]
        seen = map_cases(observe, graded, [run.folder(folds[case.subject]) for case in graded])
        seen = [one for one in seen if one.graded]
        calibration.prepare(seen, folds, crops := run.work / "crops.npz")
        for fold in run.missing(grading.NETWORK):
            out = run.folder(fold) / grading.NETWORK
            grader.train(crops, fold, out, run.downloads, run.steps or GRADER_STEPS, run.minutes)
        run.write_cards(dataset.credits, command)
        held_out = {fold: ModelSet(run.folder(fold)) for fold in run.every_model}
        scores = [grading.network_scores(one.crops / 255, held_out[folds[one.case.subject]]) for one in seen]
        for fold in run.every_model:
            own = [n for n, one in enumerate(seen) if folds[one.case.subject] != fold]
            arrays = calibration.fit([seen[n] for n in own], [scores[n] for n in own])
            save_arrays(run.folder(fold) / grading.CALIBRATION, **arrays)
        run.write_cards(dataset.credits, command)


def _build_shape_models(cases: list[Case], run: Run) -> None:
    read, folds = map_cases(shapes.read_examples, cases), run.folds
    for fold in run.missing(shape_model.FILE):
        own = [found for case, found in zip(cases, read) if folds[case.subject] != fold]
        examples = [example for found, _ in own for example in found]
        arrays = shapes.build_arrays(examples, [quantiles for _, quantiles in own if quantiles is not None])
        save_arrays(run.folder(fold) / shape_model.FILE, **arrays)
