"""Sagittal balance from landmarks in square pixels. docs/reference.md defines each value and its sign."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.errors import NotMeasurable
from spinedegen.radiographs import anatomy as an

UPRIGHT = "upright"
POSTURES = (UPRIGHT, "flexion", "extension", "lying")
NO_SCALE = "The film has no scale. Give --mm-per-pixel, or calibrate with a ruler."
LEAST_SLIP_PERCENT = 10  # below this, a slip cannot be told from the landmarks' error


@dataclass(frozen=True)
class Spine:
    points: an.Points
    forward: int  # 1 if the patient faces right, -1 if left
    mm_per_pixel: float | None
    posture: str = UPRIGHT
    hidden: tuple[str, ...] = ()

    def point(self, level: str, name: str) -> Array:
        """As (forward, down)."""
        if name not in self.points.get(level, {}):
            if level == "hips":
                raise NotMeasurable("The femoral heads have not been placed.")
            if level in self.hidden:
                raise NotMeasurable(f"{level} is too faint, or hidden. Place its points if you can see it.")
            raise NotMeasurable(f"{level} has no {name} point." if level in self.points else f"{level} was not found.")
        return self.points[level][name] * [self.forward, 1]

    def tilt(self, level: str, endplate: str) -> float:
        """Positive where the endplate's front is lower."""
        forward, down = self.point(level, f"{endplate}_anterior") - self.point(level, f"{endplate}_posterior")
        return float(np.degrees(np.arctan2(down, forward)))

    def upright(self, value: float) -> float:
        if self.posture != UPRIGHT:
            raise NotMeasurable(f"This needs an upright neutral film, and the posture is {self.posture}.")
        return value

    def mm(self, pixels: float) -> float:
        if self.mm_per_pixel is None:
            raise NotMeasurable(NO_SCALE)
        return float(pixels * self.mm_per_pixel)

    def sva_mm(self, top: Array, level: str) -> float:
        return self.mm(self.upright(top[0] - self.point(level, "superior_posterior")[0]))

    def centre(self, level: str) -> Array:
        return np.mean([self.point(level, name) for name in an.CORNERS], axis=0)

    def pelvic_tilt(self) -> float:
        self.point("hips", next(iter(self.points.get("hips") or an.POINTS["hips"])))
        hips = np.mean([self.point("hips", name) for name in self.points["hips"]], axis=0)
        forward, down = hips - (self.point("S1", "superior_anterior") + self.point("S1", "superior_posterior")) / 2
        return float(np.degrees(np.arctan2(forward, down)))


def _cervical_lordosis(s: Spine) -> float:
    return -s.tilt("C2", "inferior") + s.tilt("C7", "inferior")


def _lumbar_lordosis(s: Spine) -> float:
    return -s.tilt("L1", "superior") + s.tilt("S1", "superior")


def _pelvic_incidence(s: Spine) -> float:
    return s.pelvic_tilt() + s.tilt("S1", "superior")


# Name → the words for it, and how it is measured.
MEASUREMENTS: dict[str, tuple[str, Callable[[Spine], float]]] = {
    "c2_c7_lordosis_deg": ("C2–C7 lordosis", _cervical_lordosis),
    "c1_c7_sva_mm": ("C1–C7 SVA", lambda s: s.sva_mm(s.point("C1", an.TUBERCLE), "C7")),
    "c2_c7_sva_mm": ("C2–C7 SVA", lambda s: s.sva_mm(s.point("C2", an.CENTROID), "C7")),
    "c7_slope_deg": ("C7 slope", lambda s: s.upright(s.tilt("C7", "superior"))),
    "t1_slope_deg": ("T1 slope", lambda s: s.upright(s.tilt("T1", "superior"))),
    "t1_slope_minus_lordosis_deg": (
        "T1 slope − lordosis",
        lambda s: s.upright(s.tilt("T1", "superior")) - _cervical_lordosis(s),
    ),
    "t4_t12_kyphosis_deg": ("T4–T12 kyphosis", lambda s: s.tilt("T4", "superior") - s.tilt("T12", "inferior")),
    "l1_s1_lordosis_deg": ("L1–S1 lordosis", _lumbar_lordosis),
    "sacral_slope_deg": ("Sacral slope", lambda s: s.upright(s.tilt("S1", "superior"))),
    "c7_s1_sva_mm": ("C7–S1 SVA", lambda s: s.sva_mm(s.centre("C7"), "S1")),
    "pelvic_incidence_deg": ("Pelvic incidence", _pelvic_incidence),
    "pelvic_tilt_deg": ("Pelvic tilt", lambda s: s.upright(s.pelvic_tilt())),
    "pi_minus_ll_deg": ("PI − LL", lambda s: _pelvic_incidence(s) - _lumbar_lordosis(s)),
}


def measure_balance(spine: Spine) -> tuple[dict[str, float | None], dict[str, str]]:
    values: dict[str, float | None] = dict.fromkeys(MEASUREMENTS)
    reasons = {}
    for name, (_, measure) in MEASUREMENTS.items():
        try:
            values[name] = measure(spine)
        except NotMeasurable as reason:
            reasons[name] = str(reason)
    return values, reasons


def measure_segments(spine: Spine) -> list[dict[str, Any]]:
    """Each disc whose two endplates have their points."""
    rows = []
    for upper, lower in zip(an.LEVELS, an.LEVELS[1:]):
        try:
            above = np.array([spine.point(upper, name) for name in an.INFERIOR])
            below = np.array([spine.point(lower, name) for name in an.SUPERIOR])
        except NotMeasurable:
            continue
        plate = below[0] - below[2]
        along = unit(unit(plate) + unit(above[0] - above[2]))
        heights = (below - above) @ [-along[1], along[0]]
        slip = float(100 * (above[2] - below[2]) @ plate / (plate @ plate))
        scale = spine.mm_per_pixel
        rows.append(
            {
                "level": f"{upper}-{lower}",
                "angle_deg": spine.tilt(lower, "superior") - spine.tilt(upper, "inferior"),
                **{
                    f"{part}_height_mm": scale and float(h * scale)
                    for part, h in zip(("anterior", "middle", "posterior"), heights)
                },
                "height_ratio": float(heights.mean() / np.linalg.norm(plate)),
                "slip_percent": slip,
                "meyerding": 0 if slip < LEAST_SLIP_PERCENT else min(5, int(np.ceil(slip / 25))),
            }
        )
    return rows
