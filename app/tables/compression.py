"""Compressed text, which is unpacked as it is read."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hushfit.actors.errors import BadInput
from hushfit.tables.source import printable

UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def unpacker(path: Path) -> Callable[[Path], Any] | None:
    with path.open("rb") as file:
        start = file.read(16)
    return next((unpack for form, unpack in UNPACKERS.items() if re.match(form, start)), None)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    unpack = unpacker(path)
    try:
        with unpack(path) if unpack else path.open("rb") as file:
            yield file
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise BadInput(f"it is damaged or cut short ({printable(error, 120)})") from None
