import json

import numpy as np
import pandas
import pingouin
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from spinedegen.stats.agreement import Icc, compare, intraclass
from spinedegen.stats.metrics import auc, quadratic_kappa

SHROUT_AND_FLEISS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]


@pytest.mark.parametrize(("top", "separator"), [("", ","), ("Reading of May\n\n", ";"), ("", "\t")])
def test_shrout_and_fleiss_example(tmp_path, run, top, separator):
    rows = [["Case", "A", "B", "C", "D"], *([n, *row] for n, row in enumerate(SHROUT_AND_FLEISS, 1))]
    (table := tmp_path / "ratings.csv").write_text(top + "\n\n".join(separator.join(map(str, row)) for row in rows))
    result = run("agreement", table)
    assert (result["icc2_1"], result["icc3_1"]) == pytest.approx((0.29, 0.71), abs=0.005)
    assert (result["icc2_1_grade"], result["icc3_1_grade"]) == ("poor", "moderate")


@pytest.mark.parametrize("seed", range(5))
def test_the_iccs_and_their_intervals_match_pingouin(seed):
    rng = np.random.default_rng(seed)
    cases, raters = rng.integers(6, 40), rng.integers(2, 6)
    ratings = rng.normal(0, 3, (cases, 1)) + rng.normal(size=raters) + rng.normal(size=(cases, raters))
    long = pandas.DataFrame(ratings).melt(ignore_index=False).reset_index()
    theirs = pingouin.intraclass_corr(long, "index", "variable", "value")
    for own, row in zip(intraclass(ratings), (1, 2)):
        assert own.value == pytest.approx(theirs["ICC"][row])
        assert [own.low, own.high] == pytest.approx(theirs.iloc[row, -1], abs=0.006)


def test_a_pairs_errors():
    found = compare(np.array([[10.0, 11], [20, 23], [30, 32]]))
    assert (found.mean_error, found.sd, found.rmse) == pytest.approx((2, 1, (14 / 3) ** 0.5))
    assert found.mean_error_interval == pytest.approx((2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-3)
    assert found.percentage_difference == pytest.approx(100 * (1 / 10.5 + 3 / 21.5 + 2 / 31) / 3)
    assert [Icc(value, 0, 1).grade for value in (0.9, 0.91)] == ["good", "excellent"]


def test_raters_folders_are_joined_by_case(tmp_path, run):
    for case, row in enumerate(SHROUT_AND_FLEISS):
        for rater, value in zip("ABCD", row):
            (folder := tmp_path / rater / f"film{case}").mkdir(parents=True)
            (folder / "result.json").write_text(json.dumps({"format": 1, "measurements": {"c7_slope_deg": value}}))
    assert run("agreement", *(tmp_path / rater for rater in "ABCD"))["icc2_1"] == pytest.approx(0.29, abs=0.005)


def test_ratings_that_never_vary_are_refused(tmp_path, refused):
    (table := tmp_path / "ratings.csv").write_text("a,b\n1,1\n1,1\n1,1")
    assert "same value" in refused("agreement", table)


@pytest.mark.parametrize("seed", range(5))
def test_auc_and_kappa_match_scikit_learn(seed):
    a, b = np.random.default_rng(seed).integers(1, 6, (2, 80))
    assert auc(a > 2, b) == pytest.approx(roc_auc_score(a > 2, b))
    assert quadratic_kappa(a, b) == pytest.approx(cohen_kappa_score(a, b, weights="quadratic"))
