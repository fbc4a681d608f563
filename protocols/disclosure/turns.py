"""Several analyses, all weighed before the first result is opened.

Each runs as a branch, and only one moves at a time. In the first pass a branch goes through its
rules and into the ledger, and halts at `before_results`. In the second it goes on to its end.
No message is needed for that, since a result cannot be opened while any party is halted.
"""

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar

import trio

from hushfit.actors import Party
from hushfit.actors.errors import LoneRefusal
from hushfit.actors.tasks import open_tasks
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules

Analysis = Callable[[Party], Awaitable[None]]


async def before_results(me: Party) -> None:
    """An analysis calls this once it is in the ledger. One that runs alone goes straight on."""
    if branch := _branch.get(None):
        await branch.halt(me)


async def in_two_passes(me: Party, memory: Memory, analyses: Iterable[Analysis]) -> None:
    """Both passes keep this order, so each analysis is weighed against those before it."""
    branches = []
    async with open_tasks() as nursery:
        for analysis in analyses:
            branches.append(branch := _Branch(me, memory))
            nursery.start_soon(branch.run, analysis)
            await branch.halted.wait()
        for branch in branches:
            branch.resumed.set()
            await branch.ended.wait()


class _Branch:
    def __init__(self, trunk: Party, memory: Memory) -> None:
        self._trunk, self._memory = trunk, memory
        self.halted, self.resumed, self.ended = trio.Event(), trio.Event(), trio.Event()

    async def run(self, analysis: Analysis) -> None:
        _branch.set(self)
        await analysis(me := self._trunk.scope("analysis"))
        self._catch_up(me)
        self.halted.set()  # if it was refused on the way there
        self.ended.set()

    async def halt(self, me: Party) -> None:
        attempt = await me.compute(self._memory.pause)
        self._catch_up(me)
        self.halted.set()
        await self.resumed.wait()
        self._catch_up(me)
        if not await me.compute(self._memory.resume, attempt):
            refusal = Rules(stopped_runs=attempt.most_stopped).refusal("stopped_runs")
            raise LoneRefusal(*refusal.args)

    def _catch_up(self, me: Party) -> None:
        """The branches take turns, so their rounds add up."""
        me.round = self._trunk.round = max(me.round, self._trunk.round)


_branch: ContextVar[_Branch] = ContextVar("branch of a plan")
