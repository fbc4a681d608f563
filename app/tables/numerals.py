"""Numbers as people write them, with either decimal mark and with thousands separators."""

import re
from collections.abc import Sequence

from hushfit.tables.source import Mark

OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
SPACERS = " '’\u00a0\u202f"


def _pattern(mark: Mark) -> str:
    gap = f"[{OTHER[mark]}{SPACERS}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+"
    in_lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    digits = f"(?:[0-9]+|{grouped}{in_lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"^[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)?$"


NUMBER: dict[Mark, str] = {mark: _pattern(mark) for mark in OTHER}
"""What is a number under each decimal mark. Python and Polars read these patterns alike."""
_WITH_POINT, _WITH_COMMA = (re.compile(pattern).match for pattern in NUMBER.values())


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT(cell) or _WITH_COMMA(cell))


def proven_marks(cells: Sequence[str]) -> set[Mark]:
    """The decimal marks that some cell cannot be read without."""
    marks: set[Mark] = set()
    if any(_WITH_POINT(cell) and not _WITH_COMMA(cell) for cell in cells):
        marks.add(".")
    if any(_WITH_COMMA(cell) and not _WITH_POINT(cell) for cell in cells):
        marks.add(",")
    return marks
