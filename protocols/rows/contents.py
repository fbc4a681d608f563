"""What a site alone knows of each column, from one pass over its rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hushfit.protocols.statistics.expressions import Expression, value
from hushfit.protocols.statistics.levels import as_text, level_name
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Numbers, Text

MOST_LEVELS = 1024

Group = tuple[Expression, ...]
"""One column, or several whose cells are to be counted."""


@dataclass(frozen=True)
class Contents:
    """It adds up over batches. Missing values count for nothing."""

    has_text: bool = False
    has_numbers: bool = False
    tally: Counter[str] | None = field(default_factory=Counter)
    """The rows at each `level_key`. None beyond MOST_LEVELS of text, or beyond two numbers."""
    spellings: dict[str, str] = field(default_factory=dict)
    declared: tuple[str, ...] = ()
    """The keys of the levels in the order that the table stores, if it stores one."""

    def __add__(self, other: "Contents") -> "Contents":
        has_text = self.has_text or other.has_text
        has_numbers = self.has_numbers or other.has_numbers
        if self.tally is not None and other.tally is not None:
            tally = self.tally + other.tally
            if len(tally) <= (MOST_LEVELS if has_text else 2):
                declared = max(self.declared, other.declared, key=len)
                spellings = other.spellings | self.spellings
                return Contents(has_text, has_numbers, tally, spellings, declared)
        return Contents(has_text, has_numbers, None)


def contents_of(groups: Sequence[Group], batch: Batch) -> list[Contents]:
    found = []
    for group in groups:
        columns = [value(expression, batch) for expression in group]
        if len(columns) > 1:
            found.append(_of_cells([as_text(column) for column in columns]))
        else:
            found.append(_of_text(c) if isinstance(c := columns[0], Text) else _of_numbers(c))
    return [Contents() + each for each in found]


def _of_numbers(column: Numbers) -> Contents:
    x = column[~missing] if (missing := np.isnan(column)).any() else column
    if not len(x):
        return Contents()
    if len(np.unique(x[:64])) <= 2:
        ends = float(x.min()), float(x.max())
        tally = Counter({level_name(end): int(np.count_nonzero(x == end)) for end in ends})
        if tally.total() == len(x):
            return Contents(False, True, tally, {name: name for name in tally})
    return Contents(False, True, None)


def _of_text(column: Text) -> Contents:
    names = as_text(column).levels
    counts = np.bincount(column.codes + 1, minlength=1)[1:]
    if np.count_nonzero(counts) > 2 * MOST_LEVELS:
        return Contents(True, False, None)
    tally: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for code in np.flatnonzero(counts).tolist():
        tally[key := level_key(names[code])] += int(counts[code])
        spellings.setdefault(key, names[code])
    declared = tuple(dict.fromkeys(map(level_key, names))) if column.declared else ()
    return Contents(bool(tally), False, tally, spellings, declared)


def _of_cells(columns: Sequence[Text]) -> Contents:
    cells = np.zeros(len(columns[0].codes), np.int64)
    for text in columns:
        combined = cells * len(text.levels) + text.codes
        _, firsts, cells = np.unique(combined, return_index=True, return_inverse=True)
    tally: Counter[str] = Counter()
    for row, rows in zip(firsts.tolist(), np.bincount(cells).tolist(), strict=True):
        tally["\0".join(level_key(text.levels[text.codes[row]]) for text in columns)] += rows
    return Contents(True, False, tally)
