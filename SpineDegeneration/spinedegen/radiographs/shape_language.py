"""Bielecka et al.'s shape language: primitives, sinquads, switches, biquads and the key.

A path here has y up and is travelled counter-clockwise. Lengths are in hundredths of the body's width.
"""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array

STEP = 5  # the paper's step for derivatives, and the shortest primitive
STRAIGHT_DEG = 2.0  # less turn than this per step is a line, and less tilt than this lies on an axis
AXIS_LINE, OBLIQUE_LINE, CONVEX_ARC, CONCAVE_ARC = 1, 2, 3, 4
TYPICAL_KEYS = ("341.411", "341.430.341.411")


@dataclass(frozen=True)
class Run:
    """The points from `start` up to `stop` share this value."""

    value: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Description:
    path: Array  # at unit spacing
    primitives: list[Run]  # p_ij as 10 i + j: the kind, then the quadrant
    sinquads: list[Run]  # the quadrant of travel: 1 right-up, 2 left-up, 3 left-down, 4 right-down
    biquads: list[str]  # the quadrants around each switch, then 1 if the turn is convex

    @property
    def key(self) -> str:
        return ".".join(self.biquads)

    @property
    def switches(self) -> list[int]:
        return [run.start for run in self.sinquads[1:]]

    def angle_at(self, switch: int, chord: int) -> float:
        """The interior angle between the chords that end and start at a switch."""
        before, after = (
            self.path[np.clip(switch + step, 0, len(self.path) - 1)] - self.path[switch] for step in (-chord, chord)
        )
        return float(np.degrees(np.arctan2(after[0] * before[1] - after[1] * before[0], after @ before)) % 360)


def describe(path: Array) -> Description:
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    path = np.column_stack([np.interp(np.arange(along[-1]), along, axis) for axis in path.T])
    index = np.arange(len(path))
    ahead, behind = np.minimum(index + STEP // 2 + 1, index[-1]), np.maximum(index - STEP // 2, 0)
    x, y = (path[ahead] - path[behind]).T
    heading = np.degrees(np.unwrap(np.arctan2(y, x)))
    turn = heading[ahead] - heading[behind]
    quadrant = (heading % 360 // 90).astype(int) % 4 + 1
    on_axis = abs((heading + 45) % 90 - 45) < STRAIGHT_DEG
    kind = np.select(
        [turn > STRAIGHT_DEG, turn < -STRAIGHT_DEG, on_axis], [CONVEX_ARC, CONCAVE_ARC, AXIS_LINE], OBLIQUE_LINE
    )
    primitives = _runs(10 * kind + quadrant)
    sinquads = _runs(quadrant)
    middles = [np.median(heading[run.start : run.stop]) for run in sinquads]
    biquads = [
        f"{a.value}{b.value}{int(second > first)}"
        for a, b, first, second in zip(sinquads, sinquads[1:], middles, middles[1:])
    ]
    return Description(path, primitives, sinquads, biquads)


def _runs(values: Array) -> list[Run]:
    """Runs of one value. A run shorter than the step is shared out between its neighbours."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1), len(values)]
    long = [(int(values[a]), int(a), int(b)) for a, b in zip(edges, edges[1:]) if b - a >= STEP]
    starts = [(long[0][0] if long else int(values[0]), 0)]
    starts += [(b[0], (a[2] + b[1]) // 2) for a, b in zip(long, long[1:]) if a[0] != b[0]]
    return [Run(value, start, stop) for (value, start), stop in zip(starts, [*(s for _, s in starts[1:]), len(values)])]
