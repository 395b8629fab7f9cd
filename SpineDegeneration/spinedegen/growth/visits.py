"""A cohort's table of visits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.dates import read_dates
from spinedegen.errors import InputError
from spinedegen.growth.forecast import LARGEST_INDEX, OLDEST
from spinedegen.tables import Row, read_table

NAMES = {
    "patient": ("subject", "id", "patient_id", "subject_id", "patientid"),
    "level": ("vertebra", "vertebral_level"),
    "age": ("age_years", "age_y", "age_at_visit"),
    "ori": ("index", "osteophyte_ratio_index"),
    "date": ("visit_date", "study_date", "exam_date"),
    "birth_date": ("birth", "date_of_birth", "dob", "birthdate", "birthday"),
}
ALIASES = {alias: name for name, aliases in NAMES.items() for alias in aliases}


@dataclass(frozen=True, eq=False)
class Visits:
    """Sorted by vertebra, then by age. Patients and vertebrae are numbered from 0."""

    patient: Array
    vertebra: Array
    age: Array
    ori: Array

    @classmethod
    def of(cls, patients: Array, vertebrae: Array, ages: Array, indices: Array) -> "Visits":
        patient, vertebra = (np.unique(names, return_inverse=True)[1] for names in (patients, vertebrae))
        order = np.lexsort([ages, vertebra])
        return cls(patient[order], vertebra[order], ages[order], indices[order])

    def where(self, keep: Array) -> "Visits":
        return Visits.of(self.patient[keep], self.vertebra[keep], self.age[keep], self.ori[keep])


def read_visits(path: Path | str, region: str) -> tuple[Visits, list[str]]:
    """The visits of the region's vertebrae, and warnings about rows that were left out."""
    rows = read_table(path, ["patient", "ori"], ALIASES)
    other = "L" if region == "cervical" else "C"
    own = [row for row in rows if not row.text("level").upper().startswith((other, "T"))]
    indices = [row.number("ori") for row in own]
    left_out = {"are from another region": len(rows) - len(own), "have no index": indices.count(None)}
    rows, indices = (
        [row for row, ori in zip(own, indices) if ori is not None],
        [ori for ori in indices if ori is not None],
    )
    if not rows:
        raise InputError(f"{Path(path).name} has no visits of {region} vertebrae.")
    seen: dict[tuple[str, str, float], tuple[float, Row]] = {}
    for row, ori, age in zip(rows, indices, _ages(rows)):
        assert ori is not None
        if not 0 <= ori <= LARGEST_INDEX:
            raise row.error(f"the index is {ori:g}. It must be from 0 to {LARGEST_INDEX:g}.")
        if not 0 < age <= OLDEST:
            raise row.error(f"the age is {age:g} years. It must be above 0 and at most {OLDEST}.")
        if not row.text("patient"):
            raise row.error("the patient is empty.")
        before, first = seen.setdefault((row.text("patient").casefold(), row.text("level").upper(), age), (ori, row))
        if before != ori:
            raise row.error(f"this visit already has the index {before:g}, in row {first.line}.")
    patients, levels, ages = map(np.array, zip(*seen))
    vertebrae = np.char.add(np.char.add(patients, "\n"), levels)
    visits = Visits.of(patients, vertebrae, ages, np.array([ori for ori, _ in seen.values()]))
    return visits, [f"{count} row(s) {why} and were left out." for why, count in left_out.items() if count]


def _ages(rows: list[Row]) -> list[float]:
    columns = {name for row in rows[:100] for name in row.cells}
    if {"date", "birth_date"} <= columns:
        visits, births = read_dates(rows, ("date", "birth_date"))
        return [(visit - birth).days / 365.25 for visit, birth in zip(visits, births)]
    if "age" not in columns:
        raise InputError(f"{rows[0].file} needs the column age, or the columns date and birth_date.")
    return [row.required("age") for row in rows]
