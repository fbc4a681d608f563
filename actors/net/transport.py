"""The protocol's end of the links: its `Transport`, which lives in a thread of its own.

Frames cross between the threads in deques, and each counter has one thread that writes it.
"""

from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import trio

from hushfit.actors.errors import BadInput, PeerError
from hushfit.actors.messages import Frame
from hushfit.actors.net.link import Link
from hushfit.actors.net.threads import Doorbell
from hushfit.actors.net.wire import LARGEST_PAYLOAD, Tally, shown
from hushfit.actors.tasks import at_standstill
from hushfit.actors.transport import Mailbox, Transport

T = TypeVar("T")


class NetworkTransport(trio.abc.Instrument):
    def __init__(self, links: Mapping[str, Link]) -> None:
        self.step: str | None = None
        self.idle_at: Tally | None = None  # when it last had nothing to do but wait for a frame
        self._links = links
        self._mailbox = Mailbox()
        self._arrivals: deque[tuple[str, Frame]] = deque()
        self._doorbell = Doorbell(self._sort_arrivals)
        self._sent: Counter[str] = Counter()
        self._arrived: Counter[str] = Counter()

    async def send(self, receiver: str, frame: Frame) -> None:
        if len(frame.payload) > LARGEST_PAYLOAD:
            raise BadInput(f"at {frame.path}, a {frame.kind} is too large to send")
        self.step = frame.path
        self._sent[receiver] += 1
        link = self._links[receiver]
        link.post(frame)
        await trio.lowlevel.checkpoint()
        while link.congested:  # noqa: ASYNC110 (another thread drains it)
            await trio.sleep(0.01)

    async def receive(self, sender: str, path: str, kind: str) -> Frame:
        self.step = path
        frame = await self._mailbox.receive(sender, path, kind)
        self._links[sender].release(frame)
        return frame

    def deliver(self, sender: str, frame: Frame) -> None:
        """Called from the links' thread."""
        self._arrivals.append((sender, frame))
        self._doorbell.ring()

    def tally(self) -> Tally:
        return Tally(dict(self._sent), dict(self._arrived))

    async def serve(self, program: Callable[[Transport], Awaitable[T]]) -> T:
        self._doorbell.install()
        trio.lowlevel.add_instrument(self)
        try:
            return await program(self)
        finally:
            trio.lowlevel.remove_instrument(self)

    def check_all_read(self) -> None:
        """Ask once the loop of `serve` has ended, since it still sorts frames as it shuts down."""
        if leftover := self._leftover():
            raise PeerError(f"at the end of the run, {leftover}")

    def before_io_wait(self, timeout: float) -> None:
        if at_standstill(timeout):
            self.idle_at = self.tally()

    def predicament(self) -> str:
        """What it waits for. Another thread may ask once no frame can arrive any more."""
        waits = [
            f"this party was waiting for {kind} from {sender} at {path}"
            for sender, path, kind in self._mailbox.awaited()[:1]
        ]
        return ", and ".join(filter(None, [*waits, self._leftover()]))

    def _sort_arrivals(self) -> None:
        while self._arrivals:
            sender, frame = self._arrivals.popleft()
            self._arrived[sender] += 1
            self._mailbox.deliver(sender, frame)

    def _leftover(self) -> str:
        for sender, frame in self._mailbox.unread():
            return f"{sender} had sent {shown(frame.kind)} out of turn, at {shown(frame.path)}"
        return ""
