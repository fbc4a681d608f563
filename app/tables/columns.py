"""From raw cells to a column of numbers or text, refusing whatever could be misread."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.spelling import TRUTHS
from hushfit.protocols.statistics.table import Column, Numbers, Sense, Text
from hushfit.tables.levels import MOST_LEVELS, Spellings, renamed
from hushfit.tables.missing import Missing, advice_on
from hushfit.tables.numerals import NUMBER, OTHER, SPACERS
from hushfit.tables.source import BadCell, Cells, Kind, Labelled, Mark, StoredText, quoted

if TYPE_CHECKING:
    import polars as pl

    from hushfit.tables.dates import DateForm

AMOUNT = r"^-?[$€£¥] ?-?[0-9][0-9., ]*$|^-?[0-9][0-9.,\s]*[%$€£¥]$"
NO_ANSWER = re.compile(
    r"(?i)\b(missing|unknown|refus|declined|no answer|n/a|dk\b|do.{1,4} know"
    r"|not (appl|known|asked|stated|recorded|avail|answered))"
)
MOST_CODES = 32
_RECODE = 'To turn levels into numbers, write x == "yes" or as.numeric(factor(x, levels=c(...)))'


@dataclass
class ColumnReader:
    """Reads one column, chunk by chunk.

    The first chunk that shows the column's kind, decimal mark or form of date settles it for all
    the others.
    """

    kind: Kind
    assume_mark: Callable[[str], Mark | None]
    missing: Missing

    def __post_init__(self) -> None:
        self.may_be_factor = self.kind == "either"
        self.spellings: Spellings | None = None
        if self.kind == "id":
            self.kind = "text"
        else:
            self.spellings = Spellings(
                frozenset(map(spell, self.missing.codes)), self.may_be_factor
            )
        self.mark: Mark | None = None
        self.date_form: DateForm | None = None
        self.has_numbers = self.has_dates = False
        self.uses_labels: bool | None = None

    @property
    def sense(self) -> Sense:
        return "dates" if self.has_dates else "numbers" if self.has_numbers else "other"

    def read(self, cells: Cells) -> Column:
        column = self._read(cells)
        return (
            self.spellings.merge(column) if self.spellings and isinstance(column, Text) else column
        )

    def _read(self, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray):
            return self._read_array(cells)
        if isinstance(cells, Labelled):
            return self._read_labelled(cells)
        if isinstance(cells, StoredText):
            return self._read_strings(cells.cells, is_stored=True)
        import polars as pl

        dtype = cells.dtype
        if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
            raise BadCell(0, "its values are neither numbers nor text")
        if dtype.is_float():
            return self._read_array(cells.to_numpy())
        if dtype.is_integer() and self.kind != "text":
            return self._read_array(cells.cast(pl.Float64).to_numpy())
        if dtype in (pl.Categorical, pl.Enum):
            return self._read_categories(cells)
        if dtype in (pl.Date, pl.Datetime, pl.Duration):
            return self._read_dates(cells)
        if dtype.is_decimal():
            cells = cells.cast(pl.String).str.replace(r"\.0*$", "")
        if dtype == pl.Boolean:
            cells = cells.cast(pl.String).str.to_uppercase()
        return self._read_strings(cells.cast(pl.String))

    def _read_array(self, cells: NDArray[Any]) -> Column:
        if cells.dtype.kind == "f" and (infinite := np.isinf(cells)).any():
            row = int(infinite.argmax())
            raise BadCell(row, f"{cells[row]} is infinite")
        if self.kind == "either" and cells.dtype.kind == "b":
            self.kind = "text"
        if self.kind == "text":
            return _numbers_as_text(cells)
        if not self.has_numbers and not np.isnan(cells).all():
            self.kind, self.has_numbers = "number", True
        return self.missing.blank_codes(np.ascontiguousarray(cells, np.float64))

    def _read_categories(self, cells: "pl.Series") -> Column:
        import polars as pl

        if self.kind == "either":
            self.kind = "text"
        order = cells.dtype.categories if isinstance(cells.dtype, pl.Enum) else None
        if self.kind != "text" or order is None or len(order) > MOST_LEVELS:
            return self._read_strings(cells.cast(pl.String), is_stored=True)
        codes = cells.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        names = self.missing.blank(order, keep_na=True).to_list()
        return renamed(Text(codes, tuple(order), declared=True), names)

    def _read_dates(self, cells: "pl.Series") -> Column:
        import polars as pl

        from hushfit.tables.dates import stored_days

        if cells.dtype == pl.Duration:
            return self._read_array(stored_days(cells))
        if self.kind == "text" or self.missing.words:  # which may hold a date such as 9999-12-31
            return self._read_strings(cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", ""))
        self.kind, self.has_dates = "number", True
        return stored_days(cells)

    def _read_labelled(self, column: Labelled) -> Column:
        """A factor in the order of its codes, if each has a label. Otherwise the codes."""
        if self.spellings is None:
            return self._read(column.cells)
        import polars as pl

        codes = sorted(column.labels, key=lambda code: (isinstance(code, str), code))
        texts = pl.Series([column.labels[code] for code in codes], dtype=pl.String)
        labels = dict(zip(map(spell, codes), self.missing.blank(texts, keep_na=True), strict=True))
        labels |= dict.fromkeys(map(spell, self.missing.codes))
        found = ColumnReader("id", self.assume_mark, self.missing).read(column.cells)
        assert isinstance(found, Text)
        bare = [code for code in found.levels if code not in labels]
        if self.uses_labels is None and any(labels.get(code, code) for code in found.levels):
            self.uses_labels = self.kind != "number" and not bare
        if not self.uses_labels:
            return self._read_codes(column.cells, found, labels)
        if bare:
            row = int((found.codes == found.levels.index(bare[0])).argmax())
            raise BadCell(
                row, f"the code {bare[0]} has no label, as others do. {advice_on(bare[0])}"
            )
        self.kind = "text"
        place = {code: index for index, code in enumerate(labels)}
        places = np.array([*(place[code] for code in found.levels), -1], np.int32)[found.codes]
        return renamed(Text(places, tuple(labels), declared=True), list(labels.values()))

    def _read_codes(self, cells: Cells, found: Text, labels: dict[str, str | None]) -> Column:
        column = self._read(cells)
        absent = np.array([*(labels.get(code, code) is None for code in found.levels), False])
        if isinstance(column, Text):
            return Text(np.where(absent[found.codes], np.int32(-1), column.codes), column.levels)
        for index, code in enumerate(found.levels):
            if (label := labels.get(code)) and NO_ANSWER.search(label):
                raise BadCell(
                    int((found.codes == index).argmax()),
                    f"the code {code} is labelled {quoted(label)}, and would be used as a number. "
                    + advice_on(label),
                )
        return np.where(absent[found.codes], np.nan, column)

    def _read_strings(self, cells: "pl.Series", is_stored: bool = False) -> Column:
        numeric = self.kind == "number" and not self.date_form
        if numeric and (plain := self._parse_plain(cells)) is not None:
            self.has_numbers |= cells.count() > 0
            return self.missing.blank_codes(plain)
        if self.kind != "text" and not self.date_form and not self.has_numbers:
            self._settle(cells, is_stored)
        if self.kind == "text":
            return _strings_as_text(self.missing.blank(cells, keep_na=is_stored))
        if self.date_form:
            return self.date_form.days(self.missing.blank(cells))
        return self.missing.blank_codes(self._parse(self.missing.blank(cells)))

    def _settle(self, raw: "pl.Series", is_stored: bool) -> None:
        """Whether the column holds numbers, dates or text, if these cells show it."""
        from hushfit.tables.dates import find_form

        cells = self.missing.blank(raw)
        if not cells.count():
            if is_stored and self.kind == "either" and (raw == "NA").any():
                self.kind = "text"
            return
        otherwise = ". If they are levels, write C(...) around the column's name"
        self.date_form = find_form(cells, otherwise * self.may_be_factor)
        if self.kind == "either":
            numbers = _mostly_numbers(cells) and not (is_stored and _are_codes(raw, cells))
            self.kind = "number" if numbers or self.date_form else "text"
        self.has_dates = self.date_form is not None
        self.has_numbers = self.kind == "number" and not self.has_dates

    def _parse_plain(self, cells: "pl.Series") -> Numbers | None:
        """The common case, at a tenth of the cost: digits and the known decimal mark alone."""
        if self.mark != "." and cells.str.contains(".", literal=True).any():
            return None
        digits = cells.str.replace(",", ".", literal=True) if self.mark == "," else cells
        values = digits.cast(float, strict=False)
        sound = values.null_count() == cells.null_count() and not values.is_infinite().any()
        return values.to_numpy() if sound else None

    def _parse(self, cells: "pl.Series") -> Numbers:
        self.mark = self.mark or self._find_mark(cells)
        if (plain := self._parse_plain(cells)) is not None:
            return plain
        mark = self.mark or "."
        digits = cells.str.replace_many(
            [*SPACERS, OTHER[mark], mark, "−"], [""] * (len(SPACERS) + 1) + [".", "-"]
        )
        valid = cells.str.contains(f"{NUMBER[mark]}|^(?i:-?nan)$")
        values = digits.cast(float, strict=False).set(~valid.fill_null(True), None)
        if values.null_count() > cells.null_count():
            values = values.fill_null(
                cells.str.to_lowercase().replace_strict(TRUTHS, default=None).cast(float)
            )
        bad = (values.is_null() & cells.is_not_null()) | values.is_infinite().fill_null(False)
        if bad.any():
            row = bad.arg_true()[0]
            recode = "" if values.count() else f". {_RECODE}"
            raise BadCell(row, self._explain(cells[row : row + 1], mark) + recode)
        return values.to_numpy()

    def _find_mark(self, cells: "pl.Series") -> Mark | None:
        """The mark that most cells need. None if no cell has a mark at all."""
        for sample in (cells.head(256), cells):
            point, comma = (sample.str.contains(NUMBER[mark]) for mark in OTHER)
            if (point != comma).any():
                return "." if point.sum() >= comma.sum() else ","
        doubtful = (point & cells.str.contains("[.,]")).arg_true()
        if doubtful.is_empty():
            return None
        cell = cells[doubtful[0]]
        if mark := self.assume_mark(cell):
            return mark
        raise BadCell(
            doubtful[0],
            f"{quoted(cell)} is ambiguous: its mark may set off decimals or thousands. Save the "
            "table as xlsx, or without thousands separators and with other than three decimals",
        )

    def _explain(self, cell: "pl.Series", mark: Mark) -> str:
        value = quoted(cell[0])
        if cell.str.contains(f"{NUMBER[mark]}|^(?i:[-+]?inf(inity)?)$")[0]:
            return f"{value} is infinite"
        if cell.str.contains(NUMBER[OTHER[mark]])[0]:
            return f"{value} does not use the column's decimal mark, '{mark}'. Use one throughout"
        advice = advice_on(cell[0])
        if cell.str.contains(AMOUNT)[0]:
            advice = "Save numbers without their unit"
        if self.may_be_factor:
            advice += ". If the column is a factor, write C(...) around its name"
        return f"{value} is text in a numeric column. {advice}"


def _mostly_numbers(cells: "pl.Series") -> bool:
    """Distinct values count too, or a column with many a 'n/a' would pass for a factor."""
    numeric = "|".join([*NUMBER.values(), AMOUNT, "^(?i:[-+]?(inf|nan))$"])
    sample = cells.drop_nulls()
    sample = sample.gather_every(1 + len(sample) // 4096)
    return any(2 * s.str.contains(numeric).sum() > len(s) for s in (sample, sample.unique()))


def _are_codes(raw: "pl.Series", cells: "pl.Series") -> bool:
    """Whether numerals that were stored as text are meant as text.

    Measurements end up as text too, when whatever read them did not know their missing value.
    """
    if cells.str.contains("^0[0-9]").any():
        return True
    whole, distinct = cells.str.contains("^[0-9]+$").all(), cells.drop_nulls().n_unique()
    spelled = (cells.is_null() & (raw != "")).arg_true()
    if spelled.is_empty():
        return whole or distinct <= MOST_CODES
    if whole and 2 < distinct <= MOST_CODES:
        raise BadCell(
            spelled[0],
            f"it is stored as text, and holds {quoted(raw[spelled[0]])} among what may be codes or "
            "numbers. Write C(...) around its name for codes, or I(...) for numbers",
        )
    return False


def _strings_as_text(cells: "pl.Series") -> Text:
    import polars as pl

    levels = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Text(codes.to_numpy(), tuple(levels.to_list()))


def _numbers_as_text(cells: NDArray[Any]) -> Text:
    present = ~np.isnan(cells)
    values, inverse = np.unique(cells[present], return_inverse=True)
    if cells.dtype.kind == "f" and (rounded := np.spacing(np.abs(cells)) > 1).any():
        row = int(rounded.argmax())
        raise BadCell(row, f"{cells[row]} has lost digits as a number. Store the column as text")
    codes = np.full(len(cells), -1, np.int32)
    codes[present] = inverse
    return Text(codes, tuple(map(spell, values.tolist())))


def spell(value: object) -> str:
    """A typed cell as the text that a person would have typed for it."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value + 0.0).removesuffix(".0")
    if isinstance(value, bytes):  # as pandas reads the text of a SAS file
        return value.decode(errors="backslashreplace")
    return "" if type(value).__name__ in ("NoneType", "NAType", "NaTType") else str(value)
