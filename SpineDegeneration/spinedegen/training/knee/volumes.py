"""Label maps as left knees on one grid around the joint, for the image synthesiser."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.bones import convention as c
from spinedegen.images.image import SAGITTAL, Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import NEAREST, for_network, resample
from spinedegen.images.segmentation import read_labels
from spinedegen.training.cache import save_arrays
from spinedegen.training.knee.dataset import Case
from spinedegen.training.parallel import map_cases

SHAPE, JOINT = (128, 160, 144), np.array([64, 88, 78])
SPL_TIBIA, SPL_FIBULA = 96, 97


def joint_grid(labels: Image, tibia: int, right: bool) -> Grid:
    points = labels.grid.to_world(np.argwhere(labels.array[::2, ::2, ::2] == tibia) * 2)
    plateau = points[points[:, 2] > np.percentile(points[:, 2], 99) - 14]
    steps = SAGITTAL * [-1 if right else 1, 1, 1] * c.VOXEL_MM
    return Grid.from_axes(SHAPE, steps, plateau.mean(0) + [0, 0, 8] - steps @ JOINT)


def read_volume(case: Case) -> tuple[Array, Array | None]:
    """The mean of a knee's views, and its image if it has one."""
    views = [case.read(view) for view in range(len(case.labels))]
    grid = joint_grid(views[0], c.BONES["tibia"], case.side == "right")
    seen = [resample(view.with_array(np.ones_like(view.array)), grid, NEAREST).array for view in views]
    labels, best = np.zeros(SHAPE, np.uint8), np.full(SHAPE, 0.45, np.float32)
    for label in range(1, c.MENISCI + 1):
        share = np.zeros(SHAPE, np.float32)
        for view in views:
            if (mask := view.array == label).any():
                part = view.with_array(mask).cropped(2)
                box = grid.box_around(part.grid.corners)
                share[box] += resample(part, grid[box]).array
        share = ndimage.gaussian_filter(share / np.maximum(sum(seen), 1), 0.7 if label <= 3 else 0.3)
        labels[share > best] = label
        best = np.maximum(best, share)
    if case.image:
        scan = read_image(case.image).reoriented()
        return labels, np.round(for_network(scan, grid, scan.intensity_range()) * 255).astype(np.uint8)
    _extend_shaft(labels, c.BONES["femur"])
    _extend_shaft(labels[:, ::-1], c.BONES["tibia"])
    return labels, None


def _extend_shaft(labels: Array, bone: int) -> None:
    """Carry a shaft on from where the scan or its labels end, up to the first row."""
    areas = (labels == bone).sum((0, 2))
    last = int(np.flatnonzero((areas[:-8] > 0.6 * areas[8:]) & (areas[:-8] > 200))[0]) + 3
    above = labels[:, :last]
    above[above == bone] = 0
    above[np.broadcast_to(labels[:, last : last + 1] == bone, above.shape)] = bone


def read_surroundings(path: Path) -> Array:
    """The SPL knee atlas, for its muscles, tendons, vessels and fibula."""
    atlas = read_labels(path)
    tibia, fibula = (atlas.grid.to_world(np.argwhere(atlas.array == n).mean(0)) for n in (SPL_TIBIA, SPL_FIBULA))
    inner = atlas[3:-3, 3:-3, 3:-3]
    return resample(inner, joint_grid(atlas, SPL_TIBIA, fibula[0] < tibia[0]), NEAREST, extend=True).array


def prepare(cases: list[Case], atlas: Path | None, folds: dict[str, int], path: Path) -> None:
    read = map_cases(read_volume, cases)
    images = [image for _, image in read if image is not None]
    save_arrays(
        path,
        labels=np.array([labels for labels, _ in read]),
        images=np.array(images, np.uint8).reshape(-1, *SHAPE),
        has_image=np.array([image is not None for _, image in read]),
        fold=np.array([folds[case.subject] for case in cases]),
        surroundings=read_surroundings(atlas) if atlas else np.zeros(SHAPE, np.uint8),
        joint=JOINT,
    )
