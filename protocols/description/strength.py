"""How much noise a table needs, so that no series of results averages it out."""

import math
from collections import Counter
from typing import NamedTuple

import msgspec

from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.rows import exposure
from hushfit.protocols.statistics.expressions import Expression, columns_of

_KIND = "table one 1"
_AGAIN = 4
"""The first table spends most of what may be told of a column. All later ones share the rest."""
_AFTER_A_FIT = 3


class _Note(msgspec.Struct, frozen=True):
    run: bytes
    columns: frozenset[str]
    follows_a_fit: bool


class Strengths(NamedTuple):
    """Factors on the noise of a first table."""

    counts: list[float]
    sums: list[float]
    """For each column."""
    sizes: float


def strengths_for(request: Request, memory: Memory, run: bytes, is_blurred: bool) -> Strengths:
    """It enters the table in the site's memory. A repeat gets what it got the first time."""
    uses = Counter(name for x in request.every for name in set(columns_of(x)))
    notes = [msgspec.msgpack.decode(note, type=_Note) for note in memory.recall(_KIND)]
    if run not in [note.run for note in notes]:
        notes.append(_Note(run, frozenset(uses), bool(memory.recall(exposure.KIND))))
        memory.keep(_KIND, msgspec.msgpack.encode(notes[-1]))
    place = [note.run for note in notes].index(run)
    told = {name for note in notes[:place] for name in note.columns}

    def strength(x: Expression, least: float = 1) -> float:
        names = columns_of(x)
        repeats = math.sqrt(max((uses[name] for name in names), default=1))
        return is_blurred * persons(place) * repeats * (_AGAIN if told & {*names} else least)

    of_sums = _AFTER_A_FIT if notes[place].follows_a_fit else 1
    counts = [strength(x) for x in request.expressions]
    sums = [strength(x, of_sums) for x in request.expressions]
    return Strengths(counts, sums, max(map(strength, request.every)))
