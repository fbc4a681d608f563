"""The rule difference_rows, in any run that has ledgers.

Every party consents once the rows are known. It makes its entry just before it helps to open the
first statistic, so a run that ends sooner, in whatever way, leaves none.
"""

from collections.abc import Sequence
from typing import Any

import trio

from hushfit.actors.errors import LoneRefusal, Refusal
from hushfit.actors.party import Party, Session, perform
from hushfit.actors.protocol import Call
from hushfit.deployment.ledger import HIDDEN_FIT, HIDDEN_SCORE, RULE
from hushfit.deployment.remembered import Remembered
from hushfit.deployment.sketch import Sketch, Sketcher
from hushfit.deployment.study import Study
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.linkage.alignment import alignment
from hushfit.protocols.linkage.link import COMPLETE, MATCHED
from hushfit.wording import listing


class Consent:
    def __init__(
        self, aside: Session, study: Study, memory: Remembered, sketcher: Sketcher
    ) -> None:
        self._aside = aside  # no observer follows it, so a view and a cost are the job's alone
        self._study, self._memory, self._sketcher = study, memory, sketcher
        self._ledger = memory.ledger
        self._unentered: Sketch | None = None
        self._entering = trio.Lock()
        self.refusal: Refusal | None = None  # this party's own, if it withheld its consent

    async def open(self) -> None:
        """Returns when every party has read its table and, in a row split, has consented."""
        await announce(Party(self._aside, self._study.names, "reading-tables"), True, bool)
        if not self._study.pairs_rows:
            await self._consent(self._sketcher.complete)

    async def perform(self, me: Party, call: Call) -> Any:
        """Stands in for `Session.perform`, to see which rows are used and when they first show."""
        if call.protocol is alignment:
            await self._enter()  # an earlier analysis of a plan may be waiting to open its results
            pairing = await perform(me, call)
            rows = pairing.rows[call.private.complete[pairing.rows] & pairing.partner_complete]
            if len(rows):
                await self._consent(await me.compute(self._sketcher.sketch, rows))
            return pairing
        if call.release in (MATCHED, COMPLETE):
            return await self._count_hidden_rows(me, call)
        if call.release and call.release.kind == "statistic":
            await self._enter()
        return await perform(me, call)

    async def _count_hidden_rows(self, me: Party, call: Call) -> Any:
        """Nobody knows which rows are used, so each party answers for all that it brings."""
        kind = HIDDEN_FIT if "column-fit" in me.path else HIDDEN_SCORE
        await self._consent(self._sketcher.complete, 0, kind)
        await self._enter(kind)
        if counts := await perform(me, call):
            used = counts.n if call.release == MATCHED else counts[0]
            await self._consent(self._sketcher.complete, used, kind)
            self._unentered = None
        return counts

    async def _consent(self, sketch: Sketch, used: int | None = None, hidden: int = 0) -> None:
        """Each party says one bit."""
        me = Party(self._aside, self._study.names, "ledger")
        try:
            weighed = await me.compute(self._weighed, hidden)
            least = self._study.difference_rows
            await me.compute(self._ledger.check, sketch, least, weighed, used, hidden)
        except Refusal as refusal:
            self.refusal = refusal
            await announce(me, False, bool)
            raise
        consents = await announce(me, True, bool)
        if against := [name for name, yes in zip(me.names, consents, strict=True) if not yes]:
            raise Refusal(
                f"at the ledger check, {listing(against)} refused by the rule {RULE}: the rows "
                "there differ only a little from those of an earlier run. No statistic was opened"
            )
        self._unentered = sketch

    def _weighed(self, hidden: int) -> Sequence[int]:
        """The populations whose like runs this one weighs by itself, adding noise if it must."""
        return () if self._study.pairs_rows and not hidden else self._memory.populations

    async def _enter(self, hidden: int = 0) -> None:
        """This checks again, since another run may have made its entry in the meantime."""
        async with self._entering:
            if self._unentered is not None:
                entry = (
                    self._unentered,
                    self._study.difference_rows,
                    self._study.path,
                    self._weighed(hidden),
                    hidden,
                )
                enter = self._ledger.enter
                try:
                    await trio.to_thread.run_sync(enter, *entry, abandon_on_cancel=True)
                except Refusal as refusal:
                    raise LoneRefusal(*refusal.args) from None
                self._unentered = None
