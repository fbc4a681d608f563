"""From raw cells to a column of numbers or text, refusing whatever could be misread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.statistics.table import Column, Numbers, Text
from hushfit.tables.missing import MARKERS, Missing
from hushfit.tables.numerals import NUMBER, OTHER, SPACERS
from hushfit.tables.source import Cells, Kind, Mark, quoted

if TYPE_CHECKING:
    import polars as pl

TRUTHS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}
AMOUNT = r"^-?[$€£¥] ?-?[0-9][0-9., ]*$|^-?[0-9][0-9.,\s]*[%$€£¥]$"


class BadCell(Exception):
    """Its arguments are the cell's position in its chunk, and what is wrong with it."""


@dataclass
class ColumnReader:
    """Reads one column, chunk by chunk.

    The first chunk that shows the column's kind or decimal mark settles it for all the others.
    """

    kind: Kind
    assume_mark: Callable[[str], Mark | None]
    missing: Missing
    mark: Mark | None = None

    def __post_init__(self) -> None:
        self.may_be_factor = self.kind == "either"
        if self.kind == "id":
            self.kind = "text"

    def read(self, cells: Cells) -> Column:
        column = self._read(cells)
        return column if isinstance(column, Text) else self.missing.without_codes(column)

    def _read(self, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray):
            return self._read_array(cells)
        import polars as pl

        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise BadCell(0, "its values are neither numbers nor text")
        if cells.dtype.is_float() or (cells.dtype.is_integer() and self.kind != "text"):
            return self._read_array(cells.cast(pl.Float64).to_numpy())
        if cells.dtype in (pl.Categorical, pl.Enum) and self.kind == "either":
            self.kind = "text"
        if cells.dtype.is_decimal():
            cells = cells.cast(pl.String).str.replace(r"\.0*$", "")
        if cells.dtype == pl.Boolean:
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
        if self.kind == "either" and not np.isnan(cells).all():
            self.kind = "number"
        return np.ascontiguousarray(cells, np.float64)

    def _read_strings(self, cells: "pl.Series") -> Column:
        if self.kind == "number" and (plain := self._parse_plain(cells)) is not None:
            return plain
        cells = cells.str.strip_chars()
        cells = cells.set(cells.is_in([*MARKERS, *self.missing.words]), None)
        if self.kind == "either" and cells.count():
            self.kind = "number" if _mostly_numbers(cells) else "text"
        if self.kind != "text":
            return self._parse(cells)
        if self.may_be_factor and cells.is_in(list(TRUTHS)).all():
            cells = cells.str.to_uppercase()  # R, pandas and Polars each have their own spelling
        return _strings_as_text(cells)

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
            values = values.fill_null(cells.replace_strict(TRUTHS, default=None))
        bad = (values.is_null() & cells.is_not_null()) | values.is_infinite().fill_null(False)
        if bad.any():
            row = bad.arg_true()[0]
            raise BadCell(row, self._explain(cells[row : row + 1], mark))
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
        advice = "Write a missing value as NA or leave it empty"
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


def _strings_as_text(cells: "pl.Series") -> Text:
    import polars as pl

    levels = cells.drop_nulls().unique(maintain_order=True)
    codes = cells.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return Text(codes.to_numpy(), tuple(levels.to_list()))


def _numbers_as_text(cells: NDArray[Any]) -> Text:
    present = ~np.isnan(cells)
    values, inverse = np.unique(cells[present], return_inverse=True)
    if cells.dtype.kind == "f" and (rounded := np.abs(cells) >= 2.0**53).any():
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
    return "" if type(value).__name__ in ("NoneType", "NAType", "NaTType") else str(value)
