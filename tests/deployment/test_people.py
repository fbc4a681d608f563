"""A ledger knows each person again in a later extract, and takes no stranger for them."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hushfit
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.remembered import Remembered
from hushfit.tables import open_table

N = 300
STORED = Path(__file__).parents[1] / "released" / "ledger-2"
NUMBERS = pl.int_range(1, pl.len() + 1)
DAYS, ALIVE = pl.col("days"), pl.col("dead") == 0


def trial(seed=0, rows=N, id="numbers"):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "days": rng.integers(1, 4000, rows),
            "dead": rng.integers(0, 2, rows),
            "age": rng.integers(30, 80, rows),
            "sex": rng.choice(["f", "m"], rows),
            "bmi": rng.normal(26, 4, rows).round(1),
            "pressure": rng.normal(130, 15, rows).round(),
            "cost": rng.exponential(900, rows).round(2),
        }
    )
    codes = pl.Series([f"P{number}" for number in rng.choice(10**7, rows, replace=False)])
    return table.with_columns(id={"numbers": NUMBERS, "codes": codes}[id]) if id else table


def meet(path, table):
    """Each row's person, and the notes of earlier runs. This run leaves one too."""
    memory = Remembered(Ledger(path / "ledger"), "a", open_table(table))
    notes = memory.recall("note")
    memory.keep("note", b"met")
    return memory.hashes(np.arange(len(table))).tolist(), notes


def follow_up(table):
    return table.with_columns(days=pl.when(ALIVE).then(DAYS + 30).otherwise(DAYS))


CHANGES = {
    "follow-up of the living": follow_up,
    "follow-up of all": lambda t: t.with_columns(DAYS + 30),
    "costs of all": lambda t: t.with_columns(pl.col("cost") * 1.1),
    "no costs": lambda t: t.drop("cost"),
    "no ID": lambda t: t.drop("id", strict=False),
    "numbered afresh": lambda t: t.with_columns(id=NUMBERS),
    "numbered afresh, and follow-up": lambda t: follow_up(t).with_columns(id=NUMBERS),
    "renamed": lambda t: t.rename(lambda name: f"{name}2"),
    "each key in other rows": lambda t: follow_up(t).with_columns(
        cost=pl.when(ALIVE).then("cost").otherwise(pl.col("cost") + 7)
    ),
}


@pytest.mark.parametrize("id", ["numbers", "codes"])
@pytest.mark.parametrize("change", CHANGES)
def test_each_row_of_a_changed_extract_is_known(change, id, tmp_path):
    first, rows = trial(id=id), np.random.default_rng(0).permutation(N)[1:]
    people, _ = meet(tmp_path, first)
    assert len(set(people)) == N
    assert meet(tmp_path, CHANGES[change](first[rows])) == ([people[r] for r in rows], [b"met"])
    assert meet(tmp_path, first)[0] == people


@pytest.mark.parametrize("columns", [("days", "dead"), ("days", "dead", "sex", "age"), ("days",)])
def test_row_numbers_are_believed_where_the_unchanged_rows_bear_them_out(columns, tmp_path):
    people, _ = meet(tmp_path, trial().select("id", *columns))
    assert meet(tmp_path, follow_up(trial()).select("id", *columns))[0] == people


def test_row_numbers_and_one_column_are_enough(tmp_path):
    people, _ = meet(tmp_path, trial())
    assert meet(tmp_path, trial().with_columns(DAYS + 1, pl.col("cost") + 1))[0] == people


def test_people_are_followed_while_every_column_changes_in_turn(tmp_path):
    table = trial(id=None)
    people, _ = meet(tmp_path, table)
    for name in "days", "cost", "bmi", "pressure", "age":
        table = table.with_columns(pl.col(name) + 1)
        assert meet(tmp_path, table)[0] == people


def test_newcomers_are_new_though_they_take_old_numbers(tmp_path):
    people, _ = meet(tmp_path, trial())
    later = pl.concat([trial(1, 50), trial()[20:]]).with_columns(id=NUMBERS)
    now, _ = meet(tmp_path, later)
    assert now[50:] == people[20:] and len({*now, *people}) == N + 50


@pytest.mark.parametrize("id", ["numbers", "codes", None])
@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("cost", "bmi", "pressure")])
def test_unrelated_tables_are_not_linked(columns, id, tmp_path):
    for seed, rows in enumerate([20, 20, 40, N, N, 3000]):
        assert meet(tmp_path, trial(seed, rows, id).select(columns))[1] == []


def test_numbered_tables_of_two_coarse_columns_are_linked_only_if_alike(tmp_path):
    first, second = (trial(seed).select("id", "dead", "sex") for seed in (0, 1))
    people, _ = meet(tmp_path, first)
    assert meet(tmp_path, second)[1] == []
    assert meet(tmp_path, first[1:]) == (people[1:], [b"met"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 5])
def test_odd_columns_and_tiny_tables_do_not_stop_a_run(rows, tmp_path):
    odd = {
        "wide": [5e-324, 1e-323, 1e308, -1e308, 0.0],
        "endless": [np.inf] * 5,
        "nested": [[1]] * 5,
        "mixed": ["1", "2", "<5", "4", "٣"],
        "blank": [None] * 5,
    }
    table = pl.DataFrame({"id": range(5), **odd})[:rows]
    assert meet(tmp_path, table)[0] == meet(tmp_path, table)[0]


def test_a_table_that_joins_two_populations_gets_the_notes_of_both(tmp_path):
    table = trial(id="codes")
    (early, _), (late, notes) = meet(tmp_path, table[:160]), meet(tmp_path, table[150:])
    assert notes == [] and early[150:] == late[:10]
    assert meet(tmp_path, table) == (early + late[10:], [b"met"] * 2)
    assert meet(tmp_path, table[200:].drop("id")) == (late[50:], [b"met"] * 3)


@pytest.mark.parametrize("name", ["codes", "numbers"])
def test_a_ledger_of_version_2_keeps_its_people_and_learns_more_keys(name, tmp_path):
    """That version met both tables, and noted each row's code. Never change its files."""
    shutil.copy(STORED / "ledger", tmp_path)
    table = pl.read_csv(STORED / f"{name}.csv")
    for extract in table, table.drop("id", "cost"):
        memory = Remembered(Ledger(tmp_path / "ledger"), "a", open_table(extract))
        assert memory.recall("codes") == [memory.people(0, len(table)).astype("<u2").tobytes()]
        memory.keep("note", b"met")


def test_an_updated_extract_one_row_short_gets_noise(tmp_path):
    def noise(north):
        sites = {"north": north, "south": trial(1), "west": trial(2)}
        return hushfit.fit("bmi ~ age", sites, split="rows", ledger=tmp_path).noise

    assert noise(trial()) < 0.01 < noise(follow_up(trial())[1:].drop("cost"))


def test_the_column_that_matches_records_is_a_key_whatever_its_name(tmp_path):
    """Everyone, and then two extracts of other columns that leave one person out."""
    rng = np.random.default_rng(0)
    columns = dict(zip("xzuvy", rng.normal(size=(5, N)), strict=True))
    table = pl.DataFrame(columns).with_columns(token=trial(id="codes")["id"])

    def warnings(extract):
        parties = {"a": extract, "b": table[::2].select("token", "y")}
        found = hushfit.score(
            extract.columns[0],
            "y",
            parties=parties,
            id="token",
            ledger=tmp_path,
            rules={"exposure": 0.99},
        )
        return " ".join(found.run_warnings)

    later = table.select("u", "v", "token")
    assert not warnings(table.select("x", "z", "token")) and not warnings(later[:150])
    assert "dropped at random" in warnings(later[151:])
