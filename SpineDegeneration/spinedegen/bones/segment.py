"""From a knee MRI to its femur, tibia and patella."""

from collections import Counter

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, bounding_box
from spinedegen.bones import convention as c
from spinedegen.errors import InputError
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.images.resample import for_network, on_grid, resample
from spinedegen.modelset import ModelSet

NETWORK = "segmenter.onnx"
LARGEST_MM = np.array([420, 330, 330])  # wide enough to see that there are two knees
THICKEST_MM = 6.5
SURE, REGROW = 2.0, 4  # the log odds of a bone's core, and how many voxels the bone may reach beyond it
REACH = 28  # voxels from inside one bone, across the joint, into the next
TWO_KNEES = "There is more than one {}, as in a scan of both knees. Crop the scan to one knee."
LEAST_EDGE_CONTRAST = 6.0  # below this the outline is rough, which the classifier takes for osteophytes
TOO_FAINT = (
    "The femur and tibia stand out too little from the noise to outline them. "
    "Use another echo or sequence, or give a segmentation with --labels."
)
SMALLEST_MM3 = {"femur": 25_000, "tibia": 15_000, "patella": 3_000}


def segment(scan: Image, models: ModelSet) -> Image:
    """The bones on the scan's grid: each one's part at the joint, closed."""
    view = scan.reoriented()
    _check(view)
    axes = view.grid.axes if (view.grid.axes * SAGITTAL).sum(0).min() > 0.93 else SAGITTAL
    grid = Grid.around(view.grid.corners, axes, np.full(3, c.VOXEL_MM))
    volume = for_network(view, grid, view.intensity_range())
    box = bounding_box(ndimage.minimum_filter(volume[::4, ::4, ::4], 2) > 0.25)  # air needs no network
    box = tuple(slice(max(0, 4 * part.start - 8), 4 * part.stop + 4) for part in box)
    volume, grid = volume[box], grid[box]
    padded = np.pad(volume, [(0, -size % c.STRIDE) for size in volume.shape])
    scores = models.run(NETWORK, padded[None, None])[0][(slice(None), *map(slice, volume.shape))]

    leads = {name: _lead(scores, label) for name, label in c.BONES.items()}
    # A leak into muscle hangs on the bone by a thin or doubtful bridge, which the bone's core lacks.
    cores = _joint({name: ndimage.minimum_filter(lead > SURE, 3) for name, lead in leads.items()})
    labels = np.zeros(view.grid.shape, np.uint8)
    outlines = {}
    for name, mask in cores.items():
        core, lead, label = Image(mask, grid).cropped(8), leads[name], c.BONES[name]
        near = ndimage.maximum_filter(core.array, 2 * REGROW + 1) & (resample(Image(lead, grid), core.grid).array > 0)
        bone = core.with_array(ndimage.binary_dilation(core.array, iterations=2 * REGROW, mask=near))
        solid = ndimage.binary_fill_holes(ndimage.minimum_filter(ndimage.maximum_filter(bone.array, 3), 3))
        outlines[name] = bone.with_array(solid)
        own = resample(Image(lead, grid), bone.grid).array
        own = np.where(solid == (own > 0), own, np.where(solid, 2, -6))
        target = view.grid.box_around(bone.grid.corners)
        fine = resample(Image(ndimage.gaussian_filter(own, 0.5) + 6, bone.grid), view.grid[target], extend=True)
        labels[target][fine.array > 6] = label
    contrasts = (_edge_contrast(Image(volume, grid), outlines[name]) for name in ("tibia", "femur"))
    if len(outlines) == len(c.BONES) and not any(contrast > LEAST_EDGE_CONTRAST for contrast in contrasts):
        raise InputError(TOO_FAINT)
    return on_grid(Image(labels, view.grid), scan.grid)


def _edge_contrast(volume: Image, bone: Image) -> float:
    """How much steeper the signal is at a bone's surface than in its marrow."""
    slope = ndimage.gaussian_gradient_magnitude(resample(volume, bone.grid).array, 1)
    surface, marrow = (
        bone.array & ~ndimage.binary_erosion(bone.array, border_value=1),
        ndimage.minimum_filter(bone.array, 7),
    )
    return float(np.median(slope[surface]) / max(np.median(slope[marrow]), 1e-6)) if marrow.any() else 0.0


def _lead(scores: Array, label: int) -> Array:
    """The log odds of a class against the likeliest other."""
    others = [scores[n] for n in range(len(scores)) if n != label]
    return np.clip(scores[label] - np.maximum(np.maximum(others[0], others[1]), others[2]), -6, 6)


def _joint(masks: dict[str, Array]) -> dict[str, Array]:
    """The parts that make a knee: a femur on a tibia, and the patella in front. A muscle can be the largest part."""
    parts = {name: ndimage.label(mask)[0] for name, mask in masks.items()}
    femur, tibia = parts["femur"][:, :-REACH], parts["tibia"][:, REACH:]
    meeting = (femur > 0) & (tibia > 0)
    pairs = Counter(zip(femur[meeting].tolist(), tibia[meeting].tolist())).most_common()
    if not pairs:
        return {}
    (own_femur, own_tibia), contact = pairs[0]
    if any(f != own_femur and t != own_tibia and count > 0.4 * contact for (f, t), count in pairs):
        raise InputError(TWO_KNEES.format("femur"))
    found = {"femur": parts["femur"] == own_femur, "tibia": parts["tibia"] == own_tibia}
    ahead = parts["patella"][:, :, :-REACH][found["femur"][:, :, REACH:]]
    return found | ({"patella": parts["patella"] == np.bincount(ahead[ahead > 0]).argmax()} if ahead.any() else {})


def largest_part(mask: Image, name: str, margin: int = 3) -> Image | None:
    """Cut out with a margin. A second part nearly as large means a second knee."""
    if not mask.array.any():
        return None
    mask = mask.cropped(margin)
    parts = ndimage.label(mask.array)[0]
    sizes = np.bincount(parts.ravel())[1:] * mask.grid.voxel_mm3
    if len(sizes) > 1 and np.sort(sizes)[-2] > max(0.4 * sizes.max(), SMALLEST_MM3.get(name, np.inf)):
        raise InputError(TWO_KNEES.format(name))
    return mask.with_array(parts == sizes.argmax() + 1).cropped(margin)


def _check(view: Image) -> None:
    grid = view.grid
    view.acquisition.require_mri()
    if min(grid.shape) < 10 or grid.extent_mm.min() < 55 or grid.spacing.max() > THICKEST_MM:
        raise InputError(
            f"The scan has {min(grid.shape)} slice(s) over {grid.extent_mm.min():.0f} mm, too few for a knee's shape. "
            f"It must cover the whole joint with slices at most {THICKEST_MM} mm apart."
        )
    if (grid.extent_mm > LARGEST_MM).any():
        raise InputError(f"The scan spans {grid.extent_mm.max():.0f} mm, far more than a knee. Crop it to one knee.")
