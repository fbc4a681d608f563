"""Excel workbooks."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput
from hushfit.tables.header import HEAD_ROWS, Row, find_headers
from hushfit.tables.numerals import is_number
from hushfit.tables.source import Chunk, Grid, printable, quoted
from hushfit.tables.summaries import refuse_labelled_summary

MAX_UNPACKED = 2**29
MAX_CELLS = 20_000_000


def open_workbook(path: Path, sheet: str | None) -> list[Grid]:
    try:
        book = fastexcel.read_excel(_unpack(path))
        cells = _cells(book, _choose(book, sheet, path))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, EOFError, RuntimeError, zlib.error) as e:
        raise BadInput(f"it is not a sound xlsx workbook ({printable(e, 120)})") from None
    head = _head(cells)
    if not any(map(any, head)):
        raise BadInput(f"its first {HEAD_ROWS} rows are empty")
    return [
        Grid(
            head[header],
            partial(_chunks, cells, header),
            in_memory=True,
            lone_header=header + 1 if cells.width == 1 else None,
        )
        for header in find_headers(head)
    ]


def _unpack(path: Path) -> bytes:
    """A copy that is safe to load, with errors such as #DIV/0! as text and not as empty cells."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as packed, zipfile.ZipFile(copy, "w") as plain:
        if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
            raise _too_large(f"{MAX_UNPACKED >> 20} MB when unpacked")
        if "xl/workbook.xml" not in packed.namelist():
            raise BadInput("it is a zip archive but not an xlsx workbook. Save it as xlsx or CSV")
        parts = {
            part.filename: packed.open(part).read(part.file_size) for part in packed.infolist()
        }
        shared = np.array(list(map(len, parts.get("xl/sharedStrings.xml", b"").split(b"</si>"))))
        for name, xml in parts.items():
            if b"sheetData" in xml:
                _check_size(xml, shared)
                xml = xml.replace(b' t="e">', b' t="str">').replace(b' t="e" ', b' t="str" ')
            plain.writestr(name, xml)
    return copy.getvalue()


def _check_size(xml: bytes, shared_lengths: NDArray[np.int64]) -> None:
    """A sheet loads as a full rectangle, with each shared string copied to every cell using it."""
    sheet = pl.Series([xml.decode(errors="replace")])
    cells = sheet.str.extract_all(' r="[A-Z]{1,7}[0-9]+"[^>/]*>')[0]
    rows = cells.str.extract("([0-9]+)").cast(float).to_numpy().max(initial=0)
    letters = cells.str.extract("([A-Z]+)").unique()
    columns = (reduce(lambda n, letter: 26 * n + ord(letter) - 64, name, 0) for name in letters)
    if rows * max(columns, default=0) > MAX_CELLS:
        raise _too_large(f"{MAX_CELLS:,} cells in a sheet, empty ones included")
    uses = sheet.str.extract_all(' t="s"[^>]*><v>[0-9]{1,9}')[0].str.extract("([0-9]+)$").cast(int)
    if shared_lengths.take(uses.to_numpy(), mode="clip").sum() > MAX_UNPACKED:
        raise _too_large(f"{MAX_UNPACKED >> 20} MB of text in a sheet")


def _too_large(limit: str) -> BadInput:
    return BadInput(f"it is past a workbook's limit of {limit}. Save the table as CSV or Parquet")


def _choose(book: fastexcel.ExcelReader, wanted: str | None, path: Path) -> str:
    """The sheet named, or else the only visible one that holds a table of numbers."""
    names = book.sheet_names
    if wanted is not None:
        found = [name for name in names if name.casefold() == wanted.casefold()]
    elif len(found := names) > 1:
        sheets = (
            book.load_sheet(n, header_row=None, n_rows=HEAD_ROWS, dtypes="string") for n in names
        )
        heads = {s.name: _head(s.to_polars()) for s in sheets if s.visible == "visible"}
        counts = {n: sum(any(map(is_number, row)) for row in head) for n, head in heads.items()}
        found = [n for n in counts if counts[n] > 2] or [n for n in counts if counts[n]]
    if len(found) != 1:
        example = printable(f"{path.name}#{(found or names or ['Sheet1'])[0]}")
        raise BadInput(
            f"its sheets are {', '.join(map(quoted, names[:10]))}. Name one, as in {example}"
        )
    return found[0]


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers in text, so they are also read as numbers."""
    load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
    texts, numbers = load(dtypes="string").to_polars(), load(dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (number.is_finite() & (text.cast(float, strict=False) != number)).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text).str.strip_chars())
    return pl.DataFrame(columns).fill_null("")


def _head(cells: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]


def _chunks(cells: pl.DataFrame, header: int, positions: Sequence[int]) -> Iterator[Chunk]:
    filled = cells.select(pl.any_horizontal(pl.all() != "")).to_series().to_numpy()
    rows = np.flatnonzero(filled[header + 1 :]) + header + 1
    if len(rows):
        refuse_labelled_summary(cells[rows[-HEAD_ROWS:]].rows(), f"row {rows[-1] + 1}")
    empty = np.flatnonzero(~filled[header + 1 :]) + header + 1
    yield Chunk([cells[:, position].gather(rows) for position in positions], rows + 1, empty + 1)
