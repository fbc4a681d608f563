"""A TLS connection that trio drives.

`trio.SSLStream` goes through the scheduler and two more copies for each 16 kB record. Here OpenSSL
works on the socket itself, and trio is asked only when the socket would block.
"""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Args = TypeVarTuple("Args")

RECORD_BYTES = 1 << 14
TURN_BYTES = 1 << 20  # written before other tasks get a turn


class TlsConnection:
    """One task may read while another writes. Every failure is an `OSError`."""

    def __init__(self, stream: trio.SocketStream, context: ssl.SSLContext) -> None:
        self._closed = False
        with socket.socket(fileno=stream.socket.detach()) as plain:
            plain.setblocking(False)
            with suppress(AttributeError, OSError):
                # Let the kernel queue plenty, since this thread often waits for the interpreter.
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * TURN_BYTES)
            self._socket = context.wrap_socket(
                plain,
                server_side=context.protocol == ssl.PROTOCOL_TLS_SERVER,
                do_handshake_on_connect=False,
            )
        # TLS may need to write in order to read, and trio allows one waiter in each direction.
        self._readable, self._writable = trio.Lock(), trio.Lock()

    async def handshake(self) -> bytes:
        """Returns the certificate whose key the other end has shown that it holds."""
        await self._retry(self._socket.do_handshake)
        return self._socket.getpeercert(binary_form=True) or b""

    async def read_some(self, most: int) -> bytes:
        if piece := await self._retry(self._socket.read, min(most, RECORD_BYTES)):
            return piece
        raise ConnectionResetError("the other end closed the connection")

    async def read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            data += await self.read_some(count - len(data))
        return bytes(data)

    async def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest := rest[await self._retry(self._socket.write, rest[:TURN_BYTES]) :]:
            await trio.lowlevel.checkpoint()

    def close(self) -> None:
        """A task that is reading or writing gets an error."""
        if not self._closed:
            self._closed = True
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()

    async def _retry(self, operation: Callable[[*Args], T], *args: *Args) -> T:
        while not self._closed:
            try:
                return operation(*args)
            except ssl.SSLWantReadError:
                lock, ready = self._readable, trio.lowlevel.wait_readable
            except ssl.SSLWantWriteError:
                lock, ready = self._writable, trio.lowlevel.wait_writable
            async with lock:
                if not self._closed:
                    with suppress(trio.ClosedResourceError):
                        await ready(self._socket)
        raise ConnectionAbortedError("this end closed the connection")
