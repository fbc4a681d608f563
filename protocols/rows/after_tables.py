"""Weighing a fit against the Table 1s before it.

A table hides each row's group with the other rows' groups. A later fit can open the same sums by
group, and if it has a row or two fewer, the difference gives their groups.
"""

from collections.abc import Collection, Iterable, Sequence

import msgspec
import numpy as np

from hushfit.protocols.disclosure.exposure import sketch
from hushfit.protocols.disclosure.gates import Gates
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.site import Site, Sums, Tables
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import Expression, columns_of, is_mixed
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch

_KIND = "rows of tables 1"


class _Note(msgspec.Struct, frozen=True):
    """A fit's has only its name, so that a repeat is weighed against the same tables."""

    run: bytes
    deciding: list[str] = []
    rows: bytes = b""


def enter_table(site: Site, run: bytes, deciding: Collection[str]) -> None:
    def rows(batch: Batch) -> Sums:
        return [*sketch(np.asarray(batch[PERSON], np.uint16), np.ones((1, row_count(batch))))]

    for found in site.with_people().total(rows) if deciding else ():
        note = _Note(run, sorted(map(level_key, deciding)), found.astype("<f4").tobytes())
        site.memory.turn_of(_KIND, msgspec.msgpack.encode(note))


def tables_before(site: Site, run: bytes, gates: Gates, formulas: Sequence[Formula]) -> Tables:
    turn = site.memory.turn_of(_KIND, msgspec.msgpack.encode(_Note(run)))
    notes = [msgspec.msgpack.decode(note, type=_Note) for note in site.memory.recall(_KIND)[:turn]]

    def by_any_of(expressions: Iterable[Expression]) -> list[_Note]:
        read = {level_key(name) for x in expressions for name in columns_of(x)}
        return [note for note in notes if read.intersection(note.deciding)]

    terms = [[v.expression for v in term.variables] for f in formulas for term in f.terms]
    products = [x for term in terms for x in term if len(term) > 1 or is_mixed(x)]
    responses = by_any_of(x for formula in formulas for x in formula.response_parts)
    sketches = [np.frombuffer(note.rows, "<f4").astype(float) for note in responses]
    return Tables(sketches, bool(by_any_of([*gates.every, *gates.weights, *products])))
