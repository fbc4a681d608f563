"""Finding every peer, in whatever order the parties start, and again if a connection drops.

While a carrier wants a connection, a party dials that peer if it has an address, and answers on its
own if it has one. So a pair may get two connections, and one direction is enough. The party whose
certificate sorts first greets on just one of them, and the other greets back on that one.
"""

import errno
import os
import secrets
import socket
import ssl
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress

import trio

from hushfit.actors.errors import PeerError
from hushfit.actors.messages import Malformed
from hushfit.actors.net.carrier import Carrier
from hushfit.actors.net.meeting import Address, Meeting
from hushfit.actors.net.tls.connection import TlsConnection
from hushfit.actors.net.wire import Hello, pack, unpack
from hushfit.actors.tasks import open_tasks

MOST_CALLERS = 128  # past this, the oldest one that has not yet proved who it is gets dropped
LOOK_SECONDS = 0.05  # between looks at the carriers
CAUSES = {  # on Windows, os.strerror knows no socket's errors
    errno.ECONNREFUSED: "connection refused",
    errno.ECONNRESET: "connection reset",
    errno.ECONNABORTED: "connection aborted",
    errno.ETIMEDOUT: "connection timed out",
    errno.EHOSTUNREACH: "no route to host",
    errno.ENETUNREACH: "network is unreachable",
    errno.EADDRINUSE: "address already in use",
    errno.EADDRNOTAVAIL: "this machine has no such address",
}


class Rendezvous:
    def __init__(self, meeting: Meeting, adopt: Callable[[str, Carrier, Hello], None]) -> None:
        """`adopt` is called once for each peer, when it is first met."""
        self.obstacles = {
            name: "it has not dialled in" if peer.address is None else f"{peer.address} is silent"
            for name, peer in meeting.peers.items()
        }
        """For each peer, the latest reason why no connection was made."""
        self.all_met = trio.Event()
        self._meeting, self._adopt = meeting, adopt
        self._run = secrets.token_hex(16)
        self._peer_runs: dict[str, str] = {}
        self._carriers = {name: Carrier(meeting.patience) for name in meeting.peers}
        self._greeting = {name: trio.Lock() for name in meeting.peers}
        self._told: set[str] = set()

    @property
    def missing(self) -> dict[str, str]:
        """The obstacles to the peers that were never met."""
        return {name: why for name, why in self.obstacles.items() if name not in self._peer_runs}

    async def keep_connected(self) -> None:
        """Runs until it is cancelled, unless a peer can never be met."""
        meeting = self._meeting
        with ExitStack() as stack:
            listeners = await _listen(meeting.listen) if meeting.listen else []
            for listener in listeners:
                stack.enter_context(listener.socket)
            places = " and ".join(str(Address(*s.socket.getsockname()[:2])) for s in listeners)
            meeting.tell(
                (f"Listening on {places}. " if places else "")
                + f"Waiting up to {meeting.wait:g} s for {', '.join(meeting.peers)}."
            )
            async with open_tasks() as nursery:
                for name, peer in meeting.peers.items():
                    if peer.address is not None:
                        nursery.start_soon(self._keep_dialling, name, peer.address)
                if meeting.listen:
                    await self._keep_answering(meeting.listen, listeners)

    def _is_anyone_wanted(self) -> bool:
        return any(carrier.wants_connection for carrier in self._carriers.values())

    def _attempt(self) -> trio.CancelScope:
        """During a run, a try that hangs must leave time for others."""
        meeting = self._meeting
        return trio.move_on_after(meeting.patience if self.all_met.is_set() else meeting.timeout)

    async def _keep_answering(self, address: Address, listeners: list[trio.SocketListener]) -> None:
        """The port is open only while a peer is wanted."""
        pins = [peer.certificate for peer in self._meeting.peers.values()]
        context = self._meeting.identity.context(pins, server=True)
        while True:
            with ExitStack() as stack:
                async with open_tasks() as nursery:
                    for listener in listeners:
                        stack.enter_context(listener.socket)
                        nursery.start_soon(self._answer_all, listener, context, nursery)
                    await _until(lambda: not self._is_anyone_wanted())
                    nursery.cancel_scope.cancel()
            listeners = []
            while not listeners:
                await _until(self._is_anyone_wanted)
                try:
                    listeners = await _listen(address)
                except PeerError as error:
                    self._tell_once(f"This party {error}.")

    async def _answer_all(
        self, listener: trio.SocketListener, context: ssl.SSLContext, nursery: trio.Nursery
    ) -> None:
        names = {peer.certificate.der: name for name, peer in self._meeting.peers.items()}
        unproven: deque[trio.CancelScope] = deque()

        async def answer(stream: trio.SocketStream, scope: trio.CancelScope) -> None:
            with scope, ExitStack() as stack:
                try:
                    connection = TlsConnection(stream, context)
                    stack.callback(connection.close)
                    try:
                        name = names.get(await connection.handshake())
                    finally:
                        if scope in unproven:
                            unproven.remove(scope)
                    if name is not None and await self._greet(name, connection):
                        stack.pop_all()
                except ssl.SSLCertVerificationError:
                    self._tell_once("Dropped a caller whose certificate is not in the study.")
                except OSError:
                    pass

        while True:
            try:
                stream = await listener.accept()
            except OSError:  # such as a shortage of file descriptors, which passes
                await trio.sleep(0.1)
                continue
            unproven.append(scope := self._attempt())
            nursery.start_soon(answer, stream, scope)
            if len(unproven) > MOST_CALLERS:
                unproven.popleft().cancel()

    async def _keep_dialling(self, name: str, address: Address) -> None:
        carrier, pin = self._carriers[name], self._meeting.peers[name].certificate
        context = self._meeting.identity.context([pin], server=False)
        while True:
            pause = 0.02
            while carrier.wants_connection:
                if why := await self._dial(name, address, context):
                    self.obstacles[name] = f"at {address}: {why}"
                await trio.sleep(pause := min(1.0, 1.3 * pause))
            await _until(lambda: carrier.wants_connection)

    async def _dial(self, name: str, address: Address, context: ssl.SSLContext) -> str | None:
        """Returns what went wrong, unless the two got as far as their greetings."""
        proven = False
        with self._attempt(), ExitStack() as stack:
            try:
                connection = TlsConnection(await trio.open_tcp_stream(*address), context)
                stack.callback(connection.close)
                proven = await connection.handshake() == self._meeting.peers[name].certificate.der
                if not proven:
                    raise ssl.SSLCertVerificationError
                if await self._greet(name, connection):
                    stack.pop_all()
                return None
            except ssl.SSLCertVerificationError:
                why = "its certificate is not the one in the study"
                self._tell_once(f"Something answers for {name} at {address}, but {why}.")
                return why
            except OSError as error:
                # In TLS 1.3 a client hears only after its handshake that it was turned down.
                turned_down = getattr(error, "reason", None) == "TLSV1_ALERT_UNKNOWN_CA"
                if proven and turned_down and name in self.missing:
                    raise PeerError(
                        f"while connecting, {name} turned down this party's certificate. Its "
                        f"study must pin the one with the fingerprint "
                        f"{self._meeting.identity.certificate.fingerprint}"
                    ) from None
                return _cause(error)
        return "it does not answer"

    async def _greet(self, name: str, connection: TlsConnection) -> bool:
        """Exchange terms and counts. Returns whether the carrier has taken this connection."""
        meeting, carrier = self._meeting, self._carriers[name]
        leads = meeting.identity.certificate.der < meeting.peers[name].certificate.der
        theirs = None if leads else await _hear(name, connection)
        async with self._greeting[name]:
            if leads and not carrier.wants_connection:
                return False
            if theirs is None or self._is_same_run(name, theirs):
                carrier.detach()  # so that its count stands still
            ours = Hello(meeting.terms, self._run, self._peer_runs.get(name), carrier.received)
            await connection.write(b"".join(pack(ours)))
            theirs = theirs or await _hear(name, connection)
            if not self._is_same_run(name, theirs):
                self.obstacles[name] = "it is in another run"
                self._tell_once(f"{name} is in another run. A stopped party cannot rejoin.")
                return False
            if not carrier.can_resume_at(theirs.received):  # a greeting that a later one overtook
                return False
            carrier.attach(connection, theirs.received)
            self.obstacles[name] = "it has not dialled in again"
            if name in self.missing:
                self._peer_runs[name] = theirs.run
                self._adopt(name, carrier, theirs)
                if not self.missing:
                    self.all_met.set()
            return True

    def _is_same_run(self, name: str, theirs: Hello) -> bool:
        """A party that starts again has a new tape and maybe new data, so it must start afresh."""
        same_peer = self._peer_runs.get(name) in (None, theirs.run)
        return same_peer and theirs.peer_run in (None, self._run)

    def _tell_once(self, news: str) -> None:
        if news not in self._told:
            self._told.add(news)
            self._meeting.tell(news)


async def _until(holds: Callable[[], bool]) -> None:
    await trio.sleep(LOOK_SECONDS)
    while not holds():  # noqa: ASYNC110 (silence is no event)
        await trio.sleep(LOOK_SECONDS)


async def _listen(address: Address) -> list[trio.SocketListener]:
    try:
        return await trio.open_tcp_listeners(address.port, host=address.host)
    except OSError as error:
        advice = f"If peers come through a router, try --listen 0.0.0.0:{address.port}"
        if error.errno == errno.EADDRINUSE:
            advice = "Stop the program that has that port, or choose another"
        raise PeerError(f"cannot listen on {address}: {_cause(error)}. {advice}") from None


async def _hear(name: str, connection: TlsConnection) -> Hello:
    with suppress(Malformed):
        if isinstance(item := await unpack(connection, room=-1), Hello):
            return item
    raise PeerError(f"while connecting, {name} sent something other than a greeting")


def _cause(error: BaseException) -> str:
    while (
        inner := error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    ):
        error = inner
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, socket.gaierror):
        return "no such host is known"
    if isinstance(error, OSError) and error.errno:
        return CAUSES.get(error.errno) or os.strerror(error.errno).lower()
    return str(error).lower()
