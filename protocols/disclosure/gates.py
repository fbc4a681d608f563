"""The conditions that decide whether a row is used, and the rows that are left without one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_

import numpy as np

from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    columns_of,
    keeps_gaps,
)
from hushfit.protocols.statistics.functions import is_missing
from hushfit.protocols.statistics.table import Batch


@dataclass(frozen=True)
class Gates:
    clauses: Sequence[Expression] = ()
    """The parts of the subset that `&` joins."""
    needed: Sequence[Expression] = ()
    weights: Sequence[Expression] = ()

    @cached_property
    def every(self) -> list[Expression]:
        """A row is used if all of these are TRUE, and it has the columns that it must."""
        faults = [Apply("is.na", (x,), "") for x in self.needed if not keeps_gaps(x)]
        faults += [Apply("%in%", (weight,), "", ((0.0,), False)) for weight in self.weights]
        return list(dict.fromkeys([*self.clauses, *(Apply("!", (x,), "") for x in faults)]))

    @cached_property
    def columns(self) -> list[str]:
        """Those that they read, but for the site's name, which is no secret of a person's."""
        return sorted({name for x in self.every for name in columns_of(x)} - {PARTY})

    def clauses_on(self, x: Expression) -> list[Expression]:
        """Those that read only its columns."""
        return [each for each in self.clauses if {*columns_of(each)} <= {*columns_of(x)}]


class Passage:
    """Of one batch through the gates."""

    def __init__(self, gates: Gates, batch: Batch) -> None:
        self._gates, self._batch = gates, batch
        self._all = np.ones(row_count(batch), np.bool_)
        self._passes = {gate: abs(outcome(gate, batch)) > 0 for gate in gates.every}
        plain = {name for x in gates.needed if keeps_gaps(x) for name in columns_of(x)}
        self._complete = self.having(plain)

    def having(self, names: Iterable[str]) -> Flags:
        return reduce(and_, (~is_missing(self._batch[name]) for name in names), self._all)

    def in_subset(self, apart_from: str = "") -> Flags:
        return self._passing(self._gates.clauses, apart_from)

    def used(self, apart_from: str = "") -> Flags:
        """If the gates that read this column let every row through."""
        return self._complete & self._passing(self._gates.every, apart_from)

    def chosen(self, apart_from: str = "") -> Flags:
        """Like `used`, but with the rows that only a gap in the table keeps out."""
        gates = (x for x in self._gates.every if apart_from not in columns_of(x))
        each = (self._passes[x] | ~self.having(columns_of(x)) for x in gates)
        return reduce(and_, each, self._all)

    def _passing(self, gates: Sequence[Expression], apart_from: str) -> Flags:
        others = (self._passes[x] for x in gates if apart_from not in columns_of(x))
        return reduce(and_, others, self._all)
