"""One site's side of a Table 1."""

from collections.abc import Mapping, Sequence

from hushfit.actors import Party
from hushfit.actors.composed import Outcome
from hushfit.actors.cost import Cost
from hushfit.describing.settings import DescribeSettings
from hushfit.jobs import Job
from hushfit.protocols.description.describe import site_for, table_one
from hushfit.protocols.description.table import Description
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.expressions import PARTY, columns_of
from hushfit.protocols.statistics.parser import check_words
from hushfit.render.displayed import Displayed
from hushfit.results.description import Described
from hushfit.results.releases import Disclosure, learned_by_sites
from hushfit.tables import Kind, Table


class TableOne(Described, Displayed):
    """Counts, means and quartiles by group, with `summary()` and `report(path)`."""


class Describing(Job[Site, Outcome[Description], TableOne]):
    needs_every_column = False

    def __init__(self, names: Sequence[str], settings: DescribeSettings) -> None:
        super().__init__(names)
        if len(names) < settings.rules.sites:
            raise settings.rules.refusal("sites")
        self.settings, self.request = settings, settings.request

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        check_words([*self.request.every, self.request.condition], table.names)
        return self.request.needs()

    def prepare(self, name: str, table: Table, memory: Memory) -> Site:
        rows = table.select(self.columns(name, table))
        return site_for(self.request, name, rows, self.settings.rules, memory)

    def fault(self, private: Site) -> str | None:
        return private.inspection.fault

    async def run(self, me: Party, private: Site) -> Outcome[Description]:
        outcome: Outcome[Description] = await table_one.play(me, private, self.request)
        outcome.unwrap()
        return outcome

    def result(self, outcomes: Mapping[str, Outcome[Description]], cost: Cost) -> TableOne:
        outcome, request = next(iter(outcomes.values())), self.request
        opened = {each.release for each in outcome.opened}
        learned = learned_by_sites(self.names, (r for r in table_one.releases if r in opened))
        if any(x and PARTY in columns_of(x) for x in [*request.every, request.condition]):
            learned += (f"Since the table uses {PARTY}, it does show figures of single sites.",)
        subject = "All rows" if request.subset is None else f"Rows where {request.subset}"
        subject += "" if request.by is None else f", by {request.by}"
        found = outcome.unwrap()
        viewer = next(iter(outcomes)) if len(outcomes) == 1 else None
        return TableOne(
            found,
            subject,
            self.names,
            learned,
            cost,
            viewer,
            agreed_rules=found.rules,
            run_noise=found.noise,
        )

    def disclosure(self, name: str) -> Disclosure:
        return Disclosure.of_site(self.names, table_one.releases)
