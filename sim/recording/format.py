"""The bytes of a recording, as docs/transcripts.md sets them out.

A recording is plain data. It names no code, so reading it needs none of the protocols that made it.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, BinaryIO, NamedTuple
from urllib.parse import quote

import msgspec

VERSION = 1
SUFFIX = ".view"
MAGIC = b"hushfit view\n"
OPENING = struct.Struct(f"<{len(MAGIC)}sH")  # then the version
LENGTHS = struct.Struct("<IQQ")  # of a record's event, fields and payload
END = b"\nend of view\n"
CLOSING = struct.Struct(f"<{len(END)}sI")  # then the CRC-32 of all that came before
LONGEST_EVENT = 1 << 20
BLOCK = 1 << 20
MARK_BYTES = 1 << 16  # between the places where a file can be cut short
SPARE_BYTES = 16 << 20

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
CallPath = Annotated[str, msgspec.Meta(pattern=r"^[^/]*(/[^/]*){0,299}$")]


class Unreadable(ValueError):
    """Says what is wrong, as the rest of a sentence that starts with the file's name."""


class Event(msgspec.Struct, frozen=True, tag_field="event", tag=str.lower):
    pass


class Header(Event, frozen=True):
    party: str
    release: str
    created: str


class Began(Event, frozen=True):
    tape_key: bytes


class Entered(Event, frozen=True):
    """Its fields are the call's private input and public arguments."""

    path: CallPath
    protocol: str
    parties: tuple[str, ...]
    role: Count
    outermost: bool
    blind: bool
    seconds: Seconds


class Returned(Event, frozen=True):
    """Its fields are the call's output."""

    path: CallPath
    seconds: Seconds


class Passed(Event, frozen=True):
    """A message. Its fields are the decoded payload."""

    path: CallPath
    kind: str
    sender: str
    receiver: str
    round: Count
    size: Count
    fingerprint: Count  # tells whether two parties' files are of one run
    seconds: Seconds


class Ended(Event, frozen=True):
    """Closes the real view, and then the simulated one."""

    error: str = ""  # its type
    reason: str = ""


AnyEvent = Header | Began | Entered | Returned | Passed | Ended


class Field(msgspec.Struct, frozen=True, array_like=True):
    """One leaf of a value. `data` is shorter than `shape` says if only the start was kept."""

    name: str
    type: str
    shape: Annotated[tuple[Count, ...], msgspec.Meta(max_length=32)]
    data: bytes
    offset: Count | None = None  # where the data lies in the payload instead


class Body(msgspec.Struct, frozen=True):
    """Where a record's fields and payload lie in the file."""

    start: int
    fields: int
    payload: int


class Mark(NamedTuple):
    """A place between records."""

    length: int
    checksum: int


class Writer:
    """A record that is cut short, as by Ctrl-C, is dropped before anything else is written.

    Give it an unbuffered file, since a buffer that a full disk will not take blocks all else.
    """

    def __init__(self, file: BinaryIO, header: Header) -> None:
        self._file = file
        self._whole = Mark(0, 0)
        self._append(OPENING.pack(MAGIC, VERSION), *_record(header))
        self._marks = [self._whole]
        self._view_end: list[Mark] = []

    def write(self, event: Event, fields: list[Field] | None = None, payload: bytes = b"") -> None:
        self._append(*_record(event, fields, payload))
        if isinstance(event, Ended):
            self._view_end = self._view_end or [self._whole]
        elif self._whole.length >= self._marks[-1].length + MARK_BYTES:
            self._marks.append(self._whole)

    def finish(self) -> None:
        """Writing may go on afterwards, and then needs finishing again."""
        self._drop_the_rest()
        self._write_all(CLOSING.pack(END, self._whole.checksum))

    def cut_short(self, ending: Ended) -> None:
        """On a full disk, finish a shorter file, which leaves room to save the run's result.

        A real view that is complete stays so if it can.
        """
        limit = max(self._whole.length - SPARE_BYTES, self._whole.length // 2)
        earlier = [mark for mark in self._marks[1:] if mark.length <= limit]
        for mark in *self._view_end, *earlier[-1:]:
            with suppress(OSError):
                return self._finish_at(mark, ending)
        return self._finish_at(self._marks[0], ending)

    def _finish_at(self, mark: Mark, ending: Ended) -> None:
        self._whole = mark
        self.write(ending)
        self.finish()

    def _append(self, *pieces: bytes) -> None:
        self._drop_the_rest()
        length, checksum = self._whole
        for piece in pieces:
            self._write_all(piece)
            length, checksum = length + len(piece), zlib.crc32(piece, checksum)
        self._whole = Mark(length, checksum)

    def _write_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]

    def _drop_the_rest(self) -> None:
        if self._file.tell() != self._whole.length:
            self._file.seek(self._whole.length)
            self._file.truncate()


def _record(event: Event, fields: list[Field] | None = None, payload: bytes = b"") -> list[bytes]:
    head = msgspec.msgpack.encode(event)
    body = msgspec.msgpack.encode(fields) if fields else b""
    return [LENGTHS.pack(len(head), len(body), len(payload)) + head, body, payload]


def file_name(party: str) -> str:
    return "".join(c if c.isalnum() else quote(c, safe="") for c in party) + SUFFIX


def records(file: BinaryIO) -> Iterator[tuple[AnyEvent, Body]]:
    """Check a whole file, then go through its events. Memory does not grow with its payloads."""
    end = _check(file)
    decoder = msgspec.msgpack.Decoder(AnyEvent)
    position = OPENING.size
    while position < end:
        file.seek(position)
        head, fields, payload = LENGTHS.unpack(file.read(LENGTHS.size).ljust(LENGTHS.size))
        start = position + LENGTHS.size + head
        position = start + fields + payload
        if head > LONGEST_EVENT or position > end:
            raise Unreadable("is damaged: a record has an impossible length")
        try:
            event = decoder.decode(file.read(head))
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise Unreadable("is damaged: a record does not decode") from None
        yield event, Body(start, fields, payload)


def read_fields(file: BinaryIO, body: Body) -> list[Field]:
    file.seek(body.start)
    try:
        return msgspec.msgpack.decode(file.read(body.fields) or b"\x90", type=list[Field])
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Unreadable("is damaged: a value does not decode") from None


def read_payload(file: BinaryIO, body: Body, offset: int = 0, most: int | None = None) -> bytes:
    available = max(body.payload - offset, 0)
    file.seek(body.start + body.fields + min(offset, body.payload))
    return file.read(available if most is None else min(most, available))


def _check(file: BinaryIO) -> int:
    """Where the records end."""
    end = file.seek(0, 2) - CLOSING.size
    file.seek(0)
    opening = file.read(OPENING.size)
    if not MAGIC.startswith(opening[: len(MAGIC)]):
        raise Unreadable("is not a hushfit recording: make one with --record FOLDER")
    cut_short = Unreadable(
        "is truncated: its run was killed or is still going, or it was not copied whole"
    )
    if end < OPENING.size:
        raise cut_short
    if (version := OPENING.unpack(opening)[1]) > VERSION:
        raise Unreadable(
            f"is a recording of version {version}, and this release reads up to {VERSION}: "
            "upgrade hushfit"
        )
    file.seek(end)
    marker, expected = CLOSING.unpack(file.read(CLOSING.size))
    if marker != END:
        raise cut_short
    file.seek(0)
    checksum = 0
    for start in range(0, end, BLOCK):
        checksum = zlib.crc32(file.read(min(BLOCK, end - start)), checksum)
    if checksum != expected:
        raise Unreadable("is damaged: its checksum is wrong")
    return end
