"""A protocol under audit: its inputs, its tapes, and real runs that are held to the ideal."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from hushfit.actors import Tape
from hushfit.actors.cost import Cost
from hushfit.actors.errors import Refusal
from hushfit.sim.audit import shapes
from hushfit.sim.audit.coins import DrawId, Edit, Watch, WatchedTape
from hushfit.sim.audit.entry import Case, Entry
from hushfit.sim.audit.findings import Finding, Found, Place, stop_at
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.source import Source
from hushfit.sim.audit.tracing import Coverage
from hushfit.sim.audit.trials import Trial, attempt
from hushfit.sim.runner import Run, run
from hushfit.sim.worlds import HybridWorld, Idealised, ideal_outputs, no_children

if TYPE_CHECKING:
    from hushfit.sim.audit.inputs import Variations

SLOWEST, SPARE_STEPS = 150, 200_000  # a run may take so many times the usual steps, and these


class Coins(NamedTuple):
    """The randomness of one run, but for the coalition's."""

    honest: Tape
    trusted: Tape  # for ideal sub-protocols and simulators
    edits: Mapping[DrawId, Edit] = {}


class Subject:
    """An entry with its cases. It keeps the runs that serve every coalition."""

    def __init__(
        self, entry: Entry, names: Sequence[str], cases: Sequence[Case], tape: Tape
    ) -> None:
        self.entry, self.protocol, self.names, self.cases = entry, entry.protocol, names, cases
        self.tape = tape
        self.runs = 0
        self.cost = Cost(0, 0, 0)
        self.variations: Variations | None = None  # if the audit may make inputs of its own
        self.outputs_agree = False  # everyone's together were seen to be distributed as the ideal's
        self._meanings: dict[int, tuple[Case, Any]] = {}
        self._outputs: list[list[Any]] = []

    @cached_property
    def source(self) -> Source:
        parts = [
            code for role in self.protocol.roles.values() for code in (role.body, role.simulator)
        ]
        return Source([*parts, self.protocol.definition])

    @cached_property
    def ideal_source(self) -> Source:
        return Source([self.protocol.definition])

    def fresh(self) -> Tape:
        return Tape(self.tape.read(32))

    def coins(self) -> Coins:
        return Coins(self.fresh(), self.fresh())

    def more_cases(self) -> Iterator[Case]:
        while True:
            yield self.entry.draw(self.fresh(), len(self.names))

    def ideal(self, case: Case, tape: Tape | None = None) -> Sequence[Any]:
        return ideal_outputs(self.protocol, tape or self.fresh(), case.inputs, *case.public)

    def accepts(self, case: Case) -> bool:
        """An ideal that raises, other than by a refusal, says that these are no inputs."""
        try:
            with self.watchdog():
                self.ideal(case, self.tape.fork("accepts"))
        except Exception:
            return False
        return True

    @cached_property
    def _usual_steps(self) -> int:
        with (coverage := Coverage()).measured(float("inf")):
            self.attempt(self.cases[0], HybridWorld(self.entry.idealised), ())
        return coverage.steps

    @contextmanager
    def watchdog(self) -> Iterator[Coverage]:
        """Makes code raise if it seems never to end, as it may on inputs of the audit's making."""
        with (coverage := Coverage()).measured(SLOWEST * self._usual_steps + SPARE_STEPS):
            yield coverage

    def attempt(
        self, case: Case, world: HybridWorld, corrupt: Sequence[str], coins: Coins | None = None
    ) -> Trial:
        """The corrupt parties have the same tapes in every run. With none, everyone is watched."""
        self.runs += 1
        honest, trusted, edits = coins or self.coins()
        watch = Watch(edits)
        honest = WatchedTape(honest.key, "honest", watch)
        world.tape = WatchedTape(trusted.key, "trusted", watch)
        tapes = {name: (self.tape if name in corrupt else honest).fork(name) for name in self.names}
        trial = attempt(self.protocol, case, tapes, world, corrupt or self.names)
        trial.draws = watch.draws
        return trial

    def real(
        self,
        case: Case,
        idealised: Idealised,
        corrupt: Sequence[str] = (),
        coins: Coins | None = None,
    ) -> Trial:
        """A run of the honest code, whose outputs are seen to mean what the ideal's do."""
        trial = self.attempt(case, HybridWorld(idealised), corrupt, coins)
        if trial.error:
            raise Found(shapes.failure(trial, "run", "real"))
        if id(case) not in self._meanings:  # kept with its case, so that the id is never reused
            self._meanings[id(case)] = case, self._meaning(self.ideal(case), case)
        meant = self._meaning(list(trial.outputs.values()), case)
        if fault := disagreement(meant, self._meanings[id(case)][1], self.entry.tolerance):
            place = Place(next(iter(trial.views)), self.protocol.name)
            raise Found(Finding.at(place, "result", fault))
        return trial

    def _meaning(self, outputs: Sequence[Any], case: Case) -> Any:
        if any(isinstance(each, Refusal) for each in outputs):
            return list(outputs)
        if self.entry.meaning:
            return self.entry.meaning(outputs, case)
        if self.entry.composed:
            return [(each.result, each.refusal) for each in outputs]
        return [None] if self.entry.randomised else list(outputs)

    @cached_property
    def whole_run(self) -> Trial:
        """With real cryptography all the way down. The same tapes must replay it."""
        coins = self.coins()
        first, second = (self.real(self.cases[0], no_children, (), coins) for _ in range(2))
        self.cost = first.cost
        stop_at(shapes.replay_faults(first, second))
        return first

    def real_outputs(self) -> Iterator[Sequence[Any]]:
        """With every tape fresh in each run."""
        for index in itertools.count():
            if index == len(self._outputs):
                trial = self.real(self.cases[0], self.entry.idealised)
                self._outputs.append(list(trial.outputs.values()))
            yield self._outputs[index]

    def rerun(self, case: Case) -> Callable[[], Run]:
        inputs = dict(zip(self.names, case.inputs, strict=True))
        return lambda: run(self.protocol, inputs, *case.public, seed=self.tape.key, views=True)
