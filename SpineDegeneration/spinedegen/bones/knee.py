"""A knee's three bones: their surfaces, its side, and each bone's pose and map."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.bones.atlas import Atlas, facing_axes
from spinedegen.bones.convention import BONES
from spinedegen.bones.segment import SMALLEST_MM3, largest_part
from spinedegen.bones.spherical import Pose, SphericalMap, cap_radii, directions, encode
from spinedegen.bones.surface import Surface
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.modelset import ModelSet

ATLAS = "atlas.npz"
# From the articular end, for a knee of the usual width: the map's centre, and the crop.
CENTRE_MM, CROP_MM = {"femur": 25.0, "tibia": 17.0}, {"femur": 47.0, "tibia": 29.0}
USUAL_WIDTH_MM = 76
FURTHEST_MM = 2.0  # the mean distance from the atlas, beyond which a bone is not what its label says
MOST_UNSEEN = 0.2


@dataclass(frozen=True, eq=False)
class Knee:
    side: str
    side_margin_mm: float  # how much better this side fits the atlas than the other
    surfaces: dict[str, Surface]
    maps: dict[str, SphericalMap]

    @property
    def relative_maps(self) -> Array:
        """What the classifier takes: (bones, 224, 224)."""
        return np.array([own.relative for own in self.maps.values()])


@cache
def load_atlases(models: ModelSet) -> dict[str, Atlas]:
    return {name: Atlas.from_arrays(models.arrays(ATLAS), name) for name in BONES}


def read_surfaces(labels: Image) -> dict[str, Surface]:
    surfaces = {}
    for name, label in BONES.items():
        mask = largest_part(labels.with_array(labels.array == label), name)
        if mask is None or np.count_nonzero(mask.array) * mask.grid.voxel_mm3 < SMALLEST_MM3[name] or mask.array.all():
            raise InputError(
                f"No whole {name} was found. The scan or segmentation must show one knee's femur (label 1), "
                "tibia (2) and patella (3)."
            )
        surfaces[name] = Surface.of(mask, labels.grid)
    return surfaces


def first_poses(points: dict[str, Array], *, mirrored: bool) -> dict[str, Pose]:
    """From the bones alone, so that neither the header's axes nor the knee's turn matter. The atlas is a left knee."""
    up = unit(points["femur"].mean(0) - points["tibia"].mean(0))
    for _ in range(2):
        ends = {name: _end(points[name], sign * up, CROP_MM[name]) for name, sign in (("femur", -1), ("tibia", 1))}
        up = unit(ends["femur"].mean(0) - ends["tibia"].mean(0))
    forward = points["patella"].mean(0) - ends["femur"].mean(0)
    forward = unit(forward - up * (forward @ up))
    left = np.cross(up, forward)
    scale = float(np.ptp(ends["femur"] @ left)) / USUAL_WIDTH_MM
    poses = {"patella": Pose(points["patella"].mean(0), facing_axes(left, -forward, mirrored=mirrored), scale)}
    for name, toward in (("femur", -up), ("tibia", up)):
        middle = ends[name].mean(0)
        centre = middle + toward * (np.percentile((ends[name] - middle) @ toward, 99) - CENTRE_MM[name] * scale)
        poses[name] = Pose(centre, facing_axes(left, toward, mirrored=mirrored), scale)
    return poses


def _end(points: Array, toward: Array, depth_mm: float) -> Array:
    along = points @ toward
    return points[along > np.percentile(along, 99) - depth_mm]


def register_knee(surfaces: dict[str, Surface], atlases: dict[str, Atlas]) -> tuple[str, float, dict[str, Pose]]:
    """The side is the one whose mirror image, or not, fits the atlas better."""
    points = {name: surface.some_points(9000) for name, surface in surfaces.items()}
    tried = {}
    for side in ("left", "right"):
        starts = first_poses(points, mirrored=side == "right")
        tried[side] = {name: atlases[name].register(points[name][:1200], starts[name], 10) for name in BONES}
    misfit = {side: sum(distance for _, distance in own.values()) for side, own in tried.items()}
    side = min(misfit, key=misfit.__getitem__)
    poses = {}
    for name in BONES:
        poses[name], distance = atlases[name].register(points[name], tried[side][name][0], 12)
        if not distance < FURTHEST_MM or not 0.6 < poses[name].scale < 1.5:
            raise InputError(
                f"The {name} does not have the shape or size of one. It is cut off, badly segmented, or no knee's."
            )
    return side, abs(misfit["left"] - misfit["right"]), poses


def encode_knee(labels: Image, atlases: dict[str, Atlas]) -> Knee:
    surfaces = read_surfaces(labels)
    side, margin, poses = register_knee(surfaces, atlases)
    maps = {name: encode(surfaces[name], poses[name], atlases[name].shaft_mm) for name in BONES}
    for name, atlas in atlases.items():
        # What the atlas expects, against what is there: this also finds a mask that ends inside the scan.
        own = maps[name]
        expected = np.kron(atlas.radii, np.ones((len(own.radii) // len(atlas.radii),) * 2))
        lost = ~own.seen | (own.radii / own.pose.scale < 0.72 * expected)
        area = expected**2 * np.hypot(*np.moveaxis(directions(), -1, 0)[1:])
        area *= expected < 0.97 * cap_radii(atlas.shaft_mm)
        if (share := np.average(lost, weights=area)) > MOST_UNSEEN:
            raise InputError(f"The {name} is cut off: {share:.0%} of its surface near the joint is missing.")
    return Knee(side, margin, surfaces, maps)
