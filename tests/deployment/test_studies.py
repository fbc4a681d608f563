"""Keys, study files, checking and rehearsing, and what the parties must agree on."""

import os
import re
from pathlib import Path

import pytest
from command import hushfit_command
from deployment.stage import SCORE, people

import hushfit
from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput, Refusal
from hushfit.actors.net import session
from hushfit.deployment import study as studies
from hushfit.deployment.study import load_study

PLAIN = """
task = "fit"
split = "rows"
models = ["y ~ s(x, k=5) + group"]

[parties.north]
address = "north.example.org:7001"
certificate = "north.crt"

[parties.south]
address = "south.example.org:7001"
certificate = "south.crt"

[parties.west]
address = "west.example.org:7001"
certificate = "west.crt"
"""


def test_check_shows_the_fingerprints_that_keygen_printed(stage):
    prints = [hushfit.keygen(name).fingerprint for name in ("alice", "bob")]
    stage.study(addresses={"alice": stage.address(), "bob": None}, **SCORE)
    preview = hushfit.check("study.toml", "bob", {"cost": range(20)}, key="bob.key")
    assert all(fingerprint in preview.summary() for fingerprint in prints)


def test_a_key_is_private_and_never_overwritten(stage):
    assert hushfit_command("keygen", "north").status == 0
    key = Path("north.key")
    secret = key.read_bytes()
    assert not owner_only.is_exposed(key) and (os.name != "posix" or key.stat().st_mode & 0o77 == 0)
    status, _, err = hushfit_command("keygen", "north")
    assert (status, key.read_bytes()) == (2, secret)
    assert "never overwritten" in err
    key.unlink()
    assert hushfit_command("keygen", "north").status == 2
    assert not key.exists()
    assert hushfit_command("keygen", "../north").status == 2


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ("--key bob.key", "is not the key of"),
        ("--key alice.crt", "is not a private key"),
        ("--key open.key", "chmod 600" if os.name == "posix" else "icacls"),
        ("--as carol", "has no party 'carol'"),
        ("--data bob.csv", "has no column 'fitted'"),
        ("--listen 7001", "HOST:PORT"),
        ("--timeout 0", "at least 1"),
        ("--wait nan", "at least 1"),
        ("--rule lever=0.5", "a score has no rule 'lever'"),
        ("--rule difference_rows=-1", "from 0 to 100"),
        ("--save model.json", "for a fit"),
        ("--seed 1", "No such option"),
    ],
)
def test_a_partys_own_mistake_is_named_without_waiting_for_peers(
    stage, monkeypatch, extra, complaint
):
    monkeypatch.setattr(session, "LINGER_SECONDS", 0.1)
    stage.score()
    Path("open.key").write_bytes(Path("alice.key").read_bytes())
    Path("open.key").chmod(0o644)
    status, _, err = hushfit_command(*stage.arguments("alice", *extra.split()))
    assert status == 2
    assert complaint in err


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("task", "version = 2\ntask", "its version is 2; upgrade"),
        ("task", "seed = 1\ntask", "a real run has no seed"),
        ("task", 'save = "m.json"\ntask', "own choice"),
        ("task", "leverage = 1\ntask", r"in the \[rules\] table"),
        ("models", "model", "Did you mean models"),
        ('"fit"', '"fits"', "needs task = .*, not 'fits'"),
        ('"rows"', '"sideways"', 'split = "rows" or "columns", not'),
        ('"west.crt"', '"west.crt"\nfamily = "poisson"', "family is under .* Move it above"),
        ("parties.west", "party.west", "Did you mean parties"),
        ("s(x, k=5)", "open(x)", "formula"),
        ('split = "rows"', "split = ", "not valid TOML"),
        ("north.example.org:7001", "north.example.org", "HOST:PORT"),
        ("north.example.org:7001", "north.example.org:70000", "HOST:PORT"),
        ("address", "adress", "parties.north is wrong.*adress"),
        ("parties.west", 'parties."\\u001b[2J"', "cannot name a party"),
        ("[parties.north]", "[rules]\nlevels = 3\n[parties.north]", "no rule 'levels'"),
        ('"rows"', "[" * 5000, "not valid TOML"),
    ],
)
def test_a_bad_study_is_explained(stage, old, new, complaint):
    Path("study.toml").write_text(PLAIN.replace(old, new))
    with pytest.raises(BadInput, match=complaint) as caught:
        load_study("study.toml")
    assert str(caught.value).isprintable()


def test_a_real_run_needs_all_addresses_but_one(stage):
    Path("study.toml").write_text(PLAIN.replace("address", "# address"))
    with pytest.raises(hushfit.BadInput, match="both lack an address"):
        hushfit.check("study.toml", "west", "west.csv")


def test_a_choice_may_be_in_any_letter_case(stage):
    Path("plain.toml").write_text(PLAIN)
    Path("loud.toml").write_text(PLAIN.replace('"fit"', '"Fit"').replace('"rows"', '"ROWS "'))
    assert load_study("loud.toml").terms({}) == load_study("plain.toml").terms({})


def test_a_study_without_a_version_can_be_checked_and_rehearsed_without_keys(stage):
    Path("study.toml").write_text(PLAIN, encoding="utf-8-sig", newline="\r\n")
    tables = {name: people(80, seed) for seed, name in enumerate(["west", "north", "south"])}
    stage.tables(**tables)
    status, out, _ = hushfit_command("check", "study.toml", "--as", "west", "--data", "west.csv")
    assert status == 0
    assert re.search(r"80 complete rows.*Learns.*Discloses.*Expected +about", out, re.S)
    parties = [f"--party={name}={name}.csv" for name in tables]
    (found,) = hushfit_command("rehearse", "study.toml", *parties, "--json").json
    expected = hushfit.fit("y ~ s(x, k=5) + group", tables, split="rows")
    assert found["coefficients"] == pytest.approx(expected.coefficients, abs=0.02)
    assert not Path("state").exists()
    assert "south has none" in hushfit_command("rehearse", "study.toml", *parties[:2]).err


@pytest.mark.parametrize(
    ("settings", "rows", "complaint"),
    [
        ({"models": ["y ~ log(x)"]}, 80, "log needs positive values"),
        ({"models": ["y ~ age"]}, 80, "no column 'age'"),
        ({"family": "poisson"}, 80, "a Poisson response is a count"),
        ({}, 4, "only 4 complete rows"),
    ],
)
def test_check_finds_what_would_stop_the_run(stage, settings, rows, complaint):
    stage.sites(**settings)
    with pytest.raises(BadInput, match=complaint):
        hushfit.check("study.toml", "north", people(rows), key="north.key")


@pytest.mark.parametrize(
    "settings",
    [
        ["--predicted", 'say "é"\\', "--observed", "cost"],
        ["--split", "columns", "--model", "y ~ x", "--model", "y ~ z", "--rule", "leverage=0.5"],
    ],
)
def test_a_written_study_loads_with_its_comments_on_or_off(stage, settings):
    command = "study", "study.toml", "--party", "lab.1=[::1]:7001", "--party", "zürich", *settings
    assert hushfit_command(*command).status == 0
    written = load_study("study.toml")
    assert written.names == ("lab.1", "zürich")
    assert written.members["lab.1"].address == "[::1]:7001"
    assert settings[1] in (getattr(written.settings, key, "") for key in ("predicted", "split"))
    examples = "address|id|order_by|family|link|weights|subset|cluster|contrast"
    text = re.sub(rf"(?m)^# (?!{examples})(\w+ = )", r"\1", Path("study.toml").read_text())
    assert "\ndifference_rows = 10" in text
    Path("full.toml").write_text(text)
    assert load_study("full.toml").settings == written.settings
    assert "never overwritten" in hushfit_command(*command).err


@pytest.mark.parametrize(
    ("old", "new", "setting"),
    [
        ("y ~ x + group", "y ~ x", "models"),
        ("# level_rows = 5", "level_rows = 1", "rules.level_rows"),
        ("# order_by", "order_by", "order_by"),
    ],
)
def test_one_changed_copy_stops_all_three(stage, old, new, setting):
    stage.sites()
    Path("other.toml").write_text(Path("study.toml").read_text().replace(old, new))
    for error in stage.together(west={"study": "other.toml"}).values():
        assert isinstance(error, Refusal)
        assert f"differ in '{setting}'" in str(error)


def test_the_order_of_the_parties_is_confirmed(stage):
    stage.score()
    stage.study("other.toml", dict(reversed(stage.addresses.items())), **SCORE)
    both = {"fitted": range(20), "cost": range(20)}
    outcomes = stage.together(bob={"study": "other.toml", "data": both})
    assert all("differ in 'parties'" in str(error) for error in outcomes.values())


def test_the_protocol_version_is_confirmed(stage, monkeypatch):
    stage.score()
    releases = iter(["1.0", "2.0"])
    monkeypatch.setattr(studies, "version", lambda _: next(releases))
    for error in stage.together().values():
        assert "differ in 'protocol version'" in str(error)


def test_paths_comments_and_own_rules_may_differ_and_the_strictest_rule_wins(stage):
    stage.sites()
    Path("copy").mkdir()
    text = Path("study.toml").read_text().replace('certificate = "', 'certificate = "../')
    Path("copy/study.toml").write_text(f"# Ours.\n{text}")
    outcomes = stage.together(west={"study": "copy/study.toml", "rules": {"party_rows": 81}})
    for error in outcomes.values():
        assert isinstance(error, Refusal)
        assert "party_rows: each party needs at least 81" in str(error)
