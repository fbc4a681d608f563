import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command import hushfit_command

import hushfit
from hushfit.cli import COMMANDS
from hushfit.protocols.statistics.residual_graph import count_edges

rng = np.random.default_rng(0)
X = rng.uniform(0, 3, 60).round(1)
F, Y = 3 * X - 1.5, X**2 + rng.normal(size=60) / 5


@pytest.fixture
def score(tmp_path):
    def run_it(*options, alice=None, bob=None):
        arguments = ["score", "--predicted", "f", "--observed", "y"]
        for name, columns in ("alice", alice or {"f": F}), ("bob", bob or {"y": Y, "t": -X}):
            pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
            arguments += ["--party", f"{name}={tmp_path / name}.csv"]
        return hushfit_command(*arguments, *options)

    return run_it


@pytest.mark.parametrize(("order_by", "keys"), [("predicted", F), ("rows", 0 * F), ("t", -X)])
def test_each_order(score, order_by, keys):
    [result] = score("--order-by", order_by, "--json", "--network", "wan").json
    assert result["edges"] == count_edges((Y - F)[np.argsort(keys, kind="stable")])
    assert result["connectedness"] == result["edges"] / result["n"]
    assert result["cost"]["network_seconds"] > 0.025 * result["cost"]["rounds"]


def test_plain_words(score):
    text = " ".join(score().out.split())
    assert "above" in text and "misses a pattern" in text
    assert "learned only the number of edges" in text


def test_a_row_missing_at_either_party_is_dropped_at_both():
    f, y = F.copy(), Y.copy()
    f[3], y[[3, 7]] = np.nan, np.nan
    result = hushfit.score(f, y, order_by="rows")
    assert (result.n, result.dropped) == (58, 2)
    assert result.edges == count_edges(np.delete(Y - F, [3, 7]))


def test_arrays_lists_and_frames_agree():
    frames = {"lab": pl.DataFrame({"f": F}), "clinic": pd.DataFrame({"Y ": Y})}
    results = hushfit.score(list(F), pd.Series(Y)), hushfit.score("f", "y", parties=frames)
    assert (
        results[0].edges == results[1].edges == count_edges((Y - F)[np.argsort(F, kind="stable")])
    )


@pytest.mark.parametrize(
    ("options", "tables", "words"),
    [
        ([], {"bob": {"y": Y[:-1]}}, ["60", "59"]),
        ([], {"bob": {"y": [*Y[:-1], "fast"]}}, ["'y'", "fast"]),
        ([], {"alice": {"f": [np.inf, *F[1:]]}}, ["'f'", "inf"]),
        ([], {"bob": {"yy": Y}}, ["bob", "'y'"]),
        ([], {"alice": {"f": F[:9]}, "bob": {"y": Y[:9]}}, ["9 rows", "at least 10"]),
        (
            [],
            {"bob": {"y": np.where(np.arange(60) < 5, Y, np.nan), "t": X}},
            ["too few rows", "complete", "10"],
        ),
        (["--party", "carol=c.csv"], {}, ["two parties"]),
        (["--party", "bob=c.csv"], {}, ["bob", "twice"]),
        (["--party", "c.csv"], {}, ["NAME=FILE"]),
        (["--party", "../c=c.csv"], {}, ["cannot name a party"]),
        (["--order-by", "time"], {}, ["neither", "time"]),
        (["--engine", "slow"], {}, ["slow", "paillier"]),
        (["--engine", "paillier", "--key-bits", "1024"], {}, ["2048"]),
        (["--network", "moon"], {}, ["moon", "wan"]),
    ],
)
def test_bad_input_names_its_cause(score, options, tables, words):
    status, out, err = score(*options, **tables)
    assert (status, out) == (2, "")
    assert all(word in err for word in words), err


def test_a_missing_file(tmp_path):
    parties = ["--party", f"a={tmp_path}/nowhere.csv", "--party", "b=b.csv"]
    status, _, err = hushfit_command("score", *parties, "--predicted", "f", "--observed", "y")
    assert status == 2 and "nowhere.csv" in err


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_an_example(command):
    status, out, _ = hushfit_command(*command.split(), "--help")
    assert status == 0
    assert f"hushfit {command}" in out.partition("Example")[2]


def test_help_imports_nothing_heavy():
    probe = "import sys, hushfit.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "trio", "polars", "scipy", "rich", "cryptography"} & set(
        loaded.stdout.split()
    )


def with_empty_row(place, **columns):
    return {name: np.insert(values, place, np.nan) for name, values in columns.items()}


def test_empty_rows_never_pair_the_wrong_records(score):
    alice, clean = with_empty_row(5, f=F, x=X), score("--json").json[0]["edges"]
    assert score("--json", alice=alice).json[0]["edges"] == clean
    assert score("--json", alice=alice, bob=with_empty_row(5, y=Y, t=X)).json[0]["edges"] == clean
    status, _, err = score(alice=alice, bob=with_empty_row(9, y=Y, t=X))
    assert status == 2 and "paired in two ways" in err


def test_a_spacer_in_a_lone_column_is_pointed_out(tmp_path):
    (tmp_path / "y.csv").write_text("y\n1\n\n" + "1\n" + "2\n3\n" * 29)
    with pytest.raises(hushfit.Refusal, match=r"60 rows .* 61.* one column"):
        hushfit.score("f", "y", parties={"a": {"f": F}, "b": tmp_path / "y.csv"})


def test_a_score_waits_for_nothing_that_only_fits_need(tmp_path):
    pd.DataFrame({"f": F, "y": Y}).to_csv(tmp_path / "t", index=False)
    probe = "import sys, hushfit.cli\ntry: hushfit.cli.main()\nfinally: print(*sys.modules)"
    arguments = "score", "--party=a=t", "--party=b=t", "--predicted=f", "--observed=y"
    command = [sys.executable, "-c", probe, *arguments]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert not {"scipy.special", "matplotlib", "jinja2"} & set(loaded.stdout.split())
