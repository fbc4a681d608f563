"""Rows of totals or means below a table, each of which would pass for a person."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.table import Batch, Numbers, Text
from hushfit.tables.header import Row
from hushfit.tables.missing import MARKERS
from hushfit.tables.numerals import is_number
from hushfit.tables.source import quoted

_TOTALS = "(grand |sub)?totals?|totale|totaal|sum|summe|somme|suma|gesamt|(gesamt)?ergebnis"
_MEANS = "(overall |grand )?(means?|averages?)|avg|median|mittelwert|durchschnitt|moyenne|promedio"
_OTHERS = (
    "n|count|sd|se|sem|std?[. ]*(dev)?|standard deviation|variance|min(imum)?|max(imum)?|range"
)
_AFTER = r"\.?( ?\(.*\))?:?"
SUMMARY = re.compile(f"({_TOTALS}|{_MEANS}){_AFTER}", re.IGNORECASE)
STATISTIC = re.compile(f"({_TOTALS}|{_MEANS}|{_OTHERS}){_AFTER}", re.IGNORECASE)
"""A row of one of these may lie below the summary. On its own, SD or Max is more likely data."""

FALSE_ALARMS = 1e-4
FEWEST_ROWS = 8
ADVICE = "Delete it, or move it up if it is data"


def refuse_labelled_summary(last_rows: Sequence[Row], where: str) -> None:
    """By its label, which no row above may have."""
    labels = list(map(_label, last_rows))
    uses = Counter(cell for row in last_rows for cell in enumerate(row))
    for label in reversed(labels):
        if not STATISTIC.fullmatch(label[1]) or uses[label] > 1:
            return
        if SUMMARY.fullmatch(label[1]):
            raise BadInput(
                f"at its end ({where}), a row labelled {quoted(label[1])} looks like a row of "
                f"totals or means. {ADVICE}"
            )


def _label(row: Row) -> tuple[int, str]:
    """The row's first words, with their column."""
    words = ((i, cell) for i, cell in enumerate(row) if cell not in MARKERS and not is_number(cell))
    return next(words, (0, ""))


def refusing_bare_summary(batches: Iterable[Batch], label: str) -> Iterator[Batch]:
    """Pass batches on. At their end, refuse a last row whose numbers sum up those above it."""
    sums, counts = dict[str, float](), Counter[str]()
    recent = deque[Batch](maxlen=2)
    for batch in batches:
        for name, column in batch.items():
            if not isinstance(column, Text):
                present = ~np.isnan(column)
                with np.errstate(all="ignore"):
                    total = column.sum() if present.all() else np.where(present, column, 0).sum()
                sums[name] = sums.get(name, 0.0) + float(total)
                counts[name] += int(np.count_nonzero(present))
        recent.append(batch)
        yield batch
    chance = 1.0
    for name, column in recent[-1].items():
        if not isinstance(column, Text) and counts[name] > FEWEST_ROWS and row_count(recent[-1]):
            values = [x for batch in recent if not isinstance(x := batch[name], Text)]
            with np.errstate(all="ignore"):
                chance *= _coincidence(np.concatenate(values), sums[name], counts[name])
    if chance < FALSE_ALARMS:
        raise BadInput(f"{label}: its last row holds the totals or means of the others. {ADVICE}")


def _coincidence(recent: Numbers, total: float, count: int) -> float:
    """How often a person would come so near to the others' sum or mean. Infinite if not near."""
    last, others = float(recent[-1]), recent[:-1][~np.isnan(recent[:-1])]
    if np.isnan(last) or not len(others):
        return 1.0
    places = -int(Decimal(repr(last)).normalize().as_tuple().exponent)
    rounding = max(0.5 * 10.0 ** -max(places, 0), 1e-9 * abs(last))
    if abs(total - 2 * last) <= rounding and abs(last) > 3 * np.abs(others).max():
        return FALSE_ALARMS / 10
    if not abs((total - last) / (count - 1) - last) <= rounding:
        return np.inf
    if (others == last).any():  # as where the mean stands in for missing values
        return 1.0
    only_fraction = last % 1 and not (others % 1).any()
    return min(1.0, rounding / (others.std() or rounding)) * (1e-3 if only_fraction else 1)
