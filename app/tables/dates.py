"""Dates as people and programs write them, read as days since 1970-01-01, which is R's count."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hushfit.protocols.statistics.table import Numbers
from hushfit.tables.source import BadCell, quoted

MONTHS = "january february march april may june july august september october november december"
SECONDS = 86_400

_NUMBER_OF = {name[:3]: str(number) for number, name in enumerate(MONTHS.split(), 1)}
_DAY, _MONTH, _YEAR = "(?<d>[0-9]{1,2})", "(?<m>[0-9]{1,2})", "(?<y>[0-9]{4}|[0-9]{2})"
_NAMED = (
    f"(?<m>{'|'.join(_NUMBER_OF)})(?:{'|'.join(filter(None, (m[3:] for m in MONTHS.split())))}|t)?"
)
_TIME = (
    "(?:[ T:,]+(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    "(?::(?<second>[0-5][0-9](?:[.][0-9]+)?))?"
    " ?(?<half>[AP]M)? ?(?:Z|UTC|(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_FORMS = [
    f"(?i)^{form}{_TIME}$"
    for form in (
        f"(?<y>[0-9]{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
        f"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
        f"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
        f"{_DAY}[.] ?{_MONTH}[.] ?{_YEAR}",
        f"{_DAY}[-. ]*{_NAMED}[-., ]*{_YEAR}",
        f"{_NAMED}[. ]+{_DAY},? {_YEAR}",
    )
]
_DAY_FIRST, _MONTH_FIRST = _FORMS[1:3]


@dataclass(frozen=True)
class DateForm:
    """The one way in which a column writes its dates."""

    pattern: str
    advice: str

    def days(self, cells: pl.Series) -> Numbers:
        distinct = cells.drop_nulls().unique(maintain_order=True)
        days = _days(distinct, self.pattern)
        if np.isnan(days).any():
            cell = distinct[int(np.isnan(days).argmax())]
            raise BadCell(
                (cells == cell).arg_true()[0],
                f"{quoted(cell)} is not a date in the form of the column's others. {self.advice}",
            )
        return cells.replace_strict(
            distinct, days, default=None, return_dtype=pl.Float64
        ).to_numpy()


def find_form(cells: pl.Series, otherwise: str) -> DateForm | None:
    """None unless these are mostly dates. `otherwise` is advice for a column that is not."""
    sample = cells.drop_nulls().head(256).unique()
    if 2 * sample.str.contains("[0-9].*[0-9]{2}").sum() < len(sample):
        return None
    pattern = next((p for p in _FORMS if 2 * sample.str.contains(p).sum() >= len(sample)), None)
    if pattern is None:
        return None
    advice = f"Write dates as YYYY-MM-DD{otherwise}"
    row = cells.str.contains(pattern).arg_true()[0]
    if len(cells[row : row + 1].str.extract_groups(pattern).struct.field("y")[0]) == 2:
        raise BadCell(row, f"the date {quoted(cells[row])} has no century. {advice}")
    if pattern == _DAY_FIRST:
        distinct = cells.drop_nulls().unique()
        faults = {p: np.isnan(_days(distinct, p)).sum() for p in (_DAY_FIRST, _MONTH_FIRST)}
        if not any(faults.values()):
            raise BadCell(
                row,
                f"the date {quoted(cells[row])} is ambiguous: its day or its month may come "
                f"first. {advice}",
            )
        pattern = min(faults, key=faults.__getitem__)
    return DateForm(pattern, f"{advice}. Name any spelling of a missing value with --missing")


def stored_days(cells: pl.Series) -> Numbers:
    """Of a column whose type is a date, a date and time, or a duration."""
    if cells.dtype == pl.Date:
        return cells.to_physical().cast(float).to_numpy()
    milliseconds = cells.dt.cast_time_unit("ms").to_physical().cast(float).to_numpy()
    return np.asarray(milliseconds / (1000 * SECONDS))


def _days(cells: pl.Series, pattern: str) -> Numbers:
    """NaN for whatever is no such date."""
    parts = cells.str.to_lowercase().str.extract_groups(pattern).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(float).fill_null(0)

    year = pl.when(pl.col("y").str.len_bytes() == 4).then("y")
    iso = pl.concat_str(year, pl.col("m").replace(_NUMBER_OF), "d", separator="-")
    day = iso.str.to_date("%Y-%m-%d", strict=False).to_physical()
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + 12 * (pl.col("half") == "pm"))
    )
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = 60 * hour + number("minute") - east * (60 * number("zone") + number("zone_minute"))
    seconds = day.cast(float) * SECONDS + 60 * minutes + number("second")
    return np.asarray(parts.select(seconds).to_series().to_numpy() / SECONDS)
