"""Weighing a fit against the Table 1s before it.

A table hides each row's group with the other rows' groups. A later fit can open the same sums by
group, and if it lacks just a few of the rows, the difference gives their groups.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec
import numpy as np

from hushfit.protocols.disclosure.exposure import sketch
from hushfit.protocols.disclosure.gates import Gates, Passage
from hushfit.protocols.disclosure.influence import LARGEST, Novelty, Span, outcome
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.site import Site, Sums
from hushfit.protocols.statistics.expressions import PARTY, Expression, Name, columns_of, is_mixed
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Numbers

_KIND = "sums of tables 1"


class _Note(msgspec.Struct, frozen=True):
    """A fit's has only its name, so that a repeat is weighed against the same tables."""

    run: bytes
    sketches: dict[str, list[bytes]] = {}
    """For each column that splits the table's sums, those of what it splits."""


def enter_table(
    whole: Site, gates: Gates, run: bytes, terms: Sequence[Expression], deciding: Collection[str]
) -> None:
    """The groups and the subset read the `deciding` columns."""
    mixed = _columns(filter(is_mixed, terms))
    plain, kept = [*(x for x in terms if not is_mixed(x)), *map(Name, mixed)], {}
    for name in sorted({*deciding, *mixed}):
        found = _sketches(whole, gates, name, _without(name, plain))
        kept[level_key(name)] = [each.astype("<f4").tobytes() for each in found]
    whole.memory.turn_of(_KIND, msgspec.msgpack.encode(_Note(run, kept)))


def beside_tables(
    whole: Site, gates: Gates, run: bytes, formulas: Sequence[Formula]
) -> list[Novelty]:
    """What each of a fit's sums by a column adds to the tables'. It is 0 if they have none."""
    earlier = whole.memory.turn_of(_KIND, msgspec.msgpack.encode(_Note(run)))
    told = defaultdict[str, list[bytes]](list)
    for note in whole.memory.recall(_KIND)[:earlier]:
        for key, sketches in msgspec.msgpack.decode(note, type=_Note).sketches.items():
            told[key] += sketches
    found: list[Novelty] = []
    for name, terms in _sharp_sums(gates, formulas).items():
        if sketches := told[level_key(name)]:
            span = Span(np.frombuffer(each, "<f4").astype(float) for each in sketches)
            found += map(span.add, _sketches(whole, gates, name, terms)[1:])
        else:
            found += [Novelty()] * len(terms)
    return found


def _sharp_sums(gates: Gates, formulas: Sequence[Formula]) -> dict[str, list[Expression]]:
    """For each column that a fit reads, what it sums by that column with little noise."""
    responses = [x for formula in formulas for x in formula.response_parts]
    terms = [[v.expression for v in term.variables] for f in formulas for term in f.terms]
    predictors = [x for term in terms for x in term]
    products = [x for term in terms for x in term if len(term) > 1 or is_mixed(x)]
    # Two plain predictors meet only in the blurred matrix.
    sums = dict.fromkeys(_columns(predictors), responses)
    for name in _columns([*responses, *products, *gates.clauses, *gates.weights]):
        sums[name] = responses + predictors
    return {name: _without(name, each) for name, each in sums.items()}


def _sketches(whole: Site, gates: Gates, name: str, terms: Sequence[Expression]) -> Numbers:
    """Of the rows that this column could let in, and then of each term about its mean."""

    def sums(batch: Batch) -> Sums:
        rows, people = Passage(gates, batch).used(name), np.asarray(batch[PERSON], np.uint16)
        values = np.array([np.ones(len(rows)), *(outcome(x, batch) for x in terms)])
        present = rows & ~np.isnan(values)
        values = np.where(present, values, 0).clip(-LARGEST, LARGEST)
        return (
            sketch(people, values),
            sketch(people, present.astype(float)),
            values.sum(1),
            present.sum(1),
        )

    values, present, totals, counts = whole.with_people().total(sums)
    centred = values - present * (totals / np.maximum(counts, 1))[:, None]
    return np.vstack([present[:1], centred[1:]])


def _columns(expressions: Iterable[Expression]) -> list[str]:
    return sorted({name for x in expressions for name in columns_of(x)} - {PARTY})


def _without(name: str, terms: Iterable[Expression]) -> list[Expression]:
    return [x for x in dict.fromkeys(terms) if columns_of(x) and name not in columns_of(x)]
