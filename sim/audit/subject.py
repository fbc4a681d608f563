"""A protocol under audit: its inputs, its tapes, and real runs that are held to the ideal."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from hushfit.actors import Tape
from hushfit.actors.cost import Cost
from hushfit.actors.errors import Refusal
from hushfit.sim.audit import shapes
from hushfit.sim.audit.entry import Case, Entry
from hushfit.sim.audit.findings import Finding, Found, Place, stop_at
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.trials import Trial, attempt
from hushfit.sim.worlds import HybridWorld, Idealised, ideal_outputs, no_children


class Coins(NamedTuple):
    """The randomness of one run, but for the coalition's."""

    honest: Tape
    trusted: Tape  # for ideal sub-protocols and simulators


class Subject:
    """An entry with its cases. It keeps the runs that serve every coalition."""

    def __init__(
        self, entry: Entry, names: Sequence[str], cases: Sequence[Case], tape: Tape
    ) -> None:
        self.entry, self.protocol, self.names, self.cases = entry, entry.protocol, names, cases
        self.tape = tape
        self.runs = 0
        self.cost = Cost(0, 0, 0)
        self._meanings: dict[int, tuple[Case, Any]] = {}
        self._outputs: list[list[Any]] = []

    def fresh(self) -> Tape:
        return Tape(self.tape.read(32))

    def coins(self) -> Coins:
        return Coins(self.fresh(), self.fresh())

    def ideal(self, case: Case) -> Sequence[Any]:
        return ideal_outputs(self.protocol, self.fresh(), case.inputs, *case.public)

    def attempt(
        self, case: Case, world: HybridWorld, corrupt: Sequence[str], coins: Coins | None = None
    ) -> Trial:
        """The corrupt parties have the same tapes in every run. With none, everyone is watched."""
        self.runs += 1
        honest, trusted = coins or self.coins()
        tapes = {name: (self.tape if name in corrupt else honest).fork(name) for name in self.names}
        return attempt(self.protocol, case, tapes, world, trusted.key, corrupt or self.names)

    def real(
        self,
        case: Case,
        idealised: Idealised,
        corrupt: Sequence[str] = (),
        coins: Coins | None = None,
    ) -> Trial:
        """A run of the honest code, whose outputs are seen to be the ideal's."""
        trial = self.attempt(case, HybridWorld(idealised), corrupt, coins)
        if trial.error:
            raise Found(shapes.failure(trial, "run", "real"))
        if id(case) not in self._meanings:  # kept with its case, so that the id is never reused
            self._meanings[id(case)] = case, self._meaning(self.ideal(case), case)
        meant = self._meaning(list(trial.outputs.values()), case)
        if fault := disagreement(meant, self._meanings[id(case)][1], self.entry.tolerance):
            if self.entry.randomised and not (self.entry.meaning or self.entry.composed):
                fault += ". The outputs are randomised, so the audit needs their `meaning`"
            place = Place(next(iter(trial.views)), self.protocol.name)
            raise Found(Finding.at(place, "result", fault))
        return trial

    def _meaning(self, outputs: Sequence[Any], case: Case) -> Any:
        if self.entry.meaning is None and self.entry.composed:
            return [(each.result, each.refusal) for each in outputs]
        if self.entry.meaning is None or any(isinstance(each, Refusal) for each in outputs):
            return list(outputs)
        return self.entry.meaning(outputs, case)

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
