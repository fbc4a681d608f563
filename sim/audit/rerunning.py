"""An attacker reads coins and keys off the view, guesses the secret, and runs the honest code.

What that code then gives is a function of the view. If it foretells the rest of a real view and
not of a simulated one, then a seed, a nonce or a public key has given away what it should hide.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hushfit.sim.audit.coins import LONGEST_DRAW, Draw, DrawId, Edit, Shown
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import HISTORY, STRIKING, Experiment
from hushfit.sim.audit.findings import Place
from hushfit.sim.audit.samples import Field, Sample, plain_sample, sample_of
from hushfit.sim.audit.slots import changed, slots
from hushfit.sim.audit.subject import Coins
from hushfit.sim.audit.tables import Layout
from hushfit.sim.audit.tracing import assignments
from hushfit.sim.audit.trials import Trial
from hushfit.sim.worlds import HybridWorld

MOST_PARTS = 16  # of one variable
MOST_VARIABLES = 400
GLANCES = 6
VARIABLE = "="  # starts its name among those of the draws


def rerun_on_what_shows(experiment: Experiment, case: Case) -> None:
    subject = experiment.subject
    runs = [_run(experiment, case, subject.coins(), {}) for _ in range(HISTORY)]
    layout = Layout([experiment.sample(trial, case) for trial, _ in runs])
    rows = layout.first_runs.data
    shown = Shown([trial.draws for trial, _ in runs], rows)
    covered: set[int] = set()
    for name, (_, columns) in list(shown.places.items()):  # the tapes' draws come first
        if covered.issuperset(columns) and name[0].startswith(VARIABLE):
            del shown.places[name]
        covered.update(columns)

    def rerun(row: Any, coins: Coins) -> Sample:
        trial, foretold = _run(experiment, case, coins, shown.edits(row))
        seen = sample_of(trial.views, case.public, None).items()
        wire = {field: values for field, values in seen if field.place.kind}
        return {Field(f.place, f"rerun({f.name})"): v for f, v in (wire | foretold).items()}

    if not shown.places or not _foretells(layout, shown, rerun, subject.coins()):
        return
    sources = {layout.block(layout.item_at(column)).field.source for column in shown.columns}

    def with_rerun(trial: Trial) -> Sample:
        sample = experiment.sample(trial, case, replayed="computed" in sources)
        seen = {field: values for field, values in sample.items() if field.source == "seen"}
        return seen | rerun(layout.table([sample]).data[0], subject.coins())

    def draw() -> tuple[Sample, Sample]:
        real, simulated = experiment.pair(case)
        return with_rerun(real), with_rerun(simulated)

    experiment.compare(case, draw, experiment.entry.runs, bar=STRIKING)


def _foretells(layout: Layout, shown: Shown, rerun: Any, coins: Coins) -> bool:
    """With the hidden coins fixed, do the shown ones move anything but themselves?"""
    rows = layout.first_runs.data[:GLANCES]
    data = Layout([rerun(row, coins) for row in rows]).first_runs.data
    moved = {column.tobytes() for column in data.T if (column != column[0]).any()}
    tapes = (where[1] for name, where in shown.places.items() if not name[0].startswith(VARIABLE))
    return bool(moved - {rows[:, column].tobytes() for columns in tapes for column in columns})


def _run(
    experiment: Experiment, case: Case, coins: Coins, edits: Mapping[DrawId, Edit]
) -> tuple[Trial, Sample]:
    """The honest variables count as draws. Also gives what each edited one would have been.

    The edits may be ones that the code cannot take, so the run may fail.
    """
    subject = experiment.subject
    variables: dict[DrawId, Draw] = {}
    foretold: Sample = {}
    place = Place(experiment.corrupt[0], subject.protocol.name)

    def visit(name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype == np.uint8:
            data = visit(name, value.tobytes())
            return (
                value
                if data == value.tobytes()
                else np.frombuffer(data, np.uint8).reshape(value.shape)
            )
        changes = {}
        for index, slot in zip(range(MOST_PARTS), slots([value]), strict=False):
            key = VARIABLE + name, index
            if (data := _as_bytes(slot.value)) is not None and len(variables) < MOST_VARIABLES:
                variables[key] = Draw(data[:LONGEST_DRAW], 0)
                if edit := edits.get(key):
                    foretold.update(plain_sample(place, f"{name}{slot}", slot.value))
                    new = edit(data)
                    changes[slot.path] = (
                        int.from_bytes(new, "little") if type(slot.value) is int else new
                    )
        return changed([value], changes)[0] if changes else value

    honest = [name for name in subject.names if name not in experiment.corrupt]
    world = HybridWorld(experiment.entry.idealised)
    with assignments(honest, visit):
        trial = subject.attempt(case, world, experiment.corrupt, coins._replace(edits=edits))
    trial.draws = trial.draws | variables
    return trial, foretold


def _as_bytes(value: Any) -> bytes | None:
    if type(value) is int and value >= 0:
        return value.to_bytes((value.bit_length() + 7) // 8, "little")
    return value if isinstance(value, bytes) else None
