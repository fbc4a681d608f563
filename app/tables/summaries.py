"""Labelled rows of totals or means below a table, each of which would pass for a person."""

import re
from collections import Counter
from collections.abc import Sequence

from hushfit.actors.errors import BadInput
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

ADVICE = (
    "Delete any such row. If it is a person, move it to the top, in both tables if their rows are "
    "paired by position"
)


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
