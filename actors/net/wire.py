"""What travels on a link: protocol frames, and the signals that the link itself needs.

Each starts with four little-endian numbers: the payload's length (4 bytes), the round (4), and the
lengths of the path (2) and of the kind (2). Those three parts follow. A signal has an empty kind
and a JSON payload. This layout and the terms in `Hello` never change, so that any two releases can
tell each other their versions.
"""

import struct
from typing import Literal, Protocol

import msgspec

from hushfit.actors.messages import Frame, Malformed

HEADER = struct.Struct("<IIHH")
LARGEST_PAYLOAD = 320 << 20  # a row split's sums for 2,000 coefficients, the most, take 264 MB
LARGEST_SIGNAL = 1 << 20
LONGEST_LABEL = 4096
LAST_ROUND = 1 << 31


class Tally(msgspec.Struct, frozen=True):
    """The frames that a party has sent to each peer and has had from each."""

    sent: dict[str, int] = {}
    arrived: dict[str, int] = {}


class Hello(msgspec.Struct, frozen=True, tag=True):
    """The first thing on every connection."""

    terms: dict[str, str]
    run: str = ""  # a random name for this run of this party
    peer_run: str | None = None  # the one that it has met, if this is not their first connection
    received: int = 0  # bytes, over their earlier connections


class Alive(msgspec.Struct, frozen=True, tag=True):
    idle_at: Tally | None = None  # when the party last had nothing to do but wait
    received: int = 0  # bytes, which the peer need keep no longer


Reason = Literal[
    "done",
    "refused",
    "differs",
    "input",
    "interrupted",
    "memory",
    "failed",
    "absent",
    "lost",
    "silent",
    "garbled",
    "stalled",
]


class Goodbye(msgspec.Struct, frozen=True, tag=True):
    """The last thing on a link but for keep-alives. It is all that a peer hears of an error."""

    reason: Reason
    about: str = ""  # the name of a party or of a setting
    tally: Tally = Tally()


Signal = Hello | Alive | Goodbye


class Reader(Protocol):
    async def read(self, count: int) -> bytes: ...


def pack(item: Frame | Signal) -> list[bytes]:
    """The pieces to write. A large payload stays apart, so that it is not copied."""
    frame = item if isinstance(item, Frame) else Frame("", "", 0, msgspec.json.encode(item))
    path, kind, payload = frame.path.encode(), frame.kind.encode(), frame.payload
    head = HEADER.pack(len(payload), frame.round, len(path), len(kind)) + path + kind
    return [head, payload] if len(payload) > 1 << 14 else [head + payload]


async def unpack(source: Reader, room: int) -> Frame | Signal:
    """The next item, if its payload fits in `room`. Each length is checked before it is read."""
    size, round, path_size, kind_size = HEADER.unpack(await source.read(HEADER.size))
    if size > (LARGEST_PAYLOAD if kind_size else LARGEST_SIGNAL):
        raise Malformed(f"an oversized frame of {size:,} bytes")
    if path_size + kind_size > LONGEST_LABEL or round > LAST_ROUND:
        raise Malformed("a frame with an impossible header")
    if kind_size and size > room:
        raise Malformed("more frames out of turn than this party will hold")
    try:
        path = (await source.read(path_size)).decode()
        kind = (await source.read(kind_size)).decode()
        payload = await source.read(size)
        if kind:
            return Frame(path, kind, round, payload)
        signal: Signal = msgspec.json.decode(payload, type=Signal)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Malformed("a frame that does not decode") from None
    return signal


def shown(text: str, limit: int = 120) -> str:
    """A peer's text, quoted, short and harmless to a terminal."""
    return repr(text if len(text) <= limit else text[:limit] + "…")
