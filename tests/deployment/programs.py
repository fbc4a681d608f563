"""Small programs to run over the links, and a relay on loopback that can slow or cut them."""

import socket
import struct
from contextlib import suppress
from functools import partial

import numpy as np
import trio
from deployment.stage import gather

from hushfit.actors import Message, Party, Tape
from hushfit.actors.net.meeting import Address
from hushfit.actors.net.session import take_part
from hushfit.actors.party import Session


class Note(Message, frozen=True):
    values: np.ndarray


class Other(Message, frozen=True):
    pass


NOTE = Note(np.zeros(3))


def player(stage, name, program, prepare=lambda: None, **changes):
    async def play(_, transport):
        return await program(Party(Session(name, Tape.fresh(), transport), stage.addresses, "step"))

    return partial(take_part, stage.meeting(name, **changes), prepare, play)


def play(stage, **programs):
    stage.cast(*programs)
    return gather({name: player(stage, name, program) for name, program in programs.items()})


async def swap(me):
    for peer in me.peers:
        await me.send(NOTE, peer)
    return sum([len((await me.recv(Note, peer)).values) for peer in me.peers])


async def listen(me):
    await me.recv(Note, me.peers[0], values=(np.float64, (3,)))


async def nothing(me):
    pass


class Relay:
    """Forwards from `near` to `far`. Any thread may set what is to happen to the next bytes."""

    def __init__(self, near, far, bytes_a_second=1e9):
        self._near, self._far, self._speed = Address.parse(near), Address.parse(far), bytes_a_second
        self.fate = None  # "reset" or "forget", once; or "down", until it is cleared
        self.after = 0  # bytes that get through before that
        self.cuts = 0

    async def serve(self):
        await trio.serve_tcp(self._carry, self._near.port, host=self._near.host)

    async def _carry(self, caller):
        with suppress(OSError):
            async with await trio.open_tcp_stream(*self._far) as callee:
                fates = []
                async with trio.open_nursery() as nursery:
                    for ends in (caller, callee), (callee, caller):
                        nursery.start_soon(self._pump, *ends, fates, nursery.cancel_scope)
                if fates == ["forget"]:
                    await trio.sleep_forever()
                for end in caller, callee:  # closing with no time to linger sends a reset
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def _pump(self, source, sink, fates, scope):
        with suppress(trio.BrokenResourceError):
            while data := await source.receive_some(1 << 14):
                await trio.sleep(len(data) / self._speed)
                if self.fate and len(data) > self.after:
                    fates.append(self.fate)
                    self.fate = "down" if self.fate == "down" else None
                    self.cuts += 1
                    with trio.CancelScope(shield=True):
                        scope.cancel()
                        await sink.send_all(data[: self.after])
                    self.after = 0
                    return
                self.after -= len(data) if self.fate else 0
                await sink.send_all(data)
        with suppress(trio.BrokenResourceError):
            await sink.send_eof()
