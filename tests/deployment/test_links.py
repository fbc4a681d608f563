"""The links alone, under small programs, slow wires and peers that break the rules."""

import os
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import trio
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from deployment.programs import NOTE, Note, Other, Relay, listen, nothing, play, player, swap
from deployment.stage import PATIENCE, gather

import hushfit
from hushfit.actors.errors import BadInput, Deadlock, PeerError, Refusal
from hushfit.actors.messages import Frame
from hushfit.actors.net import link, session
from hushfit.actors.net.meeting import Address
from hushfit.actors.net.tls import rendezvous
from hushfit.actors.net.tls.connection import TlsConnection
from hushfit.actors.net.tls.identity import ALWAYS, Certificate
from hushfit.actors.net.tls.rendezvous import Rendezvous
from hushfit.actors.net.transport import NetworkTransport
from hushfit.actors.net.wire import HEADER, LARGEST_PAYLOAD, Alive, Goodbye, Hello, pack
from hushfit.protocols.blocks.base_ot import Invitation, choose_keys
from hushfit.protocols.rows.pooling import _FLOATS
from hushfit.protocols.statistics.design import MAX_COEFFICIENTS


def test_both_can_send_far_ahead_on_many_paths_and_read_in_another_order(stage, monkeypatch):
    monkeypatch.setattr(link, "MOST_UNACKNOWLEDGED", 1 << 16)

    async def flood(me):
        parts = [me.scope("part") for _ in range(12)]
        async with trio.open_nursery() as nursery:
            for index, part in enumerate(parts):
                nursery.start_soon(part.send, Note(np.full(300_000, index + me.index)))
        return [int((await part.recv(Note)).values.mean()) for part in reversed(parts)][::-1]

    assert play(stage, a=flood, b=flood) == {"a": [*range(1, 13)], "b": [*range(12)]}


def test_the_largest_sum_of_a_row_split_fits_in_a_frame():
    triangle = MAX_COEFFICIENTS * (2 * MAX_COEFFICIENTS + 1)
    assert triangle * _FLOATS.item_bytes + 1000 < LARGEST_PAYLOAD < link.MOST_UNREAD / 2


def test_keep_alives_outlast_a_long_read_a_blocked_loop_and_a_busy_caller(stage):
    async def dawdle(me):
        time.sleep(2.5)  # noqa: ASYNC251
        return await swap(me)

    async def hog():
        await trio.sleep(0.5)
        time.sleep(2.5)  # noqa: ASYNC251

    stage.cast("a", "b")
    slow = player(stage, "b", dawdle, prepare=lambda: time.sleep(2.5), timeout=2)
    assert gather({"a": player(stage, "a", swap, timeout=2), "b": slow}, hog) == {"a": 3, "b": 3}


def test_a_frame_may_take_longer_than_the_timeout_on_a_slow_link(stage):
    async def send(me):
        await me.send(Note(np.zeros(75_000)))

    async def receive(me):
        return len((await me.recv(Note)).values)

    stage.cast("a", "b", hidden="a")
    near = stage.address()
    sender = player(stage, "a", send, dial={"b": near}, timeout=2)
    wire = Relay(near, stage.addresses["b"], 200_000).serve
    outcomes = gather({"a": sender, "b": player(stage, "b", receive, timeout=2)}, wire)
    assert outcomes == {"a": None, "b": 75_000}


def test_a_party_can_listen_elsewhere_than_where_it_is_dialled(stage):
    stage.score(hidden="bob")
    inner = stage.address()
    run = partial(hushfit.party_async, "study.toml", quiet=True)
    parties = {
        "alice": partial(run, "alice", "alice.key", "alice.csv", listen=inner),
        "bob": partial(run, "bob", "bob.key", "bob.csv"),
    }
    scores = gather(parties, Relay(stage.addresses["alice"], inner).serve).values()
    assert {score.edges for score in scores} == {
        hushfit.rehearse("study.toml", stage.files()).edges
    }


def test_strangers_and_old_tls_do_not_disturb_a_late_peer(stage, monkeypatch):
    monkeypatch.setattr(rendezvous, "MOST_CALLERS", 3)
    stage.cast("a", "b", hidden="b")
    listening = threading.Event()
    call = partial(trio.open_tcp_stream, *Address.parse(stage.addresses["a"]))

    async def strangers_then_b():
        await trio.to_thread.run_sync(listening.wait)
        mute = [await call() for _ in range(6)]
        with suppress(trio.BrokenResourceError):
            await mute[-1].send_all(b"GET / HTTP/1.1\r\n\r\n")
        assert await mute[0].receive_some() == b""
        meeting = stage.meeting("b")
        old = meeting.identity.context([meeting.peers["a"].certificate], server=False)
        old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_2
        anonymous = ssl.create_default_context(cafile="a.crt")
        anonymous.check_hostname = False
        for context in old, anonymous:
            with pytest.raises(trio.BrokenResourceError):
                async with trio.SSLStream(await call(), context) as stream:
                    await stream.receive_some()
        try:
            return await player(stage, "b", swap)()
        finally:
            for stream in mute:
                await stream.aclose()

    a = player(stage, "a", swap, tell=lambda _: listening.set())
    assert gather({"a": a, "b": strangers_then_b}) == {"a": 3, "b": 3}


def test_a_dialler_does_not_accept_one_peer_in_place_of_another(stage):
    stage.cast("a", "b", "c", hidden="a")
    told = []
    dial = {"b": stage.addresses["c"]}
    a = player(stage, "a", swap, dial=dial, wait=2, tell=told.append)
    error = gather({"a": a, "c": player(stage, "c", swap)})["a"]
    assert "no link within 2 s to b" in str(error)
    assert any("its certificate is not the one in the study" in news for news in told)


def issue(folder, name, signer=None):
    """Replace a party's certificate with one that may sign others, or that `signer` has signed."""
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signing_key = signer or (subject, key)
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, *ALWAYS)
    made = builder.add_extension(x509.BasicConstraints(True, None), True).sign(signing_key, None)
    (folder / f"{name}.crt").write_bytes(made.public_bytes(pem))
    private = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, *private))
    return subject, key


@pytest.mark.parametrize("hidden", ["a", "heir"])
def test_a_certificate_signed_by_a_pinned_one_is_not_accepted(stage, hidden):
    stage.cast("a", "heir", hidden=hidden)
    hushfit.keygen("pinned")
    issue(stage.folder, "heir", signer=issue(stage.folder, "pinned"))
    meeting, linked = stage.meeting("a"), []
    peer = meeting.peers["heir"]._replace(certificate=Certificate.load(stage.folder / "pinned.crt"))
    meetings = {
        name: Rendezvous(each, lambda *link: linked.append(link))
        for name, each in (
            ("a", replace(meeting, peers={"heir": peer})),
            ("heir", stage.meeting("heir")),
        )
    }

    async def for_a_second(meeting):
        with trio.move_on_after(1):
            await meeting.keep_connected()

    gather({name: partial(for_a_second, meeting) for name, meeting in meetings.items()})
    assert not linked
    assert "heir" in meetings["a"].missing


@pytest.mark.parametrize(
    ("terms", "kind", "news"),
    [
        ({}, PeerError, "a stopped because of a problem with its own data"),
        ({"observed": "typo"}, Refusal, "differ in 'observed'"),
    ],
)
def test_a_party_with_a_bad_table_stays_to_tell_its_peer(stage, monkeypatch, terms, kind, news):
    monkeypatch.setattr(session, "LINGER_SECONDS", PATIENCE)
    stage.cast("a", "b")
    failed = threading.Event()

    def fail():
        failed.set()
        raise BadInput("no such column")

    async def late():
        await trio.to_thread.run_sync(failed.wait)
        await trio.sleep(0.2)
        return await player(stage, "b", listen, wait=30)()

    outcomes = gather({"a": player(stage, "a", listen, fail, terms=terms), "b": late})
    assert isinstance(outcomes["b"], kind)
    assert news in str(outcomes["b"])
    assert (news if terms else "no such column") in str(outcomes["a"])


async def wrong_kind(me):
    await me.send(Other())


async def wrong_shape(me):
    await me.send(Note(np.zeros(4)))


async def wrong_path(me):
    await me.scope("\x1b[2Jelsewhere").send(NOTE)
    await listen(me)


async def one_too_many(me):
    await me.send(NOTE)
    await me.send(NOTE)


@pytest.mark.parametrize(
    ("peer", "complaint"),
    [
        (wrong_kind, "at step, b sent a bad Note: it is a 'Other'"),
        (wrong_shape, "at step, b sent a bad Note: values is float64[4], not float64[3]"),
        (wrong_path, "out of step"),
        (listen, "out of step"),
        (nothing, "out of step"),
        (one_too_many, "at the end of the run"),
    ],
)
def test_a_frame_out_of_turn_or_none_at_all_ends_the_run_for_both(stage, peer, complaint):
    outcomes = play(stage, a=listen, b=peer)
    assert all(isinstance(outcome, PeerError) for outcome in outcomes.values())
    assert complaint in str(outcomes["a"])
    assert str(outcomes["a"]).isprintable()


def test_a_point_outside_the_group_ends_the_run(stage):
    async def invite(me):
        await me.scope("base-ot").send(Invitation(bytes(32)))
        await listen(me)

    outcomes = play(stage, a=lambda me: choose_keys(me, np.zeros(4, np.uint8), 4), b=invite)
    assert "b sent a point that is not in the group" in str(outcomes["a"])
    assert isinstance(outcomes["b"], PeerError)


def test_an_invalid_ciphertext_ends_the_run(stage, monkeypatch):
    def zeroed(transport, receiver, frame):
        if frame.path.endswith("adapter") and frame.kind != "Modulus":
            frame = replace(frame, payload=frame.payload[:-512] + bytes(512))
        return send(transport, receiver, frame)

    send = NetworkTransport.send
    monkeypatch.setattr(NetworkTransport, "send", zeroed)
    stage.score(rows=10, engine="paillier", key_bits=2048, order_by="rows")
    outcomes = stage.together().values()
    assert all(isinstance(outcome, PeerError) for outcome in outcomes)
    assert "is not a ciphertext" in " ".join(map(str, outcomes))


def test_three_that_wait_in_a_circle_find_out(stage):
    def wait_for(name):
        return lambda me: me.recv(Note, name)

    outcomes = play(stage, a=wait_for("b"), b=wait_for("c"), c=wait_for("a"))
    assert all("out of step" in str(outcome) for outcome in outcomes.values())
    assert any(isinstance(outcome, Deadlock) for outcome in outcomes.values())


def test_two_that_wait_for_a_third_who_computes_go_on(stage):
    async def think(me):
        await me.compute(time.sleep, 1.2)
        return await swap(me)

    assert play(stage, a=swap, b=swap, c=think) == {"a": 6, "b": 6, "c": 6}


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ([HEADER.pack(2**32 - 1, 1, 0, 4)], "b sent an oversized frame"),
        ([HEADER.pack(0, 1, 65535, 4)], "b sent a frame with an impossible header"),
        ([HEADER.pack(0, 1, 1, 1), b"\xffN"], "b sent a frame that does not decode"),
        ([HEADER.pack(2, 0, 0, 0), b"{]"], "b sent a frame that does not decode"),
        (pack(Alive(received=1 << 40)), "b sent a receipt for more than it was sent"),
        (pack(Goodbye("done")) * 2, "b sent more after its goodbye"),
        (pack(Hello({})), "b sent a second greeting"),
        (pack(Frame("unread", "Note", 1, bytes(400_000))) * 3, "b sent more frames out of turn"),
        (pack(Frame("unread", "Note", 1, b"")) * 600, "b sent more frames out of turn"),
        (pack(Goodbye("input", "\x1b[2J")), "b stopped because of a problem with its own data"),
        (pack(Goodbye("differs", "\x1b[2J")), r"b found that the studies differ in '\x1b[2J'"),
    ],
)
def test_bad_bytes_from_a_peer_end_the_run(stage, monkeypatch, data, complaint):
    monkeypatch.setattr(link, "MOST_UNREAD", 1 << 20)
    stage.cast("a", "b")

    async def misbehave():
        carriers = []
        meeting = Rendezvous(stage.meeting("b"), lambda _, made, __: carriers.append(made))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(meeting.keep_connected)
            await meeting.all_met.wait()
            try:
                await carriers[0].write(b"".join(data))
                await trio.sleep_forever()
            finally:
                carriers[0].close()

    monkeypatch.setattr(session, "GRACE_SECONDS", 0.1)
    error = gather({"a": player(stage, "a", listen)}, misbehave)["a"]
    assert complaint in str(error)
    assert str(error).isprintable()


@pytest.mark.parametrize("kind", [BadInput, KeyError])
def test_an_error_carries_no_data_to_a_peer(stage, monkeypatch, kind):
    written, write = [], TlsConnection.write
    monkeypatch.setattr(TlsConnection, "write", lambda c, x: written.append(x) or write(c, x))

    async def fail(me):
        await swap(me)  # or b could leave in mid-handshake with c, which would then blame b
        raise kind("the salary 98765")

    async def stay(me):
        await swap(me)
        await listen(me)

    outcomes = play(stage, a=fail, b=stay, c=stay)
    for name in "bc":
        assert outcomes[name].exit_status == 3
        assert ", a stopped because of" in str(outcomes[name])
    assert ("98765" in str(outcomes["a"])) == (kind is BadInput)
    assert b"Goodbye" in b"".join(written)
    assert b"98765" not in b"".join(written)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_running_out_of_memory_is_blamed_on_no_peer(stage, error):
    async def fail(me):
        raise error

    outcomes = play(stage, a=fail, b=listen)
    assert isinstance(outcomes["a"], MemoryError)
    assert "a ran out of memory" in str(outcomes["b"])


def test_a_frame_that_does_not_fit_in_memory_is_blamed_on_no_peer(stage, monkeypatch):
    def deliver(*_):
        raise MemoryError

    monkeypatch.setattr(NetworkTransport, "deliver", deliver)
    outcomes = play(stage, a=listen, b=wrong_path)
    assert isinstance(outcomes["a"], MemoryError)
    assert "a ran out of memory" in str(outcomes["b"])


def test_a_refused_connection_is_named_where_the_system_has_no_words_for_it(stage, monkeypatch):
    monkeypatch.setattr(os, "strerror", lambda _: "Unknown error")  # as on Windows
    stage.cast("a", "b")
    assert "connection refused" in str(gather({"a": player(stage, "a", swap, wait=0.5)})["a"])


def test_a_slow_party_reaches_the_refusal_by_itself(stage):
    async def refuse(me):
        await me.send(Note(np.zeros(1_000_000)))
        if not me.first:
            await me.compute(time.sleep, 0.7)
        await me.recv(Note)
        raise Refusal(f"as {me.name} sees it")

    outcomes = play(stage, a=refuse, b=refuse)
    assert {name: str(error) for name, error in outcomes.items()} == {
        "a": "as a sees it",
        "b": "as b sees it",
    }


@pytest.mark.parametrize("others", [listen, nothing])
def test_a_refusal_that_only_one_raises_is_a_refusal_for_all(stage, others):
    async def refuse(me):
        raise Refusal("no")

    outcomes = play(stage, a=refuse, b=others, c=others)
    assert all(isinstance(outcome, Refusal) for outcome in outcomes.values())
    assert all("a refused to go on" in str(outcomes[name]) for name in "bc")


def test_cancelling_a_party_tells_its_peer(stage):
    stage.cast("a", "b")
    started = threading.Event()

    async def idle(me):
        started.set()
        await trio.sleep(1000)

    async def cancel_a():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(player(stage, "a", idle))
            await trio.to_thread.run_sync(started.wait)
            nursery.cancel_scope.cancel()

    assert "a was interrupted" in str(gather({"a": cancel_a, "b": player(stage, "b", listen)})["b"])
