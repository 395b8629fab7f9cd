"""Every accuracy figure for radiographs, and a sheet of overlays for films without labels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.read import read_image
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import osteophytes
from spinedegen.radiographs.analysis import analyze, measure
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.report import annotated
from spinedegen.radiographs.result import XrayResult
from spinedegen.radiographs.syndesmophytes import FLAGGED
from spinedegen.reports import page
from spinedegen.stats.agreement import compare
from spinedegen.stats.metrics import with_interval
from spinedegen.training.evaluation import Evaluation
from spinedegen.training.parallel import map_cases
from spinedegen.training.run import models_for, unseen
from spinedegen.training.xray.dataset import Case, read_cases
from spinedegen.training.xray.films import snap_contour
from spinedegen.training.xray.spurs import paint_spur

ANGLES = (
    "c2_c7_lordosis_deg",
    "c7_slope_deg",
    "t1_slope_deg",
    "t4_t12_kyphosis_deg",
    "l1_s1_lordosis_deg",
    "sacral_slope_deg",
)
PAINTED = (0.1, 0.2, 0.3)
STATISTICS: dict[str, Callable[..., float]] = {"Median": np.median, "RMSE": lambda errors: np.sqrt(np.mean(errors**2))}
Scores = dict[str, list]


def evaluate(data: Path, sets: Path | None, models: Path | None, repeats: int) -> Evaluation:
    cases = [case for case in read_cases(data, sets)[0] if not case.negative and not case.boxes]
    cases = unseen(cases, "xray", models)
    folders, warnings = models_for(cases, "xray", models)
    result = Evaluation("xray", ModelSet.load("xray", models).versions, warnings)
    gathered: dict[tuple[str, str], list] = defaultdict(list)
    for case, (scores, picture) in zip(cases, map_cases(score, cases, folders)):
        result.pictures.append(picture)
        for figure, own in scores.items():
            gathered[case.set_name, figure] += [(case.subject, value) for value in own]
    for (name, figure), pairs in sorted(gathered.items(), key=lambda item: item[0][0]):
        if not pairs:
            continue
        subjects, values = map(np.array, zip(*pairs))
        if values.ndim == 2:  # the reference, then ours
            if len(values) > 2:
                result.tables.setdefault(f"Agreement with the reference, {name}", []).append(
                    compare(values).to_row(figure)
                )
            figure, values = f"RMSE, {figure}", values[:, 1] - values[:, 0]
        result.add(
            name,
            figure,
            with_interval(STATISTICS.get(figure.split()[0].strip(","), np.mean), subjects, values.astype(float)),
        )
    return result


def _try(image: Image, folder: Path) -> XrayResult | None:
    try:
        return analyze(image, models=folder)
    except InputError:
        return None


def score(case: Case, folder: Path) -> tuple[Scores, page.Html]:
    image = read_image(case.image)
    found = _try(image, folder)
    scores: Scores = defaultdict(list, {"Films measured": [found is not None]})
    if case.marks.points:
        _against_labels(scores, found, measure(image, case.marks, ModelSet.load("xray", folder), with_shapes=False))
    if found is None:
        return scores, page.figure(page.Html(""), f"{case.image.name}: refused")
    scores["Films with a warning about levels"] = [any("levels" in warning for warning in found.warnings)]
    margin = image.grid.shape[2] // 100
    changes = {"mirrored": image.with_array(image.array[:, :, ::-1]), "cropped by 1%": image[:, margin:, margin:]}
    for change, changed in changes.items() if case.marks.points else ():
        if again := _try(changed, folder):
            pairs = [(found.measurements[name], again.measurements[name]) for name in ANGLES]
            scores[f"Angles within 1° when {change}"] = [
                abs(a - b) < 1 for a, b in pairs if a is not None and b is not None
            ]
    if case.marks.points:
        healthy = [v for v in found.vertebrae if not case.new_bone.get(v.level)]
        scores["Untouched vertebrae: mean index as measured"] = [
            v.osteophytes.larger.ori for v in healthy if v.osteophytes
        ]
        scores["Untouched vertebrae: index under 0.05"] = [v.ori < 0.05 for v in healthy if v.ori is not None]
        scores["Untouched cervical vertebrae flagged"] = [v.shape.membership >= FLAGGED for v in healthy if v.shape]
        scores["Untouched vertebrae: share with an index"] = [
            v.ori is not None for v in healthy if v.level in osteophytes.LEVELS
        ]
        _painted(scores, case, image, folder)
    return scores, page.figure(annotated(found, Film.of(image), 360), " ".join([case.image.name, *found.warnings]))


def _against_labels(scores: Scores, found: XrayResult | None, reference: XrayResult) -> None:
    truth, ours = reference.spine.points, found.spine.points if found else {}
    errors: dict[str, list[float]] = defaultdict(list)
    for level in truth.keys() & ours.keys():
        for front, _, back in (an.SUPERIOR, an.INFERIOR):
            if {front, back} <= truth[level].keys() & ours[level].keys():
                length = np.linalg.norm(truth[level][front] - truth[level][back])
                errors[level] += [
                    float(np.linalg.norm(ours[level][n] - truth[level][n]) / length) for n in (front, back)
                ]
    scores["Median corner error, share of the endplate"] = [error for own in errors.values() for error in own]
    regions = [region for region in (an.CERVICAL, an.LUMBAR) if all(level in truth for level in region)]
    right = [np.mean(errors[level]) < 0.4 for region in regions for level in region if errors[level]]
    scores["Films with right cervical and lumbar levels"] = (
        [all(right) and len(right) >= 5 * len(regions)] if regions else []
    )
    for name in ANGLES:
        if (expected := reference.measurements[name]) is not None:
            value = found and found.measurements[name]
            scores[f"Films with {name}"] = [value is not None]
            scores[name] = [] if value is None else [(expected, value)]
    if found is None:
        return
    slips = {row["level"]: row["slip_percent"] for row in reference.segments}
    scores["slip_percent"] = [
        (slips[r["level"]], r["slip_percent"]) for r in found.segments if r["level"] in slips and r["level"][0] != "T"
    ]
    for level, name in (("C2", an.CENTROID), ("C1", an.TUBERCLE)):
        if all(name in own.get(level, {}) and an.CORNERS[1] in own.get("C7", {}) for own in (truth, ours)):
            length = np.linalg.norm(truth["C7"][an.CORNERS[0]] - truth["C7"][an.CORNERS[1]])
            spines = (replace(result.spine, mm_per_pixel=float(1 / length)) for result in (reference, found))
            scores[f"{level}-C7 SVA, share of C7's endplate"] = [
                tuple(s.sva_mm(s.point(level, name), "C7") for s in spines)
            ]


def _painted(scores: Scores, case: Case, image: Image, folder: Path) -> None:
    film = Film.of(image)
    quads = {level: an.corners_of(level, case.marks.points.get(level, {})) for level in osteophytes.LEVELS}
    widths = {
        k: osteophytes.measure_osteophytes(q, snap_contour(film, q)).width for k, q in quads.items() if q is not None
    }
    for size in PAINTED:
        array = film.array.copy()
        for level, width in widths.items():
            corners = quads[level]
            assert corners is not None
            paint_spur(array, corners, size * width, lower=level not in ("C4", "L2", "L4"))
        found = _try(image.with_array(array[None]), folder)
        for vertebra in found.vertebrae if found else []:
            scores["Painted spurs: share with an index"] += [vertebra.ori is not None] * (vertebra.level in widths)
            if vertebra.level in widths and vertebra.ori is not None:
                scores["Painted spurs: mean absolute error of the index"].append(abs(vertebra.ori - size))
                if vertebra.shape:
                    scores[f"Painted spurs of {size}: mean membership"].append(vertebra.shape.membership)
