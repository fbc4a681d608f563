"""The frames to and from one peer: a queue out, a reader that never pauses, and keep-alives.

Concurrent calls share the link, so the frame that a party needs next may be behind any number
that it does not want yet. A reader that paused could deadlock. This one takes whatever comes, and
ends the run if more lies unread than an honest peer would send ahead. Since every peer reads like
that, a sender can safely wait for its own queue to drain.
"""

from collections import deque
from collections.abc import Callable

import trio

from hushfit.actors.messages import Frame, Malformed
from hushfit.actors.net.carrier import Carrier
from hushfit.actors.net.threads import Doorbell
from hushfit.actors.net.wire import Alive, Goodbye, Tally, pack, unpack

BEAT_SECONDS = 0.25
MOST_UNREAD = 1 << 30
MOST_UNACKNOWLEDGED = 64 << 20
RECEIPT_BYTES = 4 << 20  # read before the peer is told, if no keep-alive has told it
FRAME_OVERHEAD = 2048  # what holding a frame costs beyond its bytes, so tiny ones count too


class Link:
    """`post`, `congested` and `release` serve the protocol's thread."""

    def __init__(self, carrier: Carrier) -> None:
        self.carrier = carrier
        self.idle_at: Tally | None = None  # as the peer last reported
        self.goodbye: Goodbye | None = None  # the peer's
        self.settled = trio.Event()  # each end has the other's goodbye, or will not get it
        self._outbox: deque[Frame | Goodbye] = deque()
        self._posted = self._written = self._taken = self._released = 0
        self._reported = 0  # the count in the last receipt
        self._owes_receipt = self._leaving = self._goodbye_acknowledged = False
        self._end: int | None = None  # where this party's goodbye ends in the stream
        self._wanted = trio.Event()
        self._doorbell = Doorbell(lambda: self._wanted.set())
        self._doorbell.install()

    def post(self, frame: Frame) -> None:
        if self.goodbye is None:
            self._posted += frame.size
            self._outbox.append(frame)
            self._doorbell.ring()

    @property
    def congested(self) -> bool:
        held = self._posted - self._written + self.carrier.written - self.carrier.acknowledged
        return self.goodbye is None and held > MOST_UNACKNOWLEDGED

    def release(self, frame: Frame) -> None:
        self._released += frame.size + FRAME_OVERHEAD

    @property
    def only_awaits_receipt(self) -> bool:
        """Both have finished, so the peer needs nothing more than to be told so."""
        return self._leaving and self.goodbye is not None

    def leave(self, goodbye: Goodbye, *, at_once: bool) -> None:
        """Only the first goodbye counts."""
        if not self._leaving:
            self._leaving = True
            self._outbox.insert(0 if at_once else len(self._outbox), goodbye)
            self._wanted.set()

    async def write(self, idle_at: Callable[[], Tally | None]) -> None:
        """After this party's goodbye, only keep-alives follow."""
        while True:
            if not self._has_work:
                self._wanted = trio.Event()
                with trio.move_on_after(BEAT_SECONDS):
                    await self._wanted.wait()
                if self._wanted.is_set() and not self._has_work:
                    continue
            if self._has_work and not self._owes_receipt:
                await self._send(self._outbox.popleft())
            else:
                answers_goodbye = self.goodbye is not None
                self._owes_receipt, self._reported = False, self.carrier.received
                await self._send(Alive(idle_at(), self._reported))
                self._goodbye_acknowledged = answers_goodbye
                self._settle()
            await trio.lowlevel.checkpoint()

    async def read(
        self, deliver: Callable[[Frame], None], on_goodbye: Callable[[Goodbye], None]
    ) -> None:
        """Receive until cancelled. Raises `Malformed`."""
        while True:
            room = MOST_UNREAD - (self._taken - self._released)
            match item := await unpack(self.carrier, room):
                case Alive():
                    self.carrier.acknowledge(item.received)
                    self.idle_at = self.goodbye.tally if self.goodbye else item.idle_at
                    self._settle()
                case _ if self.goodbye is not None:
                    raise Malformed("more after its goodbye")
                case Frame():
                    self._taken += item.size + FRAME_OVERHEAD
                    deliver(item)
                case Goodbye():
                    self.goodbye, self.idle_at = item, item.tally
                    on_goodbye(item)
                case _:
                    raise Malformed("a second greeting")
            if item is self.goodbye or self.carrier.received - self._reported > RECEIPT_BYTES:
                self._owes_receipt = True
                self._wanted.set()
            await trio.lowlevel.checkpoint()

    @property
    def _has_work(self) -> bool:
        return self._owes_receipt or (bool(self._outbox) and self._end is None)

    async def _send(self, item: Frame | Alive | Goodbye) -> None:
        pieces = pack(item)
        if isinstance(item, Goodbye):
            self._end = self.carrier.written + sum(map(len, pieces))
        for piece in pieces:
            await self.carrier.write(piece)
        self._written += item.size if isinstance(item, Frame) else 0

    def _settle(self) -> None:
        delivered = self._end is not None and self.carrier.acknowledged >= self._end
        if delivered and self._goodbye_acknowledged:
            self.settled.set()
