"""How a missing value is spelled."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.table import Numbers
from hushfit.tables.numerals import is_number
from hushfit.tables.source import quoted

if TYPE_CHECKING:
    import polars as pl

MARKERS = (
    *("", "NA", "<NA>", "NaN", "nan", "NAN", "NaT"),  # R and Python
    *("#N/A", "#NV", "#N/D", "#N/B", "#NULL!"),  # spreadsheets
    *("NULL", "\\N", "."),  # databases; Stata and SAS
)
"""What programs write for a missing value, and nobody for a level."""

DOUBTFUL = re.compile(r"na|(?i:n/a|n\.a\.?|null|\?+|[-–—]+|-9{1,4}|\.[a-z]|#[a-z/0]+[!?])")
"""What may be a missing value or a level, such as "not applicable" or a null allele."""


def spellings_of(missing: object) -> tuple[str, ...]:
    """The `missing` that a user gave: a word or a number, or several."""
    items = missing if isinstance(missing, list | tuple | set) else [missing]
    if not all(isinstance(item, str | int | float) for item in items):
        raise BadInput('missing must be a list of words and numbers, such as ["n/a", -99]')
    return tuple(str(item).strip() for item in items)


def advice_on(value: object) -> str:
    return f"If it means missing, add --missing {quoted(value)}"


class Missing:
    """The markers, and a user's own spellings: words in any case, and codes by their value."""

    def __init__(self, missing: Sequence[str] = ()) -> None:
        given = spellings_of(missing)
        self.words = [each.lower() for each in given if not is_number(each)]
        self.codes = [_value(each) for each in given if is_number(each)]

    def blank(self, cells: "pl.Series", keep_na: bool = False) -> "pl.Series":
        """Trimmed text, with a null for each missing value."""
        cells = cells.str.strip_chars()
        absent = cells.is_in([each for each in MARKERS if each != "NA" or not keep_na])
        if self.words:
            absent |= cells.str.to_lowercase().is_in(self.words)
        return cells.set(absent, None)

    def blank_codes(self, numbers: Numbers) -> Numbers:
        return np.where(np.isin(numbers, self.codes), np.nan, numbers) if self.codes else numbers


def _value(numeral: str) -> float:
    try:
        return float(numeral.replace("−", "-"))
    except ValueError:
        raise BadInput(
            f"write the missing value {numeral} with a decimal point and no thousands separator"
        ) from None
