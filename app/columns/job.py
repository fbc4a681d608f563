"""One party's side of a fit over columns: read its own, line the rows up, and fit."""

import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, Refusal
from hushfit.fitting.result import FitResult
from hushfit.fitting.settings import FitSettings
from hushfit.fitting.threads import single_threaded_blas
from hushfit.jobs import Disclosure, Estimate, Job
from hushfit.linking import LINKING_LEARNS, linking_estimate, records_of
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.columns.agreement import check_terms, fit_models
from hushfit.protocols.columns.models import Site
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.linkage.alignment import Records, line_up
from hushfit.protocols.residual import plan
from hushfit.protocols.residual.fixed_point import FEWEST_ROWS, MOST_ROWS
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.formula import merge_needs
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Batch
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted
from hushfit.wording import listing


class Columns(NamedTuple):
    batch: Batch
    records: Records
    unused: Sequence[str]
    """The names of this party's other columns, from which to suggest one for a mistyped name."""


class Unknown(NamedTuple):
    """A column that neither party holds. The suggestion is this party's, and is never sent."""

    name: str
    suggestions: Sequence[str]


Outcome = list[Model] | Unknown


class ColumnSplit(Job[Columns, Outcome, FitResult]):
    def __init__(self, names: Sequence[str], settings: FitSettings, diagnose: bool = True) -> None:
        super().__init__(names)
        if len(names) != 2:
            raise BadInput(f"a column split needs two parties, not {len(names)}")
        if settings.family != "gaussian":
            raise BadInput(
                f"a column split fits the gaussian family only, not {settings.family}. "
                "Binomial and Poisson models need --split rows"
            )
        for option in "link", "weights", "subset", "cluster", "contrast":
            if getattr(settings, option) or settings.errors != "model":
                raise BadInput(f"--{option} and --errors need --split rows")
        self.settings, self.diagnose = settings, diagnose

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
        return Columns(batch, records, [each for each in table.names if each not in columns])

    async def run(self, me: Party, private: Columns) -> Outcome:
        settings, formulas = self.settings, self.settings.formulas
        offers = await announce(me, (settings.rules, list(private.batch)), tuple[Rules, list[str]])
        rules, holders = strictest(rules for rules, _ in offers), {}
        modelled = merge_needs(formula.needs() for formula in formulas)
        for column in settings.needs():
            held = [column in columns for _, columns in offers]
            if not any(held):
                return Unknown(column, _similar(column, private.unused))
            if all(held) and column in modelled:
                raise Refusal(
                    f"both parties have a column {quoted(column)}, so it is ambiguous which the "
                    "model means. Rename or remove one"
                )
            holders[column] = held.index(True)
        check_terms(formulas, holders)

        rows, dropped = await line_up(me, private.records)
        if len(rows) < rules.party_rows:
            raise rules.refusal("party_rows")
        if len(rows) < FEWEST_ROWS:
            raise Refusal(f"only {len(rows)} rows are complete, and a fit needs {FEWEST_ROWS}")
        site = Site(me.index, take(private.batch, rows), rows, holders, rules)
        shuffled = settings.id is not None
        try:
            with single_threaded_blas():
                return await fit_models(
                    me, site, formulas, settings.order_by, shuffled, dropped, self.diagnose
                )
        except BadInput as error:
            raise BadInput(f"{me.name}: {error}") from None

    def result(self, outcomes: Mapping[str, Outcome], cost: Cost) -> FitResult:
        if unknown := [each for each in outcomes.values() if isinstance(each, Unknown)]:
            hint = _hint([name for each in unknown for name in each.suggestions])
            raise BadInput(f"neither party has a column {quoted(unknown[0].name)}{hint}")
        views = [each for each in outcomes.values() if isinstance(each, list)]
        models = tuple(
            max(each, key=lambda model: model.diagnostics.binned_residuals is not None)
            for each in zip(*views, strict=True)
        )
        sentences = (
            f"Both learned {listing(self._shared())}.",
            "Binned residuals went only to the party that holds their column. No residual, and no "
            "cross-product of the two parties' columns, was opened. The outputs do constrain "
            "those cross-products, and determine them when a party has one column.",
        )
        return FitResult(models, "columns", self.names, sentences, cost)

    def _shared(self) -> tuple[str, ...]:
        return (
            *LINKING_LEARNS[self.settings.id is not None],
            "who holds which column",
            "each factor's levels, and which predictors have just two values",
            "each spline's knots (if it has under two, its column's rough centre and scale)",
            "each term's coefficients with their covariance",
            "the RMS, R² and residual checks",
        )

    def disclosure(self, name: str) -> Disclosure:
        shared, bins = self._shared(), "the mean residual in bins of"
        return Disclosure(
            learns=(*shared, f"{bins} the column that orders the rows, if it holds that column"),
            discloses=(*shared, f"{bins} that column, if the other party holds it"),
        )

    def estimate(self, private: Columns) -> Estimate:
        """As if the other party had as many columns as this one."""
        n, (seconds, traffic) = len(private.records.complete), linking_estimate(private.records)
        score = plan.price(max(n, FEWEST_ROWS), plan.cheapest(max(n, FEWEST_ROWS)))
        for formula in self.settings.formulas:
            side = sum(1 + (v.knots.count if v.knots else 0) for v in formula.variables) / 2
            seconds += 1 + 0.1 * side + n * (1e-4 + 1.5e-5 * side) + 2e-9 * score.nanoseconds
            traffic += int(2e7 + 4e6 * side + n * (4000 + 1200 * side)) + 2 * score.bytes
        return Estimate(seconds, traffic)


def _similar(column: str, names: Sequence[str]) -> list[str]:
    folded = {name.casefold(): name for name in names}
    return [folded[each] for each in difflib.get_close_matches(column.casefold(), folded, n=1)]


def _hint(suggestions: Sequence[str]) -> str:
    return f". Did you mean {quoted(suggestions[0])}?" if suggestions else ""
