"""`hushfit.party`, `hushfit.party_async`, `hushfit.check` and `hushfit.rehearse`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

import trio

from hushfit.actors.errors import BadInput, Mishap
from hushfit.actors.net.tls.identity import Identity
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.participant import Options, Participant
from hushfit.deployment.preview import Preview, prepare
from hushfit.deployment.study import load_study
from hushfit.files import PathName
from hushfit.render.displayed import ReportPath
from hushfit.simulation import simulate
from hushfit.tables import Source

if TYPE_CHECKING:
    from hushfit.fitting.result import FitResult
    from hushfit.scoring.result import Score
    from hushfit.tasks.plan import PlanResult

Result: TypeAlias = "Score | FitResult | PlanResult"


def party(
    study: PathName, name: str, key: PathName, data: Source, **options: Unpack[Options]
) -> Result:
    """Run the party `name` of a study on its own `data`, with the others over TLS.

    Options: `listen`, `wait`, `timeout`, `rules`, `ledger`, `report`, `record`, `encoding`,
    `missing` and `quiet`.

    >>> hushfit.party("study.toml", "north", "north.key", "patients.csv")
    """
    participant = Participant(study, name, key, data, options)
    try:
        trio.run(participant.run)
    except BaseException as error:
        if not (participant.finished and isinstance(error, KeyboardInterrupt)):
            participant.close(error)
            raise
        Mishap.warn("interrupted before the peers had finished", error)
    participant.close(None)
    result: Result = participant.result()
    return result


async def party_async(
    study: PathName, name: str, key: PathName, data: Source, **options: Unpack[Options]
) -> Result:
    """`party`, for use inside trio. It works in other threads. Cancelling it tells the peers."""
    in_thread = trio.to_thread.run_sync
    participant = await in_thread(Participant, study, name, key, data, options)
    try:
        await participant.run()
    except BaseException as error:
        with trio.CancelScope(shield=True):
            await in_thread(participant.close, error)
        raise
    with trio.CancelScope(shield=True):  # the run is over, and its result must get out
        await in_thread(participant.close, None)
        result: Result = await in_thread(participant.result)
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
    levels: Mapping[str, int] | None = None,
) -> Preview:
    """Check a party's own table against a study, with no network, and say what a run would do.

    With `key`, it also checks that key and every party's certificate. `levels` tells the forecast
    how many levels a column has among all the parties.
    """
    own = load_study(study).with_rules(rules or {}).with_missing(missing)
    own.check_member(name)
    own.check_addresses()
    peers = {} if key is None else own.peers()
    if key is not None:
        Identity(peers[name].certificate, Path(key).expanduser())
    job = own.job()
    unchanged = Ledger(ledger, read_only=True)
    private, sketcher, memory, preview = prepare(own, job, name, data, encoding, unchanged)
    if fault := job.fault(private):
        raise BadInput(f"{name}: {fault}")
    if job.needs_every_column and preview.rows < (fewest := own.rules.get("party_rows", 0)):
        raise BadInput(
            f"{name} has only {preview.rows} complete rows, and the rule party_rows needs {fewest}"
        )
    # Where rows are paired, which of them get used is known only during the run.
    if not own.pairs_rows:
        memory.ledger.check(sketcher.complete, own.difference_rows, memory.populations)
    pinned = {each: peer.certificate.fingerprint for each, peer in peers.items()}
    forecaster = replace(preview.forecaster, given=levels or {})
    return replace(preview, fingerprints=pinned, forecaster=forecaster)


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
    loaded = load_study(study).with_missing(missing)
    for name in parties:
        loaded.check_member(name)
    if absent := [name for name in loaded.names if name not in parties]:
        raise BadInput(f"a rehearsal needs a table for every party, and {absent[0]} has none")
    result: Result = simulate(
        loaded.job(),
        parties,
        report=report,
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=loaded.missing,
    )
    return result
