"""How a missing value is spelled."""

from collections.abc import Sequence

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.table import Numbers
from hushfit.tables.numerals import is_number

MARKERS = (
    *("", "NA", "<NA>", "NaN", "nan", "NAN", "NaT"),  # R and Python
    *("#N/A", "#NV", "#N/D", "#N/B", "#NULL!"),  # spreadsheets
    *("NULL", "\\N", "."),  # databases; Stata and SAS
)
"""What programs write for a missing value, and nobody for a level."""


def spellings_of(missing: object) -> tuple[str, ...]:
    """The `missing` that a user gave: a word or a number, or several."""
    items = (
        missing
        if isinstance(missing, Sequence | set) and not isinstance(missing, str)
        else [missing]
    )
    if not all(isinstance(item, str | int | float) for item in items):
        raise BadInput('missing must be a list of words and numbers, such as ["n/a", -99]')
    return tuple(str(item).strip() for item in items)


class Missing:
    """A user's own spellings. A number among them matches by value, so -99 is also -99.0."""

    def __init__(self, missing: Sequence[str] = ()) -> None:
        given = spellings_of(missing)
        self.words = [each for each in given if not is_number(each)]
        self.numerals = [each for each in given if is_number(each)]
        self._codes = [_value(each) for each in self.numerals]

    def without_codes(self, numbers: Numbers) -> Numbers:
        return np.where(np.isin(numbers, self._codes), np.nan, numbers) if self._codes else numbers


def _value(numeral: str) -> float:
    try:
        return float(numeral.replace("−", "-"))
    except ValueError:
        raise BadInput(
            f"write the missing value {numeral} with a decimal point and no thousands separator"
        ) from None
