"""One party's side of a fit over columns: read its own, agree who holds which, and fit."""

import copy
import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, Refusal
from hushfit.columns.other_columns import other_columns
from hushfit.columns.requests import check_holders, check_request, check_values, usable_rows
from hushfit.fitting.result import FitResult
from hushfit.fitting.settings import FitSettings
from hushfit.fitting.threads import single_threaded_blas
from hushfit.jobs import Job
from hushfit.linking import records_of
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import releases
from hushfit.protocols.columns.fit import column_fit
from hushfit.protocols.columns.site import ColumnSettings, OwnTable
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.residual.fixed_point import MOST_ROWS
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.expressions import merge_needs, split
from hushfit.protocols.statistics.model import Model
from hushfit.results.releases import Disclosure, learned
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted
from hushfit.wording import listing

NOT_OPENED = (
    "No residual, and no cross-product of the two parties' columns, was opened. The outputs do "
    "constrain those cross-products, and determine them when a party has one column."
)


class Columns(NamedTuple):
    own_table: OwnTable
    unused: Sequence[str]
    """The names of this party's other columns, from which to suggest one for a mistyped name."""


class Unknown(NamedTuple):
    """A column that neither party holds. The suggestion is this party's, and is never sent."""

    name: str
    suggestions: Sequence[str]


class Found(NamedTuple):
    models: list[Model]
    rules: Rules
    learned: tuple[str, ...]


class ColumnSplit(Job[Columns, Found | Unknown, FitResult]):
    _least_growths = 0

    def __init__(self, names: Sequence[str], settings: FitSettings, checks: bool = True) -> None:
        super().__init__(names)
        if len(names) != 2:
            raise BadInput(f"a column split needs two parties, not {len(names)}")
        check_request(settings)
        self.settings, self.checks = settings, checks

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        return {column: kind for column, kind in self.settings.needs().items() if table.has(column)}

    def prepare(self, name: str, table: Table, memory: Memory) -> Columns:
        if not (columns := self.columns(name, table)):
            wanted = list(self.settings.needs())
            hint = _hint([each for column in wanted for each in _similar(column, table.names)])
            names = listing([quoted(column) for column in wanted[:12]])
            raise BadInput(f"{table.label} has no column that the models use: {names}{hint}")
        batch, records = records_of(table, columns, self.settings.id)
        if len(records.complete) > MOST_ROWS:
            raise BadInput(
                f"{table.label} has more than {MOST_ROWS:,} rows, a column split's limit"
            )
        try:
            usable = usable_rows(batch, self.settings)
            if records.ids is not None:
                usable &= [id is not None for id in records.ids]
            if self.settings.rules.hide_matches:  # or else only the matched rows count
                check_values(take(batch, usable), self.settings)
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
        others = other_columns(
            table, [*columns, self.settings.id], len(usable), self.settings.rules
        )
        own_table = OwnTable(batch, records._replace(complete=usable), memory, others)
        return Columns(own_table, [each for each in table.names if each not in columns])

    async def run(self, me: Party, private: Columns) -> Found | Unknown:
        settings, own = self.settings, private.own_table
        rules = strictest(await releases.RULES.open(me, announcement, settings.rules, Rules))
        offers = await releases.HOLDERS.open(me, announcement, list(own.batch), list[str])
        modelled, holders = merge_needs(f.needs(settings.family) for f in settings.formulas), {}
        for column in settings.needs():
            held = [column in columns for columns in offers]
            if not any(held):
                return Unknown(column, _similar(column, private.unused))
            if all(held) and column in modelled:
                raise Refusal(
                    f"both parties have a column {quoted(column)}, so it is ambiguous which the "
                    "model means. Rename or remove one"
                )
            holders[column] = held.index(True)
        public = ColumnSettings(
            **settings.for_either_split(),
            holders=holders,
            rules=rules,
            checks=self.checks,
            conditions=tuple(split(settings.for_rows().condition, "&")),
        )
        check_holders(public, offers)
        try:
            with single_threaded_blas():
                outcome = await column_fit.play(me, own, public, self._least_growths)
        except BadInput as error:
            raise BadInput(f"{me.name}: {error}") from None
        opened = {releases.RULES, releases.HOLDERS, *(each.release for each in outcome.opened)}
        sentences = learned("each party", (each for each in releases.EVERY if each in opened))
        return Found(outcome.unwrap(), rules, sentences)

    def result(self, outcomes: Mapping[str, Found | Unknown], cost: Cost) -> FitResult:
        if unknown := [each for each in outcomes.values() if isinstance(each, Unknown)]:
            hint = _hint([name for each in unknown for name in each.suggestions])
            raise BadInput(f"neither party has a column {quoted(unknown[0].name)}{hint}")
        views = [each for each in outcomes.values() if isinstance(each, Found)]
        models = tuple(
            max(each, key=lambda model: model.diagnostics.binned_residuals is not None)
            for each in zip(*(view.models for view in views), strict=True)
        )
        sentences = *views[0].learned, NOT_OPENED
        return FitResult(
            models,
            "columns",
            self.names,
            sentences,
            cost,
            options=self.settings.row_options(),
            agreed_rules=views[0].rules,
        )

    def growing(self) -> "ColumnSplit | None":
        if not any(v.kind.larger() for each in self.settings.formulas for v in each.variables):
            return None
        job = copy.copy(self)
        job._least_growths = 1
        return job

    def disclosure(self, name: str) -> Disclosure:
        by_id, hide = self.settings.id is not None, bool(self.settings.rules.hide_matches)
        return Disclosure.of(releases.releases(by_id, hide))


def _similar(column: str, names: Sequence[str]) -> list[str]:
    folded = {name.casefold(): name for name in names}
    return [folded[each] for each in difflib.get_close_matches(column.casefold(), folded, n=1)]


def _hint(suggestions: Sequence[str]) -> str:
    return f". Did you mean {quoted(suggestions[0])}?" if suggestions else ""
