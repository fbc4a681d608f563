"""Real processes on loopback: the simulation's results, and every way of losing a peer."""

import re
import signal
import socket

import pytest
from command import hushfit_command
from deployment.stage import await_line, finish, people

import hushfit
from hushfit.actors.net.meeting import Address

EXACT = {"blur": 0}  # a real party keys its noise with its own secret


def run_all(stage, *extra):
    running = [stage.start(stage.arguments(name, "--json", *extra)) for name in stage.addresses]
    outcomes = [finish(process) for process in running]
    assert [outcome.status for outcome in outcomes] == [0] * len(running), outcomes
    return outcomes


def assert_same_fit(found, expected):
    for key in "coefficients", "std_errors", "deviance", "edf", "n", "dropped":
        assert found[key] == pytest.approx(expected[key], rel=1e-6)
    assert found["knots"] == expected["knots"]
    for key in "edges", "durbin_watson", "jarque_bera":
        assert found["diagnostics"][key] == pytest.approx(expected["diagnostics"][key], rel=1e-5)


def test_a_score_gives_the_simulations_result_at_the_simulations_cost(stage):
    stage.score(rows=400, hidden="bob")
    expected = hushfit.score("fitted", "cost", parties=stage.files()).to_dict()
    for outcome in run_all(stage):
        (found,) = outcome.json
        found["cost"]["seconds"] = expected["cost"]["seconds"]
        assert found == expected
        assert re.search(r"Learns +the number of edges.*Discloses.*Rules", outcome.err, re.S)


def test_three_sites_get_the_simulations_fit(stage):
    stage.sites(hidden="south", models=["y ~ s(x, k=5) + group"], rules=EXACT)
    (expected,) = hushfit.fit(
        "y ~ s(x, k=5) + group", stage.files(), split="rows", rules=EXACT
    ).as_json()
    for outcome in run_all(stage, "--save", "model.json"):
        assert_same_fit(outcome.json[0], expected)
    assert hushfit.load("model.json").coefficients == pytest.approx(expected["coefficients"])


def test_a_column_split_gets_the_simulations_fit(stage):
    stage.cast("alice", "bob")
    stage.study(task="fit", split="columns", models=["y ~ x + z"], id="id", rules=EXACT)
    table = people(70).with_row_index("id")
    stage.tables(alice=table.select("id", "x")[5:], bob=table.select("id", "y", "z").reverse())
    (expected,) = hushfit.fit(
        "y ~ x + z", stage.files(), split="columns", id="id", rules=EXACT
    ).as_json()
    assert expected["n"] == 65
    for outcome in run_all(stage):
        assert_same_fit(outcome.json[0], expected)


@pytest.mark.parametrize(
    "phase", ["reading-tables", "row-order", "ledger", "base-ot", "band", "opening"]
)
@pytest.mark.parametrize(
    ("blow", "news"),
    [("SIGKILL", "the connection to bob was lost"), ("SIGSTOP", "bob went silent for 2 s")],
)
def test_a_lost_peer_ends_the_run_and_is_named_with_the_step(stage, blow, news, phase):
    stage.score()
    bob = stage.start(stage.arguments("bob"), fault=f"{blow}@{phase}")
    await_line(bob, "Rules")
    status, out, err = hushfit_command(*stage.arguments("alice", "--timeout", 2))
    assert (status, out) == (3, "")
    assert re.search(rf"hushfit: (at .+|while connecting|before the first step), {news}", err)


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSTOP", "SIGINT"])
def test_a_peer_lost_at_the_very_end_costs_nobody_a_finished_result(stage, blow):
    stage.score()
    bob = stage.start(stage.arguments("bob", "--json"), fault=f"{blow}@goodbye")
    await_line(bob, "Rules")
    alice = hushfit_command(*stage.arguments("alice", "--json", "--timeout", 2))
    assert (alice.status, alice.json[0]["n"]) == (0, 60)
    assert "its peers may lack theirs" in alice.err
    if blow == "SIGINT":
        interrupted = finish(bob)
        assert (interrupted.status, interrupted.json[0]["edges"]) == (130, alice.json[0]["edges"])


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSTOP"])
def test_a_peer_lost_before_it_greets_counts_as_absent(stage, blow):
    stage.score()
    await_line(stage.start(stage.arguments("bob"), fault=f"{blow}@greeting"), "Listening")
    status, _, err = hushfit_command(*stage.arguments("alice", "--wait", 1.5, "--record", "views"))
    assert status == 3
    assert "while connecting, no link within 1.5 s to bob" in err
    assert not list(stage.folder.glob("views/*"))


def test_a_killed_site_ends_the_run_for_every_other_with_nothing_saved(stage):
    stage.sites()
    stage.start(stage.arguments("west"), fault="SIGKILL@secure-sum")
    options = "--save", "fit.json", "--timeout", 3
    others = [stage.start(stage.arguments(name, *options)) for name in ("north", "south")]
    for status, out, err in map(finish, others):
        assert (status, out) == (3, "")
        assert "the connection to west was lost" in err
    assert not list(stage.folder.glob("*fit.json*"))


def test_ctrl_c_in_a_busy_step_stops_the_party_and_tells_its_peer(stage):
    stage.score()
    bob = stage.start(stage.arguments("bob"), fault="SIGINT@band")
    status, _, err = hushfit_command(*stage.arguments("alice"))
    assert status == 3
    assert re.search("at .*band.*, bob was interrupted", err)
    status, out, err = finish(bob)
    assert (status, out) == (130, "")
    assert "interrupted, with no result" in err


def test_ctrl_c_while_waiting(stage):
    stage.score()
    bob = stage.start(stage.arguments("bob"))
    await_line(bob, "Waiting")
    bob.send_signal(signal.SIGINT)
    assert finish(bob).status == 130


def test_a_changed_study_stops_both_and_names_the_setting(stage):
    stage.score()
    stage.study("other.toml", task="score", predicted="fitted", observed="cost", order_by="rows")
    bob = stage.start(stage.arguments("bob", study="other.toml"))
    for status, out, err in hushfit_command(*stage.arguments("alice")), finish(bob):
        assert (status, out) == (2, "")
        assert "differ in 'order_by'" in err


def test_a_wrong_certificate_is_turned_away_and_the_right_one_still_gets_in(stage):
    stage.score(hidden="bob")
    alice = stage.start(stage.arguments("alice", "--json"))
    (stage.folder / "fake").mkdir()
    hushfit.keygen("bob", "fake")
    text = (stage.folder / "study.toml").read_text().replace('"alice.crt', '"../alice.crt')
    (stage.folder / "fake/study.toml").write_text(text)
    fake = stage.arguments("bob", "--key", "fake/bob.key", study="fake/study.toml")
    status, _, err = hushfit_command(*fake)
    assert status == 3
    assert "alice turned down this party's certificate" in err

    real = hushfit_command(*stage.arguments("bob", "--json"))
    outcome = finish(alice)
    assert outcome.json[0]["edges"] == real.json[0]["edges"]
    assert "Dropped a caller whose certificate is not in the study" in outcome.err


def test_a_port_in_use(stage):
    stage.score()
    with socket.create_server(Address.parse(stage.addresses["alice"])):
        status, _, err = finish(stage.start(stage.arguments("alice")))
    assert status == 3
    assert f"cannot listen on {stage.addresses['alice']}: address already in use" in err
