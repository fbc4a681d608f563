"""Several analyses under one approval, in one connection, with one report."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput, LoneRefusal, Refusal
from hushfit.fitting.settings import Split
from hushfit.forecast.partner import ANY, UNTYPED, Partner, Values
from hushfit.jobs import Estimate, Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.disclosure.turns import in_two_passes
from hushfit.protocols.statistics.expressions import merge_needs
from hushfit.render.displayed import Displayed
from hushfit.results.plan import Part, Planned
from hushfit.results.releases import Disclosure, own_sums
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted
from hushfit.tasks import ANALYSES, task_named
from hushfit.tasks.keys import choice, spelled_alike
from hushfit.tasks.task import Task
from hushfit.wording import listing

MOST_ANALYSES = 50
OF_THE_WHOLE_PLAN = ("split", "id", "rules", "missing", "parties")


class PlanResult(Planned, Displayed):
    """Each analysis's result, by its name or its place: `plan["main"]` or `plan[1]`."""


class PlanSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    split: Split
    subset: str | None = None
    """The cohort. An analysis's own subset narrows it."""
    id: str | None = None
    analysis: tuple[dict[str, Any], ...] = ()
    rules: Rules = Rules()


class Analysis(NamedTuple):
    name: str
    task: Task[Any]
    settings: Any


class PlanTask(Task[PlanSettings]):
    name = "plan"
    settings = PlanSettings

    def read(self, keys: Mapping[str, Any]) -> PlanSettings:
        settings = super().read(keys)
        self.analyses(settings)
        return settings

    def terms(self, settings: PlanSettings) -> dict[str, Any]:
        """Key by key, so that a difference between two copies is named."""
        terms = super().terms(settings)
        for place, keys in enumerate(terms.pop("analysis"), 1):
            terms |= {f"analysis {place}'s {k}": v for k, v in spelled_alike(keys).items()}
        return terms

    def job(self, names: Sequence[str], settings: PlanSettings) -> "PlanJob":
        return PlanJob(names, self.analyses(settings), settings.split)

    def in_words(self, names: Sequence[str], settings: PlanSettings) -> str:
        each = (
            f"{quoted(name)} is {task.in_words(names, own)}"
            for name, task, own in self.analyses(settings)
        )
        return f"a plan. {'. '.join(each)}"

    def pairs_rows(self, settings: PlanSettings) -> bool:
        return settings.split == "columns"

    def partner(
        self, names: Sequence[str], settings: PlanSettings, name: str, table: Table
    ) -> Partner | None:
        each = (task.partner(names, own, name, table) for _, task, own in self.analyses(settings))
        columns: dict[str, Values] = {}
        for partner in filter(None, each):
            columns |= {
                c: v
                for c, v in partner.columns.items()
                if c not in columns or v not in (ANY, UNTYPED)
            }
        return Partner(settings.id, columns) if self.pairs_rows(settings) else None

    def analyses(self, plan: PlanSettings) -> list[Analysis]:
        if not 1 <= len(plan.analysis) <= MOST_ANALYSES:
            raise BadInput(f"a plan needs from 1 to {MOST_ANALYSES} [[analysis]] tables")
        found: dict[str, Analysis] = {}
        for place, table in enumerate(plan.analysis, 1):
            keys = spelled_alike(table)
            if not isinstance(name := keys.pop("name", None), str) or not (name := name.strip()):
                raise BadInput(f'analysis {place} needs a name, such as name = "main"')
            if name in found:
                raise BadInput(f"two analyses are named {quoted(name)}")
            with _naming(name):
                found[name] = self._analysis(name, keys, plan)
        return list(found.values())

    def _analysis(self, name: str, keys: dict[str, Any], plan: PlanSettings) -> Analysis:
        task = task_named(choice("task", keys.pop("task", None), ANALYSES))
        if strays := [key for key in OF_THE_WHOLE_PLAN if key in keys]:
            raise BadInput(f"{strays[0]} holds for the whole plan. Move it above every [table]")
        own = task.read(keys := keys | _inherited(task, plan))
        if task.pairs_rows(own) != self.pairs_rows(plan):
            raise BadInput(f"a plan over split {plan.split} cannot hold a {task.name}")
        if plan.subset is not None:
            if "subset" not in task.settings.__struct_fields__:
                raise BadInput(
                    f"a {task.name} cannot be kept to the plan's subset. Move the subset into the "
                    "other analyses, or take the rows outside it out of the tables"
                )
            narrower = keys.get("subset")
            own = task.read(keys | {"subset": plan.subset})
            if narrower is not None:  # each has been read alone, so neither escapes its brackets
                own = task.read(keys | {"subset": f"({plan.subset}) & ({narrower})"})
        return Analysis(name, task, own)


def _inherited(task: Task[Any], plan: PlanSettings) -> dict[str, Any]:
    shared = {"split": plan.split, "rules": msgspec.to_builtins(plan.rules)}
    keys = {key: value for key, value in shared.items() if key in task.settings.__struct_fields__}
    if plan.id is not None:
        keys["id"] = plan.id
    return keys


class Progress(NamedTuple):
    """One party's, with an entry for each analysis."""

    memory: Memory
    inputs: list[Any]
    outcomes: list[Any]


class PlanJob(Job[Progress, list[Any], PlanResult]):
    """The ledger weighs all the analyses, in the plan's order, before any result is opened.

    Every party gets a refusal alike, so all can go on to the next analysis and lose no other.
    """

    needs_every_column = False

    def __init__(self, names: Sequence[str], analyses: Sequence[Analysis], split: Split) -> None:
        super().__init__(names)
        self._analyses, self._split, self._jobs = analyses, split, []
        for name, task, settings in analyses:
            with _naming(name):
                self._jobs.append(task.job(names, settings))
        self.slow = any(job.slow for job in self._jobs)

    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        return merge_needs(self._each(lambda job: dict(job.columns(name, table))))

    def prepare(self, name: str, table: Table, memory: Memory) -> Progress:
        inputs = self._each(lambda job: job.prepare(name, table, memory))
        return Progress(memory, inputs, [Refusal("the run broke off before its end")] * len(inputs))

    def fault(self, private: Progress) -> str | None:
        for analysis, job, own in zip(self._analyses, self._jobs, private.inputs, strict=True):
            if fault := job.fault(own):
                return f"in the analysis {quoted(analysis.name)}, {fault}"
        return None

    async def run(self, me: Party, private: Progress) -> list[Any]:
        async def analyse(place: int, me: Party) -> None:
            try:
                with _naming(self._analyses[place].name):
                    outcome = await self._jobs[place].run(me, private.inputs[place])
            except LoneRefusal:
                raise
            except Refusal as refusal:
                outcome = refusal
            private.outcomes[place] = outcome

        steps = (partial(analyse, place) for place in range(len(self._jobs)))
        await in_two_passes(me, private.memory, steps)
        return private.outcomes

    def finished_part(self, private: Progress) -> list[Any] | None:
        has_result = any(not isinstance(each, Refusal) for each in private.outcomes)
        return list(private.outcomes) if has_result else None

    def result(self, outcomes: Mapping[str, list[Any]], cost: Cost) -> PlanResult:
        parts = []
        for place, (analysis, job) in enumerate(zip(self._analyses, self._jobs, strict=True)):
            words = analysis.task.in_words(self.names, analysis.settings)
            own = {party: each[place] for party, each in outcomes.items()}
            parts.append(Part(analysis.name, words, _result(job, own, cost)))
        results = [part.result for part in parts if not isinstance(part.result, str)]
        if not results:
            raise Refusal(f"{quoted(parts[0].name)}: {parts[0].result}")
        rules = next(filter(None, (result.agreed_rules for result in results)), None)
        noise = max(result.noise for result in results)
        return PlanResult(
            tuple(parts), self.names, self._learned(), cost, agreed_rules=rules, run_noise=noise
        )

    def disclosure(self, name: str) -> Disclosure:
        each = [job.disclosure(name) for job in self._jobs]
        learns = dict.fromkeys(words for one in each for words in one.learns)
        discloses = dict.fromkeys(words for one in each for words in one.discloses)
        return Disclosure(tuple(learns), tuple(discloses))

    def growing(self) -> "PlanJob | None":
        job = copy.copy(self)
        job._jobs = [each.growing() or each for each in self._jobs]
        return None if job._jobs == self._jobs else job

    def parts(self) -> Mapping[str, Job[Any, Any, Any]]:
        return {each.name: job for each, job in zip(self._analyses, self._jobs, strict=True)}

    def price(self, private: Progress) -> Estimate | None:
        """Of the slow analyses, beside which the others count for little."""
        pairs = zip(self._jobs, private.inputs, strict=True)
        prices = [job.price(own) for job, own in pairs if job.slow]
        if not (each := list(filter(None, prices))):
            return None
        return Estimate(sum(one.seconds for one in each), sum(one.bytes for one in each))

    def _learned(self) -> tuple[str, ...]:
        """From what the analyses may open, since a refused one has opened some of it too."""
        learners: dict[str, list[str]] = {}
        for name in self.names:
            learners.setdefault(listing(self.disclosure(name).learns), []).append(name)
        sentences = [
            f"Over all the analyses, {listing(names) if len(learners) > 1 else 'each party'} "
            f"learned at most {words}."
            for words, names in learners.items()
        ]
        return (*sentences, own_sums(self.names)) if self._split == "rows" else (*sentences,)

    def _each(self, step: Callable[[Job[Any, Any, Any]], Any]) -> list[Any]:
        found = []
        for analysis, job in zip(self._analyses, self._jobs, strict=True):
            with _naming(analysis.name):
                found.append(step(job))
        return found


def _result(job: Job[Any, Any, Any], outcomes: Mapping[str, Any], cost: Cost) -> Any:
    """A result, or why there is none."""
    if refusals := [each for each in outcomes.values() if isinstance(each, Refusal)]:
        return str(refusals[0])
    try:
        return job.result(outcomes, cost)
    except (BadInput, Refusal) as error:
        return str(error)


@contextmanager
def _naming(analysis: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"in the analysis {quoted(analysis)}, {error}") from None


TASK = PlanTask()
