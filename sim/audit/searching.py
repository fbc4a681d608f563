"""Looking for inputs on which a protocol leaks, since the given ones may be harmless."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import HISTORY, STRIKING, Experiment, settled
from hushfit.sim.audit.findings import NOT_LEAKS, Found, Step
from hushfit.sim.audit.inputs import Variation
from hushfit.sim.audit.testing import casts_doubt

MOST_COMPARED = 16
LONGEST_SHOWN = 300


@dataclass(frozen=True)
class Candidate:
    variation: Variation
    doubtful: bool
    new_branch: bool
    new_output: bool
    cost: float  # of a run, as a multiple of one on the given inputs

    @property
    def promise(self) -> tuple[bool, bool, bool]:
        return self.doubtful, self.new_branch, self.variation.resized or self.new_output


@contextmanager
def blamed_on(
    experiment: Experiment, case: Case, variation: Variation | None = None
) -> Iterator[None]:
    """A finding names its inputs. Inputs of the audit's own making may be outside the domain.

    They are taken to be so if the code fails or is wrong on them, unless the domain is declared.
    """
    try:
        yield
    except Found as found:
        guessed = variation is not None and not experiment.entry.domain
        if variation and guessed and _outside_domain(experiment, variation, found.findings[0].step):
            return
        inputs = repr(dict(zip(experiment.subject.names, case.inputs, strict=True)))
        inputs += f", public {tuple(case.public)!r}" * bool(variation and variation.resized)
        inputs = " ".join(inputs.split())[:LONGEST_SHOWN]
        inputs += ". If it cannot get those, declare its `domain`" * guessed
        experiment.blamed = case
        raise Found(*(replace(finding, inputs=inputs) for finding in found.findings)) from None


def _outside_domain(experiment: Experiment, variation: Variation, step: Step) -> bool:
    if step in NOT_LEAKS or (step == "shapes" and variation.fixed_size):
        return True
    entry = experiment.entry
    unchecked = entry.randomised and not (entry.meaning or experiment.rounded)
    return unchecked and experiment.may_compare and experiment.outputs_differ(variation.case)


def search(
    experiment: Experiment, variations: Sequence[Variation], drawn: bool, share: float
) -> int:
    """Glance at many inputs and compare the likeliest. Gives how many were within the domain."""
    subject, start = experiment.subject, experiment.spent
    coins, outputs = subject.coins(), set[str]()
    candidates: list[Candidate] = []
    with subject.watchdog() as coverage:
        experiment.real(subject.cases[0], coins)
    reached, usual = coverage.reached, max(1, coverage.steps)

    def glance(variation: Variation) -> None:
        case = variation.case
        with subject.watchdog() as coverage:
            if not (drawn or subject.accepts(case)):
                return
            real = experiment.real(case, coins)
        new_branch, cost = not coverage.reached <= reached, 1 + coverage.steps / usual / 8
        if variation.far and not (new_branch or experiment.entry.domain):
            return
        with subject.watchdog():
            experiment.pair(case)
        doubtful = casts_doubt(experiment.worlds(case))
        output = "" if experiment.entry.randomised else repr(real.outputs)[:LONGEST_SHOWN]
        candidates.append(Candidate(variation, doubtful, new_branch, output not in outputs, cost))
        reached.update(coverage.reached)
        outputs.add(output)
        if doubtful and sum(each.doubtful for each in candidates) <= MOST_COMPARED // 2:
            experiment.compare(case, experiment.worlds(case), HISTORY, bar=STRIKING)
            candidates[-1] = replace(candidates[-1], cost=float("inf"))

    for variation in variations:
        if experiment.spent - start > share / 2 or not experiment.may_compare:
            break
        with blamed_on(experiment, variation.case, None if drawn else variation):
            settled(partial(glance, variation))
    likeliest = sorted(candidates, key=lambda each: each.promise, reverse=True)
    affordable = [each for each in likeliest if 2 * HISTORY * each.cost < share]
    for each in affordable[:MOST_COMPARED]:
        if experiment.spent - start > share or not experiment.may_compare:
            break
        case = each.variation.case
        with blamed_on(experiment, case, None if drawn else each.variation):
            runs = max(experiment.entry.runs, 2 * HISTORY) if each.new_branch else HISTORY
            experiment.compare(case, experiment.worlds(case), runs, bar=STRIKING)
    return len(candidates)
