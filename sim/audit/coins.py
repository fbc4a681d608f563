"""Tapes that note each draw, and let the audit change one draw while all others stay."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.tape import Shape, Tape

MOST_DRAWS = 80  # numbers from one tape that are noted. More are a search for primes, or bulk
LONGEST_DRAW = 1024  # in bytes. The start of a longer one stands for it

DrawId = tuple[str, int]
"""The tape's name, and how many draws came before."""
Edit = Callable[[bytes], bytes]
"""Gives a draw another value. Numbers are little-endian, and are cut down to their bound."""


class Draw(NamedTuple):
    data: bytes
    bits: float


@dataclass
class Watch:
    edits: Mapping[DrawId, Edit] = field(default_factory=dict)
    draws: dict[DrawId, Draw] = field(default_factory=dict)


class WatchedTape(Tape):
    def __init__(self, key: bytes, name: str, watch: Watch) -> None:
        super().__init__(key)
        self._plain, self._name, self._watch = Tape(key), name, watch
        self._count = 0

    def fork(self, label: str) -> Tape:
        return WatchedTape(self._plain.fork(label).key, f"{self._name}/{label}", self._watch)

    def read(self, count: int) -> bytes:
        return self._noted(self._plain.read(count), 8 * count)

    def bits(self, shape: Shape) -> NDArray[np.uint8]:
        drawn = self._plain.bits(shape)
        data = self._noted(drawn.tobytes(), drawn.size)
        return np.frombuffer(data, np.uint8).reshape(drawn.shape) & np.uint8(1)

    def integer(self, bits: int) -> int:
        return self._number(self._plain.integer(bits), 1 << bits)

    def below(self, bound: int) -> int:
        return self._number(self._plain.below(bound), int(bound))

    def _number(self, value: int, bound: int) -> int:
        if self._count >= MOST_DRAWS:
            return value
        width = ((bound - 1).bit_length() + 7) // 8
        data = self._noted(value.to_bytes(width, "little"), math.log2(bound))
        return min(int.from_bytes(data, "little"), bound - 1)

    def _noted(self, data: bytes, bits: float) -> bytes:
        name, self._count = (self._name, self._count), self._count + 1
        if edit := self._watch.edits.get(name):
            data = edit(data)[: len(data)].ljust(len(data), b"\0")
        self._watch.draws[name] = Draw(data[:LONGEST_DRAW], bits)
        return data


def filled_with(byte: int) -> Edit:
    return lambda data: bytes([byte]) * len(data)


def replaced_by(new: bytes) -> Edit:
    return lambda data: new


def redrawn(tape: Tape) -> Edit:
    return lambda data: tape.read(len(data))


class Shown:
    """Which bytes of which draws stand as they are in a table, in every one of its runs."""

    def __init__(self, draws: Sequence[Mapping[DrawId, Draw]], data: NDArray[np.uint8]) -> None:
        self.places: dict[DrawId, tuple[list[int], list[int]]] = {}  # in the draw, and in a row
        varying = np.flatnonzero((data != data[0]).any(axis=0))[::-1]
        columns = dict(zip(_histories(data[:, varying]), varying.tolist(), strict=True))
        for name in draws[0]:
            values = [run[name].data for run in draws if name in run]
            if len(values) < len(draws) or len(set(values)) == 1:
                continue
            width = max(map(len, values))
            joined = b"".join(each.ljust(width, b"\0") for each in values)
            rows = np.frombuffer(joined, np.uint8).reshape(len(draws), width)
            found = {i: columns[each] for i, each in enumerate(_histories(rows)) if each in columns}
            if found:
                self.places[name] = list(found), list(found.values())

    @property
    def columns(self) -> list[int]:
        return [column for _, columns in self.places.values() for column in columns]

    def edits(self, row: NDArray[np.uint8]) -> dict[DrawId, Edit]:
        """These make the draws what this row shows."""

        def edit(places: list[int], columns: list[int]) -> Edit:
            def apply(data: bytes) -> bytes:
                changed = bytearray(data.ljust(max(places) + 1, b"\0"))
                np.frombuffer(changed, np.uint8)[places] = row[columns]
                return bytes(changed)

            return apply

        return {name: edit(*where) for name, where in self.places.items()}


def _histories(data: NDArray[np.uint8]) -> list[bytes]:
    histories: list[bytes] = np.ascontiguousarray(data.T).view(f"V{len(data)}").ravel().tolist()
    return histories
