"""The audit, with no hints, on pairs of protocols that differ by one bug."""

import re
import runpy
from pathlib import Path

import pytest

from hushfit.actors.protocol import ALICE
from hushfit.sim.audit.auditor import Auditor
from hushfit.sim.audit.checks import given_subject
from hushfit.sim.audit.entry import BUDGET

PLANTS = runpy.run_path(str(Path(__file__).with_name("plants.py")))["PLANTS"]


def audit(maker, bug, budget):
    protocol, inputs, options = maker(bug)
    subject = given_subject(protocol, inputs, (), 0, options)
    return Auditor(subject, [ALICE], budget).check()


@pytest.mark.parametrize("maker", PLANTS, ids=lambda maker: maker.__name__)
def test_the_leak_is_found(maker):
    found = audit(maker, True, BUDGET)
    assert found.leak
    assert re.search(PLANTS[maker], str(found))


@pytest.mark.parametrize("maker", PLANTS, ids=lambda maker: maker.__name__)
def test_its_sound_twin_passes(maker):
    passed = audit(maker, False, 200)
    assert passed.passed, str(passed)
    assert "Not seen: " in str(passed)


def test_the_order_in_which_parties_are_scheduled_is_no_branch():
    maker = next(each for each in PLANTS if each.__name__ == "faintly_biased_pad")
    protocol, inputs, options = maker(False)
    subject, reached = given_subject(protocol, inputs, (), 0, options), []
    for _ in range(40):
        with subject.watchdog() as coverage:
            subject.real(subject.cases[0], subject.entry.idealised)
        reached.append(frozenset(coverage.reached))
    assert len(set(reached[1:])) == 1  # the first run also calls the ideal
