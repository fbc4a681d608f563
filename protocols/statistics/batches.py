"""Choosing rows of a batch."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.expressions import (
    Expression,
    columns_of,
    keeps_gaps,
    take_rows,
    value,
)
from hushfit.protocols.statistics.functions import is_missing
from hushfit.protocols.statistics.table import Batch, Column, Text


def row_count(batch: Batch) -> int:
    column = next(iter(batch.values()))
    return len(column.codes if isinstance(column, Text) else column)


def take(batch: Batch, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> Batch:
    if not isinstance(rows, slice) and rows.dtype == np.bool_:
        rows = slice(None) if rows.all() else np.flatnonzero(rows)  # a mask is slow for each column
    return {name: take_rows(column, rows) for name, column in batch.items()}


def is_complete(batch: Batch, expressions: Iterable[Expression] = ()) -> NDArray[np.bool_]:
    """Which rows lack none of these expressions, and no column that they leave unread.

    As in R, `is.na(x)` keeps a row where x is missing, and `cut` drops one beyond its breaks.
    """
    every = dict.fromkeys(expressions)
    computed = [each for each in every if not keeps_gaps(each)]
    optional = {name for each in computed for name in columns_of(each)}
    optional -= {name for each in every if each not in computed for name in columns_of(each)}
    complete = np.ones(row_count(batch), dtype=np.bool_)
    for name in batch.keys() - optional:
        complete &= ~is_missing(batch[name])
    for expression in computed:
        left = take({name: batch[name] for name in columns_of(expression)}, complete)
        complete[np.flatnonzero(complete)[is_missing(value(expression, left))]] = False
    return complete


def complete_rows(batch: Batch, expressions: Iterable[Expression] = ()) -> Batch:
    return take(batch, is_complete(batch, expressions))


def chunks(batch: Batch, size: int = 4096) -> Iterator[Batch]:
    """Slices small enough for their basis to stay in the processor's cache."""
    for start in range(0, row_count(batch), size):
        yield take(batch, slice(start, start + size))


def concatenate(parts: Sequence[Column]) -> Column:
    texts = [part for part in parts if isinstance(part, Text)]
    if not texts:
        return np.concatenate([part for part in parts if not isinstance(part, Text)])
    if len(texts) == 1:
        return texts[0]
    code_of: dict[str, int] = {}
    codes = []
    for text in texts:
        recode = [code_of.setdefault(level, len(code_of)) for level in text.levels]
        codes.append(np.array([*recode, -1], np.int32)[text.codes])
    return Text(np.concatenate(codes), tuple(code_of), any(text.declared for text in texts))


def joined(batches: Sequence[Batch]) -> Batch:
    return {name: concatenate([batch[name] for batch in batches]) for name in batches[0]}
