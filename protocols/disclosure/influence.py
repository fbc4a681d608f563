"""For which rows a column matters to an expression.

In `id != 17 | cost > 500`, the cost matters for one row alone. An exact count of the rows that
meet that condition, or a sharp mean of such a term, would tell that person's cost. The test does
not go by the wording. It puts other values in the column, and sees which rows' results move.
"""

import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hushfit.protocols.disclosure.exposure import BUCKETS
from hushfit.protocols.statistics.batches import row_count, take
from hushfit.protocols.statistics.expressions import (
    Expression,
    columns_of,
    is_mixed,
    split,
    steps_of,
    unchecked,
    value,
)
from hushfit.protocols.statistics.functions import looked_up
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text

Probe = float | str

PROBES = 16
LARGEST = 1e30  # within single precision
WAYS = 3
"""The rows of `influence`."""

# They rise, so that a steady effect adds up, and unevenly, so that no other effect cancels.
_WEIGHTS = np.arange(PROBES) + np.sin(np.arange(PROBES) ** 2)
_ROUNDING = 1e-11  # ledgers keep single precision


def mixed_addends(term: Expression) -> list[Expression]:
    """Parts are quicker to try than the whole, and hide less."""
    return [part for part in split(term, "I", "+", "-", "negate") if is_mixed(part)]


def distinct_values(column: Column) -> list[Probe]:
    """Of a long column of numbers, only some."""
    if isinstance(column, Text):
        return list(column.levels)
    some = column[:: 1 + len(column) // 4096]
    return list(np.unique(some[~np.isnan(some)]).tolist())


def spread_over(values: Sequence[Probe], secret_shift: float) -> list[Probe]:
    """Evenly spaced in rank. The shift is under 1, and keeps a condition from dodging them."""
    names = {each for each in values if isinstance(each, str)}
    ordered = [*np.unique([each for each in values if each not in names]).tolist(), *sorted(names)]
    count = min(len(ordered), PROBES)
    return [ordered[int((k + secret_shift) * len(ordered) / count)] for k in range(count)]


def influence(expression: Expression, name: str, probes: Sequence[Probe], batch: Batch) -> Numbers:
    """For each row: how far the column moves its result, whether the other columns alone leave
    the result open, and whether this one does. With no others, one entry stands for all rows."""
    others = {*columns_of(expression)} - {name}
    rows = row_count(batch) if others else 1
    own = {each: batch[each] for each in others}

    def result(changes: Mapping[str, Column]) -> Numbers:
        return outcome(expression, {**own, **changes})

    moves = np.zeros(rows)
    if probes:
        results = np.array([_or_zero(result({name: _filled(probe, rows)})) for probe in probes])
        if _divides_by_mixture(expression, name):
            results = _without_poles(results)
        weights = _WEIGHTS[: len(probes)] / len(probes) ** 2
        moves = (weights - weights.mean()) @ (results - results[0])
    moves = np.nan_to_num(moves).clip(-LARGEST, LARGEST)
    without_it = result({name: _blank(batch[name], rows)})
    blanks = {each: _blank(own[each], rows) for each in others}
    alone = result({name: batch[name]} | blanks) if others else np.zeros(1)
    return np.array([moves, np.isnan(without_it), np.isnan(alone)])


def _divides_by_mixture(expression: Expression, name: str) -> bool:
    divisors = (step.arguments[1] for step in steps_of(expression) if step.function == "/")
    return any(is_mixed(x) and name in columns_of(x) for x in divisors)


def _without_poles(results: Numbers) -> Numbers:
    """In `cost / (end - start)`, some probe leaves some row with next to no time at all."""
    ordered, quarter = np.sort(results, axis=0), len(results) // 4
    low, high = ordered[quarter], ordered[-1 - quarter]
    return np.where(low < high, results.clip(low, high), results)


def possible_levels(
    parts: Sequence[Expression], name: str, probes: Sequence[Probe], batch: Batch
) -> Numbers | None:
    """By probe and row, a number for the cell of these parts. None unless all are discrete."""
    rows, cells = row_count(batch), np.zeros((len(probes), row_count(batch)))
    for x in parts:
        own = {each: batch[each] for each in columns_of(x)}
        is_text, seen = isinstance(value(unchecked(x), take(own, slice(1))), Text), np.zeros(0)
        for cell, probe in zip(cells, probes, strict=True):
            cell[:] = cell * math.pi + (found := outcome(x, {**own, name: _filled(probe, rows)}))
            if not is_text and len(seen := np.union1d(seen, found[~np.isnan(found)])) > 2:
                return None
    return cells


def _or_zero(values: Numbers) -> Numbers:
    return np.where(gaps, 0, values) if (gaps := np.isnan(values)).any() else values


def _filled(probe: Probe, rows: int) -> Column:
    if isinstance(probe, str):
        return Text(np.zeros(rows, np.int32), (probe,))
    return np.full(rows, probe)


def _blank(like: Column, rows: int) -> Column:
    if isinstance(like, Text):
        return Text(np.full(rows, -1, np.int32), ())
    return np.full(rows, np.nan)


def outcome(expression: Expression, batch: Batch) -> Numbers:
    """As a number, even if it is text, and NaN where it is undefined."""
    column = value(unchecked(expression), batch)
    if not isinstance(column, Text):
        return column
    return looked_up(column, {k: zlib.crc32(level_key(k).encode()) / 2**32 for k in column.levels})


class Novelty(NamedTuple):
    """What a sketch holds that earlier ones do not."""

    total: float = 0.0
    largest: float = 0.0
    """The part of that which one bucket accounts for. It is all of it just if some combination
    with the earlier sketches isolates that bucket."""
    bucket: int = 0

    @property
    def rows(self) -> int:
        """How many rows like the largest would make it up."""
        return round(self.total / self.largest) if self.largest else 0


class Span:
    """All the combinations of some sketches."""

    def __init__(self, sketches: Iterable[Numbers] = ()) -> None:
        self._basis = np.zeros((0, BUCKETS))
        for each in sketches:
            self.add(each)

    def add(self, sketch: Numbers) -> Novelty:
        rest = sketch - self._basis @ sketch @ self._basis
        rest -= self._basis @ rest @ self._basis  # once more, for the digits that cancelled
        if (total := float(rest @ rest)) <= _ROUNDING * (sketch @ sketch):
            return Novelty()
        parts = rest**2 / np.maximum(1 - np.sum(self._basis**2, axis=0), 1e-6)
        self._basis = np.vstack([self._basis, rest / math.sqrt(total)])
        return Novelty(total, min(float(parts.max()), total), int(parts.argmax()))
