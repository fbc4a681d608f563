"""Working out, from its first lines, how a text file lays out its table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from hushfit.actors.errors import BadInput
from hushfit.tables.header import Row, find_headers, used
from hushfit.tables.missing import MARKERS
from hushfit.tables.numerals import is_number, proven_marks
from hushfit.tables.source import Mark

SEPARATORS = "\t;|, "
NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Layout:
    separator: str
    names: Row
    header_line: int
    width: int
    """Fields in a row, which may differ from the header's by separators at the end."""
    body: Sequence[Row]
    """The first rows."""

    def assume_mark(self, cell: str) -> Mark | None:
        cells = [cell for row in self.body for cell in row]
        marks = proven_marks(cells)
        # In one column, 987 beside 1.234 looks more like thousands than like decimals.
        like_thousands = self.width == 1 and any(map(str.isdigit, cells))
        if "." in cell and self.separator not in ";\t" and not like_thousands:
            return None if marks == {","} else "."
        return marks.pop() if len(marks) == 1 else None


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's trimmed fields, with the number of lines read up to its end."""
    if separator == " ":  # R's write.table, which alone escapes quotes with a backslash
        lines = (line.replace('\\"', '""').strip(" \n") + "\n" for line in lines)
    else:  # the csv module forgives spaces before a quoted field, but not after it
        edge = re.escape(separator)
        padded = re.compile(f'((?:^|{edge}) *"[^"{edge}]*") +(?={edge}|$)')
        lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return ((reader.line_num, [field.strip() for field in row]) for row in reader)


def find_layouts(lines: Sequence[str]) -> list[Layout]:
    """One layout for each line that may be the header, the likeliest first."""
    declared = re.match(r'"?sep=([^\n"])"?[,;\t]*$', lines[0], re.IGNORECASE) if lines else None
    lines = ["\n" if declared and i == 0 else line for i, line in enumerate(lines)]
    separator = declared[1] if declared else _find_separator(lines)
    layouts = _layouts(lines, separator)
    if separator == " " and not any('"' in line for line in lines):
        layouts += _layouts(lines, NO_SEPARATOR)  # the spaces may lie within one column's values
    return layouts


def _layouts(lines: Sequence[str], separator: str) -> list[Layout]:
    ends, rows = _head(lines, separator)
    if not any(map(any, rows)):
        raise BadInput("its first lines hold no header: it is empty, or a quote is never closed")
    _name_row_names(rows, ends, lines, separator)
    layouts = []
    for header in find_headers(rows):
        names, body = rows[header], [row for row in rows[header + 1 :] if any(row)]
        width = max(_usual_width(body), used(names))
        layouts.append(Layout(separator, names, ends[header], width, body))
    return layouts


def _head(lines: Sequence[str], separator: str) -> tuple[list[int], list[Row]]:
    found: list[tuple[int, Row]] = []
    with suppress(csv.Error):  # reading the rows will report it, with its line
        found.extend(records(lines, separator))
    return [end for end, _ in found], [row for _, row in found]


def _usual_width(rows: Sequence[Row]) -> int:
    """Titles come first, so later rows win a tie."""
    return max(Counter(map(len, rows[::-1])).items(), key=lambda item: item[1], default=(0, 0))[0]


def _name_row_names(
    rows: list[Row], ends: Sequence[int], lines: Sequence[str], separator: str
) -> None:
    """R's header has no field for the row names, so give it an empty one.

    Only for rows that look like R's, since a stray separator makes a row one too long as well.
    """
    width = _usual_width([row for row in rows if any(row)])
    first = next(i for i, row in enumerate(rows) if any(row) and len(row) == width)
    body = [row for row in rows[first:] if any(row)]
    labels = [row[0] for row in body]
    if not first or used(rows[first - 1]) != width - 1 or len(set(labels)) < len(labels):
        return
    quoted = all(lines[end].startswith('"') for end in ends[first - 1 : -1] if lines[end].strip())
    counted = separator != "," and labels == [str(i + 1) for i in range(len(labels))]
    worded = separator not in ", " and not any(map(is_number, labels))
    is_data = any(cell == "NA" or is_number(cell) for cell in body[0])
    if is_data and any(row[-1] for row in body) and (quoted or counted or worded):
        rows[first - 1] = ["", *rows[first - 1]]


def _find_separator(lines: Sequence[str]) -> str:
    scores = {separator: _regularity(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS[:-1], key=scores.__getitem__)
    if scores[best][0] < 0.9 and scores[" "] > scores[best]:
        best = " "
    if best in ", " and _one_column_of_numbers(lines, best):
        return NO_SEPARATOR
    return best if scores[best][0] else NO_SEPARATOR


def _regularity(lines: Sequence[str], separator: str) -> tuple[float, int]:
    """The share and the number of rows, from the header on, that have the usual width."""
    if not any(separator in line for line in lines):
        return 0, 0
    rows = [row for row in _head(lines, separator)[1] if any(row)]
    width = _usual_width(rows)
    if width < 2:
        return 0, 0
    start = next(i for i, row in enumerate(rows) if len(row) == width)
    if separator == " " and not any(is_number(cell) for row in rows for cell in row):
        return 0, 0
    count = sum(len(row) == width for row in rows)
    headless = any(map(is_number, rows[start])) and (start == 0 or len(rows[start - 1]) < width - 1)
    return (count - headless) / (len(rows) - start), count


def _one_column_of_numbers(lines: Sequence[str], separator: str) -> bool:
    """Whether the commas or spaces belong to numbers, as in 130,25 under a single name."""
    cells = [line.strip() for line in lines if line.strip()]
    numbers = [i for i, cell in enumerate(cells) if cell in MARKERS or is_number(cell)]
    return (
        2 * len(numbers) >= len(cells) > 0 < numbers[0] and separator not in cells[numbers[0] - 1]
    )
