"""What healthy vertebrae measure: the index's error, and each level's membership breakpoints."""

from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError, NotMeasurable
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import osteophytes
from spinedegen.radiographs.locate import locate
from spinedegen.radiographs.syndesmophytes import PAPER_BREAKPOINTS, corner_shape
from spinedegen.training.xray.dataset import Case

RAMP_DEG = PAPER_BREAKPOINTS[1] - PAPER_BREAKPOINTS[0]
ENOUGH = 5


def observe(case: Case, folder: Path) -> list[dict]:
    """Each vertebra's index and angles as the networks give them."""
    try:
        marks, findings = locate(case.film(), ModelSet.load("xray", folder))
    except InputError:
        return []
    rows = []
    for level, contour in marks.contours.items():
        if level in findings.uncertain_contours or level in findings.implants:
            continue
        corners = an.corners_of(level, marks.points[level])
        row = {"level": level, "new_bone": case.new_bone.get(level, False)}
        try:
            if corners is not None and level in osteophytes.LEVELS:
                row["ori"] = osteophytes.measure_osteophytes(corners, contour).larger.ori
            if corners is not None and level in an.CERVICAL:
                shape = corner_shape(corners, contour, np.array([PAPER_BREAKPOINTS] * 2))
                row |= {name: angle for name, (_, angle) in shape.angles.items()}
        except NotMeasurable:
            continue
        rows.append(row)
    return rows


def fit(rows: list[dict]) -> dict[str, Array]:
    def values(name: str, levels: tuple[str, ...], new_bone: bool = False) -> list[float]:
        return [row[name] for row in rows if name in row and row["level"] in levels and row["new_bone"] == new_bone]

    # Users' films have osteophytes, so the error comes from the lower half, which they do not reach.
    errors = [values("ori", region) for region in (an.CERVICAL, an.LUMBAR)]
    least = [_upper_limit(own) if len(own) >= ENOUGH else 0.05 for own in errors]
    table = [
        [breakpoints(values(name, (level,)), values(name, (level,), True)) for name in ("alpha", "beta")]
        for level in an.CERVICAL
    ]
    return {"least_ori": np.array(least), "breakpoints": np.array(table)}


def _upper_limit(values: list[float]) -> float:
    low, middle = np.percentile(values, [16, 50])
    return float(np.clip(middle + 3 * (middle - low), 0.03, 0.06))


def breakpoints(healthy: list[float], diseased: list[float]) -> tuple[float, float]:
    """Membership starts to rise at the healthy angles' 20th percentile, and is 1 at the diseased ones' median.

    Without enough diseased examples, the ramp is as wide as the paper's.
    """
    if len(healthy) < ENOUGH:
        return PAPER_BREAKPOINTS
    upper = float(np.percentile(healthy, 20))
    return (min(float(np.median(diseased)), upper - 5) if len(diseased) >= ENOUGH else upper - RAMP_DEG), upper
