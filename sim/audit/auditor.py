"""The steps of one check, cheapest first. `docs/audit.md` says what each catches."""

import itertools
import time
from collections.abc import Sequence

from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.sim.audit import outputs
from hushfit.sim.audit.attacks import Attacks
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import Experiment, settled
from hushfit.sim.audit.findings import Check, Finding, Found
from hushfit.sim.audit.inputs import Variation
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.margins import Gauge, Margin
from hushfit.sim.audit.rerunning import rerun_on_what_shows
from hushfit.sim.audit.searching import blamed_on, search
from hushfit.sim.audit.subject import Coins, Subject
from hushfit.sim.audit.testing import Comparison
from hushfit.sim.worlds import no_children

MOST_FINDINGS = 3
MOST_GAUGED = 12  # inputs of each kind, alike in their output or not
MOST_BYTES = 1 << 22  # of the views in the longest comparison


class Auditor:
    def __init__(self, subject: Subject, coalition: Sequence[int], budget: int = 0) -> None:
        self.subject, self.entry, self.case = subject, subject.entry, subject.cases[0]
        self.experiment = Experiment(subject, coalition, budget)
        self.values = 0
        self.margin: float | None = None
        self.inputs = len(subject.cases)
        self.runs = self.entry.runs  # in each world, in the longest comparison

    def check(self) -> Check:
        subject, start, runs_before = self.subject, time.perf_counter(), self.subject.runs
        experiment = self.experiment
        findings: tuple[Finding, ...] = ()
        try:
            self._steps()
        except Found as found:
            findings = found.findings[:MOST_FINDINGS]
        return Check(
            protocol=subject.protocol.name,
            label=self.entry.label,
            parties=tuple(subject.names),
            coalition=tuple(experiment.corrupt),
            findings=findings,
            runs=subject.runs - runs_before,
            values=self.values,
            margin=self.margin,
            cost=Cost(time.perf_counter() - start, subject.cost.bytes, subject.cost.rounds),
            unseen=() if findings else self._unseen(),
            rerun=subject.rerun(experiment.blamed),
        )

    def _steps(self) -> None:
        experiment, case = self.experiment, self.case
        whole = self.subject.whole_run
        first = experiment.compare(case, experiment.worlds(case), self.entry.runs)
        self.values = len(first.layout)
        if not len(first.layout):  # it is sent nothing
            experiment.replays = False
        settled(lambda: self._glance_at_other_cases(first))
        self._compare_randomisers()
        settled(lambda: self._measure_declared_margins(first))
        outputs.compare_distributions(experiment)
        outputs.compare_last_bits(experiment)
        settled(lambda: experiment.simulate_whole(case, whole, no_children))
        if experiment.budget:
            if len(first.layout.live):
                settled(self._attack)
                settled(lambda: self._find_margins(first))
            self._search_inputs()
            if len(first.layout):
                self._compare_at_length(first)

    def _glance_at_other_cases(self, first: Comparison) -> None:
        """One more gets a comparison, if it differs where neither world had any randomness."""
        experiment, real, simulated = self.experiment, *first.tables(first.layout)
        fixed = real.fixed_bits() & simulated.fixed_bits()
        doubtful = []
        for case in self.subject.cases[1:]:
            with blamed_on(experiment, case):
                one, other = first.layout.table(experiment.worlds(case)()).data
            if ((one ^ other) & fixed).any():
                doubtful.append(case)
        for case in doubtful[:1]:
            with blamed_on(experiment, case):
                experiment.compare(case, experiment.worlds(case), self.entry.runs)

    def _compare_randomisers(self) -> None:
        """An ideal sub-protocol's ciphertexts are fresh, but a real one's need not be.

        So with the trusted party's coins fixed, a sender's own tape must still change them.
        """
        if not self.entry.opens:
            return
        experiment, case, trusted = self.experiment, self.case, self.subject.fresh()
        one, other = (
            experiment.sample(experiment.real(case, Coins(self.subject.fresh(), trusted)), case)
            for _ in range(2)
        )
        for field, (values, _) in one.items():
            honest = field.place.kind and field.place.sender not in experiment.corrupt
            opened = field.source == "opened" and field.name.startswith("randomiser(")
            if (
                honest
                and opened
                and field in other
                and set(values.flat) & set(other[field].array.flat)
            ):
                relation = f"{field.name} does not depend on its sender's tape, so it is stale"
                raise Found(Finding.at(field.place, "values", relation))

    def _measure_declared_margins(self, first: Comparison) -> None:
        experiment, entry = self.experiment, self.entry
        inputs = entry.far_apart(self.case, experiment.coalition) if entry.far_apart else None
        if inputs is None:
            return
        near, far = (Case(each, self.case.public) for each in inputs)
        own = ([case.inputs[i] for i in experiment.coalition] for case in (near, far))
        if disagreement(next(own), next(own), entry.tolerance) or not (
            entry.randomised or outputs.are_alike(experiment, near, far, entry.tolerance)
        ):
            raise BadInput(
                f"far_apart for {entry.protocol.name} must leave the inputs and outputs of "
                f"{' and '.join(experiment.corrupt)} as they are"
            )
        gauge = Gauge(experiment, first.all_readings(), near)
        for margin in gauge.margins(far, alike=True):
            if margin.mask.declared or not margin.narrow or gauge.never_wraps(margin, far):
                self._note(margin)
        if self.margin is None:
            experiment.unseen.append(
                "any margin, as far_apart moved no masked value that it can read"
            )

    def _find_margins(self, first: Comparison) -> None:
        experiment, near, variations = self.experiment, self.case, self.subject.variations
        if not variations:
            return
        gauge = Gauge(experiment, first.readings, near)
        tried = {True: 0, False: 0}
        for far in variations.honest(experiment.coalition) if gauge.masks else ():
            if not self.subject.accepts(far):
                continue
            alike = experiment.blind or outputs.are_alike(experiment, near, far)
            tried[alike] += 1
            if tried[alike] <= MOST_GAUGED and experiment.spent < experiment.budget / 2:
                with blamed_on(experiment, far, Variation(far)):
                    with self.subject.watchdog():
                        experiment.real(far)
                    for margin in gauge.margins(far, alike):
                        if not margin.narrow or gauge.never_wraps(margin, far):
                            self._note(margin)

    def _note(self, margin: Margin) -> None:
        self.margin = min(round(margin.bits, 1), self.margin or float("inf"))
        if margin.narrow:
            raise Found(margin.finding())

    def _attack(self) -> None:
        attacks, variations = Attacks(self.experiment, self.case), self.subject.variations
        rerun_on_what_shows(self.experiment, self.case)
        attacks.count_coins()
        near = [each.case for each in variations.searched if not each.resized] if variations else []
        attacks.twist_own_code([*self.subject.cases, *near])

    def _search_inputs(self) -> None:
        experiment, subject = self.experiment, self.subject
        share = max(experiment.budget - experiment.spent, experiment.budget / 2) / 2
        if subject.variations:
            self.inputs += search(experiment, subject.variations.searched, False, share)
        else:
            cases = itertools.islice(subject.more_cases(), experiment.budget // 40)
            self.inputs += search(experiment, list(map(Variation, cases)), True, share)

    def _compare_at_length(self, first: Comparison) -> None:
        """For faint biases, rare events and the learned distinguishers."""
        experiment = self.experiment
        experiment.replays, experiment.held = first.computes, first.known.held
        left = max(experiment.budget - experiment.spent, experiment.budget / 4) / experiment.pace
        runs = min(int(left) // 2, MOST_BYTES // first.layout.first_runs.data.shape[1])
        if runs > 2 * self.runs and experiment.draws_coins:
            experiment.compare(self.case, experiment.worlds(self.case), runs)
            self.runs = runs

    def _unseen(self) -> tuple[str, ...]:
        experiment = self.experiment
        unseen = [f"inputs but the {self.inputs} tried" if self.inputs > 1 else "other inputs"]
        if experiment.draws_coins:
            unseen.append(f"leaks rarer than about 1 run in {self.runs // 6}")
        if not experiment.budget:
            unseen.append("what only a search with a budget finds")
        if self.margin is None and not (experiment.budget and self.subject.variations):
            unseen += ["the margins of statistical masks"] * (not self.entry.far_apart)
        return (*unseen, *dict.fromkeys(experiment.unseen))
