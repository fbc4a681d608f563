import numpy as np
import pandas as pd
import pytest
from tables.plain import read, refusal

from hushfit.tables import batches, delimited
from hushfit.tables.bare_summaries import ENOUGH, Tally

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
        [f"{AGE:.0f},,{COST:.0f}"],
        [f"{AGE:.0f},50,{COST:.2f}"],
        [f",,{COST:.2f}"],
        ["", f"{50 * AGE:.0f},,{50 * COST:.2f}", f"{AGE:.0f},,{COST:.2f}"],
        ["50,50,50", f"{AGE:.1f},24.5,{COST:.1f}", "{:.1f},{:.1f},{:.1f}".format(*PEOPLE.std())],
    ],
)
def test_a_summary_below_the_table_is_refused(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(batches, "BATCH_ROWS", 7)
    monkeypatch.setattr(delimited, "BLOCK", 200)
    assert "totals or means" in refusal(ending(tmp_path / "t", *rows), age="either", cost="number")


def test_so_is_one_in_any_other_format(tmp_path):
    frame = PEOPLE.reindex(range(51)).fillna(PEOPLE.mean())
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_stata(tmp_path / "t.dta")
    for source in frame, *tmp_path.iterdir():
        assert "totals or means" in refusal(source, cost="number")


@pytest.mark.parametrize(
    "rows",
    [
        ["49,SD,70"],
        ["30,Average,60", "40,Poor,65", "49,Average,70"],
        [f"{AGE:.0f},50,{COST + 1:.2f}"],
        [f"{AGE},,{COST}", *["30,7,60"] * 8, f"{AGE},,{COST}"],
    ],
)
def test_people_who_resemble_a_summary_are_kept(tmp_path, rows):
    found = read(ending(tmp_path / "t", *rows), age="number", cost="number")
    assert len(found["age"]) == 50 + len(rows)


def test_columns_that_the_model_leaves_out_are_evidence_too(tmp_path):
    assert "in 'age', 'cost'" in refusal(
        ending(tmp_path / "t", f"{AGE:.0f},50,{COST:.2f}"), age="number"
    )


def test_totals_of_digits_that_the_spreadsheet_hid(tmp_path):
    exact = pd.DataFrame(RNG.normal(70, 9, (400, 2)), columns=["x", "y"])
    pd.concat([exact, exact.sum().to_frame().T]).round(1).to_csv(tmp_path / "t", index=False)
    assert "totals or means" in refusal(tmp_path / "t", x="number")


def test_few_people_look_like_a_summary_even_in_awkward_columns():
    random, evidence = np.random.default_rng(2), []
    for _ in range(150):
        weight = random.normal(70, 2, 30)
        columns = {
            "kg": weight.round(),
            "lb": (2.2046 * weight).round(),
            "ill": 1.0 * (weight > 73),
        }
        (tally := Tally()).add(columns)
        evidence.append(tally.suspicion().evidence)
    assert max(evidence) < ENOUGH and 0 < np.mean(evidence) < 3
