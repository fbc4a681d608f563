"""Runs a job with every party in this process."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any, NamedTuple

from hushfit.actors.errors import BadInput
from hushfit.actors.party import Observer
from hushfit.jobs import Job, Result
from hushfit.progress import progress_bar
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.render.displayed import ReportPath, check_report, with_report
from hushfit.sim import run
from hushfit.tables import Source, open_table


class Ledgers(NamedTuple):
    """A simulation's folder of ledgers, with what a study file would tell them about the run."""

    folder: str | PathLike[str]
    task: str
    settings: Any
    rules: Mapping[str, object] | None


def shared_rules(changes: Mapping[str, object] | None, ledger: object) -> Rules:
    """The rules that the protocols apply. The other one, difference_rows, is the ledgers' own."""
    shared = dict(changes or {})
    if shared.pop("difference_rows", None) is not None and ledger is None:
        raise BadInput("the rule difference_rows compares runs, so it needs --ledger FOLDER")
    return Rules().changed(shared)


def simulate(
    job: Job[Any, Any, Result],
    sources: Mapping[str, Source],
    *,
    report: ReportPath = None,
    seed: int | None = None,
    network: str | None = None,
    record: str | PathLike[str] | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    ledgers: Ledgers | None = None,
) -> Result:
    """Run every party in this process, each on its own table."""
    check_report(report)
    inputs, guarded = {}, None
    if ledgers:
        from hushfit.deployment.simulated import WithLedgers

        guarded = WithLedgers(job, *ledgers)
    for name in job.names:
        table = open_table(sources[name], label=name, encoding=encoding, missing=missing)
        inputs[name] = (
            guarded.prepare(name, table) if guarded else job.prepare(name, table, Memory(name))
        )
        if fault := job.fault(inputs[name]):
            raise BadInput(f"{name}: {fault}")
    with ExitStack() as stack:
        observers: list[Observer] = []
        if record is not None:
            from hushfit.sim.recording import record_to

            observers.append(stack.enter_context(record_to(record, job.names)))
        price = job.price(inputs[job.names[0]])
        observers += stack.enter_context(progress_bar(price, job.names, job.slow))
        done = run((guarded or job).run, inputs, seed=seed, network=network, observers=observers)
    return with_report(job.result(done.outputs, done.cost), report)
