"""One party's run over the network, from the first connection to the last goodbye.

The links have an event loop to themselves, and the protocol another. However long a step computes,
keep-alives flow and a dead peer is noticed.
"""

from collections.abc import Awaitable, Callable, Collection
from functools import partial
from itertools import permutations
from typing import TypeVar

import trio

from hushfit.actors.errors import BadInput, Deadlock, HushfitError, PeerError, Refusal
from hushfit.actors.messages import Malformed
from hushfit.actors.net import endings
from hushfit.actors.net.carrier import Carrier
from hushfit.actors.net.link import BEAT_SECONDS, Link
from hushfit.actors.net.meeting import Meeting
from hushfit.actors.net.threads import apart
from hushfit.actors.net.tls.rendezvous import Rendezvous
from hushfit.actors.net.transport import NetworkTransport
from hushfit.actors.net.wire import Goodbye, Hello, Reason, Tally
from hushfit.actors.tasks import open_tasks
from hushfit.actors.transport import Transport

Ready = TypeVar("Ready")
T = TypeVar("T")

GRACE_SECONDS = 1.0  # after a failure: for the protocol to unwind, and again to tell the peers
LINGER_SECONDS = 3.0  # for a peer to get through, if it only has to hear how the run ended


async def take_part(
    meeting: Meeting,
    prepare: Callable[[], Ready],
    program: Callable[[Ready, Transport], Awaitable[T]],
) -> T:
    """Link up while `prepare` runs on a thread, confirm the terms, and then run `program`.

    Its result is returned once every peer has finished too, with every frame read, or is gone.
    """

    async def main() -> T:
        async with open_tasks() as nursery:
            return await NetworkSession(meeting, nursery).run(prepare, program)

    return await apart(main, grace=10 * GRACE_SECONDS)


class NetworkSession:
    def __init__(self, meeting: Meeting, nursery: trio.Nursery) -> None:
        self._meeting, self._nursery = meeting, nursery
        self._links: dict[str, Link] = {}
        self._transport = NetworkTransport(self._links)
        self._phase = "while connecting"
        self._work = trio.CancelScope()
        self._rendezvous = Rendezvous(meeting, self._adopt)
        self._difference: tuple[Refusal, Goodbye] | None = None
        self._failure: tuple[Exception, Goodbye] | None = None
        self._refusal: Refusal | None = None
        self._accident: HushfitError | None = None  # to a peer, once this party had finished
        self._final: Tally | None = None  # set when this party has said all that it will

    @property
    def _step(self) -> str:
        if self._final is not None:
            return "at the end of the run"
        return f"at {self._transport.step}" if self._transport.step else self._phase

    async def run(
        self, prepare: Callable[[], Ready], program: Callable[[Ready, Transport], Awaitable[T]]
    ) -> T:
        goodbye = None
        try:
            with self._work:
                async with open_tasks() as nursery:
                    nursery.start_soon(self._rendezvous.keep_connected)
                    ready = await self._set_up(prepare)
                    result = await self._perform(partial(program, ready))
                    nursery.cancel_scope.cancel()
                return result
            assert self._failure is not None
            # What every party finds for itself says more than the news that another has left.
            error, goodbye = self._difference or self._failure
            raise self._refusal or error
        except BaseException as error:
            goodbye = goodbye or endings.goodbye_for(error, self._meeting.name)
            raise
        finally:
            await self._hang_up(goodbye)

    async def _set_up(self, prepare: Callable[[], Ready]) -> Ready:
        async with open_tasks() as nursery:
            nursery.start_soon(self._link_up)
            try:
                ready = await trio.to_thread.run_sync(prepare, abandon_on_cancel=True)
            except (BadInput, MemoryError) as fault:
                self._failure = fault, endings.goodbye_for(fault, self._meeting.name)
                self._work.deadline = trio.current_time() + LINGER_SECONDS
        if self._failure:
            self._work.cancel()
        await trio.lowlevel.checkpoint()
        return ready

    async def _link_up(self) -> None:
        """Even after a difference it waits for the other peers, so that they hear of it too."""
        with trio.move_on_after(self._meeting.wait):
            await self._rendezvous.all_met.wait()
        if self._difference:
            self._fail(*self._difference)
        elif missing := self._rendezvous.missing:
            who = " or ".join(f"{name} ({why})" for name, why in missing.items())
            error = PeerError(f"while connecting, no link within {self._meeting.wait:g} s to {who}")
            self._fail(error, Goodbye("absent", next(iter(missing))))
        else:
            self._phase = "before the first step"
            self._meeting.tell("Every party is connected and holds the same study.")

    def _adopt(self, name: str, carrier: Carrier, hello: Hello) -> None:
        self._links[name] = link = Link(carrier)
        self._nursery.start_soon(self._carry, name, link)
        if self._difference is None:
            self._difference = endings.difference(self._meeting.terms, hello.terms, name)
            if self._difference and len(self._links) < len(self._meeting.peers):
                self._meeting.tell(f"Staying only to tell the others that {self._difference[0]}.")

    async def _perform(self, program: Callable[[Transport], Awaitable[T]]) -> T:
        try:
            result = await apart(partial(self._transport.serve, program), grace=GRACE_SECONDS)
            self._transport.check_all_read()
        except Refusal as refusal:
            # The peers reach the same refusal by themselves, from frames that may still be queued.
            self._refusal = refusal
            await self._finish("refused")
            raise
        except (HushfitError, MemoryError):
            raise
        except Exception as error:
            raise endings.breakdown(error, self._step, self._links) from error
        await self._finish("done")
        if late := self._peer_refusal():
            raise late[0]
        if self._accident:
            self._meeting.tell(
                f"This party's result is whole, but its peers may lack theirs: {self._accident}."
            )
            return result
        for sender, receiver in self._in_flight(self._tallies(), skip=()):
            raise PeerError(f"{self._step}, {receiver} had not read all that {sender} sent")
        return result

    async def _finish(self, reason: Reason) -> None:
        self._final = self._transport.tally()
        for link in self._links.values():
            link.leave(Goodbye(reason, self._meeting.name, self._final), at_once=False)
        for link in self._links.values():
            await link.settled.wait()

    async def _hang_up(self, goodbye: Goodbye | None) -> None:
        """Closing with input unread would reset the connection, and could lose the goodbye."""
        if goodbye is not None:
            for link in self._links.values():
                link.leave(goodbye, at_once=True)
            with trio.move_on_after(GRACE_SECONDS, shield=True):
                for link in self._links.values():
                    await link.settled.wait()
        for link in self._links.values():
            link.settled.set()

    async def _carry(self, name: str, link: Link) -> None:
        try:
            with trio.CancelScope(shield=True):  # it outlasts a Ctrl-C
                async with open_tasks() as nursery:
                    nursery.start_soon(link.write, lambda: self._transport.idle_at)
                    nursery.start_soon(self._listen, name, link)
                    nursery.start_soon(self._watch, name, link)
                    await link.settled.wait()
                    nursery.cancel_scope.cancel()
        finally:
            link.carrier.close()

    async def _listen(self, name: str, link: Link) -> None:
        def hear(goodbye: Goodbye) -> None:
            if goodbye.reason not in ("done", "refused"):
                self._lose_peer(self._error_from(name, goodbye), goodbye)

        try:
            await link.read(partial(self._transport.deliver, name), hear)
        except Malformed as fault:
            self._fail(PeerError(f"{self._step}, {name} sent {fault}"), Goodbye("garbled", name))
        except MemoryError as error:
            self._fail(error, endings.goodbye_for(error, self._meeting.name))

    async def _watch(self, name: str, link: Link) -> None:
        """Silence is counted in beats, so a pause of this process is not held against the peer."""
        carrier, timeout, was_connected = link.carrier, self._meeting.timeout, True
        while True:
            await trio.sleep(BEAT_SECONDS)
            carrier.tick(BEAT_SECONDS)
            if link.only_awaits_receipt and carrier.silence >= LINGER_SECONDS:
                link.settled.set()  # the very last receipt can always be lost
            elif carrier.silence >= timeout and link.goodbye is None:
                self._give_up(name, link)
            elif carrier.connected != was_connected and link.goodbye is None:
                was_connected = carrier.connected
                lost = f"Lost the connection to {name}. Trying again for up to {timeout:g} s."
                self._meeting.tell(f"Connected to {name} again." if was_connected else lost)
            if self._failure is None:
                self._check_progress()

    def _give_up(self, name: str, link: Link) -> None:
        limit = f"{self._meeting.timeout:g} s"
        if link.carrier.connected:
            news, goodbye = f"{name} went silent for {limit}", Goodbye("silent", name)
        else:
            why = self._rendezvous.obstacles[name]
            news = f"the connection to {name} was lost, and not regained within {limit} ({why})"
            goodbye = Goodbye("lost", name)
        self._lose_peer(PeerError(f"{self._step}, {news}"), goodbye)
        link.settled.set()

    def _lose_peer(self, error: HushfitError, goodbye: Goodbye) -> None:
        """A party that has finished keeps its result, and stays for the peers that are left."""
        if self._final is not None and goodbye.reason in endings.ACCIDENTS:
            self._accident = self._accident or error
        else:
            self._fail(error, goodbye)

    def _check_progress(self) -> None:
        """Mattern's channel counting: if every party has been idle at a tally, and those tallies
        agree on every link, then no frame is in flight and nobody will ever act again."""
        tallies = self._tallies()
        left = {name for name, link in self._links.items() if link.goodbye}
        left |= {self._meeting.name} if self._final else set()
        everyone = len(self._meeting.peers) + 1
        if len(left) < everyone == len(tallies) and not self._in_flight(tallies, skip=left):
            if refusal := self._peer_refusal():
                self._fail(*refusal)
            waiting = ", ".join(sorted(tallies.keys() - left))
            why = f"{waiting} waited in vain" if self._final else self._transport.predicament()
            error = Deadlock(f"{self._step}, the parties were out of step: {why}")
            self._fail(error, Goodbye("stalled", self._meeting.name))

    def _tallies(self) -> dict[str, Tally]:
        known = {name: link.idle_at for name, link in self._links.items()}
        known[self._meeting.name] = self._final or self._transport.idle_at
        return {name: tally for name, tally in known.items() if tally is not None}

    @staticmethod
    def _in_flight(tallies: dict[str, Tally], skip: Collection[str]) -> list[tuple[str, str]]:
        return [
            (sender, receiver)
            for sender, receiver in permutations(tallies, 2)
            if receiver not in skip
            and tallies[sender].sent.get(receiver, 0) != tallies[receiver].arrived.get(sender, 0)
        ]

    def _peer_refusal(self) -> tuple[HushfitError, Goodbye] | None:
        for name, link in self._links.items():
            if link.goodbye and link.goodbye.reason == "refused":
                passed_on = Goodbye(
                    "refused", link.goodbye.about, self._transport.idle_at or Tally()
                )
                return self._error_from(name, link.goodbye), passed_on
        return None

    def _error_from(self, sender: str, goodbye: Goodbye) -> HushfitError:
        names = [self._meeting.name, *self._meeting.peers]
        return endings.error_from(goodbye, sender, names, self._step)

    def _fail(self, error: Exception, goodbye: Goodbye) -> None:
        """The first failure is the cause, and later ones are its consequences."""
        self._failure = self._failure or (error, goodbye)
        self._work.cancel()
