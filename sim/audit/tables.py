"""Samples from many runs, lined up as a matrix of bytes with one row for each run."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.sim.audit.known import NOTHING, Known
from hushfit.sim.audit.leaves import as_integers
from hushfit.sim.audit.samples import Field, Sample, Values

Indices = NDArray[np.intp]
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

MOST_LIVE = 96
MOST_MODULI = 3
WIRE_WEIGHT = 4  # when there are too many values, messages keep this many times more
LONGEST_FLOAT = 400  # in bits, so that products of two do not overflow


@dataclass(frozen=True)
class Block:
    """The columns that hold one field. Its items are little-endian numbers."""

    field: Field
    shape: tuple[int, ...]
    count: int
    width: int
    modulus: int | None
    kind: str = "u"  # its items are "f"loats, s"i"gned or "u"nsigned

    def fill(self, samples: Sequence[Sample]) -> Bytes:
        """What a run lacks reads as zero."""
        rows = [self._row(sample.get(self.field)) for sample in samples]
        return np.frombuffer(b"".join(rows), np.uint8).reshape(len(samples), -1)

    def _row(self, values: Values | None) -> bytes:
        data = _as_bytes(values.array, self.width) if values else b""
        size = self.count * self.width
        return data[:size].ljust(size, b"\0")


def _as_bytes(array: NDArray[Any], width: int) -> bytes:
    """Each item is cut or padded to `width`."""
    if array.dtype == object:
        mask = (1 << 8 * width) - 1
        return b"".join([(item & mask).to_bytes(width, "little") for item in array.flat])
    if array.dtype.kind in "if":
        array = array.astype(array.dtype.kind + "8", copy=False)
    if array.itemsize != width:
        array = array.ravel().view(f"V{array.itemsize}").astype(f"V{width}")
    return array.tobytes()


def _width(array: NDArray[Any]) -> int:
    if array.dtype == object:
        return max(8, max(abs(item) for item in array.flat).bit_length() // 8 + 1)
    return 8 if array.dtype.kind in "if" else array.itemsize


class Layout:
    """Numbers every item of every field. It is set by the first runs, and serves all later ones."""

    def __init__(self, samples: Sequence[Sample], known: Known = NOTHING) -> None:
        self.known, self._samples = known, samples
        fields = dict.fromkeys(field for sample in samples for field in sample)
        self.blocks: list[Block] = []
        reading = []
        for field in fields:
            found = [values for s in samples if (values := s.get(field)) and values.array.size]
            if not found:
                continue
            largest, modulus = max(found, key=lambda values: values.array.size)
            width = max(_width(values.array) for values in found)
            kind = {"f": "f", "i": "i", "O": "i"}.get(largest.dtype.kind, "u")
            block = Block(field, largest.shape, largest.size, width, modulus, kind)
            self.blocks.append(block)
            # Bits travel as bytes too, and then a row is no single number.
            if largest.dtype.kind == "V" and width > 1 and block.fill(samples).max() == 1:
                block = Block(field, (*largest.shape, width), largest.size * width, 1, None)
            reading.append(block)
        self._reading = reading
        counts = np.array([block.count for block in reading], np.intp)
        self.owner = np.repeat(np.arange(len(reading)), counts)
        self.index = np.arange(counts.sum()) - (counts.cumsum() - counts)[self.owner]
        self.width = np.array([block.width for block in reading], np.intp)[self.owner]
        self.start = self.width.cumsum() - self.width
        lanes = np.array([(1, *block.shape)[-1] for block in reading], np.intp)
        self.lane = self.index % lanes[self.owner]  # vectorised protocols relate items by lane
        wired = [bool(b.field.place.kind) and b.field.source != "computed" for b in reading]
        self.on_wire = np.array(wired, bool)[self.owner]

    @cached_property
    def first_runs(self) -> "Table":
        return self.table(self._samples)

    @cached_property
    def live(self) -> Indices:
        """A few items that vary and are no copies, with a share for each field."""
        table = self.first_runs
        varying = np.logical_or.reduceat((table.data != table.data[0]).any(axis=0), self.start)
        items = np.flatnonzero(varying)
        rank = np.arange(len(items)) - np.searchsorted(self.owner[items], self.owner[items])
        priority = (rank + 1) / np.where(self.on_wire[items], WIRE_WEIGHT, 1)
        items = items[np.argsort(priority, kind="stable")[: 2 * MOST_LIVE]]
        histories = [
            line.tobytes() if self.width[item] <= 8 else tuple(table.column(item))
            for item, line in zip(items.tolist(), table.words[:, items].T, strict=True)
        ]
        firsts = dict(zip(histories[::-1], range(len(items))[::-1], strict=True))
        return items[sorted(firsts.values())[:MOST_LIVE]]

    @cached_property
    def tops(self) -> dict[int, int]:
        """The largest value of each live item that is an integer."""
        whole = [item for item in self.live.tolist() if self.block(item).kind != "f"]
        return {item: max(self.first_runs.column(item)) for item in whole}

    @cached_property
    def moduli(self) -> dict[int, list[int]]:
        """The likeliest moduli that machine words do not cover, and the items that fill each."""
        filling: dict[int, list[int]] = {}
        for item, top in self.tops.items():
            declared = self.block(item).modulus
            for modulus in [declared] if declared else self.known.moduli_above(top):
                if (1 << 64) % modulus:
                    filling.setdefault(modulus, []).append(item)
        likeliest = sorted(filling, key=lambda m: -len(filling[m]) * min(m.bit_length(), 16))
        return {modulus: filling[modulus] for modulus in likeliest[:MOST_MODULI]}

    def __len__(self) -> int:
        return len(self.owner)

    def block(self, item: int) -> Block:
        return self._reading[int(self.owner[item])]

    def item_at(self, byte: int) -> int:
        return int(np.searchsorted(self.start, byte, "right")) - 1

    def name(self, item: int) -> str:
        block = self.block(item)
        index = ", ".join(map(str, np.unravel_index(self.index[item], block.shape)))
        return f"{block.field.name}[{index}]" if index else block.field.name

    def table(self, samples: Sequence[Sample]) -> "Table":
        spare = np.zeros((len(samples), 1), np.uint8)  # read in place of bytes past an item's end
        return Table(self, np.hstack([*(block.fill(samples) for block in self.blocks), spare]))


@dataclass(frozen=True)
class Table:
    layout: Layout
    data: Bytes
    _columns: dict[int, list[int]] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def words(self) -> Words:
        """The low 64 bits of every item."""
        return self.words_from(np.zeros(len(self.layout), np.intp))

    def words_from(self, skipped: Indices) -> Words:
        offsets = skipped[:, None] + np.arange(8)
        inside = offsets < self.layout.width[:, None]
        columns = np.where(inside, self.layout.start[:, None] + offsets, -1)
        return np.ascontiguousarray(np.take(self.data, columns, axis=1)).view(np.uint64)[..., 0]

    def integers(self, items: Sequence[int] | Indices) -> NDArray[Any]:
        """Items in full, as Python integers."""
        return np.array([self.column(int(item)) for item in items], object).reshape(-1, len(self)).T

    def column(self, item: int) -> list[int]:
        if item not in self._columns:
            start, width = self.layout.start[item], self.layout.width[item]
            if width <= 8:
                self._columns[item] = self.words[:, item].tolist()
            else:
                rows = np.ascontiguousarray(self.data[:, start : start + width]).view(f"V{width}")
                self._columns[item] = as_integers(rows)
        return self._columns[item]

    def numbers(self, items: Sequence[int] | Indices) -> NDArray[np.float64]:
        """Items by their size and sign. One too long for a float counts in a larger unit."""
        numbers = np.empty((len(self), len(items)))
        for place, item in enumerate(items):
            kind, bits = self.layout.block(item).kind, 8 * int(self.layout.width[item])
            if bits <= 64:
                numbers[:, place] = self.words[:, item].view(f"{kind}8")
            else:
                half, unit = (kind == "i") << bits - 1, max(0, bits - LONGEST_FLOAT)
                numbers[:, place] = [(x ^ half) - half >> unit for x in self.column(int(item))]
        return np.clip(np.nan_to_num(numbers), -(2.0**LONGEST_FLOAT), 2.0**LONGEST_FLOAT)

    def head(self, runs: int) -> "Table":
        return self if runs >= len(self) else Table(self.layout, self.data[:runs])

    def bit(self, index: int) -> NDArray[np.uint8]:
        return np.asarray(self.data[:, index // 8] >> index % 8 & 1, np.uint8)

    def fixed_bits(self) -> Bytes:
        return np.asarray(~np.bitwise_or.reduce(self.data ^ self.data[0], axis=0))
