"""In-memory links between parties, and the watch for a run that can never finish."""

from collections.abc import Iterable
from dataclasses import dataclass

import trio

from hushfit.actors.errors import Deadlock, PeerError
from hushfit.actors.messages import Frame
from hushfit.actors.tasks import at_standstill
from hushfit.actors.transport import Mailbox

MOST_LISTED = 8


class Unread(PeerError):
    """The run ended with messages that nobody had read."""


@dataclass(frozen=True)
class Line:
    """One party's transport."""

    name: str
    mailboxes: dict[str, Mailbox]

    async def send(self, receiver: str, frame: Frame) -> None:
        self.mailboxes[receiver].deliver(self.name, frame)
        await trio.lowlevel.checkpoint()

    async def receive(self, sender: str, path: str, kind: str) -> Frame:
        return await self.mailboxes[self.name].receive(sender, path, kind)


class Switchboard:
    def __init__(self, names: Iterable[str]) -> None:
        self.mailboxes = {name: Mailbox() for name in names}

    def line(self, name: str) -> Line:
        return Line(name, self.mailboxes)

    def waits(self) -> list[str]:
        return [
            f"{name} was waiting for {kind} from {sender} at {path}"
            for name, mailbox in self.mailboxes.items()
            for sender, path, kind in mailbox.awaited()
        ][:MOST_LISTED]

    def leftovers(self) -> list[str]:
        return [
            f"{name} never read {frame.kind} from {sender} at {frame.path}"
            for name, mailbox in self.mailboxes.items()
            for sender, frame in mailbox.unread()
        ][:MOST_LISTED]

    def check_all_read(self) -> None:
        if leftovers := self.leftovers():
            raise Unread("; ".join(leftovers))


class DeadlockWatch(trio.abc.Instrument):
    """Cancels `scope` once no task, timer or worker thread is left that could wake another task."""

    def __init__(
        self, switchboard: Switchboard, other_waits: Iterable[str], scope: trio.CancelScope
    ) -> None:
        self.found: Deadlock | None = None
        self._switchboard, self._other_waits, self._scope = switchboard, other_waits, scope

    def before_io_wait(self, timeout: float) -> None:
        if at_standstill(timeout) and self.found is None:
            stuck = [*self._switchboard.waits(), *self._other_waits, *self._switchboard.leftovers()]
            self.found = Deadlock("deadlock: " + "; ".join(stuck))
            self.found.add_note(
                "Is each send awaited, and made before the recv that the peer must answer?"
            )
            trio.lowlevel.current_trio_token().run_sync_soon(self._scope.cancel)
