"""Columns that are computed from several, such as `ill * cost`.

A far cost stands out there just if that person is ill. So a row is judged by how far out it would
be with any outcome of each discrete part: a comparison, or a column with few values. Columns with
many values are left to `magnifiers.py`, since other values there make rows that cannot exist.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    Name,
    argument_kinds,
    columns_of,
    evaluate,
    is_mixed,
    kind_of,
    unchecked,
)
from hushfit.protocols.statistics.functions import Kind
from hushfit.protocols.statistics.table import Batch, Numbers, Text

_YES_OR_NO = 0.0, 1.0
_MOST_OUTCOMES = 7
_MOST_COMBINATIONS = 64
_MOST_VARIANTS = 4
_ITSELF = ".itself"

_Trial = dict[str, float]
"""The outcomes that some parts are forced to, by their names."""


class Mixture:
    def __init__(self, x: Expression, subset: Sequence[Expression], excerpt: Batch) -> None:
        x, columns = unchecked(x), {*columns_of(x)}
        outcomes = _discrete_parts(x, "number", excerpt)
        self.parts = {f".part {at}": part for at, part in enumerate(outcomes)}
        self.whole = _with_names(x, {part: name for name, part in self.parts.items()})
        """It reads the parts as columns, from `with_parts`."""
        self.gradual = columns.intersection(columns_of(self.whole))
        """The columns that it reads outside its discrete parts."""

        # The subset may limit the column itself. Any other clause on its inputs may be the secret.
        clauses = [_with_names(unchecked(c), {x: _ITSELF}) for c in subset]
        self._limits = [c for c in clauses if {*columns_of(c)} == {_ITSELF}]
        on_inputs = [c for c in clauses if {*columns_of(c)} <= columns]
        self._clauses = {f".clause {at}": clause for at, clause in enumerate(on_inputs)}

        choices = [[(name, each) for each in outcomes[part]] for name, part in self.parts.items()]
        self._trials = [dict([choice]) for own in choices for choice in own]
        # A far value may need several parts to let it in. With parts alone, there is no such value.
        if self.gradual and math.prod(map(len, choices)) <= _MOST_COMBINATIONS:
            self._trials = [dict(each) for each in product(*choices) if each]

    def with_parts(self, batch: Batch) -> Batch:
        each = self.parts | self._clauses
        return {**batch, **{name: evaluate(part, batch) for name, part in each.items()}}

    def possible(self, centre: float, batch: Batch) -> Numbers:
        """Its values in the rows that could be in the subset."""
        return self._forced({}, centre, self.with_parts(batch))

    def alternatives(self, centre: float, batch: Batch) -> Iterator[Numbers]:
        """Likewise, and then with other outcomes of its parts."""
        batch = self.with_parts(batch)
        return (self._forced(trial, centre, batch) for trial in [{}, *self._trials])

    def farthest(self, centre: float, batch: Batch) -> Numbers:
        return _farthest(centre, self.alternatives(centre, batch))

    def _forced(self, trial: _Trial, centre: float, batch: Batch) -> Numbers:
        """In `ifelse(x > 1, y / x, NA)`, a row meets the condition only if it has another x. So a
        row counts as far as it would be with a usual x, if that is nearer."""
        trial = trial | dict.fromkeys(self._clauses, 1.0)
        forced = {**batch, **{name: np.full(row_count(batch), x) for name, x in trial.items()}}
        found = evaluate(self.whole, forced)
        variants = (evaluate(self.whole, {**forced, **v}) for v in self._usual(trial, batch))
        usual = _farthest(centre, variants)
        found = np.where(abs(usual - centre) < abs(found - centre), usual, found)
        for limit in self._limits:
            found = np.where(abs(evaluate(limit, {_ITSELF: found})) > 0, found, np.nan)
        return found

    def _usual(self, trial: _Trial, batch: Batch) -> Iterator[Batch]:
        """Where a row lacks a part's outcome, one column of that part takes a usual value."""
        reads = {name: {*columns_of((self.parts | self._clauses)[name])} for name in trial}
        reads = {name: read for name, read in reads.items() if read <= self.gradual}
        for columns in islice(product(*map(sorted, reads.values())), _MOST_VARIANTS * bool(reads)):
            changed = dict(batch)
            for name, column in zip(reads, columns, strict=True):
                has_it, own = evaluate(Name(name), batch) == trial[name], changed[column]
                if not isinstance(own, Text) and len(known := own[has_it & ~np.isnan(own)]):
                    changed[column] = np.where(has_it, own, np.sort(known)[len(known) // 2])
            yield {column: changed[column] for column in columns}


def _discrete_parts(
    x: Expression, wanted: Kind, excerpt: Batch
) -> dict[Expression, Sequence[float]]:
    """With their outcomes. A comparison has both, whether or not any row here meets it."""
    if not {*columns_of(x)} - {PARTY}:
        return {}
    if "logical" in (wanted, kind_of(x)):
        return {x: _YES_OR_NO}
    found: dict[Expression, Sequence[float]] = {}
    if isinstance(x, Apply):
        for argument, kind in zip(x.arguments, argument_kinds(x, wanted), strict=True):
            found |= _discrete_parts(argument, kind, excerpt)
    if found or is_mixed(x) or "text" in (wanted, kind_of(x)):
        return found
    outcomes = _few_values(evaluate(x, excerpt))
    return {x: outcomes} if outcomes else {}


def _few_values(values: Numbers) -> Sequence[float]:
    """Empty if there are many. Values that all but agree are one, as a steep curve's are."""
    values = values[~np.isnan(values)]
    unit = abs(values).max(initial=0) or 1
    _, firsts = np.unique((values / unit).round(9), return_index=True)
    if {*values[firsts]} <= {*_YES_OR_NO}:
        return _YES_OR_NO
    return [*values[firsts]] if len(firsts) <= min(_MOST_OUTCOMES, len(values) / 2) else []


def _with_names(x: Expression, names: dict[Expression, str]) -> Expression:
    if x in names:
        return Name(names[x])
    if isinstance(x, Apply):
        return replace(x, arguments=tuple(_with_names(each, names) for each in x.arguments))
    return x


def _farthest(centre: float, candidates: Iterable[Numbers]) -> Numbers:
    """For each row. It is missing only if all are."""
    found = np.full(1, np.nan)
    for each in candidates:
        found = np.where(np.isnan(found) | (abs(each - centre) > abs(found - centre)), each, found)
    return found
