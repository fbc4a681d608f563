"""`check` foretells a run's traffic. Its time is found the same way, and `bench/` tests that."""

import numpy as np
import polars as pl
import pytest
from command import hushfit_command
from deployment.stage import people

import hushfit
from hushfit import progress, wording
from hushfit.forecast import forecaster, rehearsals
from hushfit.forecast.levels import estimated
from hushfit.forecast.partner import OUTCOMES, Partner, plausible
from hushfit.forecast.samples import LEVEL_ROWS, Sampler
from hushfit.protocols.statistics.parser import parse, parse_expression
from hushfit.protocols.statistics.table import Text
from hushfit.tables import open_table


@pytest.fixture
def lengths(monkeypatch):
    """Of the tables that were rehearsed. The fewest rehearsals are made to be enough."""
    seen, measure = [], rehearsals._measure

    def noted(job, tables, *more):
        seen.append(len(next(iter(tables[job.names[0]].values()))))
        return measure(job, tables, *more)._replace(seconds=len(seen) ** 2)

    monkeypatch.setattr(rehearsals, "_measure", noted)
    return seen


def traffic_ratio(stage, name):
    expected = hushfit.check("study.toml", name, f"{name}.csv").estimate
    assert 0 < expected.wan_seconds < 1000
    return expected.bytes / hushfit.rehearse("study.toml", stage.files()).cost.bytes


def test_a_score_is_carried_on_from_short_tables(stage, lengths):
    stage.score(rows=10_000)
    assert 0.5 < traffic_ratio(stage, "bob") < 2
    assert lengths == [500, 2000, 4000]


def test_a_site_with_a_rare_level_and_a_column_of_one_value(stage, lengths):
    stage.sites(models=["y ~ s(x, k=5) + group + region"])
    for seed, name in enumerate(stage.addresses):
        groups = pl.Series(["rare"] * 8 + ["a", "b"] * 4996)
        regions = np.resize([["north"], ["north", "south"], ["south"]][seed], 10_000)
        stage.tables(**{name: people(10_000, seed).with_columns(group=groups, region=regions)})
    assert 0.5 < traffic_ratio(stage, "north") < 2
    assert max(lengths) < 5000


def test_levels_that_a_site_missed_by_chance_are_counted():
    codes = np.random.default_rng(0).integers(300, size=200).astype(np.int32)
    here, likely, most = estimated(Text(codes, tuple(map(str, range(300)))), sites=30)
    assert here < 160 and 230 < likely < 380 and most == 30 * here


def test_levels_that_each_site_has_to_itself_give_a_range_or_can_be_told(stage, lengths):
    stage.sites(models=["y ~ x + group"])
    for seed, name in enumerate(stage.addresses):
        groups = np.resize([f"{name}{i}" for i in range(16)], 600)
        stage.tables(**{name: people(600, seed).with_columns(group=groups)})
    actual = hushfit.rehearse("study.toml", stage.files()).cost.bytes
    _, guessed, worst = hushfit.check("study.toml", "west", "west.csv").forecaster.sentences()
    told = hushfit.check("study.toml", "west", "west.csv", levels={"group": 48}).estimate
    assert "16 levels of 'group'" in guessed and wording.size(told.bytes) in worst
    assert 0.5 < told.bytes / actual < 2
    with pytest.raises(hushfit.BadInput, match="cannot count are: 'group'"):
        hushfit.check("study.toml", "west", "west.csv", levels={"x": 48})


def test_a_plan_over_columns_with_the_partners_made_up(stage):
    stage.cast("alice", "bob")
    analysis = {"name": "main", "task": "fit", "models": ['y ~ x + I(group == "b")']}
    stage.study(task="plan", split="columns", id="id", analysis=[analysis])
    table = people(200).with_row_index("id")
    stage.tables(alice=table.select("id", "x"), bob=table.select("id", "y", "group"))
    assert 0.5 < traffic_ratio(stage, "alice") < 2


def test_a_smooth_that_needs_more_knots_is_fitted_twice(stage, monkeypatch):
    stage.cast("alice", "bob")
    analysis = {"name": "main", "task": "fit", "models": ["y ~ s(x) + z"]}
    stage.study(task="plan", split="columns", id="id", analysis=[analysis])
    table = people(400).with_row_index("id")
    wave = np.sin(12 * table["x"].rank().to_numpy() / 400)
    table = table.with_columns(y=wave + np.random.default_rng(7).normal(0, 0.3, 400))
    stage.tables(alice=table.select("id", "x")[20:], bob=table.select("id", "y", "z")[:-20])
    _, if_it_grows, *_ = hushfit.check("study.toml", "alice", "alice.csv").forecaster.sentences()

    monkeypatch.setattr(forecaster, "GROWING_ROWS", 300)
    expected = hushfit.check("study.toml", "alice", "alice.csv").estimate.bytes
    assert 0.85 < expected / hushfit.rehearse("study.toml", stage.files()).cost.bytes < 1.2
    assert "double its k" in if_it_grows and wording.size(expected) in if_it_grows


def test_a_description_can_be_checked(stage):
    stage.sites()
    stage.study("table.toml", task="describe", columns=["x", "group"], subset="z > 0")
    assert hushfit.check("table.toml", "west", "west.csv").estimate.bytes > 1000


def test_the_paillier_engine_is_priced_and_not_rehearsed(stage, lengths):
    stage.score(rows=2000, engine="paillier")
    assert hushfit.check("study.toml", "bob", "bob.csv").estimate.seconds > 60
    assert lengths == []


def test_a_refused_rehearsal_is_told_and_fails_no_check(stage):
    stage.sites(models=["y ~ x + I(2 * x)"])
    status, out, _ = hushfit_command("check", "study.toml", "--as", "west", "--data", "west.csv")
    assert status == 0 and "Expected   unknown, since a rehearsal" in out


def test_a_sample_keeps_its_rows_whole_and_every_level_common():
    table = {"x": np.arange(9000.0), "twice": 2 * np.arange(9000.0), "f": ["rare"] + ["a"] * 8999}
    sampler = Sampler(open_table(table), dict.fromkeys(table, "either"))
    sample = sampler.draw(100, np.random.default_rng(0))
    assert (sample["twice"] == 2 * sample["x"]).all() and sample["x"].max() > 4000
    assert list(sample["f"]).count("rare") == LEVEL_ROWS


def test_made_up_columns_suit_their_uses():
    formula = parse("ill ~ bs(age, knots=[40, 60]) + cut(dose, c(0, 5, 50)) + relevel(f, 'none')")
    subset = parse_expression("year >= 2015 & ward %in% c(3, 7)")
    needs = formula.needs("binomial") | {"year": "number", "ward": "either"}
    values = plausible(needs, [formula], "binomial", [subset])
    assert values["ill"] == OUTCOMES and "none" in values["f"] and {3, 7} < set(values["ward"])
    for column, low, high in ("age", 40, 60), ("dose", 0, 50), ("year", 2015, 2015):
        assert values[column].low < low <= high < values[column].high


def test_a_partners_column_gets_as_many_levels_as_it_is_said_to_have():
    formula = parse("y ~ log(dose) + ward")
    partner = Partner(None, plausible(formula.needs("gaussian"), [formula], "gaussian"))
    assert partner.factors == ["ward"]
    assert len(set(partner.made_up(100, np.random.default_rng(0), {"ward": 40})["ward"])) == 40


@pytest.mark.parametrize("price", [None, (1.0, 10**7)])
def test_the_bar_shows_the_traffic_with_or_without_a_total(stage, monkeypatch, price):
    monkeypatch.setattr(progress, "BAR_SECONDS", 0)
    monkeypatch.setattr("hushfit.scoring.job.Scoring.price", lambda *_: price)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    stage.score()
    parties = "--party", "alice=alice.csv", "--party", "bob=bob.csv"
    status, _, err = hushfit_command("rehearse", "study.toml", *parties)
    assert status == 0 and "Computing privately" in err and "B in" in err
    assert ("%" in err) == bool(price)
