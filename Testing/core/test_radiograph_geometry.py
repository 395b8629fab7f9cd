import numpy as np
import pytest

from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import detect, outline
from spinedegen.radiographs.balance import Spine, measure_balance, measure_segments
from spinedegen.radiographs.osteophytes import measure_osteophytes
from spinedegen.radiographs.shape_language import describe
from spinedegen.radiographs.syndesmophytes import NEW_BONE_WORDS, PAPER_BREAKPOINTS, corner_shape, membership, word

SQUARE = np.array([[0.0, 0], [100, 0], [100, 80], [0, 80]])  # facing left
HEADINGS = {"1": 45, "2": 135, "3": 225, "4": 315}


def body(centre, tilt_deg, forward):
    cos, sin = np.cos(np.radians(tilt_deg)), np.sin(np.radians(tilt_deg))
    front, down = np.array([cos * forward, sin]), np.array([-sin * forward, cos])
    parts = {"anterior": 20, "middle": 0, "posterior": -20}
    return {
        f"{plate}_{part}": centre + front * x + down * y
        for plate, y in (("superior", -15), ("inferior", 15))
        for part, x in parts.items()
    }


def moved(points, seed):
    rng = np.random.default_rng(seed)
    angle, mirror = rng.uniform(-0.7, 0.7), (-1) ** seed
    return (
        points
        @ (np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * [mirror, 1])
        * rng.uniform(0.5, 2)
        + 500
    )


@pytest.mark.parametrize("forward", [1, -1])
def test_signs_and_sizes_hold_for_either_facing(forward):
    tilts = {"C2": -5, "C7": 22, "T1": 27, "T4": 20, "T12": -18, "L1": -15, "S1": 40}
    points = {level: body(np.array([0, 100.0 * n]), tilt, forward) for n, (level, tilt) in enumerate(tilts.items())}
    back = points["C7"]["superior_posterior"]
    points["C2"]["centroid"], points["C1"] = (
        back + [30 * forward, -90],
        {"anterior_tubercle": back + [-10 * forward, -120]},
    )
    points["hips"] = {
        f"femoral_head_{n}": points["S1"]["superior_middle"] + [x * forward, 100] for n, x in ((1, 90), (2, 110))
    }
    values, reasons = measure_balance(Spine(points, forward, 0.5))
    assert not reasons
    assert values.pop("c7_s1_sva_mm") == pytest.approx(
        0.5 * (20 * np.cos(np.radians(40)) - 15 * np.sin(np.radians(40)))
    )
    assert list(values.values()) == pytest.approx([27, -5, 15, 22, 27, 0, 38, 55, 40, 85, 45, 30])
    values, reasons = measure_balance(Spine(points, forward, None, "flexion"))
    assert values["c2_c7_lordosis_deg"] == pytest.approx(27)
    assert values["c7_slope_deg"] is values["c2_c7_sva_mm"] is None
    assert "flexion" in reasons["c7_slope_deg"]


@pytest.mark.parametrize(("ahead", "grade"), [(-8, 0), (2, 0), (8, 1), (12, 2), (24, 3)])
def test_slip_is_positive_forward(ahead, grade):
    points = {"L4": body(np.array([-ahead, 0.0]), 0, -1), "L5": body(np.array([0, 40.0]), 0, -1)}
    (segment,) = measure_segments(Spine(points, -1, 0.5))
    assert (segment["slip_percent"], segment["middle_height_mm"], segment["meyerding"]) == pytest.approx(
        (2.5 * ahead, 5, grade)
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_index_of_a_drawn_spur_is_its_reach_over_the_width_in_any_pose(seed):
    upper, lower = np.random.default_rng(seed).uniform(3, 40, 2)
    contour = np.array([*SQUARE, [-lower, 80], [-lower, 77], [0, 62], [0, 18], [-upper, 3], [-upper, 0]])
    found = measure_osteophytes(moved(SQUARE, seed), moved(contour, seed))
    assert (found.superior.ori, found.inferior.ori) == pytest.approx((upper / 100, lower / 100), abs=1e-3)
    assert found.larger.walraevens == pytest.approx(max(upper, lower) / 100, abs=0.01)
    assert abs(found.larger.direction_deg) < 45


def test_a_spur_along_the_spine_is_told_from_an_outward_one():
    contour = np.array([*SQUARE[:3], [12, 80], [-3, 105], [0, 62]])
    assert measure_osteophytes(SQUARE, contour).inferior.direction_deg > 70


@pytest.mark.parametrize(
    "key",
    [
        "341.411",
        "341.430.341.411",
        "341.430.341.430.341.421.210",
        "341.430.311.140.411",
        "341.430.341.430.341.411.121.210",
    ],
)
def test_each_key_of_the_papers_table_comes_from_a_contour_built_to_have_it(key):
    headings = [HEADINGS[key[0]] + 0.0]
    for before, after, convex in key.split("."):
        turn = (int(after) - int(before)) % 4 * 90
        if turn == 180:  # a sharp tip, which passes one quadrant within a step
            headings[-1] += 35
            headings.append(headings[-1] + 110)
        else:
            headings.append(headings[-1] + (HEADINGS[after] - headings[-1]) % 360 - 360 * (convex == "0"))
    steps = np.repeat(np.column_stack([np.cos(np.radians(headings)), np.sin(np.radians(headings))]), 30, 0)
    assert describe(steps.cumsum(0)).key == key


def test_circles_and_squares_hold_all_sixteen_primitives():
    turn = np.linspace(0, 2 * np.pi, 200)
    circle = 40 * np.column_stack([np.cos(turn), np.sin(turn)])
    square = np.array([[0, 0], [60, 1], [59, 61], [-1, 60], [0, 0]])
    paths = (circle, circle[::-1], square, square @ [[1, 1], [-1, 1]])
    assert {run.value for path in paths for run in describe(path).primitives} == {
        10 * kind + n for kind in (1, 2, 3, 4) for n in (1, 2, 3, 4)
    }


def test_the_papers_membership_and_words():
    assert [membership(angle) for angle in (80, 102.8, 120)] == pytest.approx([1, 0.5, 0])
    assert [word(value, NEW_BONE_WORDS) for value in (0.8, 0.6, 0.4, 0.2)] == ["clearly", "almost", "unclear", "no"]


@pytest.mark.parametrize("seed", range(6))
def test_the_class_does_not_depend_on_pose_or_size_and_rises_with_a_spur(seed):
    def shape(length, move):
        contour = outline.smoothed(
            outline.resampled(np.array([*SQUARE[:3], [20, 80], [-length, 80 + length], [0, 60]]), 300), 7
        )
        return corner_shape(move(SQUARE), move(contour), np.array([PAPER_BREAKPOINTS] * 2))

    shapes = [shape(length, lambda points: moved(points, seed)) for length in (0, 6, 14)]
    plain = [shape(length, lambda points: points) for length in (0, 6, 14)]
    assert [own.description.key for own in shapes] == [own.description.key for own in plain]
    assert [own.membership for own in shapes] == pytest.approx([own.membership for own in plain], abs=0.06)
    assert shapes[0].membership < shapes[1].membership <= shapes[2].membership


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_leads_there_and_back(seed):
    frame = an.Frame.of(moved(SQUARE, seed))
    assert np.allclose(frame.to_local(moved(SQUARE, seed)), (SQUARE - [50, 40]) / 100)
    assert np.allclose(frame.to_picture(frame.to_local(SQUARE)), SQUARE)


@pytest.mark.parametrize("thoracic", [11, 12, 13])
def test_both_ends_keep_their_names_and_a_wrong_count_between_them_is_noticed(thoracic):
    count = 6 + thoracic + 6
    levels = [min(n, 17) if n < 6 + thoracic else n + 12 - thoracic for n in range(count)]
    square = np.array([[0, 0], [40, 0], [40, 30], [0, 30.0]])
    bodies = [detect.Body(square + [0, 40 * n], 0.9, 0, np.eye(24)[level]) for n, level in enumerate(levels)]
    chain = detect.best_chain(bodies)
    assert (chain[0], chain[23]) == (bodies[0], bodies[-1])
    assert detect.counts_agree(chain) == (thoracic == 12)
