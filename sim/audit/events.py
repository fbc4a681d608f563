"""Searching two tables for events that are common in one and rare in the other.

Each search is run in both directions. What it proposes is only a suspect: `testing` judges it
on fresh runs, so a search may overfit freely.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.sim.audit.tables import Layout, Table

MOST_SUSPECTS = 8
MANY_RUNS = 200

# The p-values that make a suspect. They trade power for time, and have no effect on false alarms.
STRICTEST, LOOSEST, IF_EXACT = 1e-5, 0.03, 1e-3


@dataclass(frozen=True)
class Event:
    items: Sequence[int]
    wording: str  # with a {} for the name of each item
    holds: Callable[[Table], NDArray[Any]]  # in each run

    def count(self, table: Table) -> int:
        return int(np.count_nonzero(self.holds(table)))


class Suspect(NamedTuple):
    p: float  # on the runs that suggested it, so too small
    event: Event
    commoner: int = 0  # the table in which it was


@lru_cache(8)
def fisher(runs: int) -> NDArray[np.float64]:
    """[a, b] is Fisher's exact one-sided p-value for a of `runs` against b of `runs`."""

    each, counts = log_binomials(runs), np.arange(runs + 1)
    tails = np.exp(each[:, None] + each - log_binomials(2 * runs)[counts[:, None] + counts])
    for a in reversed(range(runs)):
        tails[a, 1:] += tails[a + 1, :-1]
    return np.asarray(tails)


def fisher_once(a: int, b: int, runs: int) -> float:
    """`fisher(runs)[a, b]`, without the table."""
    each, more = log_binomials(runs), np.arange(a, min(runs, a + b) + 1)
    return float(np.exp(each[more] + each[a + b - more] - log_binomials(2 * runs)[a + b]).sum())


def log_binomials(n: int) -> NDArray[np.float64]:
    factorials = np.append(0, np.log(np.arange(1, n + 1)).cumsum())
    return np.asarray(factorials[n] - factorials - factorials[::-1])


def likeliest(
    here: NDArray[Any], there: NDArray[Any], runs: int, event: Callable[[int], Event]
) -> Iterator[Suspect]:
    """The candidates whose counts differ by more than chance would often give among so many.

    One that never fails here is just what a leak looks like, so it needs less.
    """
    p = fisher(runs)[here, there]
    contested = int(np.count_nonzero(np.abs(here.astype(np.intp) + there - runs) < runs - 4))
    bar = np.clip(0.05 / max(1, contested), STRICTEST, LOOSEST)
    if runs > MANY_RUNS:  # more of them cost much, and a real difference is plain by now
        bar = 0.002 / max(1, contested)
    striking = np.flatnonzero((p < bar) | (here == runs) & (p < IF_EXACT))
    for index in striking[np.argsort(p[striking], kind="stable")][: 4 * MOST_SUSPECTS]:
        yield Suspect(float(p[index]), event(int(index)))


def number(value: int) -> str:
    if abs(value) < 10**12:
        return str(value)
    digits = f"{value:#x}"
    return digits if len(digits) <= 19 else f"{digits[:10]}... ({value.bit_length()} bits)"


def constants(here: Table, there: Table) -> Iterator[Suspect]:
    """An item equals what it was in the first run."""

    def counts(table: Table) -> NDArray[Any]:
        same = np.logical_and.reduceat(table.data == here.data[0], here.layout.start, axis=1)
        return np.asarray(same.sum(axis=0))

    def event(item: int) -> Event:
        value = here.integers([item])[0, 0]
        return Event([item], f"{{}} = {number(value)}", lambda t: t.integers([item]) == value)

    return likeliest(counts(here), counts(there), len(here), event)


def repeats(here: Table, there: Table) -> Iterator[Suspect]:
    """An item, or a whole field, takes a value that it has had before: it is short of entropy."""
    layout, runs = here.layout, len(here)
    firsts = np.flatnonzero(layout.index == 0)
    groups = [range(item, item + 1) for item in range(len(layout))]
    groups += map(range, firsts, [*firsts[1:], len(layout)])
    weights = np.random.default_rng(0).integers(1 << 63, size=len(layout), dtype=np.uint64) * 2 + 1

    def digests(table: Table) -> NDArray[np.uint64]:
        return np.hstack([table.words, np.add.reduceat(table.words * weights, firsts, axis=1)])

    def repeated(values: NDArray[np.uint64]) -> NDArray[Any]:
        same = np.pad(np.diff(np.sort(values, axis=0), axis=0) == 0, ((1, 1), (0, 0)))
        return np.asarray((same[1:] | same[:-1]).sum(axis=0))

    ours, theirs = digests(here), digests(there)
    live = np.flatnonzero((repeated(ours) > 0) & (ours != theirs[0]).any(axis=0))
    counts, elsewhere = repeated(ours[:, live]), np.zeros(len(live), np.intp)
    mine = ours[:, live]
    for values in theirs[:, live]:
        elsewhere += (mine == values).any(axis=0)

    def event(index: int) -> Event:
        column = live[index]
        items, known = groups[column], np.unique(ours[:, column])
        what = "{}" if len(items) == 1 else f"the array of {len(items)} that starts at {{}}"
        among = "the same" if len(known) == 1 else f"one of {len(known)} values seen before"
        wording = f"{what} is {among}"
        return Event(items[:1], wording, lambda table: np.isin(digests(table)[:, column], known))

    yield from likeliest(counts, elsewhere, runs, event)
    # Among words that should never repeat, even one coincidence deserves more runs.
    others = there.words ^ there.words[0]
    wide = np.flatnonzero(np.bitwise_count(np.bitwise_or.reduce(others, axis=0)) >= 32)
    wide = np.append(wide, len(layout) + layout.owner[wide])
    unique = (repeated(theirs[:, live]) == 0) & (elsewhere == 0) & np.isin(live, wide)
    for index in sorted(np.flatnonzero(unique), key=lambda i: -counts[i])[:MOST_SUSPECTS]:
        yield Suspect(float(fisher(runs)[counts[index], 0]), event(int(index)))


def thresholds(here: Table, there: Table) -> Iterator[Suspect]:
    """An item is below a quartile of both worlds' values. Wide ones go by their top 64 bits."""
    layout = here.layout
    used = np.flatnonzero(np.vstack([here.data, there.data]).any(axis=0))
    ends = np.append(0, used + 1)[np.searchsorted(used, layout.start + layout.width)]
    skipped = np.maximum(0, ends - layout.start - 8)
    ours, theirs = here.words_from(skipped), there.words_from(skipped)
    cuts = np.sort(np.vstack([ours, theirs]), axis=0)[np.arange(1, 4) * len(here) // 2]

    def event(index: int) -> Event:
        item = index % len(layout)
        bound = int(cuts.flat[index]) + 1 << 8 * int(skipped[item])
        return Event([item], f"{{}} < {number(bound)}", lambda t: t.integers([item]) < bound)

    below = [(words[:, None] <= cuts).sum(axis=0).ravel() for words in (ours, theirs)]
    return likeliest(below[0], below[1], len(here), event)


def bit_patterns(here: Table, there: Table) -> Iterator[Suspect]:
    """A bit is set. Or two bits, anywhere in the view, are always equal or always opposite."""
    layout, runs = here.layout, min(len(here), 64)
    live = np.flatnonzero(~here.fixed_bits() | ~there.fixed_bits() | here.data[0] ^ there.data[0])
    bits = (8 * live[:, None] + np.arange(8)).ravel()
    ours, theirs = (_histories(table.data[:runs, live]) for table in (here, there))

    def single(index: int) -> Event:
        item, name = bit_name(layout, bits[index])
        return Event([item], f"{name} = 1", lambda table: table.bit(bits[index]))

    yield from likeliest(np.bitwise_count(ours), np.bitwise_count(theirs), runs, single)

    everyone = np.uint64((1 << runs) - 1)
    changes = ours ^ (ours & 1) * everyone
    varying = np.flatnonzero(changes)
    order = varying[np.argsort(changes[varying], kind="stable")]
    twins = np.flatnonzero(np.diff(changes[order]) == 0)
    left, right = order[twins], order[twins + 1]
    gaps = ours[left] ^ ours[right]

    def pair(index: int) -> Event:
        a, b, gap = bits[left[index]], bits[right[index]], int(gaps[index]) & 1
        (one, first), (other, second) = bit_name(layout, a), bit_name(layout, b)
        wording = f"{first} ^ {second} = {gap}"
        return Event([one, other], wording, lambda table: table.bit(a) ^ table.bit(b) == gap)

    agreeing = runs - np.bitwise_count(theirs[left] ^ theirs[right] ^ gaps)
    yield from likeliest(np.full(len(twins), runs), agreeing, runs, pair)


def _histories(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """For each bit of a row, one word that holds its value in each of up to 64 runs."""
    planes = np.zeros((8, 8 * data.shape[1]), np.uint8)
    for run, row in enumerate(data):
        planes[run // 8] |= np.unpackbits(row, bitorder="little") * np.uint8(1 << run % 8)
    return np.ascontiguousarray(planes.T).view(np.uint64)[:, 0]


def bit_name(layout: Layout, bit: int) -> tuple[int, str]:
    item = layout.item_at(bit // 8)
    return item, f"(bit {bit - 8 * layout.start[item]} of {{}})"
