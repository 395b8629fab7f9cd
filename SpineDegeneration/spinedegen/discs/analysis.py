"""The whole disc analysis, as the command line, Python and Slicer call it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs import convention as c
from spinedegen.discs import shape_model
from spinedegen.discs.editing import add_disc
from spinedegen.discs.features import grading_inputs, measure_discs
from spinedegen.discs.grading import grade_discs
from spinedegen.discs.labels import boxes_by_label, centre_of, disc_masks, label_named, number_vertebrae
from spinedegen.discs.levels import LUMBOSACRAL, name_discs, names_from
from spinedegen.discs.result import Disc, DiscResult
from spinedegen.discs.segment import UNCERTAIN, Segmentation, segment
from spinedegen.discs.stack import check_geometry
from spinedegen.errors import InputError
from spinedegen.images.image import Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import on_grid
from spinedegen.images.segmentation import labels_for, read_labels
from spinedegen.modelset import ModelSet
from spinedegen.progress import Progress, silent

UNNAMED = "The sacrum was not seen, so the levels cannot be counted. Name one, with --lowest-level or in the panel."
COUNTED_OTHERWISE = "Label 201 was taken as L5-S1, but the network counts the levels differently. Check them."
LEVEL_DOUBTS = (UNCERTAIN, COUNTED_OTHERWISE)
SAME_DISC_MM = 12
WIDTHS_MM = (24, 52)  # the median of a scan's discs, outside which its scale is in doubt


def analyze(
    scan: Image | Path | str,
    labels: Image | Path | str | None = None,
    *,
    mm_per_pixel: float | None = None,
    series: str | None = None,
    lowest_level: str | None = None,
    missed_discs: Sequence[Sequence[float]] = (),
    models: Path | str | None = None,
    progress: Progress = silent,
) -> DiscResult:
    """Segment, measure and grade a sagittal T2 scan; with `labels`, measure that segmentation.

    `lowest_level` names the lowest segmented disc. `missed_discs` are LPS points in discs to add.
    """
    if lowest_level:
        names_from(lowest_level)
    model_set = ModelSet.load("discs", models)
    if not isinstance(scan, Image):
        scan = read_image(scan, mm_per_pixel, series=series, want="sagittal T2")
    check_geometry(scan.reoriented())
    if labels is not None:
        labels = labels_for(labels if isinstance(labels, Image) else read_labels(labels, label_named), scan)
    progress(0.1, "Segmenting")
    found = facing_segmentation(scan, model_set) if labels is None else _check_against_network(scan, labels, model_set)
    labels = found.labels if labels is None else _with_vertebrae_numbered(labels)
    for point in missed_discs:
        labels = add_disc(scan, labels, np.array(point, float), model_set).labels
    anchor = (1, LUMBOSACRAL) if found.sacrum_in_view else None
    if lowest_level:
        anchor = (min(disc_masks(labels.reoriented())), lowest_level)
    progress(0.7, "Measuring")
    tissue = labels if (labels.array == c.CANAL).any() else found.labels
    result = measure(scan, labels, anchor, model_set, tissue=tissue)
    return result if lowest_level else replace(result, warnings=found.warnings + result.warnings)


def measure(
    scan: Image,
    labels: Image,
    anchor: tuple[int, str] | None,
    models: ModelSet,
    *,
    overrides: Mapping[int, int] | None = None,
    tissue: Image | None = None,
) -> DiscResult:
    """Measure and grade a label map on the scan's grid, automatic or edited.

    `anchor` is one disc's number and level, and `overrides` the user's grades by disc number.
    """
    tissue = tissue or labels
    facing = _facing_forward(scan, tissue)
    view, own, canal = (replace(image, grid=facing).reoriented() for image in (scan, labels, tissue))
    discs = measure_discs(view, own, canal, models.arrays(shape_model.FILE))
    _check_order(discs)
    usable, crops, measured = grading_inputs(discs)
    grades = dict(zip(usable, grade_discs(crops, measured, models))) if usable else {}
    levels = name_discs([disc.number for disc in discs], anchor)
    discs = [
        replace(
            disc,
            level=levels.get(disc.number),
            grade=grades.get(disc),
            pfirrmann_override=(overrides or {}).get(disc.number),
            reasons=disc.reasons if disc.number in levels else {"level": UNNAMED, **disc.reasons},
        )
        for disc in discs
    ]
    return DiscResult(view, labels, tuple(discs), tuple(_warnings(discs, anchor)), models, facing is not scan.grid)


def facing_segmentation(scan: Image, models: ModelSet) -> Segmentation:
    """The labels on the scan's own grid. A picture that faces right is segmented mirrored."""
    grid = scan.grid
    found = segment(scan.reoriented(), models)
    if (facing := _facing_forward(scan, on_grid(found.labels, grid))) is not grid:
        found = segment(replace(scan, grid=facing).reoriented(), models)
    return replace(found, labels=Image(on_grid(found.labels, facing).array, grid))


def _facing_forward(scan: Image, labels: Image) -> Grid:
    """The scan's grid, mirrored if it is a picture whose canal lies in front of its discs."""
    boxes = boxes_by_label(labels.array)
    discs = [labels.grid[box].corners.mean(0) for label, box in boxes.items() if label > c.DISC]
    if c.CANAL not in boxes or not discs:
        return scan.grid
    part = labels[boxes[c.CANAL]]
    canal = part.grid.to_world(np.argwhere(part.array == c.CANAL)[::7])
    beside = [canal[abs(canal[:, 2] - disc[2]) < 5, 1] - disc[1] for disc in discs]
    if sum(np.sign(np.median(behind)) for behind in beside if len(behind)) >= 0:
        return scan.grid
    if scan.acquisition.oriented:
        raise InputError("The spinal canal lies in front of the discs: the header's orientation is wrong.")
    return Grid(scan.grid.shape, np.diag([1, -1, 1, 1]) @ scan.grid.affine)


def _check_against_network(scan: Image, labels: Image, models: ModelSet) -> Segmentation:
    """A given segmentation does not say whether its lowest disc is L5-S1, and may have no canal."""
    given = disc_masks(labels.reoriented())
    try:
        found = facing_segmentation(scan, models)
    except InputError:
        return Segmentation(labels, False)
    own = {n: centre_of(mask) for n, mask in disc_masks(found.labels.reoriented()).items()}
    shifts = [
        n - number
        for number, mask in given.items()
        for n, centre in own.items()
        if np.linalg.norm(centre_of(mask) - centre) < SAME_DISC_MM
    ]
    if found.sacrum_in_view and any(shifts):
        return replace(found, warnings=(COUNTED_OTHERWISE,))
    return replace(found, sacrum_in_view=found.sacrum_in_view and bool(shifts))


def _with_vertebrae_numbered(labels: Image) -> Image:
    if sum(label < c.CANAL for label in boxes_by_label(labels.array)) != 1:
        return labels
    return on_grid(number_vertebrae(labels.reoriented()), labels.grid)


def _check_order(discs: list[Disc]) -> None:
    for lower, upper in zip(discs, discs[1:]):
        if (upper.frame.origin - lower.frame.origin) @ lower.frame.axes[:, 1] > 0:
            raise InputError(f"Disc {upper.number} lies below disc {lower.number}. Number them from the lowest up.")


def _warnings(discs: list[Disc], anchor: tuple[int, str] | None) -> list[str]:
    numbers = [disc.number for disc in discs]
    warnings = [] if anchor else [UNNAMED]
    if missed := sorted(set(range(1, max(numbers))) - set(numbers)):
        warnings.append(
            f"No disc was found at number {', '.join(map(str, missed))} from the lowest. Add it if it is there."
        )
    widths: Array = np.array([disc.planar.width_mm for disc in discs if disc.planar])
    if len(widths) and not WIDTHS_MM[0] < np.median(widths) < WIDTHS_MM[1]:
        warnings.append(f"The discs are {np.median(widths):.0f} mm wide, unlike adult lumbar ones. Check the scale.")
    return warnings
