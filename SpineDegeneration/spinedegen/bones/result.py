"""What a bone analysis gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.bones.classifier import MAP_SIZE, Estimate
from spinedegen.bones.convention import BONES
from spinedegen.bones.spherical import SphericalMap, shrunk
from spinedegen.images.image import Image
from spinedegen.images.segmentation import Segment
from spinedegen.meshes import Mesh
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import envelope

SEGMENTS = [
    Segment(BONES["femur"], "Femur", (0.93, 0.84, 0.62), ("71341001", "Femur")),
    Segment(BONES["tibia"], "Tibia", (0.62, 0.80, 0.93), ("12611008", "Tibia")),
    Segment(BONES["patella"], "Patella", (0.72, 0.90, 0.65), ("64234005", "Patella")),
]
# What can be painted on a bone: its words, and the value at which the colours are full.
PAINTS = {
    "drivers": ("What drove the estimate: red speaks for osteoarthritis, blue against", 1.0),
    "distance_mm": ("Distance from the healthy mean: red is outside it, full at 3 mm", 3.0),
    "change_mm": ("Change since the earlier visit: red has grown, full at 2 mm", 2.0),
}
NO_INCIDENCE = "No incidence model is shipped. Train one on a cohort with grades over time."


@dataclass(frozen=True, eq=False)
class KneeResult:
    scan: Image | None
    labels: Image
    side: str
    maps: dict[str, SphericalMap]
    estimate: Estimate
    healthy_mean: Array
    models: ModelSet
    incidence: dict[int, float] = field(default_factory=dict)  # by years ahead
    earlier: dict[str, Array] | None = None  # an earlier visit's radii, NaN where unseen
    earlier_shape_score: float | None = None
    warnings: tuple[str, ...] = ()

    def paints(self, bone: str) -> dict[str, Array]:
        own, n = self.maps[bone], list(self.maps).index(bone)
        drivers = ndimage.gaussian_filter(self.estimate.drivers, self.estimate.drivers.shape[-1] / 40, axes=(1, 2))
        paints = {
            "drivers": drivers[n] / max(float(np.percentile(abs(drivers), 99.5)), 1e-12),
            "distance_mm": (shrunk(own.relative, MAP_SIZE) - self.healthy_mean[n]) * own.pose.scale,
        }
        if self.earlier:
            paints["change_mm"] = shrunk(
                np.where(own.seen & own.on_bone, own.radii, np.nan) - self.earlier[bone], MAP_SIZE
            )
        return {name: np.nan_to_num(values) for name, values in paints.items()}

    def mesh(self, bone: str) -> Mesh:
        return self.maps[bone].to_mesh(self.paints(bone), MAP_SIZE)

    def to_dict(self) -> dict[str, Any]:
        missing = {} if self.incidence else {"incidence_risk": NO_INCIDENCE}
        before = self.earlier_shape_score
        return {
            **envelope("knee", self.models.versions, self.warnings, missing),
            "series": self.scan and self.scan.acquisition.series,
            "side": self.side,
            "oa_probability": self.estimate.probability,
            "shape_score": self.estimate.shape_score,
            "incidence_risk": {str(years): risk for years, risk in self.incidence.items()} or None,
            **({} if before is None else {"shape_score_change": self.estimate.shape_score - before}),
        }

    def summary(self) -> list[dict[str, Any]]:
        content = self.to_dict()
        values = {
            "Side": self.side,
            "P(Kellgren-Lawrence 2+)": self.estimate.probability,
            "Shape score": self.estimate.shape_score,
        }
        values |= {"Change of the shape score": content["shape_score_change"]} if self.earlier else {}
        values |= {f"Risk in {years} year(s)": risk for years, risk in self.incidence.items()}
        return [{"Measurement": name, "Value": value} for name, value in values.items()]
