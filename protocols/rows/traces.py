"""Sketches of the rows for which each column matters to a run's terms and counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import and_
from typing import Literal, NamedTuple, get_args

import numpy as np

from hushfit.protocols.disclosure import influence
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags, sketch
from hushfit.protocols.disclosure.influence import WAYS, Probe
from hushfit.protocols.rows.cohort import PERSON, Cohort
from hushfit.protocols.rows.site import Site, Sums, add_up
from hushfit.protocols.statistics.batches import is_complete
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    columns_of,
    evaluate,
    keeps_gaps,
    unchecked,
)
from hushfit.protocols.statistics.functions import is_missing
from hushfit.protocols.statistics.table import Batch, Numbers

Target = Literal["term", "rows", "dropped"]
"""A value that is computed from several columns, or the count of the rows used or dropped."""
TARGETS: tuple[Target, ...] = get_args(Target)

_SUMS = {"I", "+", "-", "negate"}


class Trace(NamedTuple):
    """One way in which a column matters to a target. Those of one kind can be combined."""

    target: Target
    kind: str
    sketch: Numbers


class Traces(NamedTuple):
    each: list[Trace]
    everyone: Numbers
    """The sketch of the rows over which terms are traced."""


@dataclass(frozen=True)
class Tracer:
    """It holds no rows, so it can be sent to where the data are."""

    terms: Sequence[Expression]
    subset: Expression | None
    needed: tuple[Expression, ...] | None
    """None if no count is exact."""
    weights: tuple[Expression, ...]

    @cached_property
    def questions(self) -> list[tuple[Target, Expression, str]]:
        """For which rows does this column matter to that target, by way of this expression?"""
        parts = dict.fromkeys(part for term in self.terms for part in _split(term, _SUMS))
        asked: list[tuple[Target, Expression]] = []
        asked += [("term", x) for x in parts if len({*columns_of(x)}) > 1]
        if self.needed is not None:
            asked += [("rows", gate) for gate in self._gates]
            asked += [("dropped", clause) for clause in self._clauses]
        return [(to, x, name) for to, x in asked for name in sorted({*columns_of(x)} - {PARTY})]

    @cached_property
    def _clauses(self) -> list[Expression]:
        return _split(self.subset, {"&"}) if self.subset else []

    @cached_property
    def _gates(self) -> list[Expression]:
        """A row is used if all of these are TRUE, and it has the columns that it must."""
        faults = [Apply("is.na", (x,), "") for x in self.needed or () if not keeps_gaps(x)]
        faults += [Apply("%in%", (weight,), "", ((0.0,), False)) for weight in self.weights]
        return list(dict.fromkeys([*self._clauses, *(Apply("!", (x,), "") for x in faults)]))

    def trace(self, site: Site, table: Cohort) -> Traces:
        """Over the site's whole table."""
        names = sorted({name for *_, name in self.questions})
        values = add_up(table.map(lambda b: [influence.distinct_values(b[name]) for name in names]))
        shift = float(site.memory.lasting_noise("probes").uniform(1)[0])
        probes = {k: influence.spread_over(v, shift) for k, v in zip(names, values, strict=False)}
        site = replace(site, rows=table).with_people()
        return self._named(site.total(partial(self._sums, probes)))

    def nothing(self) -> Traces:
        return self._named(())

    def _named(self, sums: Sums) -> Traces:
        everyone, *sketches = sums or np.zeros((1 + len(self.questions), WAYS, BUCKETS))
        each = [
            Trace(target, f"{'term' if target == 'term' else 'count'} {way} {name}", row)
            for (target, _, name), rows in zip(self.questions, sketches, strict=True)
            for way, row in enumerate(rows)
        ]
        return Traces(each, everyone[0])

    def _sums(self, probes: dict[str, list[Probe]], batch: Batch) -> Sums:
        people = np.asarray(batch[PERSON], np.uint16)
        passes = {gate: abs(evaluate(unchecked(gate), batch)) > 0 for gate in self._gates}
        plain = {name for x in self.needed or () if keeps_gaps(x) for name in columns_of(x)}
        has_columns = is_complete({name: batch[name] for name in (*plain, PERSON)})

        def passing(gates: list[Expression], apart_from: str = "") -> Flags:
            others = (passes[x] for x in gates if apart_from not in columns_of(x))
            return reduce(and_, others, np.ones(len(people), bool))

        def sketched(ways: Numbers, rows: Flags) -> Numbers:
            if not (ways.any() and rows.any()):
                return np.zeros((WAYS, BUCKETS))
            if ways.shape[1] == 1:
                return ways * sketch(people, rows[None].astype(float))
            return sketch(people, ways * rows)

        has_terms = any(target == "term" for target, *_ in self.questions)
        in_terms = passing(self._clauses) & (has_terms and is_complete(batch))
        found = [sketched(np.ones((WAYS, 1)), in_terms)]
        for target, x, name in self.questions:
            used, has_it = has_columns & passing(self._gates, name), ~is_missing(batch[name])
            rows = {
                "term": in_terms,
                "rows": has_it & used,
                "dropped": has_it & passing(self._clauses, name) & ~used,
            }
            ways = influence.influence(x, name, probes[name], batch)
            found.append(sketched(ways, rows[target]))
        return found


def _split(x: Expression, joints: set[str]) -> list[Expression]:
    """Parts are quicker to try than the whole, and hide less."""
    if isinstance(x, Apply) and x.function in joints:
        return [part for argument in x.arguments for part in _split(argument, joints)]
    return [x]
