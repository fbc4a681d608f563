from dataclasses import replace

import pytest
from command import hushfit_command

import hushfit
from hushfit.sim import catalog
from hushfit.sim.audit import check_entry
from hushfit.sim.audit.checks import coalitions


def test_the_ring_sum_falls_to_exactly_the_pairs_that_surround_a_site():
    outcome = hushfit_command(
        "audit", "ring-sum", "--parties", 4, "--coalition-size", 2, "--json", "--budget", 0
    )
    assert (outcome.status, len(outcome.json)) == (1, 6)
    leaks = [check for check in outcome.json if check["leak"]]
    assert [check["coalition"] for check in leaks] == [["site1", "site3"], ["site2", "site4"]]
    for check in leaks:
        finding = check["findings"][0]
        assert (finding["path"], finding["kind"]) == ("ring-sum", "Masked")
        assert finding["relation"] in check["evidence"]
        assert check["cost"]["bytes"] > 0


def test_the_secure_sum_withstands_those_pairs():
    entry = next(entry for entry in catalog.entries() if entry.protocol.name == "secure-sum")
    checks = check_entry(replace(entry, runs=24), parties=4, coalition_size=2, seed=0)
    assert [check.leak for check in checks] == [False] * 6


def test_a_declared_weakness_is_named_and_raises_no_alarm():
    outcome = hushfit_command("audit", "Ring_Sum", "--parties", 3, "--seed", 1, "--budget", 0)
    assert outcome.status == 0
    assert outcome.out.count("no evidence of a leak") == 6
    assert "hushfit audit ring-sum --parties 4 --coalition-size 2" in outcome.out
    [ring] = [entry for entry in catalog.entries() if entry.protocol.name == "ring-sum"]
    assert set(coalitions(ring, 4, 2)) - set(coalitions(ring, 4)) == {(0, 2), (1, 3)}


def test_repeats_raise_no_alarm_and_a_seed_repeats_the_evidence():
    [opening] = [entry for entry in catalog.entries() if entry.protocol.name == "opening-to-bob"]
    assert not any(check.leak for seed in range(3) for check in check_entry(opening, seed=seed))
    [ring] = [entry for entry in catalog.entries() if entry.protocol.name == "ring-sum"]
    ring = replace(ring, runs=24)

    def first_leak(seed):
        return next(check.findings for check in check_entry(ring, 4, 2, seed) if check.leak)

    assert first_leak(1) == first_leak(1) != first_leak(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prodcut", "Did you mean product?"),
        ("product --parties 3", "product is for 2 parties"),
        ("score --parties 4", "score is for 2 parties"),
        ("product --coalition-size 2", "leaves none honest"),
        ("row-fit --parties 2", "at least 3 parties"),
        ("--parties 1", "2 to 8 parties"),
        ("--parties 100", "2 to 8 parties"),
        ("--coalition-size 0", "at least 1 party"),
        ("--coalition-size 5", "no honest party"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    outcome = hushfit_command("audit", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_worker_processes_give_the_same_checks_in_order(monkeypatch):
    monkeypatch.setattr("hushfit.auditing.ENTRIES_A_WORKER", 1)
    alone, shared = (
        hushfit.audit("opening-to-bob", "opening", seed=3, budget=0, workers=n) for n in (1, 2)
    )
    assert shared.summary() == alone.summary()
