"""Sketches of the rows for which each column matters to a run's terms and counts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import and_
from typing import Literal, NamedTuple

import numpy as np

from hushfit.protocols.disclosure import influence
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags, sketch
from hushfit.protocols.disclosure.influence import LARGEST, WAYS, Probe
from hushfit.protocols.rows.cohort import PERSON, Cohort
from hushfit.protocols.rows.site import Site, Sums, add_up
from hushfit.protocols.statistics.batches import is_complete
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    columns_of,
    keeps_gaps,
)
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.table import Batch, Numbers

Target = Literal["term", "step", "multiplier", "rows", "dropped"]
"""A value that is computed from several columns, a step on the way to such a value or condition,
a part of an interaction that is not also a term, or the count of the rows used or dropped."""

_SUMS = {"I", "+", "-", "negate"}


class Question(NamedTuple):
    """For which rows does this column matter to the target, by way of this expression?"""

    target: Target
    expression: Expression
    column: str = ""
    """Without one, the expression's own values are traced."""
    is_in_subset: bool = False


class Trace(NamedTuple):
    question: Question
    way: int
    """Which row of `influence`."""
    sketch: Numbers
    everyone: Numbers
    """The sketch of the rows that were traced."""


@dataclass(frozen=True)
class Tracer:
    """It holds no rows, so it can be sent to where the data are."""

    terms: Sequence[Expression]
    multipliers: Sequence[Expression]
    subset: Expression | None
    needed: tuple[Expression, ...] | None
    """None if no count is exact."""
    weights: tuple[Expression, ...]

    @classmethod
    def of(cls, site: Site, terms: Sequence[Expression], formulas: Sequence[Formula]) -> "Tracer":
        multipliers, cohort = [], _cohort(site)
        for formula in formulas:
            plain = [
                [v.expression for v in t.variables] for t in formula.terms if not t.is_penalised
            ]
            multipliers += [x for term in plain for x in term if [x] not in plain]
        return cls(terms, multipliers, cohort.subset, cohort.needed, cohort.weights)

    @cached_property
    def questions(self) -> list[Question]:
        addends = (part for term in self.terms for part in _split(term, _SUMS))
        mixed = [x for x in addends if is_mixed(x)]
        asked: list[tuple[Target, Expression]] = [("term", x) for x in mixed]
        if self.needed is not None:
            asked += [("rows", gate) for gate in self._gates]
            asked += [("dropped", clause) for clause in self._clauses]
        found = [
            Question(to, x, name) for to, x in asked for name in columns_of(x) if name != PARTY
        ]
        found += [Question("step", step) for x in mixed for step in _steps(x)]
        found += [Question("multiplier", x) for x in self.multipliers]
        clauses = filter(is_mixed, self._clauses)
        found += [Question("step", step, "", True) for x in clauses for step in _steps(x)]
        return list(dict.fromkeys(found))

    @cached_property
    def _clauses(self) -> list[Expression]:
        return _split(self.subset, {"&"}) if self.subset else []

    @cached_property
    def _gates(self) -> list[Expression]:
        """A row is used if all of these are TRUE, and it has the columns that it must."""
        faults = [Apply("is.na", (x,), "") for x in self.needed or () if not keeps_gaps(x)]
        faults += [Apply("%in%", (weight,), "", ((0.0,), False)) for weight in self.weights]
        return list(dict.fromkeys([*self._clauses, *(Apply("!", (x,), "") for x in faults)]))

    def trace(self, site: Site) -> list[Trace]:
        """Over the site's whole table."""
        table = Cohort(_cohort(site).table, _cohort(site).party, needed=None)
        names = sorted({question.column for question in self.questions} - {""})
        values = add_up(table.map(lambda b: [influence.distinct_values(b[name]) for name in names]))
        shift = float(site.memory.lasting_noise("probes").uniform(1)[0])
        probes = {k: influence.spread_over(v, shift) for k, v in zip(names, values, strict=False)}
        site = replace(site, rows=table).with_people()
        return self.named(site.total(partial(self._sums, probes)))

    def named(self, sums: Sums = ()) -> list[Trace]:
        """Without sums, they are the traces of no rows."""
        sketches = sums or np.zeros((len(self.questions), 1 + WAYS, BUCKETS))
        return [
            Trace(question, way, each, everyone)
            for question, (everyone, *ways) in zip(self.questions, sketches, strict=True)
            for way, each in enumerate(ways)
        ]

    def _sums(self, probes: dict[str, list[Probe]], batch: Batch) -> Sums:
        people = np.asarray(batch[PERSON], np.uint16)
        passes = {gate: abs(influence.outcome(gate, batch)) > 0 for gate in self._gates}
        plain = {name for x in self.needed or () if keeps_gaps(x) for name in columns_of(x)}

        def having(names: Iterable[str]) -> Flags:
            return is_complete({name: batch[name] for name in (*names, PERSON)})

        def passing(gates: list[Expression], apart_from: str = "") -> Flags:
            others = (passes[x] for x in gates if apart_from not in columns_of(x))
            return reduce(and_, others, np.ones(len(people), bool))

        def rows_of(target: Target, x: Expression, name: str, is_in_subset: bool) -> Flags:
            if target not in ("rows", "dropped"):
                return (
                    having(columns_of(x))
                    if is_in_subset
                    else having(batch) & passing(self._clauses)
                )
            used = having(plain) & passing(self._gates, name)
            return having([name]) & (
                used if target == "rows" else passing(self._clauses, name) & ~used
            )

        def sketched(question: Question) -> Numbers:
            _, x, name, _ = question
            found, rows = np.zeros((1 + WAYS, BUCKETS)), rows_of(*question)
            if not rows.any():
                return found
            ways = (
                influence.influence(x, name, probes[name], batch)
                if name
                else np.nan_to_num(influence.outcome(x, batch))[None].clip(-LARGEST, LARGEST)
            )
            found[0] = sketch(people, rows[None].astype(float))
            is_alike = ways.shape[1] == 1
            found[1 : 1 + len(ways)] = ways * found[0] if is_alike else sketch(people, ways * rows)
            return found

        return [sketched(question) for question in self.questions]


def _cohort(site: Site) -> Cohort:
    assert isinstance(site.rows, Cohort), "the rows are traced before they are chosen"
    return site.rows


def is_mixed(x: Expression) -> bool:
    return len({*columns_of(x)}) > 1


def _steps(x: Expression) -> Iterator[Expression]:
    for argument in x.arguments if isinstance(x, Apply) else ():
        if isinstance(argument, Apply) and columns_of(argument):
            yield argument
            yield from _steps(argument)


def _split(x: Expression, joints: set[str]) -> list[Expression]:
    """Parts are quicker to try than the whole, and hide less."""
    if isinstance(x, Apply) and x.function in joints:
        return [part for argument in x.arguments for part in _split(argument, joints)]
    return [x]
