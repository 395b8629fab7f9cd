"""What the pipeline makes of one case, set beside the case's reference labels."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs import convention as c
from spinedegen.discs import shape_model
from spinedegen.discs.analysis import facing_segmentation
from spinedegen.discs.editing import add_disc
from spinedegen.discs.features import grading_inputs, measure_discs
from spinedegen.discs.labels import centre_of, disc_masks
from spinedegen.discs.result import Disc
from spinedegen.discs.stack import THICK_MM
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.resample import shrink
from spinedegen.images.segmentation import labels_for, read_labels
from spinedegen.modelset import ModelSet
from spinedegen.stats.metrics import dice
from spinedegen.training.discs.dataset import Case

LOWEST = range(1, 6)
SAME_DISC_MM = 10
ROUTINE_SLICE_MM = 4.0


@dataclass
class Observation:
    case: Case
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)  # the discs' measurements, by number
    thick_rows: dict[int, dict[str, Any]] = field(default_factory=dict)  # the same after thickening the slices
    thin: bool = False
    graded: list[int] = field(default_factory=list)  # the numbers of `crops` and `measured`
    crops: Array = field(default_factory=lambda: np.zeros(0))
    measured: Array = field(default_factory=lambda: np.zeros(0))
    right: dict[int, bool] = field(default_factory=dict)  # whether each reference disc was found and named
    scores: dict[str, list[float]] = field(default_factory=dict)


def observe(case: Case, folder: Path, thorough: bool = False) -> Observation:
    """`thorough` adds the comparisons that only the evaluation needs."""
    models, scan = ModelSet.load("discs", folder), case.read().reoriented()
    reference = labels_for(read_labels(case.labels), scan) if case.labels and case.kind != "bodies" else None
    centres = {n: centre_of(mask) for n, mask in disc_masks(reference).items()} if reference else {}
    seen = Observation(case, right=dict.fromkeys([*centres, *case.boxes], False))
    try:
        labels, discs = _automatic(scan, models)
    except InputError:
        labels, discs = scan.with_array(np.zeros(scan.grid.shape, np.uint8)), []
    seen.rows = {disc.number: disc.to_row() for disc in discs}
    usable, crops, seen.measured = grading_inputs(discs)
    seen.graded, seen.crops = [disc.number for disc in usable], np.round(crops * 255).astype(np.uint8)
    for disc in discs:
        if disc.number in centres:
            apart = (disc.frame.origin - centres[disc.number]) @ disc.frame.axes[:, 1]
            seen.right[disc.number] = bool(abs(apart) < SAME_DISC_MM)
        elif disc.number in case.boxes:
            x0, y0, x1, y1 = case.boxes[disc.number]
            _, y, x = scan.grid.to_index(disc.frame.origin)
            seen.right[disc.number] = bool(x0 <= x <= x1 and y0 <= y <= y1)
    seen.thin = scan.grid.shape[0] > 1 and scan.grid.spacing[0] < THICK_MM
    if thorough and reference:
        seen.scores = _against_masks(case, scan, labels, reference, seen, models)
    if thorough and seen.thin:
        with contextlib.suppress(InputError):
            thick = shrink(scan, np.array([ROUTINE_SLICE_MM + 0.4, 0, 0]))
            seen.thick_rows = {disc.number: disc.to_row() for disc in _automatic(thick, models)[1]}
    return seen


def _automatic(scan: Image, models: ModelSet) -> tuple[Image, list[Disc]]:
    """The labels, and the discs if they can be named."""
    found = facing_segmentation(scan, models)
    discs = measure_discs(scan, found.labels, found.labels, models.arrays(shape_model.FILE))
    return found.labels, discs if found.sacrum_in_view else []


def _against_masks(
    case: Case, scan: Image, labels: Image, reference: Image, seen: Observation, models: ModelSet
) -> dict[str, list[float]]:
    found, truth = labels.array, reference.array
    if case.kind == "discs":  # discs above the highest labelled one are not background
        scores = {"Dice, whole discs": [dice(found == n, truth == n) for n in np.unique(truth)[1:]]}
    else:
        names = {"discs": c.DISC_CLASS, "vertebrae": c.VERTEBRA_CLASS, "canal": c.CANAL_CLASS}
        scores = {f"Dice, {n}": [dice(c.classes_of(found) == k, c.classes_of(truth) == k)] for n, k in names.items()}
    given = measure_discs(scan, reference, labels, models.arrays(shape_model.FILE))
    for disc in given:
        if disc.planar and case.exact_spacing and seen.right[disc.number]:
            for name in ("height_mm", "width_mm"):
                if (value := seen.rows[disc.number][name]) is not None:
                    error = abs(value - getattr(disc.planar, name))
                    scores.setdefault(f"Mean absolute error, {name}", []).append(error)
        if disc.number in LOWEST and seen.right[disc.number]:
            label = c.DISC + disc.number
            click = disc.frame.points(0, *np.random.default_rng(label).normal(0, [1, 3]))
            added = add_disc(scan, labels.with_array(np.where(found == label, 0, found)), click, models)
            overlap = dice(added.labels.array == c.DISC + added.number, truth == label)
            scores.setdefault("Dice, disc added from one point", []).append(overlap)
    return scores
