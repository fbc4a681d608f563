"""Several analyses in one study."""

import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command import hushfit_command
from deployment.stage import PATIENCE, people
from report.pages import read, words

import hushfit
from hushfit.actors.release import Release
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.sketch import Sketcher
from hushfit.deployment.study import load_study
from hushfit.protocols.disclosure.memory import Memory
from hushfit.tables import open_table

PLAN = """
task = "plan"
split = "rows"

[[analysis]]
name = "main"
task = "fit"
models = ["y ~ x + group", "y ~ x"]

[[analysis]]
name = "<b>second</b>"
task = "fit"
models = "z ~ x"

[parties.north]
[parties.south]
[parties.west]
"""
NAMES = ["north", "south", "west"]
REHEARSE = ["rehearse", "plan.toml", *(f"--party={name}={name}.csv" for name in NAMES)]


@pytest.fixture
def tables(stage):
    made = {name: people(80, seed) for seed, name in enumerate(NAMES)}
    stage.tables(**made)
    return made


def test_a_rehearsal_needs_no_addresses_and_gives_each_result_in_order(tables):
    Path("plan.toml").write_text(PLAN)
    outcome = hushfit_command(*REHEARSE, "--json", "--report", "plan.html")
    assert [(line["analysis"], line["model"]) for line in outcome.json] == [
        ("main", "y ~ x + group"),
        ("main", "y ~ x"),
        ("<b>second</b>", "z ~ x"),
    ]
    alone = hushfit.fit("z ~ x", tables, split="rows")
    near = pytest.approx(alone.coefficients["x"], abs=alone.std_errors["x"] / 20)
    assert outcome.json[2]["coefficients"]["x"] == near
    page = read(Path("plan.html"))
    headings = [words(each) for each in page.select(".analysis h2")]
    assert headings == ["Analysis main", "Analysis <b>second</b>"]
    assert [len(page.select(kind)) for kind in (".model", ".learned", ".cost")] == [3, 1, 1]


def test_a_refused_analysis_loses_no_other(tables):
    crowded = '"y ~ x * z * group * I(x^2) * I(z^2) * I(x^3)"'
    Path("plan.toml").write_text(PLAN.replace('"y ~ x + group", "y ~ x"', crowded))
    outcome = hushfit_command(*REHEARSE, "--json")
    refused, second = outcome.json
    assert outcome.status == 2 and "'main': refused by the rule coefficient_share" in outcome.err
    assert "coefficient_share" in refused["refused"] and second["n"] == 240
    plan = hushfit.rehearse("plan.toml", tables)
    assert list(plan.refusals) == ["main"] and plan[1].n == 240
    assert "'main' has no result" in plan.summary()
    with pytest.raises(hushfit.Refusal, match="coefficient_share"):
        plan["main"]


def test_real_parties_run_a_plan_in_one_connection(stage, tables):
    stage.cast(*NAMES)
    analyses = [
        {"name": "main", "task": "fit", "models": ["y ~ x + group"]},
        {"name": "crude", "task": "fit", "models": ["y ~ x"]},
    ]
    stage.study(task="plan", split="rows", analysis=analyses)
    assert "'crude' is a gaussian fit" in hushfit.check("study.toml", "west", "west.csv").task
    results = stage.together(south={"rules": {"level_rows": 7}})
    for name, plan in results.items():
        assert list(plan) == ["main", "crude"] and plan["crude"].viewer == name
        assert plan["main"].coefficients == results["north"]["main"].coefficients
        assert plan.rules["level_rows"] == 7


def plan_of(file, *analyses, **rules):
    named = [{"name": f"a{place}", **each} for place, each in enumerate(analyses, 1)]
    parties = {name: f"{name}.example.org:7001" for name in NAMES}
    return hushfit.study(file, parties, task="plan", split="rows", analysis=named, rules=rules)


def fit_of(model, **keys):
    return {"task": "fit", "models": [model], **keys}


def test_every_analysis_is_weighed_before_any_result_is_opened(tables, monkeypatch):
    opened, real = [], Release.open

    async def watched(release, me, *arguments):
        if me.first:
            opened.append((release.name, me.path.split("/")[0]))
        return await real(release, me, *arguments)

    monkeypatch.setattr(Release, "open", watched)
    plan_of(
        "plan.toml", {"task": "describe", "columns": ["y"]}, fit_of("y ~ x"), fit_of("z ~ group")
    )
    assert not hushfit.rehearse("plan.toml", tables).refusals
    steps = [each for each in opened if each[0] in ("exposure", "counts", "means")]
    assert list(dict.fromkeys(steps)) == [
        ("exposure", "analysis#2"),
        ("exposure", "analysis#3"),
        ("counts", "analysis"),
        ("means", "analysis#2"),
        ("means", "analysis#3"),
    ]


def test_an_analysis_that_waits_is_no_stop_but_one_that_is_refused_later_is(tables):
    plan_of("plan.toml", fit_of("y ~ x"), fit_of("z ~ x"), stopped_runs=1)
    assert not hushfit.rehearse("plan.toml", tables).refusals
    plan_of(
        "separated.toml", fit_of("I(x > 0) ~ x", family="binomial"), fit_of("z ~ x"), stopped_runs=1
    )
    with pytest.raises(hushfit.Refusal, match="stopped_runs"):
        hushfit.rehearse("separated.toml", tables)


def test_a_late_fault_loses_no_finished_result(stage, tables, monkeypatch):
    resumed, real, have_finished_one = [], Memory.resume, threading.Barrier(3, timeout=PATIENCE)

    def run_out_of_memory(memory, attempt):
        resumed.append(name := memory.ledger.path.stem)
        if resumed.count(name) == 2:
            have_finished_one.wait()
            if name == "west":
                raise MemoryError
        return real(memory, attempt)

    stage.cast(*NAMES)
    analyses = [{"name": x, **fit_of(f"y ~ {x}")} for x in "xz"]
    stage.study(task="plan", split="rows", analysis=analyses)
    monkeypatch.setattr(Memory, "resume", run_out_of_memory)
    with pytest.warns(hushfit.Mishap, match="broke off after its first results"):
        plans = stage.together()
    for plan in plans.values():
        assert plan["x"].n == 240 and list(plan.refusals) == ["z"]
    monkeypatch.setattr(Memory, "resume", real)
    again = stage.together()["west"]
    assert not again.refusals and again["x"].coefficients == plans["west"]["x"].coefficients


def test_copies_that_differ_name_the_analysis(stage):
    Path("one.toml").write_text(PLAN)
    Path("other.toml").write_text(PLAN.replace("z ~ x", "z ~ y"))
    one, other = (load_study(file).terms({}) for file in ("one.toml", "other.toml"))
    assert [key for key in one if one[key] != other[key]] == ["analysis 2's models"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "main"', "", "analysis 1 needs a name"),
        ("<b>second</b>", " main", "two analyses are named 'main'"),
        ('task = "fit"', 'task = "plan"', "analysis 'main', it needs task ="),
        ('models = "z', 'model = "z', "second</b>', a fit has no setting 'model'. Did you mean"),
        ('models = "z', 'split = "columns"\nmodels = "z', "split holds for the whole plan"),
        ('models = "z', 'formula = "z', "no setting 'formula'. Did you mean models"),
        ('models = "z ~ x"', "", "a fit needs the setting models"),
        ('split = "rows"', "", 'it needs split = "rows" or "columns"'),
        ("z ~ x", "z ~ height", "second</b>', .*height"),
        (
            '"fit"\nmodels = "z ~ x"',
            '"score"\npredicted = "x"\nobserved = "y"',
            "split rows cannot hold a score",
        ),
        (PLAN[PLAN.index("[[") : PLAN.index("[parties")], "", "needs from 1 to"),
    ],
)
def test_a_bad_plan_is_explained(tables, old, new, message):
    Path("plan.toml").write_text(PLAN.replace(old, new))
    with pytest.raises(hushfit.BadInput, match=message):
        hushfit.rehearse("plan.toml", tables)


def test_an_analysis_narrows_the_cohort_and_cannot_leave_it(tables):
    plan = PLAN.replace('"rows"', '"rows"\nsubset = "x > -1"')
    Path("plan.toml").write_text(plan.replace('"z ~ x"', '"z ~ x"\nsubset = "y > 1 | y < 0"'))
    result, everyone = hushfit.rehearse("plan.toml", tables), pl.concat(tables.values())
    x, y = everyone["x"], everyone["y"]
    assert [result[0].n, result[1].n] == [(x > -1).sum(), ((x > -1) & ((y > 1) | (y < 0))).sum()]
    assert "subset: x > -1" in result[0].summary()
    Path("plan.toml").write_text(plan.replace('"z ~ x"', '"z ~ x"\nsubset = "y > 0) | (y < 0"'))
    with pytest.raises(hushfit.BadInput, match="cannot read"):
        hushfit.rehearse("plan.toml", tables)


def test_of_two_analyses_that_differ_by_one_person_the_later_carries_the_noise(tables):
    last = pl.concat(tables.values())["z"].sort()[-2]
    nearly_all = f'"y ~ x + group"\nsubset = "z <= {last!r}"'
    Path("plan.toml").write_text(PLAN.replace(', "y ~ x"', "").replace('"z ~ x"', nearly_all))
    plan = hushfit.rehearse("plan.toml", tables, seed=1)
    assert plan[1].n == plan[0].n - 1 and plan[0].noise < 0.02 < plan[1].noise == plan.noise
    assert any(w.startswith("In '<b>second</b>': The estimates carry noise") for w in plan.warnings)


def all_but_one(table):
    return f"z != {table['z'][0]!r}"


def test_check_says_which_analyses_would_carry_noise(stage, tables):
    stage.cast(*NAMES)
    fit = {"task": "fit", "models": ["y ~ x"]}
    analyses = [
        {"name": "main", **fit},
        {"name": "nearly all", **fit, "subset": all_but_one(tables["west"])},
        {"name": "by site", "task": "fit", "models": ["y ~ place"]},
    ]
    stage.study(task="plan", split="rows", analysis=analyses)
    placed = {name: table.with_columns(place=pl.lit(name)) for name, table in tables.items()}
    west = hushfit.check("study.toml", "west", placed["west"], ledger="west.ledger").outlooks
    main, nearly_all, by_site = west.values()
    assert not main.is_noisy and nearly_all.is_noisy and not Path("west.ledger").exists()
    assert 1 / 3 < nearly_all.noise / hushfit.rehearse("study.toml", placed)[1].noise < 3
    assert by_site.in_words().startswith("unknown") and "place" in by_site.reason


def test_check_weighs_a_study_against_the_ledger_and_leaves_it_unchanged(stage, tables):
    stage.cast(*NAMES)
    hushfit.fit("y ~ x", stage.files(), split="rows", ledger=".")
    before = Path("west.ledger").read_bytes()
    stage.study(task="fit", split="rows", models=["y ~ x"], subset=all_but_one(tables["west"]))

    def check(name, **rules):
        return hushfit.check(
            "study.toml", name, f"{name}.csv", ledger=f"{name}.ledger", rules=rules
        )

    assert check("west").outlooks[""].is_noisy and not check("north").outlooks[""].is_noisy
    arguments = "study.toml --as west --data west.csv --ledger west.ledger --rule blur=0"
    said = " ".join(hushfit_command("check", *arguments.split()).out.split())
    assert "Noise would be refused by the rule exposure" in said and "expect a refusal" in said
    assert "Other sites' rows can add noise" in said
    assert Path("west.ledger").read_bytes() == before


def test_a_plan_over_split_columns_runs_in_simulation_and_between_real_parties(stage):
    everyone = people(70).with_columns(id=pl.format("p{}", pl.int_range(70)))
    stage.cast("lab", "clinic")
    stage.tables(lab=everyone["id", "x", "z"][:65], clinic=everyone["id", "y"][5:].reverse())
    analyses = [
        {"name": "main", "task": "fit", "models": ["y ~ x + z"]},
        {"name": "spanning", "task": "fit", "models": ["x ~ y:z"]},
        {"name": "score", "task": "score", "predicted": "z", "observed": "y"},
    ]
    stage.study(task="plan", split="columns", id="id", analysis=analyses)
    simulated = hushfit.rehearse("study.toml", stage.files())
    both = everyone[5:65]
    slopes = np.linalg.lstsq(np.c_[np.ones(60), both["x", "z"]], both["y"])[0]
    for plan in simulated, *stage.together().values():
        assert list(plan.refusals) == ["spanning"] and plan["main"].n == plan["score"].n == 60
        assert list(plan["main"].coefficients.values()) == pytest.approx(slopes, abs=0.003)
        assert "Analysis: score" in plan.summary()


def test_a_refusal_that_one_party_meets_alone_ends_the_plan_for_all(stage, tables, monkeypatch):
    def check_and_be_overtaken(ledger, found, least, *_):
        if ledger.path.stem == "west":
            ledger.enter(Sketcher(open_table(tables["west"][3:]), {}, None).complete, least, Path())

    stage.cast(*NAMES)
    analyses = [{"name": name, "task": "fit", "models": ["y ~ x"]} for name in "ab"]
    stage.study(task="plan", split="rows", analysis=analyses)
    monkeypatch.setattr(Ledger, "check", check_and_be_overtaken)
    outcomes = stage.together()
    assert all(isinstance(outcome, hushfit.Refusal) for outcome in outcomes.values())
    assert "differ by 3" in str(outcomes["west"])


def test_check_counts_each_analysis_its_own_complete_rows(stage, tables):
    stage.cast(*NAMES)
    analyses = [{"name": x, "task": "fit", "models": [f"y ~ {x}"]} for x in "xz"]
    stage.study(task="plan", split="rows", analysis=analyses)
    sparse = tables["west"].with_columns(z=pl.when(pl.int_range(80) < 4).then("z"))
    outlooks = hushfit.check("study.toml", "west", sparse).outlooks
    assert [each.refused_by for each in outlooks.values()] == [None, "party_rows"]


def test_a_score_cannot_be_kept_to_a_cohort(stage):
    stage.cast("lab", "clinic")
    score = {"name": "score", "task": "score", "predicted": "z", "observed": "y"}
    with pytest.raises(hushfit.BadInput, match="cannot be kept to the plan's subset"):
        stage.study(task="plan", split="columns", subset="x > 0", analysis=[score])
