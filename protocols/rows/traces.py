"""Sketches of the rows for which each column matters to a run's terms and counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from hushfit.protocols.disclosure import influence
from hushfit.protocols.disclosure.exposure import BUCKETS, Flags, sketch
from hushfit.protocols.disclosure.gates import Gates, Passage
from hushfit.protocols.disclosure.influence import LARGEST, WAYS, Probe
from hushfit.protocols.disclosure.magnifiers import magnification
from hushfit.protocols.disclosure.mixtures import Mixture
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.conditions import Beside, ways_of
from hushfit.protocols.rows.contents import Group
from hushfit.protocols.rows.doubts import in_doubt
from hushfit.protocols.rows.site import Site, Sums, add_up
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    columns_of,
    is_mixed,
    kind_of,
    steps_of,
    unchecked,
    value,
)
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.table import Batch, Numbers, Text

Target = Literal[
    "term",  # a value that is computed from several columns
    "peak",  # the square of its influence, since another column may magnify one row's value
    "switched",  # its square, with whichever outcome of its discrete parts takes a row farthest
    "step",  # on the way to such a value or condition
    "multiplier",  # a part of an interaction that is not also a term
    "rows",  # the count of those used
    "dropped",
    "chosen",  # the same two counts, as if the table had no gaps and only the formulas chose
    "unchosen",
    "beside",  # a term, in all the rows that a condition could let in
    "sum",  # over those of them that are in doubt
]

_FEW = 20
"""Any terms tell so few rows apart. The noise in the counts and the means is their cover."""
_UNMOVED = 0.8
_NUMBERS = "number", "either"


class Question(NamedTuple):
    """For which rows does this column matter to the target, by way of this expression?"""

    target: Target
    expression: Expression
    column: str = ""
    """Without one, the expression's own values are traced."""
    is_in_subset: bool = False
    among: str = ""
    """Only the rows that this column lets in or keeps out are traced, whichever it does."""


class Trace(NamedTuple):
    question: Question
    way: int
    """Which row of `influence`, or of `ways_of`."""
    sketch: Numbers
    everyone: Numbers
    """The sketch of the rows that were traced."""


class Traced(NamedTuple):
    traces: list[Trace]
    levels: Sums
    """The tally of each of `Beside.factors`."""
    mixed_levels: Sums
    """Likewise of `Tracer.mixed`."""


@dataclass(frozen=True)
class Tracer:
    """It holds no rows, so it can be sent to where the data are."""

    terms: Sequence[Expression]
    multipliers: Sequence[Expression]
    gates: Gates
    beside: Beside
    has_exact_counts: bool

    @classmethod
    def of(
        cls, gates: Gates, terms: Sequence[Expression], formulas: Sequence[Formula], beside: Beside
    ) -> "Tracer":
        multipliers = []
        for formula in formulas:
            plain = [
                [v.expression for v in t.variables] for t in formula.terms if not t.is_penalised
            ]
            multipliers += [x for term in plain for x in term if [x] not in plain]
        return cls(terms, multipliers, gates, beside, bool(formulas))

    @cached_property
    def questions(self) -> list[Question]:
        mixed = [x for term in self.terms for x in influence.mixed_addends(term)]
        found = [each for x in mixed for each in _by_column("term", x)]
        found += [each for x in mixed for each in _by_column("peak", x)]
        found += [
            Question("switched", x)
            for x in mixed
            if self.has_exact_counts and kind_of(x) in _NUMBERS
        ]
        found += [Question("step", step) for x in mixed for step in [*steps_of(x)][1:]]
        # Or these verdicts would show whether the row that a step picks out is used.
        found += [each._replace(among=name) for each in found for name in self.beside.columns]
        found += [Question("beside", x, among=name) for name, x in self.beside.values]
        found += [Question("multiplier", x) for x in self.multipliers]
        every, clauses = self.gates.every, self.gates.clauses
        steps = (step for x in filter(is_mixed, clauses) for step in [*steps_of(x)][1:])
        found += [Question("step", step, "", True) for step in steps]
        if self.has_exact_counts:
            found += [Question("sum", x, among=name) for name, x in self.beside.values]
            found += [each for x in every for each in _by_column("rows", x)]
            found += [each for x in every for each in _by_column("chosen", x)]
            found += [each for x in clauses for each in _by_column("dropped", x)]
            found += [each for x in clauses for each in _by_column("unchosen", x)]
        return list(dict.fromkeys(found))

    @cached_property
    def mixed(self) -> list[tuple[str, Group]]:
        """Each column of a mixed term, with the term. Only a fit has verdicts on its levels."""
        terms = self.beside.terms if self.has_exact_counts else ()
        pairs = ((name, t) for t in terms for x in t if is_mixed(x) for name in columns_of(x))
        return [pair for pair in dict.fromkeys(pairs) if pair[0] != PARTY]

    @property
    def is_needed(self) -> bool:
        return bool(self.questions or self.mixed)

    def trace(self, whole: Site) -> Traced:
        """Over the site's whole table."""
        asked = {name for q in self.questions for name in (q.column, q.among)} - {""}
        names = sorted(asked | {name for name, _ in self.mixed})
        values = add_up(whole.rows.map(lambda b: [influence.distinct_values(b[x]) for x in names]))
        shift = float(whole.memory.lasting_noise("probes").uniform(1)[0])
        probes = {k: influence.spread_over(v, shift) for k, v in zip(names, values, strict=False)}
        return self.named(whole.with_people().total(partial(self._sums, probes)))

    def named(self, sums: Sums = ()) -> Traced:
        """Without sums, they are the traces of no rows."""
        count = len(self.questions)
        sketches = sums[:count] or np.zeros((count, 1 + WAYS, BUCKETS))
        traces = [
            Trace(question, way, each, everyone)
            for question, (everyone, *ways) in zip(self.questions, sketches, strict=True)
            for way, each in enumerate(ways)
        ]
        end = count + len(self.beside.factors)
        return Traced(traces, sums[count:end], sums[end:])

    def _sums(self, probes: dict[str, list[Probe]], batch: Batch) -> Sums:
        rows = _Rows(self.gates, probes, batch)
        levels = self.beside.levels(batch, rows.decided_by, rows.used)
        used = take(batch, rows.used) if self.mixed else batch
        doubts = [in_doubt(term, name, probes[name], used) for name, term in self.mixed]
        return [*map(rows.sketched, self.questions), *levels, *doubts]


class _Rows:
    """One batch. Many questions share their work, so it is kept."""

    def __init__(self, gates: Gates, probes: dict[str, list[Probe]], batch: Batch) -> None:
        self._gates, self._batch, self._passage = gates, batch, Passage(gates, batch)
        self._people = people = np.asarray(batch[PERSON], np.uint16)
        self._influence = cache(lambda x, name: influence.influence(x, name, probes[name], batch))
        self._everyone = cache(lambda rows: sketch(people, np.frombuffer(rows, bool)[None] * 1.0))
        self._mixture = cache(lambda x: Mixture(x, gates.clauses, batch))
        self._decided: dict[str, Flags] = {}
        self._found: dict[Question, Numbers] = {}
        self.used = self._passage.used()

    def decided_by(self, name: str) -> Flags:
        """The rows that the other columns leave to this one. Its own values play no part."""
        if name not in self._decided:
            gates = [self._influence(x, name) for x in self._gates.every if name in columns_of(x)]
            # No probe passes a limit that lies far out.
            each = [moves != 0 if moves.any() else is_open > 0 for moves, is_open, _ in gates]
            self._decided[name] = self._passage.used(name) & (sum(each) > 0 if gates else True)
        return self._decided[name]

    def sketched(self, question: Question) -> Numbers:
        if question not in self._found:
            self._found[question] = self._sketched(question)
        return self._found[question]

    def _peak(self, x: Expression, name: str) -> Numbers:
        if kind_of(x) not in _NUMBERS:
            return np.asarray(self._influence(x, name)[0])
        if name not in self._mixture(x).gradual:
            return np.zeros(1)  # each of its few outcomes is tried instead
        # A condition on the term's own columns may keep its far values out of every sum.
        kept = x
        for clause in self._gates.clauses_on(x):
            kept = Apply("*", (kept, clause), x.label)
        most = abs(self._influence(kept, name)[0])
        return magnification(x, self._influence(x, name)[0].clip(-most, most), self._batch)

    def _switched(self, x: Expression) -> Numbers:
        values = value(unchecked(x), self._batch)
        if isinstance(values, Text) or np.isnan(values).all():
            return np.zeros(1)
        mixture, centre = self._mixture(x), float(np.nanmedian(values))
        if not mixture.parts:
            return np.zeros(1)
        each = np.nan_to_num(abs(np.array([*mixture.alternatives(centre, self._batch)]) - centre))
        # A part such as a calendar year hardly moves a far row, and so does not show in it.
        # Such rows may cover the others, but never stand out from them.
        farthest: Numbers = each.max(axis=0)
        is_moved = each.min(axis=0) < _UNMOVED * farthest
        return np.minimum(farthest, float(farthest.max(initial=0, where=is_moved)))

    def _could_use(self, name: str) -> Flags:
        decided = self.decided_by(name)
        return decided | self.used if decided.any() else decided

    def _traced(self, question: Question) -> Flags:
        (target, x, name, is_in_subset, among), passage = question, self._passage
        match target:
            case "rows":
                return passage.having([name]) & passage.used(name)
            case "dropped":
                return passage.having([name]) & passage.in_subset(name) & ~passage.used(name)
            case "chosen":
                return passage.having(columns_of(x)) & passage.chosen(name)
            case "unchosen":
                return passage.having([name]) & passage.in_subset(name) & ~passage.chosen(name)
            case "beside":
                return self._could_use(among)
            case "sum":
                return self.decided_by(among)
        if is_in_subset:
            return passage.having(columns_of(x))
        rows = self._could_use(among) if among else passage.in_subset()
        return passage.having(self._batch) & rows

    def _sketched(self, question: Question) -> Numbers:
        target, x, name, _, among = question
        found, rows = np.zeros((1 + WAYS, BUCKETS)), self._traced(question)
        if target == "sum" and np.array_equal(rows, self._could_use(among)):
            return self.sketched(question._replace(target="beside"))
        if np.count_nonzero(rows) <= (_FEW if target == "sum" else 0):
            return found
        if target in ("beside", "sum"):
            rows, ways = ways_of(x, self._batch, rows, self._passage)
        elif target in ("peak", "switched"):
            sizes = self._peak(x, name) if name else self._switched(x)
            ways = [np.minimum(abs(sizes), LARGEST**0.5) ** 2]
        elif name:
            ways = list(self._influence(x, name))
        else:
            ways = [np.nan_to_num(influence.outcome(x, self._batch)).clip(-LARGEST, LARGEST)]
        found[0] = self._everyone(rows.tobytes())
        for way, values in enumerate(ways, 1):
            is_alike = len(values) == 1
            found[way] = (
                values * found[0] if is_alike else sketch(self._people, values[None] * rows)
            )
        return found


def _by_column(target: Target, x: Expression) -> list[Question]:
    return [Question(target, x, name) for name in columns_of(x) if name != PARTY]
