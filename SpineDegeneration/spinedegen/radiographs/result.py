"""What a radiograph analysis gives."""

from dataclasses import dataclass, field
from typing import Any

from spinedegen.arrays import Array
from spinedegen.images.image import Image
from spinedegen.modelset import ModelSet
from spinedegen.radiographs.balance import MEASUREMENTS, Spine
from spinedegen.radiographs.landmark_files import Marks
from spinedegen.radiographs.locate import Findings
from spinedegen.radiographs.osteophytes import Osteophytes, Spur
from spinedegen.radiographs.syndesmophytes import FLAGGED, HEALTHY_WORDS, NEW_BONE_WORDS, CornerShape, word
from spinedegen.reports.folder import envelope


@dataclass(frozen=True, eq=False)
class Vertebra:
    level: str
    confidence: float | None  # None where the user placed it
    implants: list[str]
    osteophytes: Osteophytes | None = None
    least_ori: float = 0.0  # the index's error on healthy vertebrae
    width_mm: float | None = None
    shape: CornerShape | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    @property
    def ori(self) -> float | None:
        return self._beyond_error(self.osteophytes.larger) if self.osteophytes else None

    @property
    def finding(self) -> str | None:
        if self.shape and self.ori and self.shape.membership < FLAGGED:
            return "new bone at a corner by the index, not by the angles"
        return self.shape.finding if self.shape else None

    def _beyond_error(self, spur: Spur) -> float:
        return spur.ori if spur.ori > self.least_ori else 0.0

    def to_dict(self) -> dict[str, Any]:
        own, shape = self.osteophytes, self.shape
        longest = own and max(own.superior, own.inferior, key=lambda spur: spur.length)
        spur = longest if longest and longest.length > 1.5 * self.least_ori else None
        angles = {name: angle for name, (_, angle) in shape.angles.items()} if shape else {}
        return {
            "level": self.level,
            "confidence": self.confidence,
            "ori": self.ori,
            "ori_superior": own and self._beyond_error(own.superior),
            "ori_inferior": own and self._beyond_error(own.inferior),
            "ori_measured": own and own.larger.ori,
            "osteophyte_found": own and bool(self.ori),
            "walraevens_index": own and (spur.walraevens if spur else 0.0),
            "width_mm": self.width_mm,
            "spur_direction_deg": spur and spur.direction_deg,
            "spur_direction": spur and ("along the spine" if spur.direction_deg > 45 else "outward"),
            "shape_key": shape and shape.description.key,
            "alpha_deg": angles.get("alpha"),
            "beta_deg": angles.get("beta"),
            "syndesmophyte_membership": shape and shape.membership,
            "syndesmophyte_word": shape and word(shape.membership, NEW_BONE_WORDS),
            "healthy_word": shape and word(1 - shape.membership, HEALTHY_WORDS),
            "finding": self.finding,
            "implants": self.implants,
        }


@dataclass(frozen=True, eq=False)
class XrayResult:
    image: Image
    marks: Marks  # in input pixels
    spine: Spine  # in square pixels
    measurements: dict[str, float | None]
    segments: list[dict[str, Any]]
    vertebrae: list[Vertebra]
    not_measurable: dict[str, str]
    warnings: list[str]
    models: ModelSet
    findings: Findings
    course: list[dict[str, Any]] = field(default_factory=list)  # over earlier films

    @property
    def aspect(self) -> float:
        return float(self.image.grid.spacing[1] / self.image.grid.spacing[2])

    def to_pixels(self, square: Array) -> Array:
        return square / [1, self.aspect]

    def to_dict(self) -> dict[str, Any]:
        return {
            **envelope("xray", self.models.versions, self.warnings, self.not_measurable),
            "series": self.image.acquisition.series,
            "faces": "right" if self.spine.forward > 0 else "left",
            "posture": self.spine.posture,
            "mm_per_pixel": self.spine.mm_per_pixel,
            "scale_source": self.image.acquisition.scale_source,
            "measurements": self.measurements,
            "segments": self.segments,
            "vertebrae": [vertebra.to_dict() for vertebra in self.vertebrae],
            **({"course": self.course} if self.course else {}),
            "hidden_levels": self.findings.hidden,
            "uncertain_contours": self.findings.uncertain_contours,
            "landmarks": {level: {n: xy.tolist() for n, xy in own.items()} for level, own in self.marks.points.items()},
            "contours": {level: contour.round(2).tolist() for level, contour in self.marks.contours.items()},
        }

    def summary(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [
            {"Measurement": MEASUREMENTS[name][0], "Value": value, "Unit": name.rsplit("_", 1)[1]}
            for name, value in self.measurements.items()
            if value is not None
        ]
        for vertebra in self.vertebrae:
            if vertebra.ori is not None:
                rows.append(
                    {
                        "Measurement": f"{vertebra.level} osteophyte index",
                        "Value": vertebra.ori or "none found",
                        "Unit": "",
                    }
                )
        return rows
