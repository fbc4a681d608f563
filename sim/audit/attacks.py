"""Attacks that use the protocol's own code: twisting it, and counting its coins."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hushfit.sim.audit.coins import Shown, redrawn
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.experiment import HISTORY, Experiment
from hushfit.sim.audit.findings import Finding, Found
from hushfit.sim.audit.leaves import disagreement
from hushfit.sim.audit.replay import Twist
from hushfit.sim.audit.samples import Field, Sample, sample_of
from hushfit.sim.audit.tables import Layout
from hushfit.sim.audit.testing import GLANCES, casts_doubt
from hushfit.sim.audit.trials import Trial
from hushfit.sim.worlds import HybridWorld

GUESSABLE_BITS = 40
SPARE_BITS = 24  # by which a simulated field must be richer
MOST_DRAWS = 64
MOST_TWISTS = 3  # that get a comparison


class Attacks:
    def __init__(self, experiment: Experiment, case: Case) -> None:
        self.experiment, self.subject, self.case = experiment, experiment.subject, case
        self.real, self.simulated = zip(
            *(experiment.pair(case) for _ in range(HISTORY)), strict=True
        )

    def _seen(self, trial: Trial) -> Sample:
        return sample_of(trial.views, self.case.public, None)

    def _rerun(self, coins: Any) -> Trial:
        """The coins may be ones that the code would never draw, so the run may fail."""
        world = HybridWorld(self.experiment.entry.idealised)
        return self.subject.attempt(self.case, world, self.experiment.corrupt, coins)

    def twist_own_code(self, cases: Sequence[Case]) -> None:
        """A curious party runs its code in ways that it should not be able to use."""
        experiment = self.experiment
        doubtful: list[Twist] = []
        for index, name in zip(experiment.coalition, experiment.corrupt, strict=True):
            view, own = self.real[0].views[name], self.case.inputs[index]
            others = {repr(x): x for c in cases if disagreement([x := c.inputs[index]], [own], 0)}
            for twist in experiment.replay.twists(view, list(others.values())[:3]):
                if experiment.spent > experiment.budget / 3 or len(doubtful) == MOST_TWISTS:
                    break
                pairs = zip(self.real[: GLANCES + 1], self.simulated, strict=False)
                values = partial(experiment.computed, name, twist=twist)
                samples = ((values(real), values(simulated)) for real, simulated in pairs)
                if view.passages and casts_doubt(samples.__next__):
                    doubtful.append(twist)
        for twist in doubtful:
            experiment.compare(self.case, experiment.worlds(self.case, twist), HISTORY)

    def count_coins(self) -> None:
        """A field that the simulator fills with fresh coins, and the real code from a short seed.

        Whoever tries every seed can tell the two apart, though sampling never would.
        """
        layout = Layout(list(map(self._seen, self.simulated)))
        table = layout.first_runs
        shown = Shown([trial.draws for trial in self.simulated], table.data)
        richness: dict[Field, int] = {}
        for column in set(shown.columns):
            field = layout.block(layout.item_at(column)).field
            moving = int(np.bitwise_count(np.bitwise_or.reduce(table.data[:, column])))
            richness[field] = richness.get(field, 0) + moving
        coins = self.subject.coins()
        first = self._rerun(coins)
        wide = [field for field, bits in richness.items() if field.place.kind and bits > SPARE_BITS]
        if not wide or len(first.draws) > MOST_DRAWS:
            return
        base, behind = self._seen(first), dict.fromkeys(wide, 0.0)
        for name, draw in first.draws.items():
            again = self._seen(
                self._rerun(coins._replace(edits={name: redrawn(self.subject.fresh())}))
            )
            for field in wide:
                # A short draw may have come out the same, so it always counts.
                if draw.bits < 8 or disagreement([base.get(field)], [again.get(field)], 0):
                    behind[field] += draw.bits
        for field, bits in behind.items():
            if 0 < bits <= min(GUESSABLE_BITS, richness[field] - SPARE_BITS):
                relation = (
                    f"{field.name} rests on {bits:.0f} bits of coins, which are few enough to try, "
                    f"and on {richness[field]} when simulated"
                )
                raise Found(Finding.at(field.place, "entropy", relation))
