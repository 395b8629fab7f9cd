"""Counting discs along the spine, and naming them."""

import re

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs.convention import LEVELS
from spinedegen.errors import InputError

LUMBOSACRAL = "L5-S1"
_UPPER = [f"T{n}" for n in range(12, 0, -1)] + [f"C{n}" for n in range(7, 1, -1)]
USUAL = ["S1", "L5", "L4", "L3", "L2", "L1", *_UPPER]
WITH_L6 = ["S1", "L6", *USUAL[1:]]
USUAL_STEP_MM = 37  # between the centres of neighbouring lumbar discs


def names_from(lowest: str) -> list[str]:
    """The level of a disc, such as "L4-L5" or "l4/5", followed by those above it."""
    match = re.fullmatch(r"([CTL])(\d+)\W*([CTLS]?)(\d+)", lowest.strip().upper())
    wanted = f"{match[1]}{match[2]}-{match[3] or match[1]}{match[4]}" if match else ""
    for vertebrae in (USUAL, WITH_L6):
        names = [f"{upper}-{lower}" for lower, upper in zip(vertebrae, vertebrae[1:])]
        if wanted in names:
            return names[names.index(wanted) :]
    raise InputError(f"'{lowest}' is not a disc level. Write it like L5-S1, L4-L5, T12-L1 or L6-S1.")


def name_discs(numbers: list[int], anchor: tuple[int, str] | None) -> dict[int, str]:
    """Levels by disc number, given that disc `anchor[0]` is level `anchor[1]`. Gaps keep their level."""
    if anchor is None:
        return {}
    number, level = anchor
    above = names_from(level)
    below = number - min(numbers)
    for lowest in (LUMBOSACRAL, "L6-S1"):
        names = names_from(lowest)
        if above[0] in names and (place := names.index(above[0])) >= below:
            return {n: names[place + n - number] for n in numbers if place + n - number < len(names)}
    raise InputError(f"Disc {number} cannot be {above[0]}: there are {below} discs below it. Delete false ones.")


def count_up(centres: Array) -> Array:
    """Each disc's count from the lowest, which is 0. A long step holds a missed disc."""
    steps = np.linalg.norm(np.diff(centres, axis=0), axis=1)
    counts = []
    for n, step in enumerate(steps):
        others = np.delete(steps, n)[max(0, n - 2) : n + 2]
        others = others[others < 1.5 * steps.min()]
        usual = np.median(others) if len(others) > 1 else np.append(others, USUAL_STEP_MM).min()
        counts.append(max(1, int(step / max(usual, 26) + 0.42)))
    return np.concatenate([[0], np.cumsum(counts)]).astype(int)


def lowest_number(counts: Array, level_probabilities: Array, room_mm: float) -> tuple[int | None, float]:
    """The lowest disc's count from the sacrum (1 is L5-S1), and how far the network agrees with it.

    `room_mm` is how far the scan reaches below that disc. The count is None if the sacrum is out of view.
    """
    numbers = np.arange(1, LEVELS + 1)[:, None] + counts
    chances = level_probabilities[np.arange(len(counts)), np.minimum(numbers, LEVELS) - 1]
    # Neighbours' votes come from the same pixels, so the whole chain counts as two votes.
    scores = np.exp(2 * np.log(chances[:, :4] + 0.01).mean(1))
    scores /= scores.sum()
    if room_mm > 45:  # a further disc would be in view, and the network rarely misses one
        first = int((scores * np.append(1, np.full(LEVELS - 1, 0.01))).argmax()) + 1
        return (first if first <= 2 else None), float(scores[first - 1])
    return (1 if room_mm > 10 and scores[0] > 0.8 else None), float(scores[0])
