"""Audit entries for the row split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import comparisons
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.judges import Integers, Question, judged_sum
from hushfit.protocols.rows.plain import Figures
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.quantiles import STEPS
from hushfit.protocols.statistics.table import Batch, Numbers
from hushfit.sim.audit import Case, Entry, Weakness

T = TypeVar("T")

MOST_SITES = 16
JUDGES = Weakness("the two judges can add up their shares", lambda held, _: {0, 1} <= {*held})


def _counts(tape: Tape, shape: int | tuple[int, ...], below: int) -> Integers:
    return (tape.words(shape, np.uint32) % below).astype(np.int64)


def _uniform(tape: Tape, count: int) -> Numbers:
    return tape.words(count, np.uint32) / 2.0**32


def asking(question: Question, *shape: int, low: int = 0) -> Callable[[Tape, int], Case]:
    """Each site's values lie from `low` to 1."""

    def draw(tape: Tape, parties: int) -> Case:
        return Case([low + _counts(tape, shape, 2 - low) for _ in range(parties)], (question,))

    return draw


def one_stage(tape: Tape, parties: int) -> Case:
    """Two windows, each a few points wide or between two points."""
    points = np.arange(1, 1 << STEPS)
    first, width = (_counts(tape, (2, 1), below) for below in (65, 4))
    parts = [_counts(tape, (2, 2, len(points)), 3) for _ in range(parties - 1)]
    margins = np.array([points - first, first + width - 1 - points])
    return Case([margins - sum(parts), *parts], (comparisons.Places(100, 2),))


@dataclass(frozen=True)
class OneBatch:
    batch: Batch

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        yield function(self.batch)


def small_sites(plan: RowSettings) -> Callable[[Tape, int], Case]:
    def draw(tape: Tape, parties: int) -> Case:
        sites: list[Site] = []
        for rows in (22 + tape.below(9) for _ in range(parties)):
            x, noise = _uniform(tape, rows), _uniform(tape, rows)
            y = x + noise if plan.family == "gaussian" else np.floor(2 * x + 3 * noise)
            table = OneBatch({"x": x, "y": y})
            name = str(len(sites))
            sites.append(site_for(plan, name, table, Rules(), Memory(name)))
        return Case(sites, (plan,))

    return draw


def figures(outcomes: Sequence[Any], _: Case) -> list[Any]:
    """What the ideal gives, read off the real models."""
    return [
        each.refusal or [Figures.of(m) if isinstance(m, Model) else m for m in each.result]
        for each in outcomes
    ]


QUESTIONS = {
    "crowded": asking(comparisons.AnyCrowded(MOST_SITES, 2, 1), 2, 1, 2),
    "thin": asking(comparisons.AnyThin(MOST_SITES, 2, (0, 1), np.array([True, False])), 2, 1),
    "unmet": asking(comparisons.AnyUnmet(MOST_SITES, 2, (0, 1), 2), 2, 2, 1),
    "product": asking(comparisons.ProductBelow(MOST_SITES, 1, (MOST_SITES,) * 2, 1), 5),
    "places": one_stage,
}

ENTRIES = [
    Entry(judged_sum, asking(comparisons.Signs(MOST_SITES, 3), 3, low=-1)),
    # The other sites' part is the same whatever the question, so the judges alone will do.
    *(Entry(judged_sum, draw, parties=2, runs=24, label=name) for name, draw in QUESTIONS.items()),
    Entry(
        row_fit,
        small_sites(RowSettings(("y ~ x",))),
        meaning=figures,
        tolerance=0.02,
        weakness=JUDGES,
        runs=24,
        fewest_parties=3,
    ),
]
