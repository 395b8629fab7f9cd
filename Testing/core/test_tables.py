from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest

from spinedegen.dates import read_dates
from spinedegen.errors import InputError
from spinedegen.tables import Row, read_table


@pytest.mark.parametrize("seed", range(25))
def test_a_table_saved_in_any_usual_way_gives_the_same_values(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values, separator = rng.normal(0, 30, (6, 2)).round(3), rng.choice([",", ";", "\t"])
    decimal = "." if separator == "," else rng.choice([".", ","])
    lines = [separator.join(f"{value}".replace(".", decimal) for value in row) for row in values]
    lines.insert(rng.integers(6), rng.choice(["", separator]))
    top = [[], ["Study of 2024"], ["Export" + separator, ""]][rng.integers(3)]
    header = rng.choice([f"age_years{separator}ori", f" Age (years){separator}ORI "])
    text = rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join([*top, header, *lines])
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    assert np.array_equal(
        [[row.number("age_years"), row.number("ori")] for row in read_table(path, ["age_years", "ori"])], values
    )


def test_excel_is_read_and_a_bad_cell_names_its_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Title"], ["Age", "ORI"], [50, 0.1], [51, "high"]):
        book.active.append(row)
    book.save(path := tmp_path / "a.xlsx")
    good, bad = read_table(path, ["age", "ori"])
    assert good.number("ori") == 0.1
    with pytest.raises(InputError, match="row 4: ori is 'high'"):
        bad.number("ori")


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%d 00:00:00"]
)
def test_dates_are_read_in_any_spelling(spelling):
    days = [date(1950, 1, 1) + timedelta(int(n)) for n in np.random.default_rng(0).integers(0, 27_000, 40)]
    assert read_dates([Row({"date": day.strftime(spelling)}, "t", 1) for day in days], ["date"]) == [days]


def test_an_ambiguous_date_names_its_row():
    with pytest.raises(InputError, match="row 7.*day or the month first"):
        read_dates([Row({"date": "01/02/2020"}, "t", 7)], ["date"])
