"""One protocol against one coalition: its runs in both worlds, and comparisons of them.

The coalition's inputs and tapes stay fixed while all other tapes vary, so that what should have
been masked, and was not, is a constant.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from hushfit.sim.audit import shapes
from hushfit.sim.audit.coins import Shown, Watch, WatchedTape
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.findings import Found, Place, Step
from hushfit.sim.audit.known import Known
from hushfit.sim.audit.leaves import disagreement, integers_in
from hushfit.sim.audit.replay import Replay, Twist
from hushfit.sim.audit.samples import Field, Sample, Values, plain_sample, sample_of
from hushfit.sim.audit.source import Source
from hushfit.sim.audit.subject import Coins, Subject
from hushfit.sim.audit.tables import Layout
from hushfit.sim.audit.testing import COMPARISONS, Comparison, Draw
from hushfit.sim.audit.trials import Trial
from hushfit.sim.worlds import Idealised, SimulatedWorld, ideal_outputs

T = TypeVar("T")

HISTORY = 24  # runs, over which two things that agree do not do so by chance
STRIKING = 1e-4  # in the many lesser comparisons, a fainter suspect is not worth its runs
RUNS_A_SEARCH = 60  # what the searches of one comparison cost
SECONDS_A_RUN = 0.002  # of CPU. Slower runs use up the budget sooner

NOT_JOINT = "ties between the view and the honest outputs, as the simulator picks the corrupt ones"


class StartAgain(Exception):
    """The experiment has changed what a sample holds."""


class Experiment:
    def __init__(self, subject: Subject, coalition: Sequence[int], budget: int) -> None:
        self.subject, self.entry, self.coalition = subject, subject.entry, coalition
        self.corrupt = [subject.names[index] for index in coalition]
        self.roles = [subject.protocol.side(index) for index in coalition]
        self.blind = all(role.sampler for role in self.roles)
        self.replay = Replay(subject.names, self.entry.idealised)
        self.budget = budget
        self.unseen: list[str] = []
        self.blamed = subject.cases[0]  # the inputs of a finding
        self.draws_coins = False  # in either world, apart from the coalition
        # What a simulator is given. Rounding and releases can come only from a real run.
        self.rounded = bool(self.entry.composed or (self.entry.tolerance and not self.blind))
        self._real_outputs = self.rounded
        self._joint = self.entry.randomised and not self.rounded
        self._random_shapes = False
        self._unsteady: dict[str, set[Field]] = {}
        self._ideal_coins: dict[int, tuple[Case, Layout, Shown]] = {}
        self._comparisons = self._replays = 0
        self.replays = budget > 0  # whether samples hold what the corrupt code works out
        self.held: Sequence[int] = ()  # its keys, once it is no longer replayed
        self._own_source = Source(role.body for role in self.roles)
        self._start = subject.runs, time.process_time()

    @property
    def spent(self) -> float:
        """In runs. It depends on the machine only if runs are slow."""
        return max(self._work, (time.process_time() - self._start[1]) / SECONDS_A_RUN)

    @property
    def _work(self) -> int:
        searches = RUNS_A_SEARCH * self._comparisons
        return self.subject.runs - self._start[0] + self._replays + searches

    @property
    def pace(self) -> float:
        """How much of the budget a sample uses."""
        return (1 + self.replays * len(self.corrupt)) * self.spent / self._work

    @property
    def may_compare(self) -> bool:
        """Some of the comparisons that the bound on false alarms allows are kept for the end."""
        return self._comparisons < COMPARISONS - 8

    def outputs_differ(self, case: Case) -> bool:
        """Are everyone's real outputs distributed otherwise than the ideal's?"""

        def draw() -> tuple[Sample, Sample]:
            real = list(self.subject.real(case, self.entry.idealised).outputs.values())
            one, other = (dict(enumerate(each)) for each in (real, self.subject.ideal(case)))
            return plain_sample(Place("", ""), "", one), plain_sample(Place("", ""), "", other)

        try:
            self.compare(case, draw, HISTORY, bar=STRIKING)
        except Found:
            return True
        return False

    def real(self, case: Case, coins: Coins | None = None) -> Trial:
        return self.subject.real(case, self.entry.idealised, self.corrupt, coins)

    def simulated(
        self, case: Case, real: Trial, idealised: Idealised, coins: Coins | None = None
    ) -> Trial:
        """Its outputs include the honest parties', from the same call of the ideal."""
        subject, coins = self.subject, coins or self.subject.coins()
        tape = coins.honest.fork("the ideal")
        due = list(real.outputs.values()) if self._real_outputs else subject.ideal(case, tape)
        world = SimulatedWorld({subject.names[i]: due[i] for i in self.coalition}, idealised)
        trial = subject.attempt(case, world, self.corrupt, coins)
        if self._joint and not trial.error and idealised is self.entry.idealised:
            given = [trial.outputs[name] for name in self.corrupt]
            if self._misses(given, due) and not self._real_outputs:
                due = self._ideal_giving(case, given, tape.key)
            if self._misses(given, due):
                self._joint, self._real_outputs = not self._real_outputs, not self._real_outputs
                self.unseen += [NOT_JOINT] * (not self._joint)
                raise StartAgain
        trial.outputs = dict(zip(subject.names, due, strict=True)) | trial.outputs
        return trial

    def _misses(self, given: Sequence[Any], due: Sequence[Any]) -> bool:
        return bool(disagreement(given, [due[index] for index in self.coalition], 0))

    def _ideal_giving(self, case: Case, given: Sequence[Any], key: bytes) -> Sequence[Any]:
        """A corrupt party may pick its own share. The ideal then draws that share."""

        def ideal(key: bytes, watch: Watch) -> Sequence[Any]:
            tape = WatchedTape(key, "", watch)
            return ideal_outputs(self.subject.protocol, tape, case.inputs, *case.public)

        def sample(outputs: Sequence[Any]) -> Sample:
            return plain_sample(Place("", ""), "", dict(enumerate(outputs)))

        if id(case) not in self._ideal_coins:
            watches = [Watch() for _ in range(HISTORY)]
            drawn = (ideal(self.subject.fresh().key, watch) for watch in watches)
            layout = Layout([sample([each[i] for i in self.coalition]) for each in drawn])
            shown = Shown([watch.draws for watch in watches], layout.first_runs.data)
            self._ideal_coins[id(case)] = case, layout, shown
        _, layout, shown = self._ideal_coins[id(case)]
        return ideal(key, Watch(shown.edits(layout.table([sample(given)]).data[0])))

    def pair(self, case: Case) -> tuple[Trial, Trial]:
        """A run in each world. Their messages have the same shapes, unless shapes are random."""
        real = self.real(case)
        simulated = self.simulated(case, real, self.entry.idealised)
        self.draws_coins |= bool(real.draws or simulated.draws or self.entry.randomised)
        if fault := next(shapes.shape_faults(real, simulated), None):
            if simulated.error or self.rounded:
                raise Found(fault)
            if not self._random_shapes:
                if not self._shapes_vary(case, real, simulated):
                    raise Found(fault)
                self._random_shapes = True
                raise StartAgain
        return real, simulated

    def _shapes_vary(self, case: Case, real: Trial, simulated: Trial) -> bool:
        for _ in range(HISTORY):
            again = self.real(case)
            for one, other in (
                (real, again),
                (simulated, self.simulated(case, again, self.entry.idealised)),
            ):
                if any(shapes.shape_faults(one, other)):
                    return True
        return False

    def simulate_whole(self, case: Case, real: Trial, idealised: Idealised) -> None:
        """With the sub-protocols' own simulators, to see that they compose."""
        simulated = self.simulated(case, real, idealised)
        fault = next(shapes.shape_faults(real, simulated), None)
        if fault and (simulated.error or not self._random_shapes):
            raise Found(fault)

    def sample(
        self, trial: Trial, case: Case, twist: Twist | None = None, replayed: bool = True
    ) -> Sample:
        sample = sample_of(trial.views, case.public, self.entry.opens)
        for name, view in trial.views.items():
            if self._random_shapes:
                for place, frame in shapes.messages(view).items():
                    sample[Field(place, f"size({frame.kind})")] = Values(np.array(frame.size))
            if self.replays and replayed:
                sample |= self.computed(name, trial, Twist())
            if twist and twist.party == name:
                sample |= self.computed(name, trial, twist)
        for name, output in trial.outputs.items() if self._joint else ():
            if name not in self.corrupt:
                sample |= plain_sample(Place(name, self.subject.protocol.name), "output", output)
        return sample

    def computed(self, name: str, trial: Trial, twist: Twist) -> Sample:
        """What reads a clock or a counter is no function of the view, and is left out."""
        self._replays += 1
        values = self.replay.values(trial.views[name], twist)
        if (key := name + twist.words) not in self._unsteady:
            again = self.replay.values(trial.views[name], twist)
            self._unsteady[key] = {
                field
                for field, (array, _) in values.items()
                if field not in again or disagreement(array, again[field].array, 0)
            }
        return {field: each for field, each in values.items() if field not in self._unsteady[key]}

    def worlds(self, case: Case, twist: Twist | None = None) -> Draw:
        def draw() -> tuple[Sample, Sample]:
            real, simulated = self.pair(case)
            return self.sample(real, case, twist), self.sample(simulated, case, twist)

        return draw

    def known(self, case: Case) -> Known:
        own = [each for index, each in enumerate(case.inputs) if index in self.coalition]
        honest = [each for index, each in enumerate(case.inputs) if index not in self.coalition]
        return Known(
            tuple(self.subject.source.constants),
            (*self.held, *integers_in([*own, *case.public]), *sorted(self._own_source.named)),
            tuple(integers_in(honest)),
            thorough=self.budget > 0,
            packed=self.subject.protocol.definition.__module__.startswith("hushfit."),
        )

    def compare(
        self,
        case: Case,
        draw: Draw,
        runs: int,
        step: Step = "values",
        names: tuple[str, str] = ("real", "simulated"),
        bar: float = 1,
    ) -> Comparison:
        def once() -> Comparison:
            self._comparisons += 1
            assert self._comparisons <= COMPARISONS, "the bound on false alarms counts on this"
            comparison = Comparison(draw, runs, names, self.known(case), self.corrupt)
            if findings := comparison.differences(step, bar):
                raise Found(*findings)
            return comparison

        return settled(once)


def settled(attempt: Callable[[], T]) -> T:
    """An experiment changes its samples at most three times."""
    while True:
        try:
            return attempt()
        except StartAgain:
            continue
