"""Knots at pooled percentiles, found and checked without opening a count.

Percentiles are rounded to a grid whose step is the largest power of two within a sixteenth of the
standard deviation. By Cantelli's inequality they lie on a public stretch of that grid about the
mean, so a site shares its cumulative counts there once, whatever its own size or range.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hushfit.protocols.blocks.ring import Words
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.questions import PLACES
from hushfit.protocols.statistics import needs
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.protocols.statistics.table import Numbers

MOVES = 4
"""How often a knot may move, twice as far each time, before it merges with its neighbour."""

Knots = tuple[float, ...]


@dataclass(frozen=True)
class Wish:
    """The knots of one spline: those given, and the ranks of those to find."""

    label: str
    given: Knots = ()
    boundary: Knots = ()
    ranks: tuple[int, ...] = ()
    tail: int = 0
    """If not 0, also find boundary knots that leave this many rows beyond each."""
    cubic_tails: bool = False


@dataclass(frozen=True)
class Axis:
    """A column, with all the splines on it: the rule must hold between their knots too."""

    label: str
    spread: Numeric
    wishes: tuple[Wish, ...]

    @property
    def step(self) -> float:
        return math.ldexp(1, math.frexp(self.spread.scale)[1] - 5)

    @property
    def origin(self) -> int:
        return round(self.spread.centre / self.step) - PLACES // 2

    @property
    def given(self) -> list[float]:
        return sorted({knot for wish in self.wishes for knot in wish.given + wish.boundary})

    def count(self, x: Numbers) -> Words:
        """The rows up to each half step of the grid, below and up to each given knot, and all."""
        cells = np.clip(np.ceil(x / (self.step / 2)) - 2 * self.origin, 0, 2 * PLACES)
        on_grid = np.bincount(cells.astype(np.intp), minlength=2 * PLACES + 1).cumsum()[:-1]
        given = [np.count_nonzero(rows) for knot in self.given for rows in (x < knot, x <= knot)]
        return np.concatenate([on_grid, [*given, len(x)]])

    def between(self, counts: Words, knots: Sequence[float]) -> Words:
        """From `count`, the rows in each interval (a, b], tails included."""
        given = self.given
        places = [
            2 * (PLACES + given.index(knot)) + 1
            if knot in given
            else 2 * (round(knot / self.step) - self.origin)
            for knot in knots
        ]
        rows = np.diff(counts[[*places, -1]], prepend=0)
        if places and any(wish.cubic_tails for wish in self.wishes):
            # The left tail's cubic is 0 at its knot, so rows tied there neither fit nor hide it.
            rows[0] = counts[places[0] - 1]
        return rows


def wish_for(need: needs.Knots, n: int, rules: Rules, spread: Numeric | None = None) -> Wish:
    """R's percentiles. In place of the range, boundaries go as far out as the rule should allow.

    With few rows, those would crowd out the other knots. Then they go beyond all the data, if the
    column's `spread` is public.
    """
    count, tail, boundary = need.count, 0, need.boundary
    while need.prunable and count > 1 and 4 * max(rules.interval_rows, 5) * (count + 1) > n:
        count //= 2
    if need.natural and not boundary and (count or need.given):
        tail = max(math.ceil(1.5 * rules.interval_rows), math.ceil(n / 500), 2)
        if spread and n < (8 if need.penalised else 3 * (count + 1)) * tail:
            boundary, tail = spread.bounds(n), 0
        tail = min(tail, max(1, n // 3))
    low, high = 1, n
    if need.penalised:  # it can use any knots, so it asks for no more than there is room for
        low, high = tail, n - tail
        count = max(1, min(count, (high - low) // max(1, 2 * rules.interval_rows) - 1))
    ranks = ranks_between(low, high, count)
    return Wish(need.label, need.given, boundary, ranks, tail, not need.natural)


def ranks_between(low: int, high: int, count: int) -> tuple[int, ...]:
    return tuple(low + round((high - low) * (i + 1) / (count + 1)) for i in range(count))


def own_knots(x: Numbers, axis: Axis, rules: Rules) -> list[Knots]:
    """The same search, by a party that holds the whole column."""
    counts = axis.count(x)

    def thin(knots: Sequence[float], may_be_empty: ArrayLike) -> list[int]:
        rows = axis.between(counts, knots)
        return list(
            np.flatnonzero((rows < rules.interval_rows) & ((rows > 0) | ~np.array(may_be_empty)))
        )

    for wish in axis.wishes:
        if wish.given and thin(wish.given, False):
            raise rules.refusal("interval_rows", wish.label)
    if axis.given and thin(axis.given, True):
        raise rules.refusal("interval_rows", axis.label)
    halves = [counts[half : 2 * PLACES : 2] for half in (0, 1)]
    places = [int(np.argmax(halves[half] >= rank)) for half, rank in _targets([axis], len(x))]
    (layout,) = _layouts([axis], places)
    while (
        not layout.was_checked
        and layout.points
        and (bad := thin(layout.points, layout.may_be_empty()))
    ):
        layout.repair(bad, True, rules)
    return layout.knots()


def _targets(axes: Sequence[Axis], n: int) -> list[tuple[int, int]]:
    # Each axis has a row of counts at whole steps, and one at half steps, which rounds to nearest.
    return [
        (2 * index + half, rank)
        for index, axis in enumerate(axes)
        for wish in axis.wishes
        for half, ranks in ((1, wish.ranks), (0, (wish.tail, n - wish.tail + 1) * bool(wish.tail)))
        for rank in ranks
    ]


def _layouts(axes: Sequence[Axis], places: list[int]) -> list["_Layout"]:
    answers, layouts = iter(places), []
    for axis in axes:
        found = []
        for wish in axis.wishes:
            low, high = wish.boundary or (-math.inf, math.inf)
            knots = {(axis.origin + next(answers)) * axis.step for _ in wish.ranks}
            if wish.tail:  # each is rounded inwards
                left, right = ((axis.origin + next(answers) - back) * axis.step for back in (0, 1))
                inner = sorted({*knots, *wish.given})
                knots |= {min(left, inner[0]), max(right, inner[-1])}
            found.append({knot for knot in knots if low < knot < high})
        layouts.append(_Layout(axis, found))
    return layouts


class _Layout:
    """The knots on one axis, while those that were found move or merge."""

    def __init__(self, axis: Axis, found: list[set[float]]) -> None:
        self.axis, self.found = axis, found
        self.moved: Counter[float] = Counter()
        self.was_checked = self.points == axis.given

    @property
    def points(self) -> list[float]:
        return sorted(set(self.axis.given).union(*self.found))

    def knots(self) -> list[Knots]:
        pairs = zip(self.axis.wishes, self.found, strict=True)
        return [tuple(sorted({*wish.given, *wish.boundary, *found})) for wish, found in pairs]

    def may_be_empty(self) -> list[bool]:
        fixed = [True, *(point in self.axis.given for point in self.points), True]
        allowed = [low and high for low, high in pairwise(fixed)]
        if len(allowed) > 3 and all(wish.tail for wish in self.axis.wishes):
            allowed[-2] = True  # the last of a column's few values lies just past the boundary
        return allowed

    def repair(self, thin: list[int], may_move: bool, rules: Rules) -> None:
        """Widen the outermost thin interval, towards the middle of the data if its ends allow."""
        points, given = self.points, self.axis.given
        interval = max(thin, key=lambda index: abs(index - len(points) / 2))
        ends = [(interval, 1), (interval - 1, -1)][:: 1 if interval < len(points) / 2 else -1]
        for index, direction in ends:
            if 0 <= index < len(points) and points[index] not in given:
                beyond = index + direction
                neighbour = points[beyond] if 0 <= beyond < len(points) else None
                return self._move(points[index], direction, neighbour, MOVES * may_move)
        raise rules.refusal("interval_rows", self.axis.label)

    def _move(self, knot: float, direction: int, neighbour: float | None, moves: int) -> None:
        tries = self.moved.pop(knot, 0)
        ahead, target = knot + direction * 2**tries * self.axis.step, neighbour
        if tries < moves and (neighbour is None or (neighbour - ahead) * direction > 0):
            target, self.moved[ahead] = ahead, tries + 1
        for found in self.found:
            if knot in found:
                found.remove(knot)
                found.update([] if target is None else [target])
