"""Measuring a job on short tables, and carrying its cost on to the real length.

It runs the job's own code, so no formula has to be kept in step with a protocol.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import trio

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.forecast.partner import Partner
from hushfit.forecast.samples import Sampler
from hushfit.jobs import Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.statistics.batches import row_count
from hushfit.sim import run
from hushfit.sim.network import NETWORKS, Clocks
from hushfit.tables import Source, Table, open_table

FIRST_ROWS = 500
FEWEST_REHEARSALS = 3
MOST_REFUSALS = 3
ENOUGH_SECONDS = 1.0


class Forecast(NamedTuple):
    """For a whole run, in which each party has one core like this machine's."""

    seconds: float  # on a local network
    bytes: int
    wan_seconds: float


class _Rehearsal(NamedTuple):
    rows: int
    cost: Forecast


def forecast(job: Job[Any, Any, Any], name: str, table: Table, partner: Partner | None) -> Forecast:
    """As if every table were as long as this one. With no `partner`, all have the same columns.

    Raises `Refusal` or `BadInput` if the job will not run on stand-ins.
    """
    if job.slow and (price := job.price(job.prepare(name, table, Memory()))):
        return Forecast(*price, price.seconds + 8 * price.bytes / NETWORKS["wan"].bits_per_second)
    sampler, random = Sampler(table, job.columns(name, table)), np.random.default_rng(0)

    def stand_ins(rows: int) -> dict[str, dict[str, Any]]:
        if partner is None:
            return {each: sampler.draw(rows, random) for each in job.names}
        own = sampler.draw(rows, random)
        theirs = partner.made_up(row_count(own), random)
        ids = {} if partner.id is None else {partner.id: np.arange(row_count(own))}
        return {each: (own if each == name else theirs) | ids for each in job.names}

    done: list[_Rehearsal] = []
    wanted, refusals = FIRST_ROWS, 0
    while True:
        rows = sampler.rows if 2 * wanted > sampler.rows else wanted
        tables = stand_ins(rows)
        try:
            done.append(_Rehearsal(row_count(tables[name]), _measure(job, tables)))
        except Refusal:  # the rules ask more of a short table
            refusals += 1
            if rows == sampler.rows or refusals > MOST_REFUSALS:
                raise
            wanted = 4 * rows
            continue
        if rows == sampler.rows:
            return done[-1].cost
        if (longer := _next_rows(done)) is None:
            return _extended(done, sampler.rows)
        wanted = longer


def _measure(job: Job[Any, Any, Any], tables: Mapping[str, Source]) -> Forecast:
    inputs = {n: job.prepare(n, open_table(tables[n], label=n), Memory()) for n in job.names}
    lan, wan = (Clocks(NETWORKS[name]) for name in ("lan", "wan"))

    async def timed(me: Party, private: Any) -> Any:
        for clocks in lan, wan:
            trio.lowlevel.add_instrument(clocks)
            clocks.before_task_step(trio.lowlevel.current_task())
        return await job.run(me, private)

    finished = run(timed, inputs, observers=[lan, wan])
    if reason := job.result(finished.outputs, finished.cost).shortfall():
        raise Refusal(reason)
    return Forecast(lan.seconds, finished.cost.bytes, wan.seconds)


def _next_rows(done: Sequence[_Rehearsal]) -> int | None:
    """None once the time that grows with the rows stands out from the time that does not."""
    fixed = min(each.cost.seconds for each in done)
    growth, enough = done[-1].cost.seconds - fixed, max(ENOUGH_SECONDS, fixed / 2)
    if growth >= enough and len(done) >= FEWEST_REHEARSALS:
        return None
    most = 4 if len(done) == 1 else 16
    return int(done[-1].rows * np.clip(1.5 * enough / max(growth, 1e-9), 2, most))


def _extended(done: Sequence[_Rehearsal], rows: int) -> Forecast:
    """At the steepest slope, since a protocol may take a costlier way with a short table."""
    *earlier, last = done
    slopes = [np.subtract(last.cost, each.cost) / (last.rows - each.rows) for each in earlier]
    growth = (rows - last.rows) * np.max(slopes, axis=0, initial=0)
    seconds, traffic, wan_seconds = (last.cost + growth).tolist()
    return Forecast(seconds, int(traffic), wan_seconds)
