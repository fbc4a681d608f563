"""How the levels of a factor are spelled and sorted, alike at every party."""

import re
import unicodedata

import numpy as np

from hushfit.protocols.statistics.table import Column, Text

NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_SIGNS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in Unicode's collation order, before the digits


def as_text(column: Column) -> Text:
    """A column as a factor. `2`, `2.0` and the number 2 are one level, so names may repeat."""
    if isinstance(column, Text):
        return Text(column.codes, tuple(map(level_name, column.levels)), column.declared)
    values, codes = np.unique(column, return_inverse=True)
    names = tuple(map(level_name, values.tolist()))
    return Text(np.where(np.isnan(column), -1, codes).astype(np.int32), names)


def level_name(level: str | float) -> str:
    """Undo what programs do to a level unasked. Codes such as 1.1 and 1.10 stay apart."""
    text = level if isinstance(level, str) else repr(level + 0.0)
    if re.fullmatch(r"-?[0-9]+\.0", text):
        return text[:-2]
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def dictionary_order(name: str) -> tuple[list[int], str, str, str]:
    """Letters decide first, then accents, then case. No locale is used, so all parties agree."""
    folded = unicodedata.normalize("NFD", name.casefold())
    bare = (character for character in folded if not unicodedata.combining(character))
    ranks = [_SIGNS.index(c) - len(_SIGNS) if c in _SIGNS else ord(c) for c in bare]
    return ranks, folded, name.swapcase(), name
