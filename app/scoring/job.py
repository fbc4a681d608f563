"""One party's side of a score: read a column, line the rows up, and run an engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, Refusal
from hushfit.jobs import Disclosure, Estimate, Job
from hushfit.linking import LINKING_LEARNS, linking_estimate, records_of
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.linkage.alignment import Records, line_up
from hushfit.protocols.residual import plan
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS, MOST_ROWS
from hushfit.protocols.residual.score import Column, score
from hushfit.protocols.statistics.table import Numbers
from hushfit.scoring.result import Score
from hushfit.scoring.settings import ScoreSettings
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted


class Holdings(NamedTuple):
    values: Numbers
    sort_keys: Numbers | None
    records: Records


class Count(NamedTuple):
    n: int
    edges: int
    dropped: int


class Scoring(Job[Holdings, Count, Score]):
    def __init__(self, names: Sequence[str], settings: ScoreSettings) -> None:
        super().__init__(names)
        if len(names) != 2:
            raise BadInput(
                f"a score needs two parties, not {len(names)}: "
                "first the one with the predictions, then the one with the observations"
            )
        settings.check()
        self.settings = settings
        self.slow = settings.engine == "paillier"
        keyword = settings.order_by.strip().casefold()
        self._order = keyword if keyword in ("predicted", "rows") else "column"

    def _own_column(self, name: str) -> str:
        return self.settings.predicted if name == self.names[0] else self.settings.observed

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        kinds: dict[str, Kind] = {self._own_column(name): "number"}
        if self._order == "column" and table.has(self.settings.order_by):
            kinds[self.settings.order_by] = "number"
        return kinds

    def prepare(self, name: str, table: Table, memory: Memory) -> Holdings:
        batch, records = records_of(table, self.columns(name, table), self.settings.id)
        values = np.asarray(batch[self._own_column(name)])
        if problem := _size_problem(len(values)):
            raise BadInput(f"{name}'s table has {problem}")
        if self.settings.engine == "paillier" and self.settings.id is None:
            from hushfit.protocols.paillier.pairs import Pairs

            if problem := Pairs.of(_complete(records), self.settings.pairs == "all").problem:
                raise BadInput(problem)
        keys = None
        if self._order == "column" and self.settings.order_by in batch:
            keys = np.asarray(batch[self.settings.order_by])
        elif name == self.names[0] and self._order == "predicted":
            keys = values
        elif name == self.names[0] and self._order == "rows" and self.settings.id:
            keys = np.arange(len(values), dtype=np.float64)
        return Holdings(values, keys, records)

    async def run(self, me: Party, private: Holdings) -> Count:
        keys = private.sort_keys
        if self._order == "column":
            holders = await announce(me, keys is not None, bool)
            if not any(holders):
                raise Refusal(
                    f"neither party has a column {quoted(self.settings.order_by)} to order by"
                )
            keys = keys if holders.index(True) == me.index else None
        rows, dropped = await line_up(me, private.records)
        if problem := _size_problem(len(rows)):
            raise Refusal(f"the rows that are complete at both parties make {problem}")
        # Ties stay in the order of the holder's file, which matching has shuffled.
        order = None if keys is None else Permutation.sorting(keys[rows], rows)
        column = Column(private.values[rows], order)
        ordered = self._order != "rows" or self.settings.id is not None
        return Count(len(rows), await self._count_edges(me, column, ordered), dropped)

    async def _count_edges(self, me: Party, column: Column, ordered: bool) -> int:
        if self.settings.engine == "fast":
            return await score(me, column, ordered)
        from hushfit.protocols.crypto.paillier import KeySize
        from hushfit.protocols.paillier.residual import Options, analyse, help_analyse

        options = Options(ordered, KeySize(self.settings.key_bits), self.settings.pairs == "all")
        return await (analyse if me.first else help_analyse)(me, column, options)

    def result(self, outcomes: Mapping[str, Count], cost: Cost) -> Score:
        order = {
            "predicted": f"in the order of {self.names[0]}'s predictions",
            "rows": f"in the order of {self.names[0]}'s table",
            "column": f"in the order of the column {quoted(self.settings.order_by)}",
        }[self._order]
        disclosures = {name: self.disclosure(name) for name in self.names}
        return Score(*next(iter(outcomes.values())), order, disclosures, cost)

    def disclosure(self, name: str) -> Disclosure:
        holder = ("who holds the column that orders the rows",) * (self._order == "column")
        both = ("the number of edges", *LINKING_LEARNS[self.settings.id is not None], *holder)
        return Disclosure(learns=both, discloses=both)

    def estimate(self, private: Holdings) -> Estimate:
        n = len(private.values)
        if self.settings.engine == "fast":
            nanoseconds, traffic = plan.price(n, plan.cheapest(n))
            seconds = nanoseconds / 1e9
        else:
            from hushfit.protocols.paillier.price import price

            seconds, traffic = price(
                _complete(private.records), self.settings.pairs == "all", self.settings.key_bits
            )
        linking = linking_estimate(private.records)
        return Estimate(seconds + linking.seconds, traffic + linking.bytes)


def _complete(records: Records) -> int:
    """At most this many rows will be scored."""
    return max(FEWEST_ROWS, int(records.complete.sum()))


def _size_problem(rows: int) -> str | None:
    if rows < FEWEST_ROWS:
        return f"only {rows} rows, and a score needs at least {FEWEST_ROWS}"
    if rows > MOST_ROWS:
        return f"{rows:,} rows, and a score takes at most {MOST_ROWS:,}"
    return None
