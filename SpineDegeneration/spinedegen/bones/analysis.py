"""The whole knee analysis, as the command line, Python and Slicer call it."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinedegen.bones import classifier
from spinedegen.bones.convention import BONES
from spinedegen.bones.knee import encode_knee, load_atlases
from spinedegen.bones.result import KneeResult
from spinedegen.bones.segment import NETWORK, segment
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import on_grid
from spinedegen.images.segmentation import labels_for, read_labels
from spinedegen.modelset import ModelSet
from spinedegen.progress import Progress, silent
from spinedegen.reports.folder import SEGMENTATION
from spinedegen.reports.tidy import read_result

MAPS = "spherical_maps.npz"
LEAST_SIDE_MARGIN_MM = 0.4
TESTED_SPACING_MM = 2.0
OTHER_SEGMENTER = (
    "The earlier visit was analysed with another segmenter. If its outline was automatic, "
    "part of the change may come from that: analyse the earlier scan again."
)


def analyze(
    scan: Image | Path | str | None = None,
    labels: Image | Path | str | None = None,
    *,
    series: str | None = None,
    earlier: Path | str | None = None,
    models: Path | str | None = None,
    progress: Progress = silent,
) -> KneeResult:
    """Estimate osteoarthritis from a knee MRI or its bone segmentation.

    `earlier` is the result folder of the same knee's earlier visit.
    """
    model_set = ModelSet.load("knee", models)
    if scan is not None and not isinstance(scan, Image):
        scan = read_image(scan, series=series, want="knee")
    if labels is not None:
        labels = labels if isinstance(labels, Image) else read_labels(labels, label_named)
    elif scan is None:
        raise InputError("Give a knee MRI, or its segmentation with --labels.")
    else:
        progress(0.1, "Segmenting")
        labels = segment(scan, model_set)
    progress(0.7, "Encoding the bones")
    result = measure(labels, model_set)
    if scan is not None:
        result = replace(result, scan=scan, labels=labels_for(result.labels, scan))
    return result if earlier is None else with_earlier(result, Path(earlier))


def label_named(name: str) -> int | None:
    """A segment's label by its name. Cartilage and menisci get one that is no bone's."""
    return BONES.get(name.strip().lower()) or (255 if any(w in name.lower() for w in ("cartilage", "menisc")) else None)


def measure(labels: Image, models: ModelSet) -> KneeResult:
    """From a label map, automatic or edited."""
    view = labels.reoriented()
    view = view.with_array(view.array * (view.array <= max(BONES.values())))
    knee = encode_knee(view, load_atlases(models))
    if knee.side_margin_mm < LEAST_SIDE_MARGIN_MM:
        raise InputError("The bones fit a left and a right knee about equally. Check the segmentation.")
    maps = knee.relative_maps
    risks = {
        years: classifier.estimate(maps, models, classifier.incidence_name(years)).probability
        for years in range(1, 9)
        if f"{classifier.incidence_name(years)}.npz" in models
    }
    warnings = []
    if (spacing := labels.grid.spacing.max()) > TESTED_SPACING_MM:
        warnings.append(
            f"The slices are {spacing:.1f} mm apart. Osteophytes may be missed: up to 1.5 mm was validated."
        )
    healthy = models.arrays(f"{classifier.DIAGNOSIS}.npz")["healthy_mean"]
    estimate = classifier.estimate(maps, models)
    return KneeResult(
        None,
        on_grid(view, labels.grid),
        knee.side,
        knee.maps,
        estimate,
        healthy,
        models,
        risks,
        warnings=tuple(warnings),
    )


def with_earlier(result: KneeResult, folder: Path) -> KneeResult:
    content = read_result(folder)
    if content.get("analysis") != "knee" or content["side"] != result.side:
        raise InputError(f"{folder} is not the result of a {result.side} knee.")
    if content["models"] != result.models.versions:  # its maps and score would not be comparable
        again = measure(read_labels(folder / SEGMENTATION, label_named), result.models)
        other_segmenter = content["models"].get(NETWORK) != result.models.versions.get(NETWORK)
        return replace(
            result,
            earlier={bone: own.seen_radii for bone, own in again.maps.items()},
            earlier_shape_score=again.estimate.shape_score,
            warnings=result.warnings + (OTHER_SEGMENTER,) * other_segmenter,
        )
    try:
        with np.load(folder / MAPS) as stored:
            radii = {bone: stored[f"{bone}_radii_mm"] for bone in BONES}
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / MAPS} is damaged.") from error
    return replace(result, earlier=radii, earlier_shape_score=content["shape_score"])
