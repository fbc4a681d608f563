"""One party's forecast of a study, with what it has to suppose about the others' tables."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hushfit import wording
from hushfit.actors.errors import BadInput, Refusal
from hushfit.forecast.levels import Levels, check_given, estimated
from hushfit.forecast.partner import Partner
from hushfit.forecast.rehearsals import FEWEST_ROWS, FIRST_ROWS, Forecast, Tables, forecast
from hushfit.forecast.samples import Sampler
from hushfit.jobs import Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.design import MAX_COEFFICIENTS
from hushfit.sim.network import NETWORKS
from hushfit.tables import Table
from hushfit.tables.source import quoted

WAN = NETWORKS["wan"].bits_per_second
MATCH_RATE = 0.9
"""Hiding the rows that go unused costs as much for a few as for many."""
GROWING_ROWS = 10_000
"""From about here, even one gentle wave uses up a smooth's first knots. Stand-ins cannot tell."""
NOTABLE_LEVELS = 30  # fewer more than supposed cost too little to rehearse


@dataclass(frozen=True)
class Forecaster:
    """It takes every table to be as long as this one. With no `partner`, all have its columns."""

    job: Job[Any, Any, Any]
    lenient: Job[Any, Any, Any]
    """The same under looser rules, which cost less, for stand-ins that `job` refuses."""
    name: str
    table: Table
    partner: Partner | None
    given: Mapping[str, int] = field(default_factory=dict)
    """Numbers of levels in all, by column."""

    def __post_init__(self) -> None:
        if self.given:
            check_given(self.given, list(self.partner.factors if self.partner else self._levels))

    @cached_property
    def likely(self) -> Forecast:
        """Raises `Refusal` or `BadInput` if the job will not run on stand-ins."""
        job = self.job
        if job.slow and (price := job.price(job.prepare(self.name, self.table, Memory()))):
            return Forecast(*price, price.seconds + 8 * price.bytes / WAN)
        return self._rehearsed(self._supposed, self._grows)

    def sentences(self) -> Iterator[str]:
        try:
            likely = _in_words(self.likely)
        except (BadInput, Refusal) as error:
            yield f"unknown, since a rehearsal on stand-in tables stopped: {error}"
            return
        yield f"{likely}. That is for tables as long as this one, and machines as fast"
        if self.job.growing():
            with suppress(BadInput, Refusal):
                other = _in_words(self._rehearsed(self._supposed, not self._grows))
                yield (
                    f"It supposes that each s() doubles its k once. If none does, expect {other}"
                    if self._grows
                    else f"If each s() has to double its k once, expect {other}"
                )
        if not (open_ended := [column for column in self._supposed if column not in self.given]):
            return
        advice = "If you know better, give --levels COL=N"
        if self.partner:
            columns = wording.listing(list(map(quoted, open_ended)))
            yield f"It supposes that the partner has numbers or few levels in {columns}. {advice}"
            return
        counts = [f"{self._supposed[column]} levels of {quoted(column)}" for column in open_ended]
        yield f"It supposes that the sites together have {wording.listing(counts)}. {advice}"
        room = (MAX_COEFFICIENTS - 100) // len(open_ended)
        most = {column: min(self._levels[column].most, room) for column in open_ended}
        if sum(most[column] - self._supposed[column] for column in most) >= NOTABLE_LEVELS:
            with suppress(BadInput, Refusal):
                worst = self._rehearsed(self._supposed | most, self._grows)
                yield f"If each site has levels of its own, expect {_in_words(worst)}"

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.table, self.job.columns(self.name, self.table))

    @property
    def _grows(self) -> bool:
        return self._sampler.rows >= GROWING_ROWS

    @cached_property
    def _levels(self) -> dict[str, Levels]:
        factors = self._sampler.factors.items()
        return {name: estimated(column, len(self.job.names)) for name, column in factors}

    @cached_property
    def _supposed(self) -> dict[str, int]:
        """0 leaves a partner's column as the study suggests it."""
        if self.partner:
            return dict.fromkeys(self.partner.factors, 0) | dict(self.given)
        return {name: levels.likely for name, levels in self._levels.items()} | dict(self.given)

    def _rehearsed(self, levels: Mapping[str, int], grows: bool) -> Forecast:
        random, names, sampler = np.random.default_rng(0), self.job.names, self._sampler
        others = [name for name in names if name != self.name]

        def sites(rows: int, in_full: bool) -> Tables:
            # Sites work side by side, so one long table sets the time. Copies of its rows would
            # make noise look like a curve, which a fit would then spend time on.
            short = max(min(rows, 2 * FIRST_ROWS) // len(others), FEWEST_ROWS)
            tables = {self.name: sampler.draw(rows, random, keeps_rare=not in_full)}
            for place, name in enumerate(others):
                new = {
                    column: range(self._levels[column].here + place, count, len(others))
                    for column, count in levels.items()
                }
                tables[name] = sampler.draw(rows if in_full else min(rows, short), random, new)
            return tables

        def pair(rows: int, in_full: bool) -> Tables:
            assert self.partner
            own = sampler.draw(rows, random)
            theirs = self.partner.made_up(row_count(own), random, levels)
            if self.partner.id is not None:
                ids = random.permutation(row_count(own))
                strangers = len(ids) * (random.random(len(ids)) > MATCH_RATE)
                own = own | {self.partner.id: ids}
                theirs = theirs | {self.partner.id: ids + strangers}
            return {self.name: own, others[0]: theirs}

        job, lenient = (
            (each.growing() if grows else None) or each for each in (self.job, self.lenient)
        )
        return forecast(
            job,
            lenient,
            self.name,
            sampler,
            pair if self.partner else sites,
            bool(self.partner),
        )


def _in_words(cost: Forecast) -> str:
    return (
        f"about {wording.duration(cost.seconds)} and {wording.size(cost.bytes)} in all; "
        f"{wording.duration(cost.wan_seconds)} at {WAN / 1e6:g} Mbit/s"
    )
