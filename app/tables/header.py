"""Where the data begin in a text file or a sheet."""

from collections.abc import Sequence

from hushfit.tables.numerals import is_number

HEAD_ROWS = 200
Row = Sequence[str]


def used(row: Row) -> int:
    """How far a row reaches, not counting empty cells at its end."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def find_headers(rows: Sequence[Row]) -> list[int]:
    """Where the header may be among rows of trimmed cells, the likeliest place first.

    A title is narrower than the table, or holds a value, or stands further from the data.
    Where a title looks just like a header, the names that a run asks for decide.
    """
    filled = [i for i, row in enumerate(rows) if any(row)]
    reach = sorted(used(rows[i]) for i in filled)[len(filled) * 3 // 4]
    indent = min(next(j for j, cell in enumerate(rows[i]) if cell) for i in filled)
    wide = [
        i for i in filled if used(rows[i]) >= reach or 2 * sum(map(bool, rows[i])) > reach - indent
    ]
    numbers = {i: sum(cell == "NA" or is_number(cell) for cell in rows[i]) for i in wide}
    fewest = min(numbers.values())
    start = next(i for i in wide if numbers[i] == fewest)
    data = next((i for i in wide if i > start and numbers[i] > fewest), None)
    if data is None:  # a table of words, whose rows all look like headers
        return wide[:1] + [i for i in wide[1:4] if i - 1 not in filled]
    above = [i for i in wide if i < data]
    after_gap = [i for i in above if i == start or (i > start and i - 1 not in wide)]
    return list(dict.fromkeys([after_gap[-1], *above[:10]]))
