"""Where a spline's knots go, in both splits. It sees the column only through rounded quantiles.

Knots are first sought at R's percentiles. Where rows are tied, several of those are one number, or
have no rows between them. Then the numbers found so far are set aside, and the search is repeated
among the other rows, much as mgcv spreads its knots over the distinct values.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.needs import Knots
from hushfit.protocols.statistics.quantiles import PARTS, Cell, Search, Window

_REACH, _SMOOTH_REACH = 3, 1
"""A boundary knot lies this many times as far beyond a column's end as the shoulder lies within."""

_STEP = 0.2
"""The share of a column's extent that a smooth's knots may be apart, where few rows lie."""
_LONG = 2 * _STEP
_CUBIC_VALUES = 4  # that a cubic with no knot needs
_USUAL_KNOTS = 8  # within the boundary, as in mgcv


class Cuts(NamedTuple):
    """Asks, of each interval (a, b] between rising points and of both tails, for `least` rows."""

    points: tuple[float, ...]
    least: int | tuple[int, ...]


@dataclass(frozen=True)
class Room:
    """How finely a column of n rows may be looked at, under the rule `interval_rows`."""

    n: int
    interval_rows: int

    @property
    def slack(self) -> int:
        """A window has at least this many rows to either side of its middle."""
        return math.ceil(self.interval_rows / 5)

    @property
    def tail(self) -> int:
        """The most rows that lie beyond either end."""
        return min(1 + (3 if self.n >= 50 * self.slack else 2) * self.slack, (self.n + 1) // 2)

    @property
    def margin(self) -> int:
        """The lowest rank for a knot, which must leave some rows between itself and the end."""
        return self.tail + max(2 * self.slack, 1)

    def outermost(self) -> list[Window]:
        """By default, the third to the seventh row from each end."""
        first, last = min(1 + self.slack, self.tail), self.tail
        return [Window(first, last), Window(self.n + 1 - last, self.n + 1 - first)]

    def around(self, rank: float, slack: float, precision: float = Window.precision) -> Window:
        slack = max(slack, self.slack)
        first, last = math.floor(rank - slack + 1e-9), math.ceil(rank + slack - 1e-9)
        return Window(max(first, 1), min(last, self.n), precision=precision)

    def ladder(self, count: int) -> list[float]:
        """The ranks of evenly spaced percentiles, as R's `quantile` counts them."""
        return [1 + (self.n - 1) * (step + 1) / (count + 1) for step in range(count)]


class Ends(NamedTuple):
    """The outermost quantiles that are opened, and a pair of shoulders a few rows further in."""

    low: Cell
    low_shoulder: float
    high_shoulder: float
    high: Cell


class Placement:
    """The knots of one spline, while they are sought."""

    def __init__(self, need: Knots, room: Room) -> None:
        self.need, self._room = need, room
        self.wanted = _affordable(need, room)
        self._tries = 2 if need.penalised else 3
        self._found: set[Cell] = set()
        self._extra: set[float] = set()
        self._tops: list[float] = []
        self._usable: list[float] = []
        self._bearable = self.wanted if need.natural else 0
        self._has_rows_beyond = False, False

    def windows(self) -> list[Window]:
        room, ranks = self._room, self._room.ladder(self.wanted)
        slack = room.slack * room.n / 2000
        if self.need.penalised:
            # Any knots will do, so wide windows make them round. The long outer intervals get more.
            ranks = [1 + (room.n - 1) * _outwards((rank - 1) / (room.n - 1)) for rank in ranks]
            slack = room.n / (self.wanted + 1) / 8
        if len(ranks) > 1 and ranks[0] < (margin := _margin(self.need, room)):
            step = (room.n + 1 - 2 * margin) / (len(ranks) - 1)
            ranks = [margin + step * index for index in range(len(ranks))]
        return [room.around(rank, slack) for rank in ranks]

    @property
    def _has_wide_tails(self) -> bool:
        """Whether the outer intervals hold rows enough for another knot."""
        return self.windows()[0].first >= 3 * self._room.margin

    def consider(self, cells: Sequence[Cell], ends: Ends) -> Cuts:
        """Take a search's cells, and ask whether there are rows between them."""
        low, high = ends.low.value, ends.high.value
        self._found.update(cells)
        inner = sorted({cell.value for cell in self._found if low < cell.value < high})
        self._extra = self._in_long_intervals(inner, ends) - {*inner}
        self._tops = [*sorted({*inner, *self._extra}), high]
        # Halves show how many distinct values there are, of which a cubic spline needs more.
        halves = (a / 2 + b / 2 for a, b in pairwise([low, *self._tops]) if not self.need.natural)
        points = math.nextafter(ends.low.low, -math.inf), low, *sorted({*self._tops, *halves})
        # Percentiles are some rows apart by their windows. Other knots must be shown to be.
        least, gaps = max(1, self._room.slack), pairwise([-math.inf, *points, math.inf])
        return Cuts(points, tuple(least * (2 if self._extra & {*gap} else 1) for gap in gaps))

    def _in_long_intervals(self, inner: Sequence[float], ends: Ends) -> set[float]:
        """Percentiles alone would leave a long tail to a single cubic."""
        if not (self.need.penalised and inner):
            return set()
        low, high = ends.low.value, ends.high.value
        points, width = [low, *inner, high], high - low
        if not self._has_wide_tails:
            return _steps(points, _STEP * width, _STEP * width) if self.need.elastic else set()
        # Here there are rows enough to keep all knots within the shoulders.
        points[0] = min(ends.low_shoulder, inner[0]) if inner[0] - low > _LONG * width else inner[0]
        is_long = high - inner[-1] > _LONG * width
        points[-1] = max(ends.high_shoulder, inner[-1]) if is_long else inner[-1]
        steps = _steps(points, _LONG * width, _STEP * width) if self.need.elastic else ()
        return {point for point in (*points, *steps) if low < point < high}

    def settle(self, cuts: Cuts, filled: Sequence[int], ends: Ends) -> Search | None:
        """Take the answer to `consider`, and return another search if knots are still lacking."""
        below, _, *between, above = filled
        self._has_rows_beyond = bool(below), bool(above)
        # With rows in each interval, the column has as many values as the spline has coefficients.
        cells = (point for point, rows in zip(cuts.points[2:], between, strict=True) if rows)
        tops = list(dict.fromkeys(self._tops[bisect_left(self._tops, point)] for point in cells))
        self._bearable = max(self._bearable, min(self.wanted, sum(filled) - _CUBIC_VALUES))
        low, high = self.need.boundary or (-math.inf, math.inf)
        usable = [point for point in tops[:-1] if low < point < high]
        has_gained = len(usable) > len(self._usable) or not usable
        self._usable = max(self._usable, usable, key=len)
        self._tries -= 1
        enough = math.ceil(0.75 * self.wanted) if self.need.penalised else self.wanted
        found = min(len({*self._usable} - self._extra), self._bearable)
        if found >= enough or not (self._tries and has_gained):
            return None
        outside = [Cell(-math.inf, low), Cell(high, math.inf)] if self.need.boundary else []
        without = sorted({*self._found, ends.low, ends.high, *outside})
        return Search(self._among_the_rest(self.wanted), without)

    def _among_the_rest(self, count: int) -> list[Window]:
        slack, spread = self._room.slack, PARTS // (count + 1) // 8
        middles = [PARTS * (step + 1) // (count + 1) for step in range(count)]
        return [Window(-slack, slack + 1, middle - spread, middle + spread) for middle in middles]

    @property
    def interior(self) -> tuple[float, ...]:
        count = self._bearable + self.need.elastic * len(self._extra.intersection(self._usable))
        return tuple(sorted({*self.need.given, *spaced(self._usable, count)}))

    def knots(self, ends: Ends) -> tuple[float, ...]:
        """Rising. A natural spline's include its boundary knots, and a straight line has none."""
        interior = self.interior
        if not (interior and self.need.natural):
            return interior
        if self.need.boundary:
            return self.need.boundary[0], *interior, self.need.boundary[1]
        reach = _REACH
        if self.need.penalised:  # straight through the outermost rows, they have less leverage
            reach = _SMOOTH_REACH if self.need.elastic and not self._has_wide_tails else 0
        below, above = (reach * has_rows for has_rows in self._has_rows_beyond)
        width = ends.high.value - ends.low.value or abs(interior[0]) or 1.0
        low = _boundary(-ends.low.low, -ends.low_shoulder, below, -interior[0], width)
        high = _boundary(ends.high.value, ends.high_shoulder, above, interior[-1], width)
        return 0.0 - low, *interior, high

    def shortfall(self, ends: Ends) -> str | None:
        """What the spline lost, in a sentence."""
        return self._missing_knots() or self._sparse_tail(ends)

    def _sparse_tail(self, ends: Ends) -> str | None:
        """mgcv would follow such rows one by one. In a large table they count for little."""
        knots = [knot for knot in self.interior if knot not in self._extra]
        if not (self.need.penalised and knots) or self._has_wide_tails:
            return None
        low, high = ends.low.value, ends.high.value
        for side, gap, has_rows in (
            ("low", knots[0] - low, self._has_rows_beyond[0]),
            ("high", high - knots[-1], self._has_rows_beyond[1]),
        ):
            if has_rows and gap > _LONG * (high - low):
                return stiff_tail(self.need.label, side)
        return None

    def _missing_knots(self) -> str | None:
        need, found = self.need, len(self.interior)
        asked = min(1, need.count) if need.penalised or need.prunable else need.count
        if found >= asked:
            return None
        cause = "rows" if found == self.wanted else "distinct values"
        column = need.expression.label
        if need.natural and not found:
            return f"{need.label} is a straight line, since {column} has too few {cause} to bend."
        return (
            f"{need.label} has {found} of the {asked} knots that it asks for, and so fewer degrees "
            f"of freedom, since {column} has too few {cause} for more."
        )


def stiff_tail(label: str, side: str) -> str:
    return (
        f"{label} may be too stiff at its {side} end, where few rows are spread over a long range. "
        "On a skewed column, try log()."
    )


class GivenIntervals(NamedTuple):
    """The intervals (a, b] between rising points, and both tails. Each needs `interval_rows`."""

    label: str
    expression: Expression
    points: tuple[float, ...]
    may_be_empty: bool


def given_intervals(needs: Sequence[Knots]) -> list[GivenIntervals]:
    """Those of each spline's given knots, and those between all the given knots of a column."""
    checks = []
    for expression in dict.fromkeys(need.expression for need in needs):
        own = [need for need in needs if need.expression == expression]
        for need in (need for need in own if need.given):
            checks.append(GivenIntervals(need.label, expression, need.given, False))
            if not need.natural:
                # The left tail's cubic is 0 at its knot, so rows tied there do not count for it.
                tail = (math.nextafter(need.given[0], -math.inf),)
                checks.append(GivenIntervals(need.label, expression, tail, False))
        every = tuple(sorted({knot for need in own for knot in need.given + need.boundary}))
        if every and all(need.given != every for need in own):
            if all(every[0] not in need.given for need in own):  # a boundary's rows are within it
                every = (math.nextafter(every[0], -math.inf), *every[1:])
            checks.append(GivenIntervals(expression.label, expression, every, True))
    return checks


def spaced(knots: Sequence[float], count: int) -> tuple[float, ...]:
    """At most so many of them, from all along."""
    count = min(count, len(knots))
    return tuple(knots[(2 * step + 1) * len(knots) // (2 * count)] for step in range(count))


def _steps(points: Sequence[float], longest: float, step: float) -> set[float]:
    """Round numbers that cut each interval over `longest` into even parts of at most a `step`."""
    found = set()
    for low, high in pairwise(points):
        if longest < high - low < math.inf:
            parts = math.ceil((high - low) / step)
            part = (high - low) / parts
            digits = -math.floor(math.log10(part / 2))
            found |= {round(low + part * index, digits) for index in range(1, parts)}
    return found


def _affordable(need: Knots, room: Room) -> int:
    count = need.count
    while need.prunable and count > 1 and 4 * max(room.interval_rows, 5) * (count + 1) > room.n:
        count //= 2
    spacing = max(1, (4 if need.penalised else 3) * room.slack)
    return max(0, min(count, (room.n + 1 - 2 * _margin(need, room)) // spacing + 1))


def _margin(need: Knots, room: Room) -> int:
    """A smooth keeps more rows outside its knots, or the outermost would need noise to hide it.

    One that asks for more knots than usual wants detail there too.
    """
    is_usual = need.penalised and need.count <= _USUAL_KNOTS
    return max(room.margin, min(8 * room.slack, room.n // 6) * is_usual)


def _outwards(share: float) -> float:
    """Halfway to the smooth step, which crowds evenly spaced shares towards 0 and 1."""
    return (share + share * share * (3 - 2 * share)) / 2


def _boundary(end: float, shoulder: float, reach: float, knot: float, width: float) -> float:
    """R's upper boundary knot is the maximum, which is one person's value. This guesses at it."""
    guess = end + reach * max(0.0, end - shoulder)
    if guess <= knot:
        return knot + width / 8
    return max(end, float(f"{guess:.14g}")) if guess > end else end
