import numpy as np
import pandas as pd
import pytest
from tables.plain import read, refusal

from hushfit.tables import batches, delimited

RNG = np.random.default_rng(1)
PEOPLE = pd.DataFrame(
    {"age": RNG.integers(20, 80, 50), "who": range(50), "cost": RNG.normal(70, 9, 50).round(2)}
)
AGE, _, COST = PEOPLE.mean()


def ending(path, *rows):
    path.write_text(PEOPLE.to_csv(index=False) + "".join(row + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "rows",
    [
        ["49,Mean,70"],
        ["49,Average:,70", "12,SD,9", "50,N,50"],
        ["49,Total (n=50),70"],
        [f"{AGE:.1f},,{COST:.1f}"],
        [f"{AGE},,{COST}"],
        [f"{50 * AGE:.0f},,{50 * COST:.2f}"],
        [f"{AGE:.1f},Cohort,{50 * COST:.2f}"],
    ],
)
def test_a_summary_below_the_table_is_refused(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(batches, "BATCH_ROWS", 7)
    monkeypatch.setattr(delimited, "BLOCK", 200)
    assert "totals or means" in refusal(ending(tmp_path / "t", *rows), age="either", cost="number")


def test_so_is_one_in_a_workbook(tmp_path):
    PEOPLE.reindex(range(51)).fillna(PEOPLE.mean()).to_excel(tmp_path / "t.xlsx", index=False)
    assert "totals or means" in refusal(tmp_path / "t.xlsx", cost="number")


@pytest.mark.parametrize(
    "rows",
    [
        ["49,SD,70"],
        ["30,Average,60", "40,Poor,65", "49,Average,70"],
        [f"{AGE:.0f},,{COST:.0f}"],
        [f"{AGE},,{COST}"] * 2,
    ],
)
def test_people_who_resemble_a_summary_are_kept(tmp_path, rows):
    found = read(ending(tmp_path / "t", *rows), age="number", cost="number")
    assert len(found["age"]) == 50 + len(rows)
