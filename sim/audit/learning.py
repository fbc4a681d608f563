"""Distinguishers learned from features: one cut, a direction, a table of cells, or a vote."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.sim.audit import features
from hushfit.sim.audit.events import Event, Suspect, fisher, number
from hushfit.sim.audit.features import Family, Features, Matrix
from hushfit.sim.audit.tables import Table

Search = Callable[[Table, Table], Iterator[Suspect]]

CHANCE = 0.005  # of a needless suspect from one search. It costs time, and is no false alarm
CUTS_A_COLUMN = 10  # neighbouring cuts agree, so they count for about so many
MOST_DIRECTIONS = 24
MOST_BITS, MOST_CROSSED = 256, 48
MOST_CELLS = 256


def cuts(family: Family) -> Search:
    """A feature is at most some value, or above it, or equal to it."""

    def search(here: Table, there: Table) -> Iterator[Suspect]:
        groups = list(family(here.layout)) if len(here.layout.live) else []
        bar = CHANCE / CUTS_A_COLUMN / max(1, sum(len(group.items) for group in groups))
        for group in groups:
            for p, column, relation, value, commoner in _best_cuts(
                group.compute(here), group.compute(there)
            ):
                if p < bar:
                    yield Suspect(p, _cut(group, column, relation, value), commoner)

    search.__name__ = family.__name__
    return search


RELATIONS = {"≤": np.less_equal, ">": np.greater, "=": np.equal}


def _best_cuts(ours: Matrix, theirs: Matrix) -> Iterator[tuple[float, int, str, Any, int]]:
    runs, pooled = len(ours), np.hstack([ours.T, theirs.T])
    order = np.argsort(pooled, axis=1)
    ranked = np.take_along_axis(pooled, order, axis=1)
    last = np.ones(pooled.shape, bool)  # of the values that tie
    last[:, :-1] = ranked[:, 1:] != ranked[:, :-1]
    column, place = np.nonzero(last)
    a = (order < runs).cumsum(axis=1, dtype=np.int32)[last]
    b = place + 1 - a
    starts = np.diff(column, prepend=-1) > 0
    tied = [np.where(starts, count, np.diff(count, prepend=0)) for count in (a, b)]
    p = fisher(runs)[np.maximum(a, b), np.minimum(a, b)]
    best = int(p.argmin())
    ahead = int(a[best] < b[best])
    # The rarer side makes the shorter test.
    side = ("≤", ahead) if place[best] < runs else (">", 1 - ahead)
    yield float(p[best]), int(column[best]), side[0], ranked[column[best], place[best]], side[1]
    p = fisher(runs)[np.maximum(*tied), np.minimum(*tied)]
    best = int(p.argmin())
    value = ranked[column[best], place[best]]
    values = np.count_nonzero((column == column[best]) & (tied[0] + tied[1] > 8))
    chance = float(p[best]) * max(1, values / CUTS_A_COLUMN)
    yield chance, int(column[best]), "=", value, int(tied[0][best] < tied[1][best])


def _cut(group: Features, column: int, relation: str, value: Any) -> Event:
    shown = number(int(value)) if value == int(value) and abs(value) < 1e12 else f"{value:.6g}"
    return Event(
        group.items[column],
        f"{group.wording} {relation} {shown}",
        lambda table: RELATIONS[relation](group.compute(table)[:, column], value),
    )


def gaps(here: Table, there: Table) -> Iterator[Suspect]:
    """A coincidence that one world never has. A few in the other deserve more runs."""
    for group in features.coincidences(here.layout) if len(here) > MOST_CELLS else ():
        counts = np.array([group.compute(table).sum(axis=0) for table in (here, there)])
        for column in np.flatnonzero((counts.min(axis=0) == 0) & (counts.max(axis=0) > 2)):
            p = float(fisher(len(here))[counts[:, column].max(), 0])
            yield Suspect(p, _cut(group, int(column), "=", 1), int(counts[:, column].argmax()))


def directions(here: Table, there: Table) -> Iterator[Suspect]:
    """A weighted sum that keeps closer to its mean in one world, as when masks nearly cancel."""
    items = here.layout.live[: min(MOST_DIRECTIONS, len(here) // 6)]
    if len(items) < 2:
        return
    half = len(here) // 2
    for one, other in (here, there), (there, here):
        ours, theirs = one.numbers(items)[:half], other.numbers(items)[:half]
        centre, scale = ours.mean(axis=0), np.vstack([ours, theirs]).std(axis=0) + 1e-300
        ours, theirs = (ours - centre) / scale, (theirs - centre) / scale
        ridge = 1e-10 * np.eye(len(items))
        whiten = np.linalg.inv(np.linalg.cholesky(ours.T @ ours + theirs.T @ theirs + ridge))
        tightest = np.linalg.eigh(whiten @ (ours.T @ ours + ridge) @ whiten.T)[1][:, 0]
        weights = whiten.T @ tightest / scale

        def score(table: Table, at: Any = (centre, weights)) -> Matrix:
            return np.asarray(np.abs((table.numbers(items) - at[0]) @ at[1]))

        heavy = items[np.argsort(-np.abs(weights * scale))[:3]].tolist()
        names = ", ".join(["{}"] * len(heavy))
        wording = f"the way from its mean of a weighted sum, mostly of {names},"
        yield from _held_out(score, heavy, wording, here, there)


def cells(here: Table, there: Table) -> Iterator[Suspect]:
    """The joint values of the items that take few, looked up in a table of counts."""
    pooled, half = here.layout.first_runs.words, len(here) // 2
    kinds = {item: len(np.unique(pooled[:, item])) for item in here.layout.live.tolist()}
    items: list[int] = []
    for item in sorted(kinds, key=kinds.__getitem__):
        if len(np.unique(_digests(pooled, [*items, item]))) > min(MOST_CELLS, half):
            break
        items.append(item)
    if not items:
        return
    ours, theirs = (_digests(table.words[:half], items) for table in (here, there))
    seen = np.union1d(ours, theirs)
    counts = [1 + (each[:, None] == seen).sum(axis=0) for each in (ours, theirs)]
    odds = np.log(counts[0] / counts[1])

    def score(table: Table) -> Matrix:
        return np.asarray((_digests(table.words, items)[:, None] == seen) @ odds)

    wording = f"the learned odds of ({', '.join(['{}'] * len(items[:6]))}) together"
    yield from _held_out(score, items[:6], wording, here, there)


def votes(here: Table, there: Table) -> Iterator[Suspect]:
    """A ridge classifier on bits and on their likeliest XORs. It adds up many faint biases."""
    layout, half = here.layout, len(here) // 2
    if not len(live := layout.live):
        return
    moving = np.unpackbits(~layout.first_runs.fixed_bits(), bitorder="little")
    spans = zip(8 * layout.start[live], 8 * layout.width[live], strict=True)
    each = [start + np.flatnonzero(moving[start : start + width]) for start, width in spans]
    ends = max(1, MOST_BITS // 2 // len(live))  # a bias shows at the top or at the bottom
    bits = np.unique(np.concatenate([[*places[:ends], *places[-ends:]] for places in each]))
    medians = np.median(layout.first_runs.numbers(live), axis=0)

    def signs(table: Table) -> Matrix:
        ones = table.data[:, bits // 8] >> bits % 8 & 1
        return 2.0 * np.hstack([ones, table.numbers(live) > medians]) - 1

    ours, theirs = signs(here)[:half], signs(there)[:half]
    contrast = np.abs(np.triu(ours.T @ ours - theirs.T @ theirs, 1))
    strong = np.argsort(-contrast, axis=None)[:MOST_CROSSED]
    strong = strong[contrast.flat[strong] ** 2 > 4 * half * np.log(contrast.size)]
    left, right = np.unravel_index(strong, contrast.shape)

    def expanded(x: Matrix) -> Matrix:
        return np.hstack([x, x[:, left] * x[:, right]])

    x = expanded(np.vstack([ours, theirs]))
    x -= x.mean(axis=0)
    lean = x[:half].sum(axis=0) - x[half:].sum(axis=0)
    clear = np.abs(lean) > np.sqrt(2 * half)  # the rest would add more noise than signal
    weights = np.zeros(len(lean))
    gram = x[:, clear].T @ x[:, clear] + half * np.eye(clear.sum())
    weights[clear] = np.linalg.solve(gram, lean[clear])
    owners = [*(layout.item_at(bit // 8) for bit in bits), *live.tolist()]
    owners += [owners[index] for index in left]
    wording = "the score of a learned classifier, which leans most on {},"
    item = owners[int(np.abs(weights).argmax())]
    yield from _held_out(lambda t: expanded(signs(t)) @ weights, [item], wording, here, there)


def _held_out(
    score: Callable[[Table], Matrix], items: list[int], wording: str, here: Table, there: Table
) -> Iterator[Suspect]:
    """A score that was fitted on the first half of the runs is cut on the second."""
    group, half = Features(wording, [items], lambda table: score(table)[:, None]), len(here) // 2
    ours, theirs = (group.compute(table)[half:] for table in (here, there))
    p, column, relation, value, commoner = next(_best_cuts(ours, theirs))
    if p < CHANCE / CUTS_A_COLUMN:
        yield Suspect(p, _cut(group, column, relation, value), commoner)


def _digests(words: NDArray[np.uint64], items: list[int]) -> NDArray[np.uint64]:
    weights = np.random.default_rng(0).integers(1 << 63, size=len(items), dtype=np.uint64) * 2 + 1
    return np.asarray(words[:, items] @ weights)
