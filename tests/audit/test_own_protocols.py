"""The helper that users call on protocols of their own."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit import BadInput, Refusal
from hushfit.actors import Message, functionality
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import WORD32
from hushfit.protocols.blocks.summation import ring_sum, secure_sum
from hushfit.sim import audit, run
from hushfit.sim.audit import Entry, check_entry
from hushfit.sim.audit.entry import Case

check, assert_no_leak = (partial(f, budget=0) for f in (audit.check, audit.assert_no_leak))

INPUTS = {"ann": None, "ben": 5}


class Note(Message, frozen=True):
    words: np.ndarray


def note(value):
    return Note(np.array([value], np.uint64))


def whisper(real, fake):
    """Nobody should learn anything, yet Bob sends Alice a number."""

    @functionality
    def whisper(_, secret):
        return None, None

    @whisper.alice
    async def listen(me, _):
        await me.recv(Note)

    @whisper.bob
    async def speak(me, secret):
        await me.send(note(real(me.tape, secret)))

    @whisper.simulator_for_alice
    async def fake_speak(sim, *_):
        for value in fake(sim.tape):
            await sim.send(note(value))

    @whisper.simulator_for_bob
    async def fake_listen(sim, *_):
        await sim.recv(Note)

    return whisper


def masked(bits):
    return whisper(lambda tape, x: x + tape.integer(bits), lambda tape: [tape.integer(bits)])


def only_finding(checks):
    [[finding]] = [each.findings for each in checks if not each.passed]
    return finding


@settings(max_examples=3)
@given(st.lists(st.integers(0, 2**32 - 1), min_size=3, max_size=3))
def test_a_sound_protocol_passes_on_inputs_from_hypothesis(values):
    inputs = {name: WORD32.reduce([value]) for name, value in zip("xyz", values, strict=True)}
    assert_no_leak(secure_sum, inputs, WORD32, coalition_size=1, runs=24)


def test_a_leak_fails_with_its_evidence():
    inputs = {name: WORD32.reduce([10 * index]) for index, name in enumerate("wxyz")}
    evidence = r"x \+ z: LEAK\n  Masked from y to z at ring-sum: .* = -30 "
    with pytest.raises(AssertionError, match=evidence):
        assert_no_leak(ring_sum, inputs, WORD32, coalition_size=2, runs=24)


@pytest.mark.parametrize(("count", "words"), [(0, "waiting for Note"), (2, "never read Note")])
def test_a_simulator_that_sends_too_few_or_too_many_is_a_finding(count, words):
    finding = only_finding(check(whisper(lambda *_: 0, lambda _: [0] * count), INPUTS))
    assert (finding.path, finding.kind, finding.sender) == ("whisper", "Note", "ben")
    assert words in finding.relation


def test_code_that_raises_is_a_finding():
    faking, _ = check(whisper(lambda *_: 0, lambda _: 1 / 0), INPUTS)
    running, _ = check(whisper(lambda *_: 1 / 0, lambda _: [0]), INPUTS)
    assert (faking.verdict, running.verdict) == ("simulator fails", "protocol fails")
    for each, function in (faking, "fake_speak"), (running, "speak"):
        assert not each.leak and not each.passed
        assert re.search(rf"in {function}\n.*ZeroDivisionError", str(each), re.DOTALL)
        assert "trio" not in str(each)


@pytest.mark.parametrize("names", [("alice", "bob"), ("Alice", "zoe"), ("site2", "site10")])
def test_names_that_tell_the_roles_beat_the_order(names):
    first, second = names
    checks = check(whisper(lambda _, x: x, lambda _: [0]), {second: 5, first: None})
    assert [each.coalition for each in checks if each.leak] == [(first,)]
    assert list(run(masked(60), {second: 5, first: None}).outputs) == [first, second]


@pytest.mark.parametrize(("bits", "leaks"), [(56, False), (54, True), (36, True)])
def test_margins_are_measured(bits, leaks):
    def extremes(case, coalition):
        return ([None, 0], [None, 2**16]) if 0 in coalition else None

    alice, _ = check(masked(bits), INPUTS, far_apart=extremes)
    assert (alice.margin, alice.leak) == (bits - 16, leaks)


def test_far_apart_inputs_must_look_alike_to_the_coalition():
    with pytest.raises(BadInput, match="inputs and outputs of ben"):
        check(masked(60), INPUTS, far_apart=lambda *_: ([None, 0], [None, 1]))


def test_a_leak_that_only_a_later_draw_shows():
    secrets = iter([0, 0, 0, 0, 0, 1, 0, 0])
    sign = whisper(lambda _, secret: secret, lambda _: [0])
    entry = Entry(sign, lambda *_: Case([None, next(secrets)]), budget=0)
    assert only_finding(check_entry(entry, seed=0)).relation.startswith("Note.words[0] = 1 ")


def local(ideal, body):
    """A protocol with no messages."""
    protocol = functionality(ideal)
    protocol.both(body)
    protocol.simulate_by_composition()
    return protocol


def test_a_wrong_output_is_a_finding_unless_within_the_tolerance():
    async def nearly(me, x):
        return x + 1e-9

    protocol, inputs = local(lambda a, b: (a, b), nearly), {"a": 1.0, "b": 2.0}
    wrong, _ = check(protocol, inputs)
    assert "output is [1.000000001, 2.000000001]" in wrong.evidence
    assert (wrong.verdict, wrong.leak) == ("wrong output", False)
    assert_no_leak(protocol, inputs, tolerance=1e-6)


def test_stale_shares_and_a_false_claim_to_be_blind_are_findings():
    async def keep(me, x):
        return x

    inputs = {"a": WORD32.reduce([1]), "b": WORD32.reduce([2])}
    stale = local(lambda tape, a, b: WORD32.share(tape, a + b), keep)
    assert "ideal ones" in check(stale, inputs)[0].evidence
    assert "ideal ones" in check(stale, inputs, meaning=lambda s, _: s[0] + s[1])[0].evidence
    plain = local(lambda a, b: (a, b), keep)
    plain.blind(lambda tape, x: WORD32.random(tape, (1,)))
    assert "supposedly blind" in check(plain, inputs)[0].evidence


def test_a_refusal_is_an_output_also_of_a_sub_protocol():
    def refuse(*_):
        raise Refusal("too few rows")

    async def inner(me, _):
        refuse()

    async def outer(me, _):
        await child.play(me, None)

    async def pass_it_on(sim, _, refusal):
        await sim.answer(child, refusal)

    child, parent = local(refuse, inner), local(refuse, outer)
    parent.simulator(pass_it_on)
    assert_no_leak(parent, INPUTS)
    assert "too few rows" in check(local(lambda a, b: (1, 1), inner), INPUTS)[0].evidence


def test_what_cannot_be_audited_is_refused():
    unfinished = masked(60)
    unfinished.roles[1].simulator = None
    for message, arguments, options in [
        ("lacks a simulator for Bob", (unfinished, INPUTS), {}),
        ("under @functionality", (note, INPUTS), {}),
        ("cannot be run by 3", (opening, dict.fromkeys("abc")), {}),
        ("1 to 1 of the 2", (masked(60), INPUTS), {"coalition_size": 2}),
        ("at least 24 runs", (masked(60), INPUTS), {"runs": 5}),
    ]:
        with pytest.raises(BadInput, match=message):
            check(*arguments, **options)


def test_the_tutorial_is_short_and_finds_then_mends_its_leak(capsys):
    page = (Path(__file__).parents[2] / "docs" / "own-protocol.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert sum(bool(line.strip()) for line in code.splitlines()) < 90
    exec(code, scope := {"__name__": __name__})
    printed = capsys.readouterr().out
    assert "dot against alice: LEAK\n  Sealed from bob to alice at dot" in printed
    assert "dot against bob: no evidence" in printed
    scope["test_dot"].hypothesis.inner_test({"alice": [1, -2, 0], "bob": [7, 8, -9]})
