"""Adding a disc that the network missed, from one point, and deleting a false one."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array, unit
from spinedegen.discs import active_shape, shape_model
from spinedegen.discs import convention as c
from spinedegen.discs.features import frames_of
from spinedegen.discs.labels import centre_of, disc_masks, number_vertebrae
from spinedegen.discs.levels import count_up
from spinedegen.discs.section import Frame
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.resample import on_grid
from spinedegen.modelset import ModelSet

NEAREST_MM, FURTHEST_MM = 14, 90


@dataclass(frozen=True)
class Edit:
    labels: Image
    number: int
    renumbered: dict[int, int]  # the other discs' numbers, old to new


def add_disc(scan: Image, labels: Image, point: Array, models: ModelSet) -> Edit:
    """Fit the active shape model around an LPS point, and paint it into a copy of the labels."""
    if not scan.grid.contains(point):
        raise InputError("The point lies outside the scan.")
    view, given = scan.reoriented(), labels.reoriented()
    masks = disc_masks(given)
    frames = frames_of(masks, view, given)
    distances = {n: float(np.linalg.norm(frame.origin - point)) for n, frame in frames.items()}
    heights = [abs((point - frame.origin) @ frame.axes[:, 1]) for frame in frames.values()]
    nearest = sorted(distances, key=distances.__getitem__)[:2]
    if min(distances.values()) > FURTHEST_MM:
        raise InputError("The point is too far from the other discs. Click the middle of the missed disc.")
    if any(height < NEAREST_MM and away < 30 for height, away in zip(heights, distances.values())):
        raise InputError("There is a disc at this point already. Edit or delete that one.")

    arrays = models.arrays(shape_model.FILE)
    model = shape_model.ShapeModel.from_arrays(arrays)
    width = float(np.mean([_width_mm(masks[n], frames[n]) for n in nearest]))
    start = active_shape.start_at(model, _frame_at(point, [frames[n] for n in nearest]), width)
    box = view.grid.box_around(point[None], 45)
    near = view[box].with_array(view.array[box] - np.float32(view.intensity_range()[0]))
    inside = active_shape.fit_from_point(model, arrays, near, start).mesh(model).fill(near.grid)

    number, renumbered = _make_room(point, frames)
    array = _renumbered(given.array, renumbered)
    array[box][inside & (array[box] <= c.DISC)] = c.DISC + number
    return Edit(on_grid(number_vertebrae(given.with_array(array)), labels.grid), number, renumbered)


def delete_disc(labels: Image, number: int) -> Edit:
    """The discs above it move down by one, unless their distance from those below leaves room for a disc."""
    given = labels.reoriented()
    centres = {n: centre_of(mask) for n, mask in disc_masks(given).items()}
    if centres.pop(number, None) is None or not centres:
        raise InputError(f"Disc {number} is not there, or is the only one.")
    below = sum(n < number for n in centres)
    steps = np.diff(count_up(np.array(list(centres.values()))))
    numbers = list(centres)
    keeps_gap = 0 < below < len(numbers) and steps[below - 1] >= numbers[below] - numbers[below - 1]
    renumbered = {n: n - (n > number and not keeps_gap) for n in centres}
    return Edit(
        on_grid(number_vertebrae(given.with_array(_renumbered(given.array, renumbered))), labels.grid),
        number,
        renumbered,
    )


def _renumbered(labels: Array, numbers: dict[int, int]) -> Array:
    """Discs without a new number are erased."""
    table = np.arange(256, dtype=np.uint8) * (np.arange(256) <= c.DISC)
    table[[c.DISC + n for n in numbers]] = [c.DISC + n for n in numbers.values()]
    return table[labels]


def _width_mm(mask: Image, frame: Frame) -> float:
    back = mask.grid.to_world(np.argwhere(mask.array)) @ frame.axes[:, 2]
    return float(np.ptp(np.percentile(back, [0.5, 99.5])) + 1)


def _frame_at(point: Array, neighbours: list[Frame]) -> Frame:
    """Tilted like its neighbours or, past the end of the chain, across the line from the nearest."""
    left, down = neighbours[0].axes[:, :2].T
    sides = [(frame.origin - point) @ frame.axes[:, 1] for frame in neighbours]
    if min(sides) < 0 < max(sides):
        down = down + neighbours[1].axes[:, 1]
    else:
        along = unit(neighbours[0].origin - point) * np.sign(sides[0])
        down = along + 0.5 * (along - down)
    down = unit(down - left * (down @ left))
    return Frame(point, np.column_stack([left, down, np.cross(left, down)]))


def _make_room(point: Array, frames: dict[int, Frame]) -> tuple[int, dict[int, int]]:
    """The new disc's number. The others keep theirs where a gap was left for it."""
    below = [n for n, frame in frames.items() if frame.origin[2] < point[2]]
    above = [n for n in frames if n not in below]
    counts = count_up(np.array([*(frames[n].origin for n in below), point, *(frames[n].origin for n in above)]))
    steps = np.diff(counts)
    number = below[-1] + int(steps[len(below) - 1]) if below else max(1, above[0] - int(steps[0]))
    shift = max(0, number + 1 - above[0]) if above else 0
    return number, {n: n + (shift if n in above else 0) for n in frames}
