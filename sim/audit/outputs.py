"""Checks on the outputs alone: their distribution, and what their last bits depend on."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import Experiment
from hushfit.sim.audit.findings import Found, Place
from hushfit.sim.audit.inputs import Variation, Variations
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.samples import Sample, Values, plain_sample
from hushfit.sim.audit.searching import blamed_on

MOST_ALIKE = 24
LAST_BITS = "what the outputs' last bits tell, as the simulator gets the real ones"

Outputs = Sequence[Any] | dict[int, Any]


def _sample(
    experiment: Experiment, outputs: Outputs, members: Iterable[int], grid: float
) -> Sample:
    subject, merged = experiment.subject, Sample()
    for index in members:
        place = Place(subject.names[index], subject.protocol.name)
        for field, (array, _) in plain_sample(place, "output", outputs[index]).items():
            rounded = grid and array.dtype.kind == "f"
            merged[field] = Values(np.round(array / grid).astype(np.float32) if rounded else array)
    return merged


def compare_distributions(experiment: Experiment) -> None:
    """A randomised output is distributed as the ideal's, and a blind one as its noise."""
    subject, entry, case = experiment.subject, experiment.entry, experiment.subject.cases[0]

    def noise() -> dict[int, Any]:
        return {
            index: role.sampler(subject.fresh(), case.inputs[index], *case.public)
            for index, role in zip(experiment.coalition, experiment.roles, strict=True)
            if role.sampler
        }

    def against_ideal(name: str, source: Callable[[], Outputs], members: Sequence[int]) -> None:
        def draw() -> tuple[Sample, Sample]:
            one, other = source(), subject.ideal(case)
            grid = 1000 * entry.tolerance
            return _sample(experiment, one, members, grid), _sample(
                experiment, other, members, grid
            )

        runs = max(entry.runs, experiment.budget // 16)
        experiment.compare(case, draw, runs, "outputs", (name, "ideal"))

    if experiment.blind:
        against_ideal("supposedly blind", noise, experiment.coalition)
    if not entry.randomised or entry.composed or (experiment.rounded and entry.meaning):
        return
    against_ideal("real", subject.real_outputs().__next__, experiment.coalition)
    if not (entry.meaning or subject.outputs_agree):
        try:
            against_ideal("real", subject.real_outputs().__next__, range(len(subject.names)))
        except Found as found:
            raise Found(*(replace(each, step="result") for each in found.findings)) from None
        subject.outputs_agree = True


def compare_last_bits(experiment: Experiment) -> None:
    """Inputs on which the ideal gives the coalition the very same output give the same real one."""
    subject, entry = experiment.subject, experiment.entry
    if not (entry.tolerance and experiment.rounded):
        return
    alike: list[Case] = []
    if subject.variations and not entry.composed:
        near = subject.variations.exact()
        changes = Variations(subject, near).honest(experiment.coalition)
        alike = list(
            itertools.islice((c for c in changes if are_alike(experiment, near, c)), MOST_ALIKE)
        )
    if not alike:
        experiment.unseen.append(LAST_BITS)
    coins, compared = subject.coins(), 0

    def outputs(case: Case, *coins: Any) -> Sample:
        real = list(experiment.real(case, *coins).outputs.values())
        return _sample(experiment, real, experiment.coalition, 0)

    def both(far: Case) -> tuple[Sample, Sample]:
        return outputs(near), outputs(far)

    for far in alike:
        with blamed_on(experiment, far, Variation(far)):
            if compared < 3 and disagreement(outputs(near, coins), outputs(far, coins), 0):
                compared += 1
                names = f"real (on {near.inputs!r:.200}, where the ideal gives the same)", "other"
                experiment.compare(near, partial(both, far), entry.runs, "outputs", names)


def are_alike(experiment: Experiment, near: Case, far: Case, tolerance: float = 0) -> bool:
    """Does the coalition give and get the same?"""
    subject = experiment.subject

    def known(case: Case) -> list[Any]:
        outputs = subject.ideal(case, subject.tape.fork("alike"))
        return [(case.inputs[index], outputs[index]) for index in experiment.coalition]

    return (
        subject.accepts(near)
        and subject.accepts(far)
        and not disagreement(known(near), known(far), tolerance)
    )
