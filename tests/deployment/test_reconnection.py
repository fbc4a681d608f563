"""A run goes on over a new connection, with the same bytes, and only with the same peer."""

import threading
import time

import numpy as np
import pytest
import trio
from deployment.programs import NOTE, Note, Relay, listen, player, swap
from deployment.stage import PATIENCE, gather
from hypothesis import given, settings
from hypothesis import strategies as st

import hushfit
from hushfit.actors.errors import PeerError
from hushfit.actors.net import link, session
from hushfit.actors.net.carrier import Carrier
from hushfit.actors.net.tls.connection import TlsConnection
from hushfit.actors.net.tls.rendezvous import Rendezvous
from hushfit.actors.net.transport import NetworkTransport


class Wire:
    """One way, in memory. It loses whatever comes after `room` bytes, and then breaks."""

    def __init__(self, room):
        self._room, self._data, self._closed = room, b"", False

    async def write(self, data):
        await trio.lowlevel.checkpoint()
        if self._closed:
            raise ConnectionResetError
        self._data += data

    async def read_some(self, most):
        while not self._closed and self._room:
            if piece := self._data[: min(most, self._room)]:
                self._data, self._room = self._data[len(piece) :], self._room - len(piece)
                return piece
            await trio.lowlevel.checkpoint()
        raise ConnectionResetError

    def close(self):
        self._closed = True


@settings(max_examples=10 * settings().max_examples)
@given(st.lists(st.binary(min_size=1), min_size=1), st.lists(st.integers(0, 30)), st.randoms())
def test_a_carrier_delivers_each_byte_once_wherever_it_is_cut(pieces, rooms, random):
    sender, receiver, whole = Carrier(1), Carrier(1), b"".join(pieces)

    async def write():
        for piece in pieces:
            await sender.write(piece)
        while True:  # as keep-alives do
            sender.acknowledge(random.randint(0, receiver.received))
            await sender.write(b"-")

    async def reconnect():
        for room in *rooms, len(whole):
            sender.detach()
            assert sender.can_resume_at(receiver.received)
            sender.attach(wire := Wire(room), receiver.received)
            receiver.attach(wire, 0)
            while receiver.connected:
                await trio.lowlevel.checkpoint()

    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(write)
            nursery.start_soon(reconnect)
            with trio.fail_after(PATIENCE):
                assert await receiver.read(len(whole)) == whole
            nursery.cancel_scope.cancel()

    trio.run(main)


def through_relay(stage, programs, **changes):
    """`a` dials the others, and reaches `b` through the relay."""
    stage.cast(*programs, hidden="a")
    relay = Relay(near := stage.address(), stage.addresses["b"])
    dial = {"a": {"b": near}}
    return relay, {
        name: player(stage, name, program, dial=dial.get(name), **changes)
        for name, program in programs.items()
    }


@pytest.mark.parametrize("task", ["score", "sites", "columns"])
def test_a_study_survives_a_reset_at_each_phase(stage, monkeypatch, task):
    getattr(stage, task)(hidden="south" if task == "sites" else "bob")
    first, second, *_ = stage.addresses
    relay, phases = Relay(stage.addresses[first], inner := stage.address()), set()

    def send_and_cut(transport, receiver, frame):
        phase = tuple(step.partition("#")[0] for step in frame.path.split("/")[:2])
        if phase not in phases and receiver in (first, second):
            phases.add(phase)
            relay.fate, relay.after = "reset", frame.size // 2
        return send(transport, receiver, frame)

    expected, send = hushfit.rehearse("study.toml", stage.files()), NetworkTransport.send
    monkeypatch.setattr(NetworkTransport, "send", send_and_cut)
    results = stage.together(relay.serve, **{first: {"listen": inner}}).values()
    assert relay.cuts >= 4
    for result in results:
        assert not isinstance(result, Exception), result
        if task == "score":
            assert (result.edges, result.cost.bytes) == (expected.edges, expected.cost.bytes)
        else:
            for name, estimate in expected.coefficients.items():
                assert abs(result.coefficients[name] - estimate) < expected.std_errors[name]


@pytest.mark.parametrize("after", [0, 100, 300])
@pytest.mark.parametrize(
    ("owner", "phase"), [(Rendezvous, "_greet"), (session.NetworkSession, "_finish")]
)
def test_a_reset_in_the_greetings_or_the_goodbyes(stage, monkeypatch, owner, phase, after):
    monkeypatch.setattr(session, "LINGER_SECONDS", 1)
    relay, players = through_relay(stage, {"a": swap, "b": swap}, timeout=5)
    original, calls = getattr(owner, phase), []

    def cut_once(*arguments):
        if not calls:
            relay.fate, relay.after = "reset", after
        calls.append(phase)
        return original(*arguments)

    monkeypatch.setattr(owner, phase, cut_once)
    assert gather(players, relay.serve) == {"a": 3, "b": 3}
    assert relay.cuts == 1


@pytest.mark.parametrize("fate", ["reset", "forget"])
def test_large_frames_go_on_from_where_they_were_cut(stage, monkeypatch, fate):
    monkeypatch.setattr(link, "MOST_UNACKNOWLEDGED", 1 << 20)
    monkeypatch.setattr(link, "RECEIPT_BYTES", 1 << 16)

    async def flood(me):
        for turn in range(3):
            if me.first and turn != 1:
                relay.fate, relay.after = fate, 500_000
            await me.send(Note(np.arange(300_000) + me.index))
            assert ((await me.recv(Note)).values == np.arange(300_000) + 1 - me.index).all()

    relay, players = through_relay(stage, {"a": flood, "b": flood}, timeout=6)
    assert gather(players, relay.serve) == {"a": None, "b": None}
    assert relay.cuts == 2


def test_an_outage_within_the_timeout_is_told_and_survived_by_all_three(stage):
    async def outage(me):
        await swap(me)
        relay.fate = "down"
        threading.Timer(1.5, setattr, [relay, "fate", None]).start()
        return await swap(me)

    async def twice(me):
        await swap(me)
        return await swap(me)

    told = []
    relay, players = through_relay(stage, {"a": outage, "b": twice, "c": twice}, tell=told.append)
    assert gather(players, relay.serve) == {"a": 6, "b": 6, "c": 6}
    assert any(news.startswith("Lost the connection to b. Trying again") for news in told)


def test_a_longer_outage_ends_the_run_and_says_why(stage):
    async def cut_off(me):
        await swap(me)
        relay.fate = "down"
        await swap(me)
        await listen(me)

    relay, players = through_relay(stage, {"a": cut_off, "b": cut_off}, timeout=2)
    outcomes = gather(players, relay.serve)
    assert "the connection to b was lost, and not regained within 2 s (at 127" in str(outcomes["a"])
    assert "the connection to a was lost" in str(outcomes["b"])


@pytest.mark.parametrize("restarted", ["a", "b"])
def test_a_party_that_starts_again_cannot_join_the_old_run(stage, monkeypatch, restarted):
    """It could have other data, which the survivor would put under masks that it has used."""
    monkeypatch.setattr(session, "GRACE_SECONDS", 0.1)
    [survivor], heard = {"a", "b"} - {restarted}, []

    async def die_unheard(me):
        await swap(me)
        await me.compute(time.sleep, 0.3)
        relay.fate = "down"
        raise hushfit.BadInput("gone")

    async def stay(me):
        await swap(me)
        heard.append(await me.recv(Note))

    async def start_again():
        with pytest.raises(hushfit.BadInput):
            await players[restarted]()
        relay.fate = None
        meeting = players[restarted].args[0]
        dial = {name: str(peer.address) for name, peer in meeting.peers.items() if peer.address}
        return await player(stage, restarted, lambda me: me.send(NOTE), dial=dial, wait=2)()

    told = []
    programs = dict(sorted({restarted: die_unheard, survivor: stay}.items()))
    relay, players = through_relay(stage, programs, timeout=3, tell=told.append)
    outcomes = gather(players | {restarted: start_again}, relay.serve)
    assert all(isinstance(outcome, PeerError) for outcome in outcomes.values())
    assert f"{restarted} is in another run. A stopped party cannot rejoin." in told
    assert not heard


@pytest.mark.parametrize("seed", range(2))
def test_three_that_all_dial_survive_breaks_at_random(stage, monkeypatch, seed):
    """Here a pair often gets two connections at once, and greetings are cut too."""
    monkeypatch.setattr(session, "LINGER_SECONDS", 1)
    random, write, breaks = np.random.default_rng(seed), TlsConnection.write, []

    async def write_or_break(connection, data):
        if len(breaks) < 25 and random.random() < 0.1:
            breaks.append(len(data))
            await write(connection, data[: len(data) // 2])
            connection.close()
        await write(connection, data)

    async def count(me):
        for turn in range(20):
            for peer in me.peers:
                await me.send(Note(np.full(5000, turn)), peer)
            for peer in me.peers:
                assert ((await me.recv(Note, peer)).values == turn).all()

    monkeypatch.setattr(TlsConnection, "write", write_or_break)
    stage.cast("a", "b", "c")
    outcomes = gather({name: player(stage, name, count, timeout=8) for name in "abc"})
    assert outcomes == dict.fromkeys("abc") and len(breaks) > 10
