"""What users stored with an earlier release opens whole. Never change the files in `0.1.0`."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
from command import hushfit_command
from deployment.stage import Stage
from released.reading import model_figures, recording_figures

import hushfit

STORED = Path(__file__).with_name("0.1.0")
FIGURES = json.loads((STORED / "figures.json").read_text(encoding="utf-8"))


def assert_holds(now, then, where=""):
    """Every figure of then is there now. A later release may add keys."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-8, abs=1e-11), where
    else:
        assert now == then, where


def unranked(figures):
    """Ranks and findings are not stored: each release draws them from the figures."""
    rows = {
        row["model"]: {key: row[key] for key in row.keys() - {"rank", "finding"}}
        for row in figures["comparison"]
    }
    return figures | {"comparison": rows}


@pytest.mark.parametrize("name", FIGURES["models"])
def test_a_saved_model_gives_the_same_figures_and_keeps_them_when_saved_again(name, tmp_path):
    hushfit.load(STORED / name).save(tmp_path / name)
    for path in STORED / name, tmp_path / name:
        now = model_figures(path, STORED / "new.csv")
        assert_holds(unranked(now), unranked(FIGURES["models"][name]))


@pytest.mark.parametrize("name", FIGURES["models"])
def test_a_saved_model_has_its_summary_and_predicts_with_the_same_best_model(name):
    then, summary = FIGURES["models"][name], hushfit.load(STORED / name).summary()
    models = {model["model"]: model for model in then["models"]}
    assert all(formula in summary for formula in models)
    [best] = hushfit_command("predict", STORED / name, STORED / "new.csv", "--json").json
    assert best["model"] == then["comparison"][0]["model"]
    assert_holds(best["predictions"], models[best["model"]]["predictions"])


@pytest.mark.parametrize("name", FIGURES["recordings"])
def test_a_recording_holds_the_same_messages_and_values(name, tmp_path):
    assert_holds(recording_figures(STORED / name), FIGURES["recordings"][name])
    hushfit.inspect(STORED / name).report(tmp_path / "explorer.html")
    assert FIGURES["recordings"][name]["calls"][-1] in (tmp_path / "explorer.html").read_text()


def test_an_export_has_every_key_that_it_had_and_may_be_replaced(tmp_path):
    export = Path(shutil.copy(STORED / "fast.transcript.json", tmp_path))
    then = json.loads(export.read_text(encoding="utf-8"))
    hushfit.inspect(STORED / "fast").export(export, secrets=True, path="opening")
    assert_holds(json.loads(export.read_text(encoding="utf-8")), then)


def parties_of(study):
    return list(tomllib.loads((STORED / f"{study}.toml").read_text(encoding="utf-8"))["parties"])


@pytest.mark.parametrize("study", FIGURES["studies"])
def test_a_study_keeps_its_rules_and_its_certificates(study, tmp_path):
    then, (me, *others) = FIGURES["studies"][study], parties_of(study)
    for name in f"{study}.toml", *(f"{other}.crt" for other in others):
        shutil.copy(STORED / name, tmp_path)
    key = hushfit.keygen(me, tmp_path).key
    checked = hushfit.check(
        tmp_path / f"{study}.toml", me, STORED / f"{me}.csv", key=key, ledger=tmp_path / "ledger"
    )
    assert_holds(checked.rules, then["rules"])
    assert [checked.fingerprints[n] for n in others] == [then["fingerprints"][n] for n in others]


@pytest.fixture
def stage(study, tmp_path, monkeypatch):
    """The study with its tables and its ledgers, which hold one run. Keys and ports are new."""
    monkeypatch.chdir(tmp_path)
    with Stage(tmp_path) as made:
        made.cast(*parties_of(study))
        for name in made.addresses:
            shutil.copy(STORED / f"{name}.csv", tmp_path)
            shutil.copy(STORED / f"{study}-{name}.ledger", f"{name}.ledger")
        ports = iter(made.addresses.values())
        text = (STORED / f"{study}.toml").read_text(encoding="utf-8")
        Path("study.toml").write_text(re.sub(r"127\.0\.0\.1:\d+", lambda _: next(ports), text))
        made.addresses[parties_of(study)[-1]] = None
        yield made


@pytest.mark.parametrize("study", FIGURES["studies"])
def test_a_study_runs_again_on_the_rows_that_its_ledgers_hold(study, stage):
    for result in stage.together().values():
        assert not isinstance(result, hushfit.HushfitError), result
        assert result.n == FIGURES["studies"][study]["n"]


@pytest.mark.parametrize("study", FIGURES["studies"])
def test_a_ledger_still_protects_the_people_of_its_run(study, stage):
    first = parties_of(study)[0]
    table = pl.read_csv(f"{first}.csv")
    pl.concat([table[:20], table[22:]]).reverse().write_csv(f"{first}.csv")
    refusals = stage.together()
    assert all(isinstance(refusal, hushfit.Refusal) for refusal in refusals.values()), refusals
    assert "difference_rows" in str(refusals[first])


def test_a_ledger_protects_them_in_a_simulation_too(tmp_path):
    tables = {name: pl.read_csv(STORED / f"{name}.csv") for name in parties_of("rows")}
    for name in tables:
        shutil.copy(STORED / f"rows-{name}.ledger", tmp_path / f"{name}.ledger")
    tables["west"] = tables["west"][2:]
    with pytest.raises(hushfit.Refusal, match="west refused by the rule difference_rows"):
        hushfit.fit("y ~ x", tables, split="rows", ledger=tmp_path)
