"""Every disc's shape and signal features, from a scan and a label map."""

from dataclasses import replace

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs import active_shape, grading
from spinedegen.discs import convention as c
from spinedegen.discs.labels import centre_of, disc_masks
from spinedegen.discs.preprocess import Column, correct_column
from spinedegen.discs.result import GRADE, MIXTURE, PLANAR, Disc
from spinedegen.discs.section import Frame, cut_off, disc_frame, measure_section
from spinedegen.discs.shape_model import ShapeModel
from spinedegen.discs.signal import Fluid, disc_histogram, find_fluid, fit_mixture, nucleus_signal
from spinedegen.discs.stack import sagittal_axes
from spinedegen.errors import NotMeasurable
from spinedegen.images.image import Image

SHAPE = ("volume_mm3", "shape_modes", "share_in_view")
SIGNAL = (*MIXTURE, "signal_to_csf", *GRADE)
LEAST_IN_VIEW = 0.12
LEAST_BREADTH = 1.1  # side to side over front to back; a whole disc has about 1.3
CANAL_REACH_MM = np.array([14, 8, 32])


def frames_of(masks: dict[int, Image], scan: Image, tissue: Image) -> dict[int, Frame]:
    """The midline is the disc's own middle or, where the scan cuts its side off, the canal's."""
    axes, frames = sagittal_axes(scan.grid), {}
    for number, mask in masks.items():
        midline = None
        if scan.grid.shape[0] > 1 and cut_off(mask, scan)[0].any():
            near = tissue[tissue.grid.box_around(centre_of(mask)[None], CANAL_REACH_MM)]
            if (canal := near.array == c.CANAL).any():
                midline = centre_of(near.with_array(canal))
        frames[number] = disc_frame(mask, axes, midline)
    return frames


def measure_discs(scan: Image, labels: Image, tissue: Image, arrays: dict[str, Array]) -> list[Disc]:
    """The discs of `labels`, not yet named or graded. The canal is taken from `tissue`."""
    masks = disc_masks(labels)
    frames = frames_of(masks, scan, tissue)
    model = ShapeModel.from_arrays(arrays)
    discs = [_with_shape(Disc(n, frames[n]), mask, scan, model) for n, mask in masks.items()]
    column = correct_column(scan, list(frames.values()), scan.intensity_range()[0])
    try:
        fluid = find_fluid(column, tissue, list(frames.values()), scan.acquisition.echo_time_ms)
    except NotMeasurable as reason:
        return [_without(disc, SIGNAL, reason) for disc in discs]
    return [_with_signal(disc, masks[disc.number], column, fluid, arrays["reference"]) for disc in discs]


def _without(disc: Disc, names: tuple[str, ...], reason: Exception | str) -> Disc:
    return replace(disc, reasons={**dict.fromkeys(names, str(reason)), **disc.reasons})


def _with_shape(disc: Disc, mask: Image, scan: Image, model: ShapeModel) -> Disc:
    cut = cut_off(mask, scan)
    try:
        if cut[1:].any():
            raise NotMeasurable("The edge of the scan cuts through this disc.")
        planar = measure_section(mask, disc.frame)
    except NotMeasurable as reason:
        return _without(disc, (*PLANAR, *SHAPE, *SIGNAL), reason)
    disc = replace(disc, planar=planar)
    if scan.grid.shape[0] == 1:
        return _without(disc, SHAPE, "A single slice has no 3D shape.")
    if cut.any():
        disc = _without(disc, ("volume_mm3",), "The scan does not cover this disc from side to side.")
    elif mask.array.any((1, 2)).sum() * mask.grid.spacing[0] < LEAST_BREADTH * planar.width_mm:
        disc = _without(disc, ("volume_mm3",), "The segmentation stops short of this disc's sides.")
    else:
        disc = replace(disc, volume_mm3=np.count_nonzero(mask.array) * mask.grid.voxel_mm3)
    start = active_shape.start_at(model, disc.frame, planar.width_mm)
    mesh = active_shape.fit(model, start, active_shape.mask_search(mask), scan.grid, 1.0).mesh(model)
    share = float(active_shape.in_view(scan.grid, mesh.points).mean())
    if share < LEAST_IN_VIEW:
        return _without(disc, SHAPE, "Too little of this disc is in view to fit the shape model.")
    return replace(disc, mesh=mesh, shape_weights=model.project(mesh.points), share_in_view=share)


def _with_signal(disc: Disc, mask: Image, column: Column, fluid: Fluid, reference: Array) -> Disc:
    if disc.planar is None:
        return disc
    level = fluid.level_at(disc.frame.origin)
    nucleus = nucleus_signal(column, disc.frame, disc.planar.width_mm, disc.planar.height_mm)
    disc = replace(disc, signal_to_csf=nucleus / level, crop=grading.crop(column.image, mask, disc.frame, level))
    try:
        histogram = disc_histogram(column, mask, reference)
    except NotMeasurable as reason:
        return _without(disc, MIXTURE, reason)
    return replace(disc, histogram=histogram, mixture=fit_mixture(histogram))


def grading_inputs(discs: list[Disc]) -> tuple[list[Disc], Array, Array]:
    """The discs that can be graded, their crops, and the measurements that the grade uses."""
    usable = [disc for disc in discs if disc.crop is not None]
    measured = [[d.signal_to_csf, d.planar.height_mm / 10] for d in usable if d.planar]
    return usable, np.array([disc.crop for disc in usable]), np.array(measured)
