"""A bad path is refused before the run, and a failed write loses nothing."""

import errno
from pathlib import Path

import pytest
from command import hushfit_command
from report.pages import PEOPLE, SITES, read, words

import hushfit

SCORE = "score --party a=north.csv --party b=north.csv --predicted x --observed y"
FIT = "fit --split rows --family poisson --model visits~1 " + " ".join(
    f"--party {name}={name}.csv" for name in SITES
)
REHEARSE = "rehearse study.toml --party alice=alice.csv --party bob=bob.csv"
PARTY = "party study.toml --as alice --key alice.key --data alice.csv --wait 1"


@pytest.fixture(autouse=True)
def files(stage):
    stage.score(rows=20)
    stage.tables(**{name: table[:20]["x", "y", "visits"] for name, table in SITES.items()})


@pytest.fixture
def full_disk(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", fail)


@pytest.mark.parametrize("command", [SCORE, FIT])
def test_commands_write_it_and_keep_json_clean(command):
    outcome = hushfit_command(*command.split(), "--json", "--report", "out.html")
    assert outcome.status == 0 and "out.html" in outcome.err
    assert f"Rows{outcome.json[0]['n']} " in words(read(Path("out.html")))


@pytest.mark.parametrize("command", [SCORE, FIT, REHEARSE, PARTY])
def test_a_bad_path_is_refused_before_the_run(command):
    Path("made.html").mkdir()
    for path in "no/out.html", "north.csv", "north.csv/out.html", "made.html", "x" * 300 + ".html":
        outcome = hushfit_command(*command.split(), "--report", path)
        assert (outcome.status, outcome.out) == (2, "") and "cannot write" in outcome.err, path


def test_it_replaces_no_other_file_of_the_run():
    outcome = hushfit_command(*FIT.split(), "--save", "out.html", "--report", "./out.html")
    assert outcome.status == 2 and "would overwrite" in outcome.err


def test_python_refuses_a_bad_path_before_reading_a_table():
    absent, report = dict.fromkeys("abc", "absent.csv"), "absent/out.html"
    two = dict.fromkeys(["alice", "bob"], "absent.csv")
    for call in (
        lambda: hushfit.score([], [], report=report),
        lambda: hushfit.fit("y ~ x", absent, split="rows", report=report),
        lambda: hushfit.party("study.toml", "alice", "alice.key", "absent.csv", report=report),
        lambda: hushfit.rehearse("study.toml", two, report=report),
    ):
        with pytest.raises(hushfit.BadInput, match="cannot write"):
            call()


@pytest.mark.parametrize("command", [FIT, REHEARSE])
def test_a_failed_write_still_prints_the_result(command, full_disk):
    Path("out.html").write_text("the last report")
    outcome = hushfit_command(*command.split(), "--json", "--report", "out.html")
    assert outcome.status == 2 and "No space left" in outcome.err
    assert outcome.json[0]["n"] >= 20
    assert Path("out.html").read_text() == "the last report"


def test_a_failed_write_still_returns_the_result(full_disk):
    with pytest.warns(UserWarning, match="No space left"):
        assert hushfit.score(PEOPLE["x"][:20], PEOPLE["y"][:20], report="out.html").n == 20
