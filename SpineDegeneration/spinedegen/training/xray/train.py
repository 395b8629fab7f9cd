"""Rebuilding every radiograph model. Each step is skipped if its file exists, so a rerun resumes."""

import logging
from functools import partial
from pathlib import Path

from spinedegen.errors import InputError
from spinedegen.radiographs import detect, refine
from spinedegen.radiographs.analysis import NORMS
from spinedegen.training.cache import save_arrays
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import Run
from spinedegen.training.sets import credits
from spinedegen.training.xray import detector, films, landmarker, norms
from spinedegen.training.xray.dataset import read_cases

log = logging.getLogger(__name__)
DETECTOR_STEPS, LANDMARKER_STEPS = 6400, 9500


def train(data: Path, sets_file: Path | None, run: Run, fold_count: int, command: str) -> None:
    cases, sets = read_cases(data, sets_file)
    cases = [case for case in cases if case.train and (case.marks.points or case.boxes or case.negative)]
    labelled = [case for case in cases if case.marks.points]
    if len(labelled) < fold_count:
        raise InputError(f"{len(labelled)} film(s) have landmarks, too few for {fold_count} folds.")
    folds = run.split([(case.set_name, case.subject) for case in cases], fold_count)
    if not (prepared := run.work / "films.npz").exists():
        log.info("Preparing films")
        films.prepare(cases, folds, prepared)
    for name, stage, steps in (
        (detect.NETWORK, detector.STAGE, DETECTOR_STEPS),
        (refine.NETWORK, landmarker.STAGE, LANDMARKER_STEPS),
    ):
        run.train_network(name, partial(stage.train, prepared, downloads=run.downloads), steps)
    if run.missing(NORMS):
        log.info("Measuring the labelled vertebrae")
        run.write_cards(credits(sets), command)
        seen = map_cases(norms.observe, labelled, [run.folder(folds[case.subject]) for case in labelled])
        for fold in run.every_model:
            rows = [row for case, own in zip(labelled, seen) if folds[case.subject] != fold for row in own]
            save_arrays(run.folder(fold) / NORMS, **norms.fit(rows))
        run.write_cards(credits(sets), command)
