from dataclasses import replace

import lifelines
import numpy as np
import pytest

from builders import simulated_visits
from spinedegen.growth.fit import PARAMETERS, Histories, fit_cohort
from spinedegen.growth.forecast import forecast
from spinedegen.growth.model import PUBLISHED
from spinedegen.growth.validation import kaplan_meier

CERVICAL, LUMBAR = PUBLISHED["cervical"], PUBLISHED["lumbar"]
STEADY = replace(CERVICAL, sigma=0.004)  # so that folding the index at zero hardly matters


def test_the_mean_ages_at_the_threshold_are_the_papers():
    ages = [
        model.mean_threshold_age(c) for model, c in ((CERVICAL, 0.08), (LUMBAR, 0.15), (CERVICAL, 0.52), (LUMBAR, 0.22))
    ]
    assert ages == pytest.approx([54.105, 60.404, 84.334, 65.857], abs=1e-3)


def test_the_worked_example_and_both_survival_curves(run):
    result = run("forecast", "--region", "Lumbar", "--ori", "0,15")
    assert result["plan_years"] == pytest.approx([2.811, 5.453], abs=1e-3)
    assert result["plan_years_range"][0] == pytest.approx([1.3, 4.5], abs=0.06)
    assert LUMBAR.never_reached(0.07, np.array([2.275, 4.158])) == pytest.approx([0.8, 0.5], abs=1e-3)
    at_sixty = [LUMBAR.survival(0.15, np.array([60]), first_passage=first)[0] for first in (False, True)]
    assert at_sixty == pytest.approx([0.5074, 0.4785], abs=1e-4)
    assert "97 vertebrae" in " ".join(result["warnings"])


def test_the_curves_agree_with_a_simulation_of_the_process():
    rng, step, ages = np.random.default_rng(0), 0.02, np.arange(45, 75.01, 0.02)
    formed = LUMBAR.a * rng.weibull(LUMBAR.b, 8000)
    formed = formed[formed > 45]
    grown = (ages > formed[:, None]) * (
        LUMBAR.mu * step + LUMBAR.sigma * step**0.5 * rng.normal(size=(len(formed), len(ages)))
    )
    paths, some = grown.cumsum(1), slice(250, None, 250)
    assert LUMBAR.survival(0.15, ages[some], 45) == pytest.approx((paths < 0.15).mean(0)[some], abs=0.025)
    never = (np.maximum.accumulate(paths, 1) < 0.15).mean(0)
    assert LUMBAR.survival(0.15, ages[some], 45, first_passage=True) == pytest.approx(never[some], abs=0.025)
    assert LUMBAR.mean_index(ages[some], 45) == pytest.approx(paths.mean(0)[some], abs=0.005)
    assert forecast("lumbar", 0, 45, threshold=0.15).band[2, -1] == pytest.approx(
        np.percentile(paths[:, 500], 97.5), abs=0.02
    )


def test_the_densities_integrate_to_their_curves():
    ages, sizes = np.linspace(0.01, 70, 3000), np.linspace(-0.6, 1.6, 4000)
    reached = np.trapezoid(LUMBAR.threshold_age_density(0.15, ages), ages)
    assert reached == pytest.approx(1 - LUMBAR.survival(0.15, ages[-1:], first_passage=True)[0], abs=1e-3)
    assert np.trapezoid(LUMBAR.index_density(sizes, 60), sizes) == pytest.approx(
        1 - LUMBAR.not_formed(np.array(60)), abs=2e-3
    )


def test_a_patients_state_threshold_and_own_rate():
    assert forecast("lumbar", 0.3).plan_years == (0, 0)
    assert forecast("lumbar", 0, 70).plan_years[0] < forecast("lumbar", 0, 30).plan_years[0]
    assert forecast("cervical", 0.1, width_mm=20).threshold == 0.5
    recent, old = (
        forecast("cervical", 0.4, earlier=[(years, 0.4 - 0.03 * years)]).growth_per_year for years in (1, 10)
    )
    assert CERVICAL.mu < recent < old < 0.03


@pytest.mark.parametrize("formation", ["interpolated", "interval"])
def test_a_fit_recovers_the_simulated_parameters(formation):
    model = fit_cohort(simulated_visits(STEADY, 4000, 0), "cervical", formation).model
    for name, within in zip(PARAMETERS, (0.02, 0.1, 0.02, 0.03)):
        assert getattr(model, name) == pytest.approx(getattr(STEADY, name), rel=within)


def test_the_fits_and_kaplan_meier_match_lifelines():
    visits = simulated_visits(STEADY, 400, 1)
    own, exact, interval = (
        Histories.of(visits),
        fit_cohort(visits, "cervical").model,
        fit_cohort(visits, "cervical", "interval").model,
    )
    ages = own.formation_ages(exact.mu)
    theirs = lifelines.WeibullFitter().fit(ages, own.formed)
    assert (exact.a, exact.b) == pytest.approx((theirs.lambda_, theirs.rho_), rel=1e-3)
    theirs = lifelines.WeibullFitter().fit_interval_censoring(np.maximum(own.free_until, 1e-6), own.first_seen)
    assert (interval.a, interval.b) == pytest.approx((theirs.lambda_, theirs.rho_), rel=1e-3)
    curve, theirs = kaplan_meier(ages, own.formed), lifelines.KaplanMeierFitter().fit(ages, own.formed)
    assert np.allclose(curve.survival, theirs.survival_function_.values[1:, 0])
    assert np.allclose(curve.low[:-1], theirs.confidence_interval_.values[1:-1, 0], atol=1e-4)


def test_the_bootstrap_intervals_cover_about_95_percent():
    fits = [fit_cohort(simulated_visits(STEADY, 150, seed), "cervical", "interval", 120) for seed in range(60)]
    covered = [[low < getattr(STEADY, name) < high for name, (low, high) in fit.intervals.items()] for fit in fits]
    assert 0.89 < np.mean(covered) < 0.99
    assert np.mean(covered, 0).min() > 0.82


def test_a_fitted_model_is_saved_and_forecasts(tmp_path, run, refused):
    visits = simulated_visits(replace(STEADY, mu=0.02), 80, 2)
    rows = [
        f"P{n};{age:.3f};{ori:.4f}".replace(".", ",") for n, age, ori in zip(visits.patient, visits.age, visits.ori)
    ]
    (table := tmp_path / "visits.csv").write_text("\n".join(["Our cohort", "", "Patient;Age;ORI", *rows]))
    fitted = run("forecast", "--region", "cervical", "--cohort", table, "--bootstrap", 30, out=tmp_path / "fit")
    assert fitted["held_out"]["share_in_95_percent_band"] > 0.88
    assert fitted["largest_gap_to_kaplan_meier"] < 0.2
    result = run("forecast", "--region", "cervical", "--ori", 0.32, "--model", tmp_path / "fit")
    assert result["plan_years"][1] == pytest.approx(10, rel=0.05)
    assert "fitted to cervical" in refused("forecast", "--region", "lumbar", "--ori", 0.1, "--model", tmp_path / "fit")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,age,ori\na,50,0.1\na,51,-0.2", "row 3: the index is -0.2"),
        ("patient,age,ori\na,50,0.1\na,50,0.2", "row 3: this visit already has the index 0.1, in row 2"),
        (
            "patient,birth date,date,ori\na,1960-01-20,03/04/2020,0.1",
            "row 2: date '03/04/2020' could have the day or the month first",
        ),
    ],
)
def test_a_bad_table_names_the_row(tmp_path, refused, text, message):
    (table := tmp_path / "visits.csv").write_text(text)
    assert message in refused("forecast", "--region", "lumbar", "--cohort", table)


@pytest.mark.parametrize(
    ("words", "message"), [(["--ori", "-0.1"], "index is -0.1"), (["--ori", "0"], "depends on the age")]
)
def test_an_impossible_patient_is_refused(refused, words, message):
    assert message in refused("forecast", "--region", "lumbar", *words)
