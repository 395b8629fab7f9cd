"""The lines that show how each value was measured, for the report and for Slicer's views."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs.result import XrayResult
from spinedegen.radiographs.syndesmophytes import CHORD

ENDPLATE, PLUMB, INDEX, ANGLE = (1.0, 0.85, 0.2), (0.3, 0.85, 1.0), (1.0, 0.45, 0.75), (1.0, 1.0, 1.0)
SINQUADS = {1: (0.3, 0.9, 0.4), 2: (1.0, 0.3, 0.3), 3: (0.35, 0.6, 1.0), 4: (1.0, 0.6, 0.1)}
ENDPLATES = {
    "c2_c7_lordosis_deg": (("C2", an.INFERIOR), ("C7", an.INFERIOR)),
    "c7_slope_deg": (("C7", an.SUPERIOR),),
    "t1_slope_deg": (("T1", an.SUPERIOR),),
    "t4_t12_kyphosis_deg": (("T4", an.SUPERIOR), ("T12", an.INFERIOR)),
    "l1_s1_lordosis_deg": (("L1", an.SUPERIOR), ("S1", an.SUPERIOR)),
}


@dataclass(frozen=True, eq=False)
class Stroke:
    points: Array  # square pixels
    colour: tuple[float, float, float]


def balance_strokes(result: XrayResult) -> list[Stroke]:
    points, strokes = result.spine.points, []
    for name, plates in ENDPLATES.items():
        for level, (front, _, back) in plates if result.measurements[name] is not None else ():
            a, b = points[level][front], points[level][back]
            strokes.append(Stroke(np.array([a + 0.5 * (a - b), b + 1.5 * (b - a)]), ENDPLATE))
    c7 = an.corners_of("C7", points.get("C7", {}))
    tops = (
        points.get("C1", {}).get(an.TUBERCLE),
        points.get("C2", {}).get(an.CENTROID),
        None if c7 is None else c7.mean(0),
    )
    for top, level in zip(tops, ("C7", "C7", "S1")):
        if top is not None and (foot := points.get(level, {}).get("superior_posterior")) is not None:
            strokes.append(Stroke(np.array([top, [top[0], foot[1]], foot]), PLUMB))
    if result.measurements["pelvic_incidence_deg"] is not None:
        hips = np.mean(list(points["hips"].values()), axis=0)
        strokes.append(Stroke(np.array([hips, points["S1"]["superior_middle"]]), PLUMB))
    return strokes


def index_strokes(result: XrayResult, level: str | None = None) -> list[Stroke]:
    """The three parallel lines, of `level` or of each vertebra with an osteophyte."""
    chosen = [v for v in result.vertebrae if (v.level == level if level else v.ori)]
    return [Stroke(line, INDEX) for v in chosen if v.osteophytes for line in v.osteophytes.lines]


def sinquad_strokes(result: XrayResult, level: str | None = None) -> list[Stroke]:
    """The front contour in a colour per sinquad, so that it changes at each switch, and the angles' chords."""
    strokes = []
    for vertebra in result.vertebrae:
        if (shape := vertebra.shape) and level in (None, vertebra.level):
            path = shape.path
            strokes += [
                Stroke(path[run.start : run.stop + 1], SINQUADS[run.value]) for run in shape.description.sinquads
            ]
            for at, _ in shape.angles.values():
                strokes.append(Stroke(path[np.clip([at - CHORD, at, at + CHORD], 0, len(path) - 1)], ANGLE))
    return strokes
