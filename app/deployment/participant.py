"""One party's way through a real run, from its study and table to its result."""

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from hushfit.actors.cost import Cost, Meter
from hushfit.actors.errors import BadInput, HushfitError, Mishap
from hushfit.actors.log import event_logs
from hushfit.actors.net.meeting import Address, Meeting
from hushfit.actors.net.session import take_part
from hushfit.actors.net.tls.identity import Identity
from hushfit.actors.party import Observer, Party, Session
from hushfit.actors.tape import Tape
from hushfit.actors.transport import Transport
from hushfit.deployment.consent import Consent
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.preview import Prepared, prepare
from hushfit.deployment.study import load_study
from hushfit.files import PathName
from hushfit.progress import progress_bar
from hushfit.render.displayed import ReportPath, check_report, with_report
from hushfit.tables import Source

WAIT_SECONDS = 600.0
TIMEOUT_SECONDS = 60.0


class Options(TypedDict, total=False):
    listen: str | None  # HOST:PORT, if not this party's address in the study
    wait: float  # seconds for the other parties to turn up
    timeout: float  # seconds without a word from a peer, after which it counts as gone
    rules: Mapping[str, object] | None  # this party's own thresholds
    ledger: PathName | None
    report: ReportPath  # an HTML file to write
    record: PathName | None
    encoding: str | None
    missing: Sequence[str]  # spellings of a missing value, beside those of the study
    quiet: bool  # print no preview, news or progress on standard error


class Participant:
    """Await `run`, call `close` however that ended, and then take the `result`.

    All but `run` blocks.
    """

    def __init__(
        self, path: PathName, name: str, key: PathName, data: Source, options: Options
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise BadInput(f"a party has no option {min(unknown)!r}")
        wait, timeout = options.get("wait", WAIT_SECONDS), options.get("timeout", TIMEOUT_SECONDS)
        for option, seconds in ("wait", wait), ("timeout", timeout):
            if not 1 <= seconds < math.inf:
                raise BadInput(f"{option} must be a number of seconds, at least 1")
        check_report(options.get("report"))
        self._name, self._data, self._options = name, data, options

        agreed = load_study(path)
        agreed.check_member(name)
        own = agreed.with_rules(options.get("rules") or {}).with_missing(options.get("missing", ()))
        self._study, self._job, peers = own, own.job(), agreed.peers()
        terms, me = agreed.terms(peers), peers.pop(name)
        listen = Address.parse(text) if (text := options.get("listen")) else me.address
        identity = Identity(me.certificate, Path(key).expanduser())
        self._meeting = Meeting(name, identity, listen, peers, terms, wait, timeout, self._tell)
        self._ledger = Ledger(options.get("ledger"))
        self._ledger.create()

        self._under_way: tuple[Any, Meter] | None = None
        self._ending: tuple[Any, Cost] | None = None
        self._breakdown: BaseException | None = None  # after which the ending is only a part
        self._recording = ExitStack()
        self._recorders: list[Observer] = []
        if (folder := options.get("record")) is not None:
            from hushfit.sim.recording import record_to

            self._recorders.append(self._recording.enter_context(record_to(folder, [name])))

    @property
    def finished(self) -> bool:
        """Whether this party has its outcome, although its peers may not have theirs yet."""
        return self._ending is not None

    async def run(self) -> None:
        try:
            await take_part(self._meeting, self._read_table, self._perform)
        except BaseException as error:
            self._keep_finished_part(error)
            if not (self._breakdown and isinstance(error, HushfitError | MemoryError)):
                raise
            Mishap.warn(f"the run broke off after its first results: {error}", error)

    def _keep_finished_part(self, error: BaseException) -> None:
        if self._under_way and not self.finished:
            private, meter = self._under_way
            if (part := self._job.finished_part(private)) is not None:
                self._ending, self._breakdown = (part, meter.total()), error

    def close(self, error: BaseException | None) -> None:
        """This simulates a recorded run, which takes about as long as the run did."""
        if (error := error or self._breakdown) is None:
            self._recording.close()
        else:
            self._recording.__exit__(type(error), error, error.__traceback__)

    def result(self) -> Any:
        assert self._ending is not None
        outcome, cost = self._ending
        result = replace(self._job.result({self._name: outcome}, cost), viewer=self._name)
        return with_report(result, self._options.get("report"))

    def _read_table(self) -> Prepared:
        encoding = self._options.get("encoding")
        prepared = prepare(self._study, self._job, self._name, self._data, encoding, self._ledger)
        self._tell(prepared.preview.facts())
        return prepared

    async def _perform(self, prepared: Prepared, transport: Transport) -> None:
        name, study, tape = self._name, self._study, Tape.fresh()
        aside = Session(name, tape.fork("aside"), transport)
        consent = Consent(aside, study, prepared.memory, prepared.sketcher)
        await consent.open()
        if price := self._job.price(prepared.private):
            # A party sees only its own links, which carry about this much of the whole.
            price = price._replace(bytes=2 * price.bytes // len(study.names))
        with ExitStack() as stack:
            bar: list[Observer] = []
            if not self._options.get("quiet"):
                bar = stack.enter_context(progress_bar(price, [name], self._job.slow))
            meter = Meter(name)
            observers = [meter, *bar, *self._recorders, *event_logs()]
            session = Session(name, tape.fork("job"), transport, observers, consent.perform)
            self._under_way = prepared.private, meter
            outcome = await self._job.run(Party(session, study.names), prepared.private)
            self._ending = outcome, meter.total()

    def _tell(self, news: str) -> None:
        if not self._options.get("quiet"):
            with suppress(OSError):  # a full log must not end the run
                print(news + "\n", end="", file=sys.stderr)  # in one piece, since two threads tell
