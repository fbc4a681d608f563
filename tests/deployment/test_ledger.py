import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from deployment.stage import people
from hypothesis import given
from hypothesis import strategies as st

import hushfit
from hushfit.actors.errors import BadInput, Refusal
from hushfit.deployment.ledger import HIDDEN_FIT, Ledger
from hushfit.deployment.sketch import Sketcher
from hushfit.tables import open_table

TABLE = people(300)


def sketch(source, *used, id=None):
    return Sketcher(open_table(source), dict.fromkeys(used or "xy", "either"), id).complete


@pytest.fixture
def ledger(stage):
    made = Ledger()
    made.enter(sketch(TABLE), 10, Path("first.toml"))
    return made


def entries(name):
    with closing(sqlite3.connect(f"{name}.ledger")) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def refuses(ledger, *arguments, **options):
    try:
        ledger.check(sketch(*arguments, **options), 10)
    except Refusal:
        return True
    return False


@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 99))
def test_a_sketch_counts_the_rows_gained_or_lost(lost, gained, seed):
    other = pl.concat([TABLE[lost:], people(gained, seed + 1)])
    found = sketch(TABLE).differences(sketch(other.sample(fraction=1, shuffle=True, seed=seed)))
    assert max(lost, gained) in found
    assert min(found) >= max(lost, gained) - 1


def test_one_to_nine_rows_are_refused(ledger):
    assert [k for k in range(13) if refuses(ledger, TABLE[k:])] == [*range(1, 10)]
    assert refuses(ledger, pl.concat([TABLE, people(2, seed=5)]))
    assert refuses(ledger, pl.concat([TABLE[1:], people(1, seed=5)]))
    with pytest.raises(Refusal, match=r"difference_rows: .* differ by 3 .*first\.toml"):
        ledger.check(sketch(TABLE[3:]), 10)


def _in_another_format(table):
    table.with_columns(pl.col(pl.Float64).round_sig_figs(15)).write_csv(
        "other.csv", separator=";", decimal_comma=True
    )
    return "other.csv"


def _as_parquet(table):
    table.write_parquet("other.parquet")
    return "other.parquet"


@pytest.mark.parametrize(
    "disguise",
    [
        pl.DataFrame.reverse,
        _in_another_format,
        _as_parquet,
        lambda table: table.select("y", "group", "x", "z").rename({"z": "renamed"}),
        lambda table: table.drop("z"),
        lambda table: table.reverse().with_row_index("number"),
        lambda table: table.with_columns(junk=pl.lit(np.inf), nested=pl.lit([1])),
    ],
)
@pytest.mark.parametrize("used", [("x", "y"), ("group",)])
def test_it_is_not_fooled_by_order_format_or_columns(ledger, disguise, used):
    assert refuses(ledger, disguise(TABLE[3:]), *used)
    assert not refuses(ledger, disguise(TABLE), *used)


def test_rows_that_a_new_column_makes_incomplete_count(stage):
    table = TABLE.with_columns(z=pl.when(pl.int_range(300) >= 4).then("z"))
    Ledger().enter(sketch(table), 10, Path())
    assert refuses(Ledger(), table, "z", "y")
    assert not refuses(Ledger(), table, "group", "y")


def test_other_people_are_not_refused_for_a_like_count_or_row_numbers(stage):
    Ledger().enter(sketch(TABLE.with_row_index("id"), "group"), 10, Path())
    assert not refuses(Ledger(), people(303, seed=7).with_row_index("id"), "group")


@pytest.mark.parametrize(
    "extra",
    [
        pl.when(pl.int_range(300) < 3).then(pl.lit("a note")),
        pl.when(pl.int_range(300) < 3).then(0.0).otherwise("x"),
    ],
)
def test_the_same_rows_are_allowed_though_two_columns_are_nearly_alike(stage, extra):
    table = TABLE.drop("z", "group").with_columns(extra=extra)
    Ledger().enter(sketch(table), 10, Path())
    assert not refuses(Ledger(), table)
    assert not refuses(Ledger(), table, "y")


def test_an_edit_counts_only_if_a_run_reads_it(ledger):
    def edited(column):
        return TABLE.with_columns(pl.when(pl.int_range(300) >= 3).then(column).otherwise(0.0))

    assert not refuses(ledger, edited("z"))
    assert refuses(ledger, edited("y"))
    assert refuses(ledger, edited("y"), "z", "y")
    assert refuses(ledger, TABLE.with_columns(corrected=edited("y")["y"]), "x", "corrected")


def test_two_people_who_swap_their_values_count(stage):
    table = TABLE.with_row_index("id")
    Ledger().enter(sketch(table, "y", id="id"), 10, Path())
    swapped = table.with_columns(pl.col("id").replace({0: 1, 1: 0}))
    assert refuses(Ledger(), swapped, "y", id="id")


@pytest.mark.parametrize("rows", [8, 10, 12])
def test_small_tables_of_other_people_are_allowed(stage, rows):
    def table(seed):
        return people(rows, seed).with_columns(age=np.random.default_rng(seed).choice(60, rows))

    for seed in range(10):
        Ledger().enter(sketch(table(seed), "age", "y"), 10, Path())
    assert refuses(Ledger(), table(0)[:3], "age", "y")


def test_a_renumbered_export_of_coarse_columns_is_recognised(stage):
    def table(seed):
        ages, outcomes = np.random.default_rng(seed).integers([[18], [0]], [[60], [2]], (2, 2000))
        return pl.DataFrame({"x": ages, "y": outcomes})

    Ledger().enter(sketch(table(0).with_row_index()), 10, Path())
    assert refuses(Ledger(), table(0)[1:].with_row_index())
    assert not refuses(Ledger(), table(0).reverse().with_row_index())
    assert not refuses(Ledger(), table(1)[1:].with_row_index())


def test_the_file_is_private_versioned_and_holds_no_data(stage):
    table = TABLE.with_columns(name=pl.format("Person {}", pl.int_range(300)))
    ledger = Ledger()
    ledger.enter(sketch(table), 10, Path())
    content = ledger.path.read_bytes()
    assert ledger.path.stat().st_mode & 0o777 == 0o600
    assert b"Person" not in content
    assert np.float64(table["x"][0]).tobytes() not in content
    with closing(sqlite3.connect(ledger.path)) as database:
        database.execute("PRAGMA user_version = 4")
    with pytest.raises(BadInput, match="has version 4; upgrade"):
        ledger.check(sketch(table), 10)
    Path("notes").write_text("Not a ledger, and worth keeping. " * 10)
    with pytest.raises(BadInput, match="cannot use the ledger"):
        Ledger("notes").create()
    assert Path("notes").read_text().startswith("Not a ledger")


def test_sketches_in_stored_ledgers_keep_their_meaning():
    found = sketch({"x": np.array([1.5]), "y": np.array(["Yes"])})
    assert found.counters[0].argmax(axis=1).tolist() == [603, 19, 507, 340]


def test_a_row_split_close_to_an_earlier_one_gets_noise_and_repeats_its_digits(stage):
    stage.sites()
    first = stage.together()["north"]
    fewer = {"data": people(80, seed=2)[1:]}
    assert hushfit.check("study.toml", "west", **fewer, ledger="west.ledger").rows == 79
    second = stage.together(west=fewer)["north"]
    assert (first.n, second.n) == (240, 239)
    assert first.noise < 0.01 < second.noise
    assert stage.together(west=fewer)["north"].coefficients == second.coefficients
    assert stage.together()["north"].coefficients == first.coefficients


def test_a_site_refuses_rows_close_to_a_run_that_it_cannot_weigh(stage):
    stage.sites()
    Ledger("west.ledger").enter(sketch(people(80, seed=2)), 10, Path("column-split.toml"))
    fewer = {"data": people(80, seed=2)[3:]}
    with pytest.raises(Refusal, match="differ by 3"):
        hushfit.check("study.toml", "west", **fewer, ledger="west.ledger")
    outcomes = stage.together(west=fewer)
    assert all(isinstance(outcome, Refusal) for outcome in outcomes.values())
    assert "differ by 3" in str(outcomes["west"])
    assert "at the ledger check, west refused by the rule difference_rows" in str(outcomes["north"])
    assert entries("north") == 0
    outcomes = stage.together(west={**fewer, "rules": {"difference_rows": 3}})
    assert {fit.n for fit in outcomes.values()} == {237}


def test_an_empty_or_damaged_ledger_is_an_error(stage):
    Path("empty").touch()
    Ledger("cut").enter(sketch(TABLE), 10, Path())
    Path("cut").write_bytes(Path("cut").read_bytes()[:30000])
    for name in "empty", "cut":
        before = Path(name).read_bytes()
        with pytest.raises(BadInput, match="cannot use the ledger"):
            Ledger(name).create()
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("id", [None, "id"])
def test_rows_lost_to_a_peers_table_count_and_nothing_is_opened(stage, id):
    stage.score(id=id, rules={"hide_matches": 0})
    assert {score.n for score in stage.together().values()} == {60}
    table = pl.read_csv("bob.csv")
    fewer = table[2:] if id else table.with_columns(cost=pl.when(pl.int_range(60) > 1).then("cost"))
    outcomes = stage.together(
        alice={"record": "views"}, bob={"data": fewer, "rules": {"difference_rows": 0}}
    )
    assert "differ by 2" in str(outcomes["alice"])
    assert "alice refused" in str(outcomes["bob"])
    recording = Path("views/alice.view").read_bytes()
    assert b"alignment" in recording
    assert b"normalisation" not in recording


@pytest.mark.parametrize("id", [None, "id"])
def test_a_hidden_count_is_not_exact_again_for_a_few_rows_more(stage, id):
    stage.score(id=id)
    table = pl.read_csv("bob.csv")
    fewer = table[2:] if id else table.with_columns(cost=pl.when(pl.int_range(60) > 1).then("cost"))
    assert {score.n for score in stage.together(bob={"data": fewer}).values()} == {58}
    assert "dropped at random" in stage.together()["alice"].warnings[-1]
    with Ledger("bob.ledger").open() as database:  # as if those had been fits
        database.execute("UPDATE runs SET hidden = ?", (HIDDEN_FIT,))
    outcomes = stage.together(alice={"record": "views"})
    assert "differ by 2" in str(outcomes["bob"])
    paths = [message.path for message in hushfit.inspect("views/alice.view").messages()]
    assert not [path for path in paths if path.startswith(("matched", "complete"))]
    assert "sizes/announcement" in paths


def test_an_open_column_split_is_checked_on_the_matched_rows(stage):
    stage.cast("alice", "bob")
    stage.study(task="fit", split="columns", models=["y ~ x"], id="id", rules={"hide_matches": 0})
    table = TABLE.with_row_index("id")
    stage.tables(alice=table.select("id", "x"), bob=table.select("id", "y")[4:].reverse())
    Ledger("alice.ledger").enter(sketch(table.select("id", "z"), "z", id="id"), 10, Path())
    outcomes = stage.together()
    assert "differ by 4" in str(outcomes["alice"])
    assert "alice refused" in str(outcomes["bob"])


def test_the_rows_of_a_rare_level_can_be_left_out_after_a_refusal(stage):
    stage.sites()
    rare = people(2, seed=9).with_columns(group=pl.lit("c"))
    for error in stage.together(west={"data": pl.concat([people(80, 2), rare])}).values():
        assert "level_rows" in str(error)
    assert entries("north") == entries("west") == 0
    assert {fit.n for fit in stage.together().values()} == {240}
    assert entries("north") == entries("west") == 1


def test_a_refusal_that_comes_after_the_means_stays_entered(stage):
    stage.sites(models=["y ~ x"], rules={"coefficient_share": 0.001})
    assert all("coefficient_share" in str(error) for error in stage.together().values())
    assert entries("north") == 1


def test_a_column_split_is_not_entered_for_a_slip_in_a_partys_own_table(stage):
    stage.cast("alice", "bob")
    stage.study(
        task="fit", split="columns", models=["y ~ log(x)"], rules={"coefficient_share": 1e-3}
    )
    stage.tables(alice=TABLE.select("x"), bob=TABLE.select("y"))
    assert "log needs positive values" in str(stage.together()["alice"])
    assert entries("alice") == entries("bob") == 0
    outcomes = stage.together(alice={"data": TABLE.select(pl.col("x").abs())})
    assert "coefficient_share" in str(outcomes["alice"])
    assert entries("alice") == entries("bob") == 1


def test_the_paillier_engine_is_entered_too(stage):
    stage.score(rows=10, engine="paillier", key_bits=2048, order_by="rows")
    assert {score.n for score in stage.together().values()} == {10}
    assert entries("alice") == entries("bob") == 1


def test_a_run_entered_elsewhere_since_the_consent_still_refuses(stage, monkeypatch):
    def check_and_be_overtaken(ledger, found, least, *_):
        if ledger.path.stem == "west":
            ledger.enter(sketch(people(80, 2)[3:]), least, Path())

    stage.sites()
    monkeypatch.setattr(Ledger, "check", check_and_be_overtaken)
    outcomes = stage.together()
    assert all(isinstance(outcome, Refusal) for outcome in outcomes.values())
    assert "differ by 3" in str(outcomes["west"])


def test_a_simulation_with_ledgers_refuses_as_a_real_run_does(tmp_path):
    def score(observed, **rules):
        parties = {"alice": TABLE.select("x"), "bob": TABLE.select(y=observed)}
        rules |= {"hide_matches": 0}
        return hushfit.score("x", "y", parties=parties, rules=rules, ledger=tmp_path)

    fewer = pl.when(pl.int_range(300) > 1).then("y")
    assert score("y").n == 300
    with pytest.raises(Refusal, match=r"(alice|bob) refused by the rule difference_rows: .* by 2"):
        score(fewer)
    assert entries(tmp_path / "alice") == 1
    assert score(fewer, difference_rows=2).n == 298
    with pytest.raises(BadInput, match="needs --ledger"):
        hushfit.score([1, 2], [2, 1], rules={"difference_rows": 2})
