"""Parsed batches on disk, for text too large to keep in memory and too slow to parse each pass.

The file has no name, and is encrypted under a key that only this process holds, so no copy of a
party's data outlives the run.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hushfit.protocols.statistics.table import Batch, Column, Text

Stored = dict[str, tuple[memoryview, tuple[str, ...] | None, bool]]


class Spill:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._cipher = AESGCM(os.urandom(32))
        self._lock = threading.Lock()
        self._offsets = [0]

    def append(self, batch: Batch) -> None:
        stored: Stored = {
            name: (c.codes.data, c.levels, c.declared)
            if isinstance(c, Text)
            else (c.data, None, False)
            for name, c in batch.items()
        }
        nonce = (len(self._offsets) - 1).to_bytes(12)
        self._file.write(self._cipher.encrypt(nonce, msgspec.msgpack.encode(stored), None))
        self._file.flush()
        self._offsets.append(self._file.tell())

    def __iter__(self) -> Iterator[Batch]:
        for number, (start, end) in enumerate(pairwise(self._offsets)):
            with self._lock:
                self._file.seek(start)
                sealed = self._file.read(end - start)
            plain = self._cipher.decrypt(number.to_bytes(12), sealed, None)
            stored = msgspec.msgpack.decode(plain, type=Stored)
            yield {name: _column(*parts) for name, parts in stored.items()}


def _column(data: memoryview, levels: tuple[str, ...] | None, declared: bool) -> Column:
    """Copied, because numpy is slow on the unaligned bytes within a message."""
    if levels is None:
        return np.frombuffer(data, np.float64).copy()
    return Text(np.frombuffer(data, np.int32).copy(), levels, declared)
