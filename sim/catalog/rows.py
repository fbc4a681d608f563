"""Audit entries for the row split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.blocks.ring import WORD32, WORD64, Words
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import bounds, comparisons
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.judges import Question, judged_sum
from hushfit.protocols.rows.plain import Figures
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.quantiles import STEPS
from hushfit.protocols.statistics.table import Batch, Numbers
from hushfit.sim.audit import Case, Entry, Weakness

T = TypeVar("T")

ITEMS = 3
JUDGES = Weakness("the two judges can add up their shares", lambda held, _: {0, 1} <= {*held})


def _counts(tape: Tape, shape: int | tuple[int, ...], below: int) -> Words:
    return tape.words(shape, np.uint32) % below


def _uniform(tape: Tape, count: int) -> Numbers:
    return tape.words(count, np.uint32) / 2.0**32


def small_counts(tape: Tape, parties: int) -> Case:
    question = Question(comparisons.any_positive, WORD32, ITEMS)
    return Case([_counts(tape, ITEMS, 3) // 2 for _ in range(parties)], (question,))


def shared_counts(tape: Tape, parties: int) -> Case:
    return Case(WORD32.share(tape, _counts(tape, ITEMS, 2)))


def shared_margins(tape: Tape, parties: int) -> Case:
    ring = comparisons.ring_for(4)
    return Case(ring.share(tape, _counts(tape, ITEMS, 8).astype(int) - 4), (ring,))


def shared_stage(tape: Tape, parties: int) -> Case:
    """Two windows, each a few points wide or between two points."""
    ring, points = comparisons.ring_for(80), np.arange(1, 1 << STEPS)
    first, width = (_counts(tape, (2, 1), below).astype(int) for below in (65, 4))
    return Case(ring.share(tape, np.array([points - first, first + width - 1 - points])), (ring,))


def shared_tables(tape: Tape, parties: int) -> Case:
    return Case(WORD32.share(tape, _counts(tape, (2, 1, 3), 3)), (2, 3))


def shared_holders(tape: Tape, parties: int) -> Case:
    holders = (_counts(tape, (3, 2, 1), 4) > np.arange(2)).sum(axis=0)
    return Case(WORD32.share(tape, holders), (np.arange(2), np.array([True, False]), 3))


def shared_signs(tape: Tape, parties: int) -> Case:
    return Case(WORD32.share(tape, _counts(tape, (2, 2, 2), 3).astype(int) - 1), (WORD32,))


def shared_vectors(tape: Tape, parties: int) -> Case:
    return Case(WORD64.share(tape, _counts(tape, (2, 2), 4)), (5,))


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
            sites.append(site_for(plan, str(len(sites)), table, Rules(), Memory()))
        return Case(sites, (plan,))

    return draw


def figures(outcomes: Sequence[Any], _: Case) -> list[Any]:
    """What the ideal gives, read off the real models."""
    return [
        each.refusal or [Figures.of(m) if isinstance(m, Model) else m for m in each.result]
        for each in outcomes
    ]


ENTRIES = [
    Entry(judged_sum, small_counts),
    Entry(comparisons.any_positive, shared_counts),
    Entry(comparisons.signs, shared_margins),
    Entry(comparisons.bisection, shared_stage, runs=24),
    Entry(comparisons.any_crowded, shared_tables),
    Entry(comparisons.any_thin, shared_holders),
    Entry(bounds.any_both_negative, shared_signs, runs=24),
    Entry(bounds.product_within, shared_vectors, runs=24),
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
