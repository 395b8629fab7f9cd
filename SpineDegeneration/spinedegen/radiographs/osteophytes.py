"""The osteophyte ratio index (Wu et al., Equation 1), Walraevens's index, and a spur's direction."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.errors import NotMeasurable
from spinedegen.radiographs import outline

LEVELS = ("C3", "C4", "C5", "C6", "C7", "L1", "L2", "L3", "L4", "L5")
CORNER_SHARE = 0.33  # of the front wall, at each end, in which a spur is looked for


@dataclass(frozen=True, eq=False)
class Spur:
    ori: float
    walraevens: float
    tip: Array
    length: float  # from the corner to the contour's furthest point outside the body, in body widths
    direction_deg: float  # of that point: 0 straight outward, 90 along the spine toward the neighbour


@dataclass(frozen=True, eq=False)
class Osteophytes:
    superior: Spur
    inferior: Spur
    width: float  # h0, in pixels
    lines: Array  # the three parallel lines' ends: through M and N, at the back wall, and at the larger tip

    @property
    def larger(self) -> Spur:
        return max(self.superior, self.inferior, key=lambda spur: spur.ori)


def measure_osteophytes(corners: Array, contour: Array) -> Osteophytes:
    """M and N are the two front corners, which exclude any osteophyte."""
    m, n = corners[0], corners[3]
    down = unit(n - m)
    outward = np.array([-down[1], down[0]])
    outward *= -np.sign(outward @ (corners[1] + corners[2] - m - n))
    contour = outline.resampled(contour, 480)
    ahead, along = (contour - m) @ outward, (contour - m) @ down / np.linalg.norm(n - m)

    back = corners[2] - corners[1]
    on_back = (contour - corners[1]) @ back / (back @ back)
    wall = (on_back > 0.2) & (on_back < 0.8) & (ahead < 0.6 * (corners[1:3] - m).mean(0) @ outward)
    middle_front, middle_back = (m + n) / 2, corners[1:3].mean(0)
    ends = [outline.crossing(contour, point, middle_back - middle_front) for point in (middle_front, middle_back)]
    if not wall.any() or ends[0] is None or ends[1] is None or np.allclose(ends[0], ends[1]):
        raise NotMeasurable("The contour does not fit the corners. Correct one or the other.")
    width, diameter = -ahead[wall].max(), np.linalg.norm(ends[0] - ends[1])

    def spur(corner: Array, other: Array, away: Array, own: Array) -> Spur:
        near = own & (ahead > -0.3 * width)
        if not near.any():
            return Spur(0.0, 0.0, corner, 0.0, 0.0)
        tip = contour[near][ahead[near].argmax()]
        reach = max(0.0, float(ahead[near].max()))
        plate = unit(corner - other)
        beyond = (contour[near] - corner) @ (away - plate * (away @ plate))
        outside = np.hypot(np.maximum(ahead[near], 0), np.maximum(beyond, 0))
        far = contour[near][outside.argmax()] - corner
        direction = float(np.degrees(np.arctan2(far @ away, far @ outward)))
        return Spur(reach / width, float(outside.max() / diameter), tip, float(outside.max() / width), direction)

    superior = spur(m, corners[1], -down, along < CORNER_SHARE)
    inferior = spur(n, corners[2], down, along > 1 - CORNER_SHARE)
    through = np.array([m - 0.2 * (n - m), n + 0.2 * (n - m)])
    lines = np.array([through + outward * width * share for share in (0, -1, max(superior.ori, inferior.ori))])
    return Osteophytes(superior, inferior, float(width), lines)
