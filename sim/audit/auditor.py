"""The steps of one check: one protocol against one coalition.

The coalition's inputs and tapes stay fixed while all other tapes vary, so that what should have
been masked, and was not, is a constant.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.sim.audit import margins, shapes
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.findings import Check, Finding, Found, Place, stop_at
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.samples import Sample, plain_sample, sample_of
from hushfit.sim.audit.subject import Coins, Subject
from hushfit.sim.audit.testing import Comparison
from hushfit.sim.audit.trials import Trial
from hushfit.sim.worlds import Idealised, SimulatedWorld, no_children

MOST_FINDINGS = 3


class Auditor:
    def __init__(self, subject: Subject, coalition: Sequence[int]) -> None:
        self.subject, self.entry, self.coalition = subject, subject.entry, coalition
        self.corrupt = [subject.names[index] for index in coalition]
        self.roles = [subject.protocol.side(index) for index in coalition]
        self.blind = all(role.sampler for role in self.roles)
        self.values = 0
        self.margin: float | None = None

    def check(self) -> Check:
        subject, start, runs_before = self.subject, time.perf_counter(), self.subject.runs
        findings: tuple[Finding, ...] = ()
        try:
            whole = subject.whole_run
            self._compare_views()
            self._compare_randomisers()
            self._measure_margins()
            self._compare_outputs()
            self._simulate(subject.cases[0], whole, no_children)  # the simulators compose
        except Found as found:
            findings = found.findings[:MOST_FINDINGS]
        return Check(
            protocol=subject.protocol.name,
            label=self.entry.label,
            parties=tuple(subject.names),
            coalition=tuple(self.corrupt),
            findings=findings,
            runs=subject.runs - runs_before,
            values=self.values,
            margin=self.margin,
            cost=Cost(time.perf_counter() - start, subject.cost.bytes, subject.cost.rounds),
        )

    def _simulate(self, case: Case, real: Trial, idealised: Idealised) -> Trial:
        """A simulated run, whose messages are seen to have the shapes of the real one's."""
        subject = self.subject
        rounded = self.entry.composed or (self.entry.tolerance and not self.blind)
        outputs = list(real.outputs.values()) if rounded else subject.ideal(case)
        world = SimulatedWorld({subject.names[i]: outputs[i] for i in self.coalition}, idealised)
        trial = subject.attempt(case, world, self.corrupt)
        stop_at(shapes.shape_faults(real, trial))
        return trial

    def _real(self, case: Case, coins: Coins | None = None) -> Trial:
        return self.subject.real(case, self.entry.idealised, self.corrupt, coins)

    def _sample(self, trial: Trial, case: Case) -> Sample:
        return sample_of(trial.views, case.public, self.entry.opens)

    def both_worlds(self, case: Case) -> tuple[Sample, Sample]:
        real = self._real(case)
        simulated = self._simulate(case, real, self.entry.idealised)
        return self._sample(real, case), self._sample(simulated, case)

    def _compare_views(self) -> None:
        """The first case gets the full comparison. One more does if a single run casts doubt."""

        def compare(case: Case) -> Comparison:
            worlds = "real", "simulated"
            comparison = Comparison(lambda: self.both_worlds(case), self.entry.runs, worlds)
            self.values = len(comparison.layout)
            if findings := comparison.differences("values"):
                raise Found(*findings)
            return comparison

        first, *others = self.subject.cases
        glimpses = [(case, self.both_worlds(case)) for case in others]
        comparison = compare(first)
        if doubtful := [case for case, pair in glimpses if comparison.fixed_values_differ(*pair)]:
            compare(doubtful[0])

    def _compare_randomisers(self) -> None:
        """An ideal sub-protocol's ciphertexts are fresh, but a real one's need not be.

        So with the trusted party's coins fixed, a sender's own tape must still change them.
        """
        if not self.entry.opens:
            return
        case, trusted = self.subject.cases[0], self.subject.fresh()
        one, other = (
            self._sample(self._real(case, Coins(self.subject.fresh(), trusted)), case)
            for _ in range(2)
        )
        for field, (values, _) in one.items():
            honest = field.place.kind and field.place.sender not in self.corrupt
            opened = field.opened and field.name.startswith("randomiser(") and field in other
            if honest and opened and set(values.flat) & set(other[field].array.flat):
                relation = f"{field.name} does not depend on its sender's tape, so it is stale"
                raise Found(Finding.at(field.place, "values", relation))

    def _measure_margins(self) -> None:
        case = self.subject.cases[0]
        inputs = self.entry.far_apart(case, self.coalition) if self.entry.far_apart else None
        if inputs is None:
            return
        near, far = (Case(each, case.public) for each in inputs)
        self._require_alike(near, far)
        pairs = [
            (self._sample(self._real(near, coins), near), self._sample(self._real(far, coins), far))
            for coins in [self.subject.coins() for _ in range(margins.RUNS)]
        ]
        measured = margins.margins(pairs, opened=self.entry.opens is not None)
        if narrowest := min(measured, key=lambda margin: margin.bits, default=None):
            self.margin = round(narrowest.bits, 1)
            if finding := narrowest.finding():
                raise Found(finding)

    def _require_alike(self, near: Case, far: Case) -> None:
        protocol = self.subject.protocol

        def known(case: Case) -> list[Any]:
            outputs = (
                [None] * len(case.inputs) if self.entry.randomised else self.subject.ideal(case)
            )
            return [(case.inputs[index], outputs[index]) for index in self.coalition]

        if disagreement(known(near), known(far), self.entry.tolerance):
            raise BadInput(
                f"far_apart for {protocol.name} must leave the inputs and outputs of "
                f"{' and '.join(self.corrupt)} as they are"
            )

    def _compare_outputs(self) -> None:
        """A randomised output is distributed as the ideal's, and a blind one as its noise."""
        subject, case = self.subject, self.subject.cases[0]

        def sample(outputs: Sequence[Any] | dict[int, Any]) -> Sample:
            merged: Sample = {}
            for index, name in zip(self.coalition, self.corrupt, strict=True):
                merged |= plain_sample(Place(name, subject.protocol.name), "output", outputs[index])
            return merged

        def noise() -> dict[int, Any]:
            return {
                index: role.sampler(subject.fresh(), case.inputs[index], *case.public)
                for index, role in zip(self.coalition, self.roles, strict=True)
                if role.sampler
            }

        def against_ideal(name: str, source: Callable[[], Sequence[Any] | dict[int, Any]]) -> None:
            def draw() -> tuple[Sample, Sample]:
                return sample(source()), sample(subject.ideal(case))

            comparison = Comparison(draw, self.entry.runs, (name, "ideal"))
            if findings := comparison.differences("outputs"):
                raise Found(*findings)

        if self.blind:
            against_ideal("supposedly blind", noise)
        if (
            self.entry.randomised
            and not self.entry.composed
            and (self.blind or not self.entry.tolerance)
        ):
            against_ideal("real", subject.real_outputs().__next__)
