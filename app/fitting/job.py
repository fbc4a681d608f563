"""One site's side of a fit over rows."""

from collections.abc import Mapping, Sequence

from hushfit.actors import Party
from hushfit.actors.composed import Outcome
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.fitting.result import FitResult
from hushfit.fitting.settings import FitSettings
from hushfit.fitting.threads import single_threaded_blas
from hushfit.jobs import Disclosure, Estimate, Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import strictest
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.fit import row_fit
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Rows
from hushfit.results.releases import learned_by_sites
from hushfit.tables import Kind, Table


class RowSplit(Job[Rows, Outcome[list[Model]], FitResult]):
    def __init__(self, names: Sequence[str], settings: FitSettings) -> None:
        super().__init__(names)
        if settings.id is not None:
            raise BadInput("--id matches records in a column split; a row split has no use for it")
        if len(names) < settings.rules.sites:
            raise settings.rules.refusal("sites")
        self.settings = settings

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        return self.settings.needs()

    def prepare(self, name: str, table: Table, memory: Memory) -> Rows:
        return table.select(self.columns(name, table))

    async def run(self, me: Party, private: Rows) -> Outcome[list[Model]]:
        settings = self.settings
        plan = RowSettings(settings.models, settings.family, settings.order_by, settings.smoothing)
        site = Site(private, settings.rules, me.tape.read(32))
        try:
            with single_threaded_blas():
                outcome: Outcome[list[Model]] = await row_fit.play(me, site, plan)
        except BadInput as error:
            if str(error).startswith(me.name):
                raise
            raise BadInput(f"{me.name}: {error}") from None
        outcome.unwrap()
        return outcome

    def result(self, outcomes: Mapping[str, Outcome[list[Model]]], cost: Cost) -> FitResult:
        outcome = next(iter(outcomes.values()))
        opened = {each.release for each in outcome.opened}
        learned = learned_by_sites(self.names, (r for r in row_fit.releases if r in opened))
        rules = strictest(outcome.values(releases.RULES)[0])
        models = tuple(outcome.unwrap())
        return FitResult(models, "rows", self.names, learned, cost, agreed_rules=rules)

    def disclosure(self, name: str) -> Disclosure:
        if len(self.names) == 2:
            return Disclosure.of(row_fit.releases, "its own part of those, which its peer can tell")
        return Disclosure.of(row_fit.releases, "its part of those pooled values, never on its own")

    def estimate(self, private: Rows) -> Estimate:
        """As if every site had as many rows as this one."""
        sites, rows = len(self.names), sum(private.map(row_count))
        passes = 4 if self.settings.family == "gaussian" else 12
        seconds, traffic = 0.2, 3e6
        for formula in self.settings.formulas:
            size = 1 + sum(3 + (v.knots.count if v.knots else 0) for v in formula.variables)
            seconds += passes * sites * (6e-9 * rows * size + 2e-7 * sites * size**2)
            traffic += sites * (70 * passes * size**2 + 1e5 * len(formula.variables))
        return Estimate(seconds, int(traffic))
