"""What a party brings to a column fit, and what both know of it beforehand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.releases import OWN_TABLE
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.spread import Doubt
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.expressions import Expression, columns_of
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.settings import ModelSettings
from hushfit.protocols.statistics.table import Batch

T = TypeVar("T")
Rows = NDArray[np.intp]
NO_DOUBT = Doubt(0, 1)


class OwnTable(NamedTuple):
    batch: Batch
    records: Records
    """A row outside the subset, or of weight 0, counts as incomplete."""
    memory: Memory | None = None
    others: Batch | None = None
    """Columns that the models do not use. See `strata.py`."""


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(ModelSettings):
    """Public. A party is named by its index."""

    holders: Mapping[str, int]
    rules: Rules
    checks: bool = True
    conditions: tuple[Expression, ...] = ()
    """The parts of the subset."""

    def sums_a_column(self, earlier_models: int) -> int:
        """Its coefficient rests on one, and its robust error on another.

        Under a probit or cloglog link, each model weighs the rows anew, and so adds its own.
        """
        is_reweighed = self.likelihood.takes_classes and self.likelihood.link.name != "logit"
        models = earlier_models + len(self.models) if is_reweighed else 1
        return models * (1 + (self.errors == "robust"))

    def holder(self, expression: Expression) -> int:
        return self.holders[columns_of(expression)[0]]


@dataclass(frozen=True)
class Site:
    """The rows that a party has in the slots. It may not know which of them are used."""

    index: int
    batch: Batch
    table_rows: Rows
    settings: ColumnSettings
    formulas: Sequence[Formula]
    """Those of the settings, with more knots for any smooth that has grown."""
    samples: Mapping[str, Rows] = field(default_factory=dict)
    """For some columns, rows whose values there are like the used rows'. See `likeness.py`."""
    doubt: Doubt = NO_DOUBT

    @property
    def rules(self) -> Rules:
        return self.settings.rules

    def holds(self, expression: Expression) -> bool:
        return self.settings.holder(expression) == self.index

    def like_used(self, x: Expression) -> Rows | slice:
        """The rows on which to place knots and bins for an expression."""
        return next((self.samples[c] for c in columns_of(x) if c in self.samples), slice(None))

    def only(self, kept: NDArray[np.bool_]) -> "Site":
        return replace(self, batch=take(self.batch, kept), table_rows=self.table_rows[kept])


async def unless_refused(me: Party, step: Callable[[], T]) -> T:
    """Take a local step. If it ends in a refusal at either party, both raise that."""
    results, reason = [], None
    try:
        results.append(await me.compute(step))
    except Refusal as refusal:
        reason = str(refusal)
    for text in filter(None, await OWN_TABLE.open(me, announcement, reason, str | None)):
        raise Refusal("".join(filter(str.isprintable, text[:1000])))
    return results[0]
