"""Measuring a job on short tables, and carrying its cost on to the real length.

It runs the job's own code, so no formula has to be kept in step with a protocol.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import trio

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.forecast.samples import Sampler, StandIn
from hushfit.jobs import Job
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.statistics.batches import row_count
from hushfit.sim import run
from hushfit.sim.network import NETWORKS, Clocks

FIRST_ROWS = 500
FEWEST_ROWS = 100
FEWEST_REHEARSALS = 3
MOST_REFUSALS = 3
ENOUGH_SECONDS = 1.0

Tables = Mapping[str, Mapping[str, Any]]


class Forecast(NamedTuple):
    """For a whole run, in which each party has one core like this machine's."""

    seconds: float  # on a local network
    bytes: int
    wan_seconds: float


class _Rehearsal(NamedTuple):
    rows: int
    cost: Forecast


def forecast(
    job: Job[Any, Any, Any],
    lenient: Job[Any, Any, Any],
    name: str,
    sampler: Sampler,
    stand_ins: Callable[[int, bool], Tables],
    paired: bool,
) -> Forecast:
    """`stand_ins` gives this party so many rows, and if told to, every other party too."""
    done: list[_Rehearsal] = []
    wanted, refusals = FIRST_ROWS, 0
    while True:
        is_longest = 2 * wanted > sampler.most
        tables = stand_ins(sampler.most if is_longest else wanted, refusals > 0)
        try:
            rows = row_count(tables[name])
            cost = _measure(job, tables, name, sampler)
            done.append(_Rehearsal(rows, cost))
        except Refusal:  # the rules ask more of a short table
            if job is not lenient:
                job = lenient
                continue
            if refusals == MOST_REFUSALS or (is_longest and refusals):
                raise
            wanted, refusals = 4 * wanted, refusals + 1
            continue
        if is_longest or (longer := _next_rows(done)) is None:
            return _extended(done, sampler.rows, paired)
        wanted = longer


def _measure(job: Job[Any, Any, Any], columns: Tables, name: str, sampler: Sampler) -> Forecast:
    tables = {each: StandIn(each, columns[each], sampler.is_in_memory) for each in job.names}
    inputs = {each: job.prepare(each, tables[each], Memory(each)) for each in job.names}
    tables[name].passes = 0
    lan, wan = (Clocks(NETWORKS[name]) for name in ("lan", "wan"))

    async def timed(me: Party, private: Any) -> Any:
        for clocks in lan, wan:
            trio.lowlevel.add_instrument(clocks)
            clocks.before_task_step(trio.lowlevel.current_task())
        return await job.run(me, private)

    finished = run(timed, inputs, observers=[lan, wan])
    if reason := job.result(finished.outputs, finished.cost).shortfall():
        raise Refusal(reason)
    reading = tables[name].passes * row_count(columns[name]) * sampler.seconds_a_row
    return Forecast(lan.seconds + reading, finished.cost.bytes, wan.seconds + reading)


def _next_rows(done: Sequence[_Rehearsal]) -> int | None:
    """None once the time that grows with the rows stands out from the time that does not."""
    fixed = min(each.cost.seconds for each in done)
    growth, enough = done[-1].cost.seconds - fixed, max(ENOUGH_SECONDS, fixed / 2)
    if growth >= enough and len(done) >= FEWEST_REHEARSALS:
        return None
    most = 4 if len(done) == 1 else 16
    return int(done[-1].rows * np.clip(1.5 * enough / max(growth, 1e-9), 2, most))


def _extended(done: Sequence[_Rehearsal], rows: int, paired: bool) -> Forecast:
    """At the steepest slope, since a protocol may take a costlier way with a short table."""
    *earlier, last = done
    shorter = [each for each in earlier if each.rows < last.rows]
    slopes = [np.subtract(last.cost, each.cost) / (last.rows - each.rows) for each in shorter]
    growth = max(rows - last.rows, 0) * np.max(slopes, axis=0, initial=0)
    if not paired and shorter:  # sites send only sums, however many rows they have
        growth = growth[0] * np.array([1, 0, 1])
    seconds, traffic, wan_seconds = (last.cost + growth).tolist()
    return Forecast(seconds, int(traffic), wan_seconds)
