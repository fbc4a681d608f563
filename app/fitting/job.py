"""One site's side of a fit over rows."""

from collections.abc import Mapping, Sequence

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.fitting.result import FitResult
from hushfit.fitting.settings import FitSettings
from hushfit.fitting.threads import single_threaded_blas
from hushfit.jobs import Disclosure, Estimate, Job
from hushfit.protocols.rows.fit import row_fit
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Rows
from hushfit.tables import Kind, Table
from hushfit.wording import listing


class RowSplit(Job[Rows, list[Model], FitResult]):
    def __init__(self, names: Sequence[str], settings: FitSettings) -> None:
        super().__init__(names)
        if settings.id is not None:
            raise BadInput("--id matches records in a column split; a row split has no use for it")
        if len(names) < settings.rules.sites:
            raise settings.rules.refusal("sites")
        self.settings = settings

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        return self.settings.needs()

    def prepare(self, name: str, table: Table) -> Rows:
        return table.select(self.columns(name, table))

    async def run(self, me: Party, private: Rows) -> list[Model]:
        settings = self.settings
        plan = RowSettings(settings.models, settings.family, settings.order_by, settings.smoothing)
        site = Site(private, settings.rules, me.tape.read(32))
        try:
            with single_threaded_blas():
                outcome = await row_fit.play(me, site, plan)
        except BadInput as error:
            if str(error).startswith(me.name):
                raise
            raise BadInput(f"{me.name}: {error}") from None
        models: list[Model] = outcome.unwrap()
        return models

    def result(self, outcomes: Mapping[str, list[Model]], cost: Cost) -> FitResult:
        name, models = next(iter(outcomes.items()))
        disclosures = (
            f"Every site learned {listing(self.disclosure(name).learns)}.",
            "No site's own sums, size or range was opened. " + self._judges(),
        )
        return FitResult(tuple(models), "rows", self.names, disclosures, cost)

    def disclosure(self, name: str) -> Disclosure:
        gaussian = self.settings.family == "gaussian"
        pooled = [
            "the pooled numbers of rows used and dropped",
            "each column's pooled mean and standard deviation, and whether it has two values",
            "the factor levels with their pooled counts",
            "the percentiles behind the knots and bins, and which of them had to move",
            "the pooled sums B'B and B'y" + ("" if gaussian else " of each iteration"),
            "the models with their diagnostics",
        ]
        if len(self.settings.models) > 1:
            pooled.insert(-1, "the pooled products between the models' terms and between responses")
        return Disclosure(tuple(pooled), ("its part of those pooled values, never on its own",))

    def _judges(self) -> str:
        return (
            f"{self.names[0]} and {self.names[1]} did the comparing, and could together have "
            "learned the pooled counts and sums that they compared."
        )

    def estimate(self, private: Rows) -> Estimate:
        """As if every site had as many rows as this one."""
        sites, rows = len(self.names), sum(private.map(row_count))
        passes = 4 if self.settings.family == "gaussian" else 12
        seconds, traffic = 0.2, 3e6
        for formula in self.settings.formulas:
            size = 1 + sum(3 + v.automatic_knots + len(v.knots) for v in formula.variables)
            seconds += passes * sites * (6e-9 * rows * size + 2e-7 * sites * size**2)
            traffic += sites * (70 * passes * size**2 + 1e5 * len(formula.variables))
        return Estimate(seconds, int(traffic))
