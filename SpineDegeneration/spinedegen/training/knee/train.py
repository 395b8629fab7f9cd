"""Rebuilding every knee model. Each step is skipped if its file exists, so a rerun resumes."""

import logging
import shutil
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.bones import classifier
from spinedegen.bones.knee import ATLAS
from spinedegen.bones.segment import NETWORK
from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.training.cache import save_arrays
from spinedegen.training.knee import atlases, cohorts
from spinedegen.training.knee.classifiers import fit_outcome
from spinedegen.training.knee.dataset import Case, read_cases
from spinedegen.training.knee.encoding import encode_case
from spinedegen.training.knee.linear import Examples
from spinedegen.training.knee.resegmented import VOLUMES, resegmented_maps
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import Run
from spinedegen.training.sets import Sets, credits

log = logging.getLogger(__name__)
SEGMENTER_STEPS = 7000
MOST_RESEGMENTED = 200


def train(data: Path, sets_file: Path | None, run: Run, fold_count: int, command: str) -> None:
    cases, sets = read_cases(data, sets_file)
    cases = [case for case in cases if case.use]
    run.split([(case.set_name, case.subject) for case in cases], fold_count)
    graded = [case for case in cases if "classifier" in case.use and case.outcome is not None]
    final, shipped = run.folder(None), [ATLAS, f"{classifier.DIAGNOSIS}.npz"] * (not graded)
    segmenting = [case for case in cases if "segmenter" in case.use and case.labels]
    if not (final / NETWORK).exists():
        if segmenting:
            _train_segmenter(segmenting, data, sets, run)
        else:
            shipped.append(NETWORK)
    for name in shipped:
        log.info("The data cannot train %s, so the shipped one is kept", name)
        shutil.copyfile(ModelSet.load("knee").path(name), final / name)
    if not (final / ATLAS).exists():
        log.info("Building the atlas")
        labelled = [case for case in graded if case.labels]
        arrays = (
            atlases.to_arrays(atlases.build(labelled), labelled[0]) if labelled else ModelSet.load("knee").arrays(ATLAS)
        )
        save_arrays(final / ATLAS, **arrays)
    for name in (NETWORK, ATLAS, *shipped):
        for fold in run.missing(name):
            shutil.copyfile(final / name, run.folder(fold) / name)
    if graded and not (done := run.work / "classifiers.done").exists():
        run.write_cards(credits(sets), command)
        tables = [data / spec["visits"] for spec in sets.values() if "visits" in spec]
        _train_classifiers(graded, _encode(graded, segmenting, run), cohorts.read_grades(graded, tables), run)
        done.touch()
    run.write_cards(credits(sets), command)


def _train_segmenter(cases: list[Case], data: Path, sets: Sets, run: Run) -> None:
    from spinedegen.training.knee import segmenter, volumes

    if not (prepared := run.work / VOLUMES).exists():
        log.info("Preparing the label maps")
        atlas = next((data / spec["atlas"] for spec in sets.values() if "atlas" in spec), None)
        volumes.prepare(cases, atlas, run.folds, prepared)
    run.train_network(NETWORK, partial(segmenter.train, prepared), SEGMENTER_STEPS)


def _encode(cases: list[Case], segmenting: list[Case], run: Run) -> list[list[Array]]:
    """Each knee's maps. Some also get the segmenter's outline, so that the classifier learns to read both alike."""
    log.info("Encoding %d knees", len(cases))
    encoded = map_cases(encode_case, cases, repeat(run.folder(None)), repeat(run.variant != "linear"))
    rows = [n for n, case in enumerate(cases) if case in segmenting and (run.work / VOLUMES).exists()]
    rows = rows[:: 1 + len(rows) // MOST_RESEGMENTED]
    log.info("Segmenting scans of %d of them", len(rows))
    again = resegmented_maps(run.work, [segmenting.index(cases[n]) for n in rows], run.folder(None), seed=10**6)
    for n, maps in zip(rows, again):
        encoded[n] += [] if maps is None else [maps]
    return encoded


def _train_classifiers(cases: list[Case], encoded: list[list[Array]], grades: cohorts.Grades, run: Run) -> None:
    folds = run.folds
    for check, p in cohorts.split_checks(cases, np.array([folds[case.subject] for case in cases])).items():
        log.info("Independence of %s from the folds: p = %.3f", check, p)

    def examples(outcomes: dict[int, bool], by_grade: bool) -> Examples:
        rows = [
            (maps, cases[n].subject, ill, cases[n].kl if by_grade else ill)
            for n, ill in outcomes.items()
            for maps in encoded[n]
        ]
        maps, subjects, outcome, target = (np.array([row[n] for row in rows]) for n in range(4))
        return Examples(maps, subjects, outcome.astype(bool), target.astype(float))

    everyone = examples(
        {n: bool(case.outcome) for n, case in enumerate(cases)}, all(case.kl is not None for case in cases)
    )
    for fold in run.missing(f"{classifier.DIAGNOSIS}.npz"):
        own = everyone[np.array([folds[subject] != fold for subject in everyone.subjects])]
        fit_outcome(own, classifier.DIAGNOSIS, run.folder(fold), run)
    for years in range(1, 9):
        cohort, name = cohorts.incidence_cohort(cases, grades, years), classifier.incidence_name(years)
        if any(cohort.values()) and not (run.folder(None) / f"{name}.npz").exists():
            try:
                fit_outcome(examples(cohort, False), name, run.folder(None), run)
            except InputError as error:
                log.info("No model for incidence at %d year(s). %s", years, error)
