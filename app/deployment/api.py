"""`hushfit.party`, `hushfit.party_async`, `hushfit.check` and `hushfit.rehearse`."""

import math
import sys
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack, cast

import trio

from hushfit.actors.cost import Cost, Meter
from hushfit.actors.errors import BadInput
from hushfit.actors.log import event_logs
from hushfit.actors.net.identity import Identity
from hushfit.actors.net.mesh import take_part
from hushfit.actors.net.rendezvous import Address, Plan
from hushfit.actors.party import Observer, Party, Session
from hushfit.actors.tape import Tape
from hushfit.actors.transport import Transport
from hushfit.deployment.briefing import Briefing, Prepared, prepare
from hushfit.deployment.gate import Gate
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.study import Study, load_study
from hushfit.files import PathName
from hushfit.jobs import Job, simulate
from hushfit.progress import progress_bar
from hushfit.render.displayed import ReportPath, check_report, with_report
from hushfit.tables import Source

if TYPE_CHECKING:
    from hushfit.fitting.result import FitResult
    from hushfit.scoring.result import Score
    from hushfit.tasks.plan import PlanResult

Result: TypeAlias = "Score | FitResult | PlanResult"

WAIT_SECONDS = 600.0
TIMEOUT_SECONDS = 60.0


class Options(TypedDict, total=False):
    listen: str | None  # HOST:PORT, if not this party's address in the study
    wait: float  # seconds for the other parties to turn up
    timeout: float  # seconds of silence after which a peer counts as gone
    rules: Mapping[str, object] | None  # this party's own thresholds
    ledger: PathName | None
    report: ReportPath  # an HTML file to write
    record: PathName | None
    encoding: str | None
    missing: Sequence[str]  # spellings of a missing value, beside those of the study
    quiet: bool  # print no briefing, news or progress on standard error


def party(
    study: PathName, name: str, key: PathName, data: Source, **options: Unpack[Options]
) -> Result:
    """Run the party `name` of a study on its own `data`, with the others over TLS.

    Options: `listen`, `wait`, `timeout`, `rules`, `ledger`, `report`, `record`, `encoding`,
    `missing` and `quiet`.

    >>> hushfit.party("study.toml", "north", "north.key", "patients.csv")
    """
    return trio.run(partial(party_async, study, name, key, data, **options))


async def party_async(
    study: PathName, name: str, key: PathName, data: Source, **options: Unpack[Options]
) -> Result:
    """`party`, for use inside trio. It works in other threads. Cancelling it tells the peers."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise BadInput(f"a party has no option {min(unknown)!r}")
    own, job, plan = await trio.to_thread.run_sync(_plan, study, name, key, options)
    ledger = Ledger(options.get("ledger"))
    await trio.to_thread.run_sync(ledger.create)

    def read_table() -> Prepared:
        prepared = prepare(own, job, name, data, options.get("encoding"))
        plan.tell(prepared.briefing.summary())
        return prepared

    async def program(prepared: Prepared, transport: Transport) -> tuple[Any, Cost]:
        tape = Tape.fresh()
        gate = Gate(Session(name, tape.fork("aside"), transport), own, ledger, prepared.census)
        await gate.open()
        begun.set()
        seconds, traffic = prepared.briefing.estimate
        # A party sees only its own links, which carry about this much of the whole.
        expected = 0 if options.get("quiet") else seconds, 2 * traffic // len(own.names)
        with progress_bar(*expected, [name]) as bar:
            meter = Meter(name)
            observers = [meter, *bar, *recorders, *event_logs()]
            session = Session(name, tape.fork("job"), transport, observers, gate.perform)
            return await job.run(Party(session, own.names), prepared.private), meter.total()

    begun = threading.Event()
    async with _recording(options.get("record"), name, begun) as recorders:
        outcome, cost = await take_part(plan, read_table, program)
    result: Result = replace(job.result({name: outcome}, cost), viewer=name)
    with trio.CancelScope(shield=True):  # the run is over, and its result must get out
        await trio.to_thread.run_sync(with_report, result, options.get("report"))
    return result


def check(
    study: PathName,
    name: str,
    data: Source,
    *,
    key: PathName | None = None,
    rules: Mapping[str, object] | None = None,
    ledger: PathName | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
) -> Briefing:
    """Check a party's own table against a study, with no network, and say what a run would do.

    With `key`, it also checks that key and every party's certificate.
    """
    own = load_study(study).with_rules(rules or {}).with_missing(missing)
    own.check_member(name)
    own.check_addresses()
    peers = {} if key is None else own.peers()
    if key is not None:
        Identity(peers[name].certificate, Path(key).expanduser())
    _, census, briefing = prepare(own, own.job(), name, data, encoding)
    if briefing.rows < (fewest := own.rules.get("party_rows", 0)):
        raise BadInput(
            f"{name} has only {briefing.rows} complete rows, and the rule party_rows needs {fewest}"
        )
    # Where rows are paired, which of them get used is known only during the run.
    Ledger(ledger).check(census.complete, 0 if own.pairs_rows else own.difference_rows)
    pinned = {each: peer.certificate.fingerprint for each, peer in peers.items()}
    return replace(briefing, fingerprints=pinned)


def rehearse(
    study: PathName,
    parties: Mapping[str, Source],
    *,
    report: ReportPath = None,
    seed: int | None = None,
    network: str | None = None,
    record: PathName | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
) -> Result:
    """Simulate a study on a table for each party. It needs no keys, and touches no ledger."""
    check_report(report)
    loaded = load_study(study).with_missing(missing)
    for name in parties:
        loaded.check_member(name)
    if absent := [name for name in loaded.names if name not in parties]:
        raise BadInput(f"a rehearsal needs a table for every party, and {absent[0]} has none")
    result: Result = simulate(
        loaded.job(),
        parties,
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=loaded.missing,
    )
    return with_report(result, report)


def _plan(
    path: PathName, name: str, key: PathName, options: Options
) -> tuple[Study, Job[Any, Any, Any], Plan]:
    """The study under this party's own rules, its job, and how to meet the others."""
    wait, timeout = options.get("wait", WAIT_SECONDS), options.get("timeout", TIMEOUT_SECONDS)
    for option, seconds in ("wait", wait), ("timeout", timeout):
        if not 1 <= seconds < math.inf:
            raise BadInput(f"{option} must be a number of seconds, at least 1")
    check_report(options.get("report"))
    study = load_study(path)
    study.check_member(name)
    own = study.with_rules(options.get("rules") or {}).with_missing(options.get("missing", ()))
    job, peers = own.job(), study.peers()
    terms, me = study.terms(peers), peers.pop(name)
    listen = Address.parse(text) if (text := options.get("listen")) else me.address

    def tell(news: str) -> None:
        if not options.get("quiet"):
            print(news + "\n", end="", file=sys.stderr)  # in one piece, since two threads tell

    identity = Identity(me.certificate, Path(key).expanduser())
    return own, job, Plan(name, identity, listen, peers, terms, wait, timeout, tell)


@asynccontextmanager
async def _recording(
    folder: PathName | None, name: str, begun: threading.Event
) -> AsyncIterator[list[Observer]]:
    if folder is None:
        yield []
        return
    from hushfit.sim.recording import record_to
    from hushfit.sim.recording.format import file_name

    stack, ending = ExitStack(), cast(Any, (None, None, None))
    recorder = stack.enter_context(record_to(folder, [name]))
    view = Path(folder, file_name(name)).expanduser()  # noqa: ASYNC240
    try:
        yield [recorder]
    except BaseException:
        ending = sys.exc_info()
        raise
    finally:
        # Closing a recording simulates the run, which needs an event loop of its own.
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(stack.__exit__, *ending)
        if not begun.is_set():
            view.unlink()  # an empty recording would only stand in the way of the next try
