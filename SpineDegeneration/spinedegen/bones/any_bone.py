"""The spherical map of any segmented bone, registered to a reference of the user's choice."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from spinedegen.bones import classifier
from spinedegen.bones.atlas import NO_SHAFT, Atlas, facing_axes
from spinedegen.bones.segment import largest_part
from spinedegen.bones.spherical import Pose, SphericalMap, encode
from spinedegen.bones.surface import Surface
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.segmentation import read_labels
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import envelope

UP = facing_axes(np.array([1.0, 0, 0]), np.array([0, 0, 1.0]))
ARCH_MM = 6  # a ball of this radius fits in a vertebral body but not in its pedicles
MOST_UNSEEN = 0.2


@dataclass(frozen=True, eq=False)
class BoneResult:
    encoded: SphericalMap
    distance_mm: float  # the mean from the reference, after registration
    estimate: classifier.Estimate | None
    models: ModelSet | None

    def to_dict(self) -> dict[str, Any]:
        missing = (
            {} if self.estimate else {"probability": "No model was given. Train one with `spinedegen train maps`."}
        )
        return envelope("encode", self.models.versions if self.models else {}, [], missing) | {
            "measurements": {
                "distance_from_reference_mm": self.distance_mm,
                "size_over_reference": self.encoded.pose.scale,
                "share_in_view": float(self.encoded.seen.mean()),
                "probability": self.estimate and self.estimate.probability,
                "shape_score": self.estimate and self.estimate.shape_score,
            }
        }

    def summary(self) -> list[dict[str, Any]]:
        return [{"Measurement": k.replace("_", " "), "Value": v} for k, v in self.to_dict()["measurements"].items()]


def encode_bone(
    labels: Image | Path | str,
    label: int,
    reference: Image | Path | str,
    reference_label: int,
    *,
    vertebral_body: bool = False,
    models: Path | str | None = None,
) -> BoneResult:
    """The middle of the map looks toward the head. `vertebral_body` takes the arch off both bones."""
    own, other = (_surface(image, n, vertebral_body) for image, n in ((labels, label), (reference, reference_label)))
    atlas = Atlas.of(other, _start(other))
    pose, distance = atlas.register(own.some_points(4000), _start(own), 30)
    encoded = encode(own, pose, NO_SHAFT)
    if (unseen := 1 - encoded.seen.mean()) > MOST_UNSEEN:
        raise InputError(f"The scan cuts label {label} off: {unseen:.0%} of its map is missing.")
    model_set = ModelSet.load("maps", models) if models else None
    return BoneResult(
        encoded,
        distance * pose.scale,
        classifier.estimate(encoded.relative[None], model_set) if model_set else None,
        model_set,
    )


def _surface(source: Image | Path | str, label: int, vertebral_body: bool) -> Surface:
    labels = (source if isinstance(source, Image) else read_labels(source)).reoriented()
    mask = largest_part(labels.with_array(labels.array == label), "bone")
    if mask is not None and vertebral_body:
        core = largest_part(
            mask.with_array(ndimage.distance_transform_edt(mask.array, mask.grid.spacing) > ARCH_MM), "body", 1000
        )
        mask = core and mask.with_array(
            mask.array & (ndimage.distance_transform_edt(~core.array, mask.grid.spacing) < 2 * ARCH_MM)
        )
    if (
        mask is None
        or min(labels.grid.shape) < 4
        or np.count_nonzero(mask.array) * mask.grid.voxel_mm3 < 200
        or mask.array.all()
    ):
        raise InputError(f"Label {label} is missing, or is too small or flat to have a 3D shape.")
    return Surface.of(mask, labels.grid)


def _start(surface: Surface) -> Pose:
    return Pose(surface.field.grid.to_world(np.array(ndimage.center_of_mass(surface.field.array))), UP, 1.0)
