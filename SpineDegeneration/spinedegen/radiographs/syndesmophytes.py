"""New bone at a cervical vertebra's front corners: the key first, then the angles' fuzzy memberships."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.errors import NotMeasurable
from spinedegen.radiographs import outline
from spinedegen.radiographs.anatomy import Frame
from spinedegen.radiographs.shape_language import TYPICAL_KEYS, Description, describe

TILT_DEG = 35  # upright, a body's edges would lie on the quadrants' borders
SMOOTHING, CHORD = 2.5, 14  # in hundredths of the body's width
PAPER_BREAKPOINTS = (90.0, 115.6)
NEW_BONE_WORDS = ((0.76, "clearly"), (0.58, "almost"), (0.2900001, "unclear"), (0, "no"))
HEALTHY_WORDS = ((0.67, "clearly"), (0.45, "almost"), (0.2300001, "unclear"), (0, "no"))
FLAGGED = 0.58


@dataclass(frozen=True, eq=False)
class CornerShape:
    description: Description
    path: Array  # the description's path, in the picture
    angles: dict[str, tuple[int, float]]  # "alpha" and "beta": the switch, and the angle there
    membership: float

    @property
    def typical(self) -> bool:
        return self.description.key in TYPICAL_KEYS

    @property
    def finding(self) -> str:
        if not self.typical:
            return "serious change of the front contour"
        words = {"clearly": "clear new bone", "almost": "probable new bone", "unclear": "unclear", "no": "no new bone"}
        return words[word(self.membership, NEW_BONE_WORDS)] + (" at a corner" if self.membership >= FLAGGED else "")


def membership(angle_deg: float, breakpoints: tuple[float, float] | Array = PAPER_BREAKPOINTS) -> float:
    """The trapezoid of "syndesmophyte". "Healthy" is its complement."""
    return float(np.interp(angle_deg, breakpoints, [1, 0]))


def word(value: float, words: tuple[tuple[float, str], ...]) -> str:
    return next(name for least, name in words if value >= least)


def corner_shape(corners: Array, contour: Array, breakpoints: Array, *, upper_corner: bool = True) -> CornerShape:
    """`breakpoints` has a row for α and one for β. C2 has no upper corner."""
    frame = Frame.of(corners)
    wall = unit(frame.to_local(corners[3]) - frame.to_local(corners[0]))
    tilt = np.radians(TILT_DEG) - np.arctan2(wall[0], wall[1]) / 2  # a leaning wall shares the margin
    pose = 100 * np.array([[np.cos(tilt), np.sin(tilt)], [np.sin(tilt), -np.cos(tilt)]])
    posed, quad = frame.to_local(contour) @ pose, frame.to_local(corners) @ pose
    posed = posed[:: int(np.sign(outline.signed_area(posed))) or 1]
    if not 100 < (length := outline.perimeter(posed)) < 1500:
        raise NotMeasurable("The contour does not fit the corners. Correct one or the other.")
    posed = outline.smoothed(outline.resampled(posed, round(length)), SMOOTHING)
    first, last = (np.linalg.norm(posed - quad[ends].mean(0), axis=1).argmin() for ends in ([0, 1], [2, 3]))
    front = np.roll(posed, -first, 0)[: (last - first) % len(posed) + 1]
    if len(front) < 4 * CHORD:
        raise NotMeasurable("The contour does not fit the corners. Correct one or the other.")
    if not upper_corner:  # the dens has no corner, so an ideal one stands in for the upper half
        front = front[np.linalg.norm(front - quad[[0, 3]].mean(0), axis=1).argmin() :]
        corner = front[0] + (quad[0] - quad[3]) / 4
        front = np.vstack([corner + (quad[1] - quad[0]) / 4, corner, front])
    description = describe(front)
    angles, value = {}, 1.0
    if description.key in TYPICAL_KEYS:
        for name, switch in (("alpha", description.switches[-1]), ("beta", description.switches[0]))[
            : 1 + upper_corner
        ]:
            # The tip of a spur can lie a little before or after the switch.
            near = range(switch - CHORD // 2, switch + CHORD // 2 + 1)
            angle, at = min((description.angle_at(n, CHORD), n) for n in near if 0 < n < len(description.path) - 1)
            angles[name] = (at, angle)
        value = max(membership(angle, row) for (_, angle), row in zip(angles.values(), breakpoints))
    return CornerShape(description, frame.to_picture(description.path @ np.linalg.inv(pose)), angles, value)
