"""Building the shape model, its grey-level profiles and the reference histogram."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs import active_shape, shape_model
from spinedegen.discs.features import frames_of
from spinedegen.discs.labels import disc_masks
from spinedegen.discs.preprocess import correct_column
from spinedegen.discs.section import Frame, cut_off, measure_section
from spinedegen.discs.shape_model import ShapeModel
from spinedegen.errors import InputError, NotMeasurable
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import on_grid
from spinedegen.images.segmentation import read_labels
from spinedegen.meshes import Mesh
from spinedegen.training.discs.dataset import Case

LUMBAR_DISCS = 6
BEND_MM = np.array([35.0, 2.5, 8.0])  # a departure seen in the middle slices carries on to the disc's sides


@dataclass(frozen=True, eq=False)
class Example:
    subject: str
    mask: Image
    frame: Frame
    width_mm: float
    view: Grid
    image: Image | None
    whole: Array | None  # its corresponding points, if the scan covers it


def read_examples(case: Case) -> tuple[list[Example], Array | None]:
    """A labelled case's lumbar discs and, if it has an image, its column's quantiles."""
    assert case.labels is not None
    labels = read_labels(case.labels).reoriented()
    scan = case.read().reoriented() if case.image else None
    labels = on_grid(labels, scan.grid) if scan else labels
    masks = disc_masks(labels)
    frames = frames_of(masks, labels, labels)
    column = correct_column(scan, list(frames.values()), scan.intensity_range()[0]) if scan else None
    examples = []
    for number, mask in masks.items():
        # A label file without an image is cropped to its discs, so it cuts none.
        cut = cut_off(mask, labels) & (scan is not None)
        if number > LUMBAR_DISCS or cut[1:].any() or not case.exact_spacing:
            continue
        try:
            width = measure_section(mask, frames[number]).width_mm
        except NotMeasurable:
            continue
        whole = None if cut.any() else shape_model.corresponding_points(mask, frames[number])
        examples.append(
            Example(case.subject, mask, frames[number], width, labels.grid, column.image if column else None, whole)
        )
    return examples, 100 * column.quantiles / column.quantiles[-1] if column else None


def build_arrays(examples: list[Example], quantiles: list[Array]) -> dict[str, Array]:
    """The model of the whole discs, widened twice with free fits to the discs that are cut off."""
    whole = [example.whole for example in examples if example.whole is not None]
    if len(whole) < 20:
        raise InputError(f"The shape model needs 20 whole labelled discs, and the data has {len(whole)}.")
    shapes = np.array(whole)
    for _ in range(2):
        model = shape_model.build(shapes)
        shapes = np.array(whole + [_free_fit(model, e) for e in examples if e.whole is None])
    model = shape_model.build(shapes)
    return {
        "mean": model.mean,
        "modes": model.modes.astype(np.float32),
        "population": np.array([model.project(shape)[:3] for shape in shapes], np.float16),
        "reference": np.mean(quantiles, 0),
        **_profile_models(model, [example for example in examples if example.image]),
    }


def fitted(model: ShapeModel, example: Example) -> active_shape.Fit:
    start = active_shape.start_at(model, example.frame, example.width_mm)
    return active_shape.fit(model, start, active_shape.mask_search(example.mask), example.view, 1.0)


def _free_fit(model: ShapeModel, example: Example) -> Array:
    """The constrained fit, then bent smoothly onto the mask, in the disc's frame."""
    fit = fitted(model, example)
    points, search = fit.mesh(model).points, active_shape.mask_search(example.mask)
    plain = model.mean / BEND_MM
    kernel = np.exp(-0.5 * ((plain[:, None] - plain) ** 2).sum(2))
    for _ in range(2):
        normals = Mesh(points, shape_model.FACES).normals
        offsets, certainty = search(points, normals)
        seen = (certainty > 0) & active_shape.in_view(example.view, points)
        weights = np.linalg.solve(kernel[seen][:, seen] + 0.5 * np.eye(seen.sum()), offsets[seen])
        points = points + normals * (kernel[:, seen] @ weights)[:, None]
    return (points - fit.frame.origin) @ fit.frame.axes


def _profile_models(model: ShapeModel, examples: list[Example]) -> dict[str, Array]:
    windows, groups = [], []
    for example in examples:
        assert example.image is not None
        mesh = fitted(model, example).mesh(model)
        offsets, certainty = active_shape.mask_search(example.mask)(mesh.points, mesh.normals)
        seen = (certainty > 0) & active_shape.in_view(example.view, mesh.points)
        border = mesh.points + mesh.normals * offsets[:, None]
        steps, found = active_shape.profiles(example.image, border[seen], mesh.normals[seen], 4)
        windows.append(found)
        groups.append(active_shape.PROFILE_GROUPS[seen])
    every, group = np.concatenate(windows), np.concatenate(groups)
    arrays = {}
    for name, where in (("border", abs(steps) <= 0.5), ("elsewhere", abs(steps) >= 1.5)):
        parts = [
            every[group == n][:, where].reshape(-1, every.shape[2]) for n in np.unique(active_shape.PROFILE_GROUPS)
        ]
        arrays[f"{name}_mean"] = np.array([part.mean(0) for part in parts])
        arrays[f"{name}_precision"] = np.linalg.inv([np.cov(p.T) + 2e-3 * np.eye(p.shape[1]) for p in parts])
    return arrays
