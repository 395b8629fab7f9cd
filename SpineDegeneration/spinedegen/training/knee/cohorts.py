"""Who goes into which group: incidence cohorts, and the paper's checks that splits are alike."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import stats

from spinedegen.arrays import Array
from spinedegen.tables import read_table
from spinedegen.training.knee.dataset import OSTEOARTHRITIS_GRADE, Case, read_grade, read_side

Grades = dict[tuple[str, str], dict[float, int]]  # subject and side → month → grade


def read_grades(cases: list[Case], tables: list[Path]) -> Grades:
    """From the scans' own rows, and from tables of visits that may have had no scan."""
    grades: Grades = defaultdict(dict)
    for case in cases:
        if case.kl is not None:
            grades[case.subject, case.side][case.month] = case.kl
    for row in (row for table in tables for row in read_table(table, ["subject", "month", "kl"])):
        kl, own = read_grade(row), grades[row.text("subject"), read_side(row)]
        if kl is not None and own.setdefault(row.required("month"), kl) != kl:
            raise row.error("this knee has another grade for the same month.")
    return grades


def incidence_cohort(cases: list[Case], grades: Grades, years: int) -> dict[int, bool]:
    """By index into `cases`: scans without osteoarthritis that had it `years` later, and the controls.

    As in the paper, a case is the last healthy scan. Controls are first scans of people who never had it
    in either knee; they must also have been followed for that long.
    """
    ill = {subject for (subject, _), own in grades.items() if max(own.values(), default=0) >= OSTEOARTHRITIS_GRADE}
    scans = defaultdict(list)
    for n, case in sorted(enumerate(cases), key=lambda pair: pair[1].month):
        if case.kl is not None and case.kl < OSTEOARTHRITIS_GRADE:
            scans[case.subject, case.side].append(n)
    cohort = {}
    for knee, healthy in scans.items():
        onset = min((month for month, kl in grades[knee].items() if kl >= OSTEOARTHRITIS_GRADE), default=None)
        if onset is not None:
            before = [n for n in healthy if cases[n].month < onset]
            if before and np.ceil((onset - cases[before[-1]].month) / 12 - 0.25) == years:
                cohort[before[-1]] = True
        elif knee[0] not in ill and max(grades[knee]) - cases[healthy[0]].month >= 12 * years - 3:
            cohort[healthy[0]] = False
    return cohort


def split_checks(cases: list[Case], split: Array) -> dict[str, float]:
    """Among positive cases: p of a chi-squared test for sex, and of a one-way MANOVA for age and BMI."""
    positive = [(case.facts, part) for case, part in zip(cases, split) if case.outcome]
    checks = {}
    if sexes := [(facts["sex"], part) for facts, part in positive if "sex" in facts]:
        checks["sex"] = float(stats.chi2_contingency(stats.contingency.crosstab(*zip(*sexes)).count).pvalue)
    names = [name for name in ("age", "bmi") if sum(name in facts for facts, _ in positive) > len(positive) / 2]
    rows = [([facts[name] for name in names], part) for facts, part in positive if names and set(names) <= facts.keys()]
    if len(rows) > 8:
        values, groups = map(np.array, zip(*rows))
        within = np.concatenate([values[groups == g] - values[groups == g].mean(0) for g in np.unique(groups)])
        total, p, k = values - values.mean(0), len(names), len(set(groups))
        wilks = np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)
        checks[" and ".join(names)] = float(
            stats.chi2.sf(-(len(rows) - 1 - (p + k) / 2) * np.log(wilks), p * (k - 1))
        )  # Bartlett
    return checks
