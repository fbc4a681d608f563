"""The stream of bytes between two parties, which outlasts the connections that carry it.

Each end keeps what it wrote until the other acknowledges it. On a new connection each says how many
bytes it has, and the other goes on from there. So only the very same bytes are ever sent again: the
protocol does not notice, computes nothing twice, and cannot put new data under an old mask.
"""

from collections import deque
from typing import Protocol

import trio

from hushfit.actors.messages import Malformed

TURN_BYTES = 1 << 20  # read before other tasks get a turn


class Connection(Protocol):
    """One task may read while another writes. Every failure is an `OSError`, as is the end."""

    async def read_some(self, most: int) -> bytes: ...

    async def write(self, data: bytes | memoryview) -> None: ...

    def close(self) -> None: ...


class Carrier:
    """While it has no connection, reading and writing wait for one."""

    def __init__(self, patience: float) -> None:
        self.received = self.written = self.acknowledged = 0  # bytes since the start
        self.silence = 0.0  # seconds since the last byte
        self.closed = False
        self._patience = patience
        self._connection: Connection | None = None
        self._age = 0.0  # of the connection
        self._changed = trio.Event()
        self._kept: deque[memoryview] = deque()  # all that is not acknowledged
        self._unsent: deque[memoryview] = deque()  # on this connection

    @property
    def connected(self) -> bool:
        return self._connection is not None

    @property
    def wants_connection(self) -> bool:
        """A connection can die without a sign, as when a router forgets it."""
        doubtful = min(self.silence, self._age) >= self._patience
        return not self.closed and (doubtful or not self.connected)

    def tick(self, seconds: float) -> None:
        self.silence += seconds
        self._age += seconds

    def can_resume_at(self, received: int) -> bool:
        return not self.closed and self.acknowledged <= received <= self.written

    def attach(self, connection: Connection, received: int) -> None:
        """Go on from what the peer has `received`. Detach before telling it this end's count."""
        self.acknowledge(received)
        self._unsent, self._age = self._kept.copy(), 0.0
        self._switch_to(connection)

    def detach(self) -> None:
        self._switch_to(None)

    def close(self) -> None:
        self.closed = True
        self.detach()

    def acknowledge(self, received: int) -> None:
        if received > self.written:
            raise Malformed("a receipt for more than it was sent")
        while (count := received - self.acknowledged) > 0:
            piece = self._kept.popleft()
            if rest := piece[count:]:
                self._kept.appendleft(rest)
            self.acknowledged += len(piece) - len(rest)

    async def write(self, data: bytes) -> None:
        self._kept.append(memoryview(data))
        self._unsent.append(memoryview(data))
        self.written += len(data)
        while True:
            connection = await self._connection_other_than(None)
            if not self._unsent:
                return
            try:
                await connection.write(self._unsent.popleft())
            except OSError:
                # The reader gives it up, once it has read the peer's last words.
                await self._connection_other_than(connection)

    async def read(self, count: int) -> bytes:
        """Exactly `count` bytes. Memory is taken as they arrive, and not on a peer's word."""
        pieces = []
        while count:
            connection = self._connection or await self._connection_other_than(None)
            try:
                piece = await connection.read_some(count)
            except OSError:
                if connection is self._connection:
                    self.detach()
                continue
            pieces.append(piece)
            count -= len(piece)
            self.received += len(piece)
            self.silence = 0.0
            if self.received % TURN_BYTES < len(piece):
                await trio.lowlevel.checkpoint()
        return b"".join(pieces)

    def _switch_to(self, connection: Connection | None) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = connection
        self._changed.set()
        self._changed = trio.Event()

    async def _connection_other_than(self, failed: Connection | None) -> Connection:
        while self._connection is None or self._connection is failed:
            await self._changed.wait()
        return self._connection
