"""What a researcher writes a protocol with: typed fields, sharing, sweeps, and files to audit."""

import importlib
import itertools
import re
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from command import hushfit_command
from hypothesis import given
from hypothesis import strategies as st

import hushfit
from hushfit import BadInput, PeerError
from hushfit.actors import Integers, Message, Modulo, Tape, functionality, multiparty
from hushfit.actors.messages import Malformed, decode, encode
from hushfit.protocols.blocks.comparison import comparison
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import WORD32, Ring
from hushfit.protocols.crypto import group
from hushfit.protocols.crypto.algebra import Ciphertexts, Points, PrimeField, Squares
from hushfit.protocols.crypto.paillier import Encrypted, KeySize, PrivateKey
from hushfit.sim import Network, run, strategies, sweep
from hushfit.sim.audit import assert_correct, check

FIELD, GROUP, SIGNED = PrimeField(2**61 - 1), Squares(2**127 - 2721), Integers(100, signed=True)
KEY = PrivateKey.generate(KeySize(256, insecure=True), Tape(bytes(32)))


class Everything(Message, frozen=True):
    signed: Annotated[int, SIGNED]
    table: Annotated[list[list[int]], FIELD]
    element: Annotated[int, GROUP]
    points: Annotated[list[bytes], Points()]
    sealed: Annotated[Encrypted, Ciphertexts()]
    label: str = "plain"


def everything(signed=0, row=(1, 2), element=4):
    tape = Tape(bytes(32))
    points = [group.random_point(tape)]
    return Everything(signed, [list(row)] * 2, element, points, KEY.encrypt([5, -1], tape))


@given(
    strategies.elements(SIGNED),
    strategies.vectors(strategies.elements(FIELD), 2),
    strategies.elements(GROUP),
)
def test_typed_fields_come_back_whole_and_at_one_length(signed, row, element):
    message = everything(signed, row, element)
    assert decode(encode(message), Everything) == message
    assert len(encode(message)) == len(encode(everything()))


@given(st.data())
def test_damaged_typed_fields_are_malformed_or_within_their_types(data):
    payload = bytearray(encode(everything()))
    for _ in range(3):
        payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        message = decode(bytes(payload), Everything)
    except Malformed:
        return
    assert decode(encode(message), Everything) == message


@pytest.mark.parametrize(
    ("declared", "value", "complaint"),
    [
        (Annotated[int, Modulo(251)], 251, "outside Modulo"),
        (Annotated[int, Squares(23)], 5, "outside Squares"),
        (Annotated[int, Modulo(251)], [1], "1 lists deep"),
        (Annotated[list[int], Modulo(251)], 1, "0 lists deep"),
        (Annotated[int, Modulo(1000)], 1, "do not have 2 bytes"),
    ],
)
def test_a_value_outside_its_type_is_refused(declared, value, complaint):
    class Sent(Message, frozen=True):
        x: Annotated[int, Integers(8)]

    class Expected(Message, frozen=True):
        x: declared

    with pytest.raises(Malformed, match=complaint):
        decode(encode(Sent(value)), Expected)
    with pytest.raises(ValueError, match=r"Sent\.x cannot be sent"):
        encode(Sent(256))


@given(strategies.elements(FIELD), st.integers(0, 3))
def test_any_shares_past_the_threshold_give_the_secret_and_the_other_shares(secret, threshold):
    shares = FIELD.share(Tape(bytes(32)), secret, threshold, 5)
    for some in itertools.combinations(range(5), threshold + 1):
        held = {index: shares[index] for index in some}
        assert [FIELD.interpolate(held, i) for i in range(-1, 5)] == [secret, *shares]
    assert not threshold or FIELD.interpolate(dict(enumerate(shares[:threshold]))) != secret


class Share(Message, frozen=True):
    value: Annotated[int, FIELD]


def shamir_sum(claimed):
    """Private against one party. It opens only a sharing of the sum."""

    @multiparty
    def total(values):
        return [sum(values) % FIELD.modulus] * len(values)

    total.withstands(claimed)

    @total.party
    async def add(me, value):
        dealt = FIELD.share(me.tape, value, 1, len(me.names))
        got = await me.exchange(dict(zip(me.names, map(Share, dealt), strict=True)))
        own = (dealt[me.index] + sum(each.value for each in got.values())) % FIELD.modulus
        sums = {me.name: Share(own)} | await me.exchange(Share(own))
        return FIELD.interpolate({i: sums[name].value for i, name in enumerate(me.names[:2])})

    @total.simulator
    async def fake_add(sim, values, totals):
        await sim.exchange(lambda honest, corrupt: Share(FIELD.random(sim.tape)))
        spy = sim.corrupt[0]
        heard = {
            (c, n): await sim.honest[n].recv(Share, c) for n in sim.honest for c in sim.corrupt
        }
        line = {-1: totals[spy], sim.names.index(spy): heard[spy, sim.lead.name].value}
        for party in sim.honest.values():
            await party.broadcast(Share(FIELD.interpolate(line, party.index)))

    return total


@given(strategies.sites(strategies.elements(FIELD)))
def test_a_protocol_of_typed_fields_is_held_to_its_ideal(inputs):
    assert_correct(shamir_sum(1), inputs)
    assert shamir_sum(1)(list(inputs.values()))[0] == sum(inputs.values()) % FIELD.modulus


def test_the_audit_keeps_to_the_declared_threshold():
    inputs = {"w": 1, "x": 20, "y": 300, "z": 4000}
    honest = check(shamir_sum(1), inputs, budget=0, runs=24)
    assert [each.passed for each in honest] == [True] * 4
    boastful = check(shamir_sum(lambda parties: parties // 2), inputs, budget=0, runs=24)
    assert [each.leak for each in boastful] == [False] * 4 + [True] * 6
    assert "(mod 0x1fffffffffffffff)" in boastful[-1].evidence


@given(strategies.shares(Ring(12), (2,)))
def test_randomised_outputs_are_compared_by_their_meaning(inputs):
    assert_correct(comparison, inputs, Ring(12), meaning=lambda bits, _: bits[0] ^ bits[1])
    with pytest.raises(BadInput, match="`meaning`"):
        assert_correct(comparison, inputs, Ring(12))


@given(strategies.parties(zed=st.just(1), amy=st.just(2), kim=st.just(3)))
def test_parties_keep_their_order(inputs):
    assert list(inputs) == ["zed", "amy", "kim"]


def test_a_sweep_on_any_network():
    def arguments(n):
        return dict.fromkeys("ab", WORD32.zeros((n,))), WORD32

    costs = sweep(opening, arguments, [1000, 100_000], network="1Mbit, 80ms")
    assert costs[100_000].bytes - costs[1000].bytes == pytest.approx(8 * 99_000, abs=32)
    assert costs[100_000].network_seconds == pytest.approx(0.04 + 3.2, abs=0.1)
    assert str(costs).splitlines()[0].endswith("seconds on 1Mbit, 80ms")
    assert Network.named("2.5Gbps,500us") == Network("2.5Gbps,500us", 2.5e9, 0.0005)
    for bad in "0Mbit,1ms", "10MB,1ms", "10Mbit":
        with pytest.raises(BadInput, match="such as 20Mbit,80ms"):
            Network.named(bad)


class Plain(Message, frozen=True):
    value: int


def symmetric(body, ideal=lambda a, b: (None, None)):
    protocol = functionality(ideal)
    protocol.both(body)
    return protocol


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda me, x: None, "must be an `async def`"),
        (lambda me, x: me.send(5), "wrap it in a kind of Message"),
        (lambda me, x: me.send(Plain(2**70)), r"Integers\(256\)"),
        (lambda me, x: me.send(Plain(np.array([2**70]))), r"Integers\(256\)"),
        (lambda me, x: me.send(Plain(1), "carol"), "has no peer 'carol'"),
        (lambda me, x: me.recv(Plain), "Is each send awaited"),
        (lambda me, x: opening(me, x, WORD32), "await one of its sides"),
    ],
)
def test_a_slip_says_what_to_do(body, advice):
    with pytest.raises((TypeError, ValueError, PeerError), match=advice):
        run(symmetric(body), {"a": 1, "b": 2})


def test_slips_in_a_declaration_say_what_to_do():
    async def idle(me, x): ...

    inputs = {"a": 1, "b": 2}
    with pytest.raises(BadInput, match="one for each party"):
        assert_correct(symmetric(idle, lambda a, b: a + b), inputs)
    with pytest.raises(AssertionError, match="the ideal's is"):
        assert_correct(symmetric(idle, lambda a, b: (a, b)), inputs)
    with pytest.raises(BadInput, match="has no code for"):
        run(functionality(lambda a, b: (a, b)), inputs)
    with pytest.raises(BadInput, match="public arguments by position"):
        check(symmetric(idle), inputs, length=3)


FILE = """
from hushfit.actors import Message, functionality
print("imported")

class Note(Message, frozen=True):
    value: int

@functionality
def loud_note(a, b):
    return None, None

@loud_note.both
async def tell(me, x):
    await me.exchange(Note(x))

@loud_note.simulator
async def fake(sim, x, _):
    await sim.exchange(Note(0))
"""


def test_a_file_is_audited_and_its_leak_opens_in_the_explorer(tmp_path):
    file, page = tmp_path / "notes.py", tmp_path / "leak.html"
    file.write_text(FILE + 'loud_note.example({"alice": 0, "bob": 7}, budget=0)')
    outcome = hushfit_command("audit", f"{file}:loud_note", "--json", "--report", page)
    assert (outcome.status, [each["verdict"] for each in outcome.json]) == (1, ["leak", "pass"])
    assert "Note.value = 7" in page.read_text()
    _, searched = hushfit.audit(file, budget=200)
    assert "'alice': 1" in searched.evidence
    assert [m.sender for m in hushfit.inspect(searched).messages() if m.findings] == ["alice"]


@pytest.mark.parametrize(
    ("text", "suffix", "complaint"),
    [
        (FILE, "", "loud_note.example("),
        (FILE, ":other", "It has: loud-note"),
        ("x = 1", "", "declares no protocol"),
        ("x = 1\n1 / 0", "", "line 2"),
        ("def (", "", "SyntaxError"),
        (None, "", "there is no Python file"),
    ],
)
def test_a_file_that_cannot_be_audited_is_refused(tmp_path, text, suffix, complaint):
    if text:
        (tmp_path / "mine.py").write_text(text)
    outcome = hushfit_command("audit", f"{tmp_path / 'mine.py'}{suffix}")
    assert (outcome.status, outcome.out) == (2, "")
    assert complaint in outcome.err


def test_the_manual_names_each_block_by_its_sides():
    page = (Path(__file__).parents[2] / "docs" / "toolkit.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(\w+)`(?:, `(\w+)`)? \|", page, re.MULTILINE)
    assert len(rows) > 10
    for module, name, alice, bob in rows:
        protocol = getattr(importlib.import_module(f"hushfit.protocols.blocks.{module}"), name)
        assert [role.body.__name__ for role in protocol.roles.values()] == [alice, bob or alice]
