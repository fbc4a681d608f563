"""Columns that are computed from several, such as `ill * cost`.

A far cost stands out there just if that person is ill. So a row is judged by how far out some of
its values could put it, whatever its others are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice, product

import numpy as np

from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.influence import Probe, distinct_values, spread_over
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import Expression, columns_of, steps_of
from hushfit.protocols.statistics.table import Batch, Column, Numbers, Text

_TRIALS = 16
_ARITHMETIC = {"I", "+", "-", "negate", "*", "/", "^", "sqrt", "log", "log2", "log10"}


@dataclass(frozen=True)
class Mixture:
    request: Request
    expression: Expression
    trials: list[dict[str, Probe]]
    """Strangers' values for its columns."""

    @classmethod
    def of(cls, request: Request, x: Expression, excerpt: Batch) -> "Mixture":
        names = sorted({*columns_of(x)})
        probes = [spread_over(distinct_values(excerpt[name]), 0.5) or [np.nan] for name in names]
        ends = product(*((each[-1], each[0]) for each in probes))
        between = zip(*map(cycle, probes), strict=True)
        trials = dict.fromkeys([*islice(ends, _TRIALS), *islice(between, _TRIALS)])
        return cls(request, x, [dict(zip(names, each, strict=True)) for each in trials])

    def is_gradual_in(self, name: str) -> bool:
        """Then it does not turn that column into a yes or no, which is easier to tell."""
        is_arithmetic = all(step.function in _ARITHMETIC for step in steps_of(self.expression))
        return is_arithmetic and len({trial[name] for trial in self.trials}) >= _TRIALS / 2

    def farthest(self, centre: float, batch: Batch) -> Numbers:
        """Each row's value that is farthest from the centre, as it is or in any trial."""
        found = np.full(row_count(batch), centre)
        for variant in self._variants(batch):
            values = self.request.possible(self.expression, variant)
            found = np.where(abs(values - centre) > abs(found - centre), values, found)
        return found

    def _variants(self, batch: Batch) -> Iterator[Batch]:
        yield batch
        for trial in self.trials:
            strangers = {name: _filled(probe, row_count(batch)) for name, probe in trial.items()}
            for name in trial:
                yield {**batch, name: strangers[name]}
                if len(trial) > 2:
                    yield {**batch, **strangers, name: batch[name]}


def _filled(probe: Probe, rows: int) -> Column:
    if isinstance(probe, str):
        return Text(np.zeros(rows, np.int32), (probe,))
    return np.full(rows, probe)
