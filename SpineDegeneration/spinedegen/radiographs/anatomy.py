"""Level and point names, each vertebra's frame, and what the two networks take and give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from spinedegen.arrays import Array, unit

LEVELS = (*(f"C{n}" for n in range(2, 8)), *(f"T{n}" for n in range(1, 13)), *(f"L{n}" for n in range(1, 6)), "S1")
CERVICAL, LUMBAR = LEVELS[:6], LEVELS[18:]
CORNERS = ("superior_anterior", "superior_posterior", "inferior_posterior", "inferior_anterior")
SUPERIOR = ("superior_anterior", "superior_middle", "superior_posterior")
INFERIOR = ("inferior_anterior", "inferior_middle", "inferior_posterior")
TUBERCLE, CENTROID = "anterior_tubercle", "centroid"
# The points that each level can have. "hips" are the centres of the femoral heads.
POINTS: dict[str, tuple[str, ...]] = {
    "C1": (TUBERCLE,),
    **dict.fromkeys(LEVELS, SUPERIOR + INFERIOR),
    "C2": (CENTROID, *INFERIOR),
    "S1": SUPERIOR,
    "hips": ("femoral_head_1", "femoral_head_2"),
}
IMPLANTS = ("plate or screws", "cage", "disc prosthesis")

Points: TypeAlias = dict[str, dict[str, Array]]  # level → point → (x, y)

# The detector gives, every DETECTOR_STRIDE pixels: a body's centre, its corners clockwise from the
# picture's top left (in units of OFFSET_PIXELS), whether it faces right, and its level.
DETECTOR_STRIDE, OFFSET_PIXELS = 4, 16
HEAT, OFFSETS, FACES_RIGHT, LEVEL_SCORES = 0, slice(1, 9), 9, slice(10, 10 + len(LEVELS))
# The landmark network sees one upright vertebra that faces left, and gives at every second pixel: the four
# corners, the C1 tubercle, the C2 centroid, the body with its osteophytes, and the implants.
CROP, BODY_PIXELS, CROP_STRIDE = 128, 60, 2
POINT_MAPS, BODY_MAP, IMPLANT_MAPS = slice(0, 6), 6, slice(7, 7 + len(IMPLANTS))


@dataclass(frozen=True, eq=False)
class Frame:
    """A vertebra's centre and axes in a picture."""

    centre: Array
    back: Array  # unit vectors
    down: Array
    size: float

    @classmethod
    def of(cls, corners: Array) -> Frame:
        """From the four corners, in the order of CORNERS."""
        across = (corners[1] - corners[0] + corners[2] - corners[3]) / 2
        back = unit(across)
        down = np.array([-back[1], back[0]])
        down *= np.sign(down @ (corners[2] + corners[3] - corners[0] - corners[1])) or 1
        return cls(corners.mean(0), back, down, float(np.linalg.norm(across)))

    def for_crop(self, level: str) -> Frame:
        """C2's crop is wider and higher up, to show C1."""
        if level != "C2":
            return self
        return Frame(
            self.centre + self.size * (0.1 * self.back - 0.55 * self.down), self.back, self.down, self.size * 1.9
        )

    def to_local(self, points: Array) -> Array:
        """(back, down) from the centre, in units of the size."""
        return (points - self.centre) @ np.column_stack([self.back, self.down]) / self.size

    def to_picture(self, local: Array) -> Array:
        return self.centre + local @ np.array([self.back, self.down]) * self.size


def crop_hint(level: str) -> float:
    """The landmark network's second channel."""
    return {"C2": 1.0, "S1": -1.0}.get(level, 0.0)


def corners_of(level: str, points: dict[str, Array]) -> Array | None:
    """The four corners. The upper two of C2 and the lower two of S1 are not landmarks, and are filled in."""
    points = dict(points)
    own, other, height = ("inferior", "superior", -1.4) if level == "C2" else ("superior", "inferior", 0.7)
    if level in ("C2", "S1") and {f"{own}_anterior", f"{own}_posterior"} <= points.keys():
        front, back = points[f"{own}_anterior"], points[f"{own}_posterior"]
        along = back - front
        step = np.array([-along[1], along[0]]) * np.sign(along[0]) * height + (0.4 * along if level == "C2" else 0)
        points = {f"{other}_anterior": front + step, f"{other}_posterior": back + step, **points}
    return np.array([points[name] for name in CORNERS]) if set(CORNERS) <= points.keys() else None
