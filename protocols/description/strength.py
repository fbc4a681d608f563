"""How much noise a table needs, so that no series of results averages it out."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.rows import exposure
from hushfit.protocols.statistics.expressions import Expression, columns_of
from hushfit.protocols.statistics.spelling import level_key

_KIND, _LEVELS_KIND = "table one 1", "table one levels 1"
_AGAIN = 4
"""The first table spends most of what may be told of a column. All later ones share the rest."""
_AFTER_A_FIT = 3


class _Note(msgspec.Struct, frozen=True):
    run: bytes
    columns: frozenset[str]
    follows_a_fit: bool
    deciding: frozenset[str] = frozenset()


class Secrecy(NamedTuple):
    """Of a column that decides the groups or the subset, or that is mixed with others."""

    has_cover: bool
    """No earlier result could be subtracted, to take the other rows out of the sums."""
    share: float
    """Of what a first table may tell. Those of all later tables add up to 0.5."""


class Strengths(NamedTuple):
    """Factors on the noise of a first table."""

    counts: list[float]
    sums: list[float]
    """For each column."""
    sizes: float
    secrecy: dict[str, Secrecy]
    """For each column that is read, if there is noise at all."""


def strengths_for(request: Request, memory: Memory, run: bytes, is_blurred: bool) -> Strengths:
    """It enters the table in the site's memory. A repeat gets what it got the first time."""
    return _entered(_KIND, request, memory, run, is_blurred)


def strength_of_levels(request: Request, memory: Memory, run: bytes, is_blurred: bool) -> float:
    """For naming the common levels. That has its own entry, since a refusal can still follow."""
    return _entered(_LEVELS_KIND, request, memory, run, is_blurred).sizes


def _entered(
    kind: str, request: Request, memory: Memory, run: bytes, is_blurred: bool
) -> Strengths:
    uses = Counter(name for x in request.every for name in _keys(columns_of(x)))
    notes = [msgspec.msgpack.decode(note, type=_Note) for note in memory.recall(kind)]
    if run not in [note.run for note in notes]:
        follows_a_fit = bool(memory.recall(exposure.KIND))
        notes.append(_Note(run, frozenset(uses), follows_a_fit, _keys(request.deciding)))
        memory.keep(kind, msgspec.msgpack.encode(notes[-1]))
    place = [note.run for note in notes].index(run)
    earlier, follows_a_fit = notes[:place], notes[place].follows_a_fit
    told = _keys(name for note in earlier for name in note.columns)

    def strength(x: Expression, least: float = 1) -> float:
        names = _keys(columns_of(x))
        repeats = math.sqrt(max((uses[name] for name in names), default=1))
        return is_blurred * persons(place) * repeats * (_AGAIN if told & names else least)

    def secrecy(name: str) -> Secrecy:
        turn = sum(level_key(name) in _keys(note.columns | note.deciding) for note in earlier)
        return Secrecy(not (turn or follows_a_fit), 1 / (9 * persons(turn) ** 2) if turn else 1)

    counts = [strength(x) for x in request.expressions]
    sums = [strength(x, _AFTER_A_FIT if follows_a_fit else 1) for x in request.expressions]
    each = {name: secrecy(name) for name in request.needs() if is_blurred}
    return Strengths(counts, sums, max(map(strength, request.every)), each)


def _keys(names: Iterable[str]) -> frozenset[str]:
    """A table answers to several spellings of a column's name."""
    return frozenset(map(level_key, names))
