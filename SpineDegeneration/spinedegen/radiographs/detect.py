"""The first stage: find the vertebral bodies, chain them along the spine, and name them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, sigmoid, softmax, unit
from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs.film import Film

NETWORK = "detector.onnx"
STRIDE = 64
BODY_PIXELS = 28
LEAST_HEAT = 0.1
LEAST_FACING = 1.5  # mean log odds. A spine seen from the front faces neither way
MOST_CANDIDATES = 80
OPEN_END = 3.0  # the price of a chain that starts in the neck below C2, or ends in the loins above S1
MISCOUNTED = 0.6  # the most confidence where the count is off, because one end is then often misnamed
UPPER_HALF = an.LEVELS.index("T5")  # levels above it are counted from C2, the others from S1
THORACIC = slice(an.LEVELS.index("T3"), an.LEVELS.index("T12"))
NOT_A_SPINE = "No cervical or lumbar spine was found. The picture must be a lateral radiograph that shows C2 or S1."


@dataclass(frozen=True, eq=False)
class Body:
    corners: Array  # clockwise from the picture's top left
    heat: float
    faces_right: float  # log odds
    levels: Array  # probabilities

    @property
    def centre(self) -> Array:
        return self.corners.mean(0)

    @property
    def level_votes(self) -> Array:
        """Weighted log probabilities. C2 and S1 have shapes of their own; the others look like their neighbours."""
        ends, between = self.levels[[0, -1]], ndimage.gaussian_filter1d(self.levels[1:-1], 1)
        top, bottom = np.log(ends + 0.004) + 2 * ends
        return np.hstack([top, np.log(between + 0.004) * (0.4 + 1.5 * ends.sum()), bottom])

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.corners[1] + self.corners[2] - self.corners[0] - self.corners[3]) / 2)


@dataclass(frozen=True)
class Chain:
    bodies: dict[str, Body]
    faces_right: bool
    confidence: dict[str, float]  # that there is a vertebra there, and that it has this name

    def corners(self, level: str) -> Array:
        return self.bodies[level].corners[[1, 0, 3, 2] if self.faces_right else [0, 1, 2, 3]]


def detect(film: Film, models: ModelSet) -> Chain:
    """A look at the whole film, then closer ones at the size that suits the bodies found."""
    centre, step = (film.size - 1) / 2, np.sqrt(film.size.prod()) / 500
    chain: dict[int, Body] = {}
    for zoom in (1, 1.7, 0.6):
        found = best_chain(_merged(_look(film, centre, film.size, step / zoom, models), 2))
        chain = max(chain, found, key=_strength)
        if _strength(chain) > 3:
            break
    if not chain:
        raise InputError(NOT_A_SPINE)
    views = [
        body
        for part in (
            {n: b for n, b in chain.items() if n < UPPER_HALF},
            {n: b for n, b in chain.items() if n >= UPPER_HALF},
        )
        if len(part) > 1
        for body in _closer(film, part, models)
    ]
    chain = best_chain(_merged(views, 4))
    bodies = {an.LEVELS[n]: body for n, body in chain.items()}
    ends = [[bodies[level].heat for level in region if level in bodies] for region in (an.CERVICAL, an.LUMBAR)]
    facing = sum(body.faces_right * body.heat for body in chain.values())
    if max(sum(sorted(heats)[-4:]) for heats in ends) < 1.7 or abs(facing) < LEAST_FACING * _strength(chain):
        raise InputError(NOT_A_SPINE)
    trust = 1 if counts_agree(chain) else MISCOUNTED
    confidence = {an.LEVELS[n]: trust * min(1, body.heat / 0.6) * _naming(chain, n) for n, body in chain.items()}
    return Chain(bodies, bool(facing > 0), confidence)


def counts_agree(chain: dict[int, Body]) -> bool:
    """False where the names from C2 and from S1 only meet with a thoracic vertebra more or less than twelve."""
    return all(
        n - above in dict(_links(upper, lower, lower.centre - upper.centre))
        for (above, upper), (n, lower) in pairwise(chain.items())
    )


def _strength(chain: dict[int, Body]) -> float:
    return sum(body.heat for body in chain.values())


def _closer(film: Film, part: dict[int, Body], models: ModelSet) -> list[Body]:
    size = float(np.median([body.size for body in part.values()]))
    centres = np.array([body.centre for body in part.values()])
    low = np.maximum(centres.min(0) - size * np.array([4, 5.5]), -0.5)
    high = np.minimum(centres.max(0) + size * np.array([4, 5.5]), film.size - 0.5)
    return [
        body
        for zoom in (0.8, 1.15)
        for body in _look(film, (low + high) / 2, high - low, size / BODY_PIXELS / zoom, models)
    ]


def _look(film: Film, centre: Array, extent: Array, step: float, models: ModelSet) -> list[Body]:
    """The bodies in a window and in its mirror image, so that the facing side cannot change the result."""
    columns, rows = (np.clip(np.ceil(extent / step / STRIDE), 2, 20) * STRIDE).astype(int)
    corner = centre - step * (np.array([columns, rows]) - 1) / 2
    window = film.window(corner, np.eye(2) * step, (rows, columns))
    bodies = []
    for mirrored in (False, True):
        scores = models.run(NETWORK, (window[:, ::-1] if mirrored else window)[None, None])[0]
        heat = sigmoid(scores[an.HEAT])
        for row, column in np.argwhere((heat > LEAST_HEAT) & (heat == ndimage.maximum_filter(heat, 3))):
            own = scores[:, row, column]
            quad = own[an.OFFSETS].reshape(4, 2) * an.OFFSET_PIXELS + np.array([column, row]) * an.DETECTOR_STRIDE + 1.5
            if mirrored:
                quad = (quad * [-1, 1] + [columns - 1, 0])[[1, 0, 3, 2]]
            facing = float(own[an.FACES_RIGHT]) * (-1 if mirrored else 1)
            bodies.append(
                Body(corner + quad * step, float(heat[row, column]), facing, softmax(own[an.LEVEL_SCORES], 0))
            )
    return [body for body in bodies if film.contains(body.centre) and body.size > 6 * step]


def _merged(bodies: list[Body], views: int) -> list[Body]:
    """One body for each group of sightings. One that only some of the views show loses heat."""
    groups: list[list[Body]] = []
    for body in sorted(bodies, key=lambda b: -b.heat)[: MOST_CANDIDATES * views * 2]:
        near = (group for group in groups if np.linalg.norm(group[0].centre - body.centre) < 0.3 * group[0].size)
        if group := next(near, None):
            group.append(body)
        else:
            groups.append([body])

    def mean(group: list[Body]) -> Body:
        heats = np.array([body.heat for body in group])
        corners, facing, levels = (
            np.average(v, 0, heats**2) for v in zip(*((b.corners, b.faces_right, b.levels) for b in group))
        )
        return Body(corners, heats[:views].sum() / views, float(facing), levels)

    return sorted((b for b in map(mean, groups) if b.heat > LEAST_HEAT), key=lambda b: -b.heat)[:MOST_CANDIDATES]


def best_chain(bodies: list[Body]) -> dict[int, Body]:
    """The best sequence of bodies and levels, from the head down, by dynamic programming."""
    if not bodies:
        return {}
    count = len(an.LEVELS)
    downs = unit(np.array([b.corners[2:].sum(0) - b.corners[:2].sum(0) for b in bodies]))
    direction = np.average(downs, 0, [b.heat**2 for b in bodies])
    order = np.argsort([b.centre @ direction for b in bodies])
    bodies, downs = [bodies[n] for n in order], downs[order]
    own = np.array([3.2 + 2 * np.log(b.heat) + 3 * b.heat + b.level_votes for b in bodies])
    total, previous = own - OPEN_END * np.isin(an.LEVELS, an.CERVICAL[1:]), np.full((*own.shape, 2), -1)
    for j, lower in enumerate(bodies):
        for i in range(j):
            for skip, cost in _links(bodies[i], lower, downs[i] + downs[j]):
                # A film with 11 or 13 thoracic vertebrae keeps both ends' names, at a price.
                for jump in {skip, max(1, skip - 1), skip + 1}:
                    price = np.full(count - jump, cost if jump == skip else np.inf)
                    if jump != skip:
                        price[THORACIC] = cost + 4
                    offered = total[i, :-jump] + own[j, jump:] - price
                    better = np.flatnonzero(offered > total[j, jump:])
                    total[j, better + jump] = offered[better]
                    previous[j, better + jump] = np.column_stack([np.full(len(better), i), better])
    at = np.unravel_index((total - OPEN_END * np.isin(an.LEVELS, an.LUMBAR[:-1])).argmax(), total.shape)
    chain = {}
    while at[0] >= 0:
        chain[int(at[1])] = bodies[at[0]]
        at = tuple(previous[at])
    return dict(sorted(chain.items()))


def _links(upper: Body, lower: Body, down: Array) -> list[tuple[int, float]]:
    """How many levels apart two bodies could be, each with its cost."""
    step, size = lower.centre - upper.centre, (upper.size + lower.size) / 2
    distance = float(np.linalg.norm(step))
    if distance > 5 * size or unit(step) @ unit(down) < 0.6:
        return []
    pitch = (
        np.mean([np.linalg.norm(b.corners[2:].mean(0) - b.corners[:2].mean(0)) for b in (upper, lower)]) + 0.25 * size
    )
    shape = 8 * (1 - unit(step) @ unit(down)) + 8 * np.log(upper.size / lower.size) ** 2
    errors = {skip: np.log(distance / pitch / skip) for skip in (1, 2, 3, 4)}
    return [(skip, shape + 14 * error**2 + 1.5 * (skip - 1)) for skip, error in errors.items() if abs(error) < 0.42]


def _naming(chain: dict[int, Body], level: int) -> float:
    """The probability of the names around `level` against the same bodies one level up or down."""
    near = [n for n in chain if (n < UPPER_HALF) == (level < UPPER_HALF)]
    votes = [
        sum(chain[n].heat * np.pad(chain[n].level_votes, 1, constant_values=-8)[n + 1 + shift] for n in near)
        for shift in (0, -1, 1)
    ]
    return float(softmax(0.6 * np.array(votes), 0)[0])
