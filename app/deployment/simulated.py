"""The parties' ledgers in a simulation, kept and obeyed as in a real run."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hushfit.actors.errors import Refusal
from hushfit.actors.party import Party, Session
from hushfit.deployment.consent import Consent
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.remembered import Remembered
from hushfit.deployment.sketch import Sketcher
from hushfit.deployment.study import Member, Study
from hushfit.jobs import Job
from hushfit.tables import Table


class WithLedgers:
    """Stands in for a job's `prepare` and `run`."""

    def __init__(
        self,
        job: Job[Any, Any, Any],
        folder: str | PathLike[str],
        task: str,
        settings: Any,
        rules: Mapping[str, object] | None,
    ) -> None:
        members = dict.fromkeys(job.names, Member(certificate=""))
        study = Study(Path(folder).expanduser(), task, settings, members)
        self._job, self._study = job, study.with_rules(rules or {})
        self._read: dict[str, tuple[Remembered, Sketcher]] = {}
        self._consents: dict[str, Consent] = {}

    def prepare(self, name: str, table: Table) -> Any:
        ledger = Ledger(self._study.path / f"{name}.ledger")
        ledger.create()
        memory = Remembered(ledger, name, table, self._study.id)
        private = self._job.prepare(name, table, memory)
        self._read[name] = memory, Sketcher(table, self._job.columns(name, table), self._study.id)
        return private

    async def run(self, me: Party, private: Any) -> Any:
        aside = Session(me.name, me.tape.fork("aside"), me.session.transport)
        consent = self._consents[me.name] = Consent(aside, self._study, *self._read[me.name])
        me.session.perform = consent.perform
        try:
            await consent.open()
            return await self._job.run(me, private)
        except Refusal:
            # Whoever simulates is every party, so gets the reason that the others are not told.
            for name, each in self._consents.items():
                if each.refusal:
                    raise Refusal(f"{name} {each.refusal}") from None
            raise
