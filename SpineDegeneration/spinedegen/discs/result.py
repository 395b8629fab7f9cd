"""What a disc analysis gives."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from spinedegen.arrays import Array
from spinedegen.discs import convention as c
from spinedegen.discs.grading import Grade
from spinedegen.discs.labels import boxes_by_label, segments
from spinedegen.discs.section import Frame, Planar
from spinedegen.discs.signal import Histogram, Mixture
from spinedegen.images.image import Image
from spinedegen.images.segmentation import Segment
from spinedegen.meshes import Mesh
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import envelope

PLANAR = tuple(f.name for f in fields(Planar))
MIXTURE = tuple(f.name for f in fields(Mixture))
GRADE = ("pfirrmann", "pfirrmann_probabilities", "degeneration_probability")


@dataclass(frozen=True, eq=False)
class Disc:
    number: int  # counted from the lowest
    frame: Frame
    level: str | None = None
    planar: Planar | None = None
    volume_mm3: float | None = None
    mesh: Mesh | None = None
    shape_weights: Array | None = None
    share_in_view: float | None = None
    histogram: Histogram | None = None
    mixture: Mixture | None = None
    signal_to_csf: float | None = None
    crop: Array | None = None  # what the grading network sees
    grade: Grade | None = None
    pfirrmann_override: int | None = None
    reasons: dict[str, str] = field(default_factory=dict)  # for each field that is null

    @property
    def name(self) -> str:
        return self.level or f"disc {self.number}"

    @property
    def pfirrmann(self) -> int | None:
        """The user's grade if there is one, or else the model's."""
        return self.pfirrmann_override or (self.grade.pfirrmann if self.grade else None)

    def to_dict(self) -> dict[str, Any]:
        grade = self.grade
        return {
            "level": self.level,
            "label": c.DISC + self.number,
            **(asdict(self.planar) if self.planar else dict.fromkeys(PLANAR)),
            "volume_mm3": self.volume_mm3,
            "shape_modes": None if self.shape_weights is None else self.shape_weights[:3].tolist(),
            "share_in_view": self.share_in_view,
            **(asdict(self.mixture) if self.mixture else dict.fromkeys(MIXTURE)),
            "signal_to_csf": self.signal_to_csf,
            "pfirrmann": self.pfirrmann,
            "pfirrmann_model": grade and grade.pfirrmann,
            "pfirrmann_override": self.pfirrmann_override,
            "pfirrmann_probabilities": grade and list(grade.pfirrmann_probabilities),
            "degeneration_probability": grade and grade.degeneration_probability,
            **{f"{name}_probability": p for name, p in (grade.findings if grade else {}).items()},
            "centre_lps_mm": self.frame.origin.tolist(),
        }

    def to_row(self) -> dict[str, Any]:
        row = self.to_dict()
        del row["centre_lps_mm"]
        for name, column, count in (("shape_modes", "shape_mode", 3), ("pfirrmann_probabilities", "p_grade", 5)):
            values = row.pop(name) or [None] * count
            row.update({f"{column}_{n}": value for n, value in enumerate(values, 1)})
        return row


@dataclass(frozen=True, eq=False)
class DiscResult:
    scan: Image  # reoriented to sagittal
    labels: Image  # on the input's grid
    discs: tuple[Disc, ...]  # from the lowest
    warnings: tuple[str, ...]
    models: ModelSet
    mirrored: bool  # a picture that faces right, whose `scan` and discs have front and back swapped

    @property
    def segments(self) -> list[Segment]:
        levels = {disc.number: disc.level for disc in self.discs if disc.level}
        grades = {disc.number: disc.pfirrmann for disc in self.discs}
        return segments(list(boxes_by_label(self.labels.array)), levels, grades)

    def to_dict(self) -> dict[str, Any]:
        missing = {f"{disc.name}.{name}": why for disc in self.discs for name, why in disc.reasons.items()}
        return {
            **envelope("discs", self.models.versions, self.warnings, missing),
            "series": self.scan.acquisition.series,
            "discs": [disc.to_dict() for disc in self.discs],
        }

    def summary(self) -> list[dict[str, Any]]:
        """The short table, from the highest disc down as in the picture."""
        return [
            {
                "Level": disc.name,
                "Pfirrmann": disc.pfirrmann,
                "P(grade 3+)": disc.grade and disc.grade.degeneration_probability,
                "Height mm": disc.planar and disc.planar.height_mm,
                "Width mm": disc.planar and disc.planar.width_mm,
                "Wedge deg": disc.planar and disc.planar.wedge_angle_deg,
                "Volume mm3": disc.volume_mm3,
                "Signal/CSF": disc.signal_to_csf,
            }
            for disc in reversed(self.discs)
        ]
