"""One spelling for each level of a factor."""

from dataclasses import dataclass, field

import numpy as np

from hushfit.protocols.statistics.spelling import TRUTHS, level_key
from hushfit.protocols.statistics.table import Text
from hushfit.tables.missing import DOUBTFUL, advice_on
from hushfit.tables.source import BadCell, quoted

MOST_LEVELS = 2**13
"""A column with more is no factor, and stays as written."""

INITIALS = {"m": "male", "f": "female", "y": "yes", "n": "no", "t": "1"}


@dataclass
class Spellings:
    """Names each level as it is most often spelled in the first batch that holds it."""

    missing_keys: frozenset[str]
    doubts: bool
    """Whether to refuse a level that may be something else. C(...) says that it is a level."""
    names: dict[str, str] = field(default_factory=dict)

    def merge(self, text: Text) -> Text:
        if max(len(self.names), len(text.levels)) > MOST_LEVELS:
            return text
        keys = [level_key(level) for level in text.levels]
        if not self.names.keys() >= set(keys) - self.missing_keys:
            self._learn(text, keys)
        for code, key in enumerate(keys):
            self._check_letter(text, code, key)
        names = [None if key in self.missing_keys else self.names[key] for key in keys]
        return renamed(text, names)

    def _learn(self, text: Text, keys: list[str]) -> None:
        counts = np.bincount(text.codes + 1, minlength=len(keys) + 1)[1:]
        if any(level.casefold() in TRUTHS for level in text.levels):
            self.names = {"0": "FALSE", "1": "TRUE"} | self.names
        new = [code for code, key in enumerate(keys) if key not in self.missing_keys]
        for code in sorted(new, key=lambda code: (-counts[code], text.levels[code])):
            self.names.setdefault(keys[code], text.levels[code])
        if self.doubts and not text.declared:
            for code in new:
                if counts[code] and (doubt := self._doubt(text.levels[code], keys[code])):
                    raise BadCell(
                        _first_row(text, code),
                        f"{doubt}. If it is a level, write C(...) around the column's name",
                    )

    def _doubt(self, level: str, key: str) -> str | None:
        is_sign = level == "-" and any("+" in name for name in self.names)
        if DOUBTFUL.fullmatch(level) and not is_sign:
            return f"{quoted(level)} may be a missing value. {advice_on(level)}"
        for initial, word in INITIALS.items():
            if key in (initial, word) and self.names.keys() >= {initial, word}:
                short, long = self.names[initial], self.names[word]
                if not long.isdigit():
                    return f"{quoted(short)} may mean {quoted(long)}. If so, use one throughout"
        return None

    def _check_letter(self, text: Text, code: int, key: str) -> None:
        """A and a may be two alleles or two grades, as M and m are not."""
        level, name = text.levels[code], self.names.get(key, "")
        if len(level) == 1 and key not in INITIALS and level != name == level.swapcase():
            raise BadCell(
                _first_row(text, code),
                f"{quoted(level)} and {quoted(name)} may be one level or two. Spell them alike, "
                "or give them names that differ in more than case",
            )


def renamed(text: Text, names: list[str | None]) -> Text:
    """Levels of one name become one, in the place of the first. None is missing."""
    if tuple(names) == text.levels:
        return text
    code_of: dict[str, int] = {}
    recode = [-1 if name is None else code_of.setdefault(name, len(code_of)) for name in names]
    return Text(np.array([*recode, -1], np.int32)[text.codes], tuple(code_of), text.declared)


def _first_row(text: Text, code: int) -> int:
    return int((text.codes == code).argmax())
