"""One site's side of a fit over rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hushfit.actors import Party
from hushfit.actors.composed import Outcome
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, Refusal
from hushfit.fitting.result import FitResult
from hushfit.fitting.settings import FitSettings
from hushfit.fitting.threads import single_threaded_blas
from hushfit.jobs import Job
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import strictest
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.parser import check_words, spell_out
from hushfit.results.releases import Disclosure, learned_by_sites
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted


@dataclass(frozen=True)
class SiteInput:
    table: Table
    settings: RowSettings
    """With a dot spelled out by this site's own columns."""
    site: Site


class RowSplit(Job[SiteInput, Outcome[list[Model]], FitResult]):
    def __init__(self, names: Sequence[str], settings: FitSettings) -> None:
        super().__init__(names)
        if settings.id is not None:
            raise BadInput("--id matches records in a column split; a row split has no use for it")
        if len(names) < settings.rules.sites:
            raise settings.rules.refusal("sites")
        self.settings = settings

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        return self._spelled_out(table).needs()

    def prepare(self, name: str, table: Table, memory: Memory) -> SiteInput:
        return self._input(name, table, self._spelled_out(table), memory)

    def fault(self, private: SiteInput) -> str | None:
        return private.site.inspection.fault

    async def run(self, me: Party, private: SiteInput) -> Outcome[list[Model]]:
        if any(formula.has_dot for formula in self.settings.formulas):
            private = await self._agree_on_dots(me, private)
        with single_threaded_blas():
            outcome: Outcome[list[Model]] = await row_fit.play(me, private.site, private.settings)
        outcome.unwrap()
        return outcome

    def _spelled_out(self, table: Table) -> RowSettings:
        models = tuple(spell_out(model, table.names) for model in self.settings.models)
        settings = replace(self.settings.for_rows(), models=models)
        check_words([settings.condition, settings.weight], table.names)
        return settings

    def _input(self, name: str, table: Table, settings: RowSettings, memory: Memory) -> SiteInput:
        rows, rules = table.select(settings.needs()), self.settings.rules
        return SiteInput(table, settings, site_for(settings, name, rows, rules, memory))

    async def _agree_on_dots(self, me: Party, own: SiteInput) -> SiteInput:
        """The first site's order and spelling of the columns hold for all."""
        names = own.table.names
        every = await releases.COLUMNS.open(me, announcement, names, tuple[str, ...])
        folded = [{name.casefold() for name in each} for each in every]
        if odd := sorted(set.union(*folded) - set.intersection(*folded)):
            raise Refusal(
                f"the dot stands for all other columns, and only some sites have {quoted(odd[0])}. "
                "Write the terms out."
            )
        models = tuple(spell_out(model, every[0]) for model in self.settings.models)
        if models == own.settings.models:
            return own
        settings = replace(own.settings, models=models)
        return await me.compute(self._input, me.name, own.table, settings, own.site.memory)

    def result(self, outcomes: Mapping[str, Outcome[list[Model]]], cost: Cost) -> FitResult:
        outcome = next(iter(outcomes.values()))
        opened = {each.release for each in outcome.opened}
        learned = learned_by_sites(self.names, (r for r in row_fit.releases if r in opened))
        rules = strictest(outcome.values(releases.RULES)[0])
        models = tuple(outcome.unwrap())
        options = self.settings.row_options()
        return FitResult(
            models, "rows", self.names, learned, cost, options=options, agreed_rules=rules
        )

    def disclosure(self, name: str) -> Disclosure:
        return Disclosure.of_site(self.names, row_fit.releases)
