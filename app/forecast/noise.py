"""The noise that a row split would carry, as far as one site's table and ledger can tell.

It runs the real job, with a copy of this site in the place of each of the others.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput, Refusal
from hushfit.jobs import Job
from hushfit.protocols.disclosure.memory import Hashes, Memory
from hushfit.protocols.disclosure.noise import Amounts, rounded_bound
from hushfit.sim import run
from hushfit.tables import Table

_RULES_OF_ONE_SITE = ("exposure", "stopped_runs", "most_models", "end_questions", "party_rows")


class Outlook(NamedTuple):
    """For one analysis."""

    noise: float | None
    """The bound that its result would give, in standard errors. None if it gave no result."""
    is_noisy: bool = False
    """Whether that is more than an ordinary fit's."""
    refused_by: str | None = None
    """The rule, if it is one on which a single site can fail."""
    reason: str | None = None
    """Why there was no result. Without `refused_by`, the copies may be to blame."""

    def in_words(self) -> str:
        if self.refused_by:
            return f"would be refused by the rule {self.refused_by}"
        if self.noise is None:
            return f"unknown, since it does not run on copies of this table: {self.reason}"
        if self.is_noisy:
            return f"would carry noise of up to about {self.noise:g} standard errors"
        return "no extra noise"


class _Throwaway(Memory):
    """It knows all that another memory does, and keeps its own notes to itself."""

    def __init__(self, original: Memory) -> None:
        super().__init__()
        self._original = original

    @property
    def secret(self) -> bytes:
        return self._original.secret

    def people(self, start: int, stop: int) -> NDArray[np.uint16]:
        return self._original.people(start, stop)

    def hashes(self, rows: NDArray[np.intp]) -> Hashes:
        return self._original.hashes(rows)

    def recall(self, kind: str) -> list[bytes]:
        return [*self._original.recall(kind), *super().recall(kind)]


def outlooks(job: Job[Any, Any, Any], table: Table, memory: Memory) -> dict[str, Outlook]:
    """By the name of each analysis. `memory` is only read."""
    # A copy with no past would pass for new people, who cover any difference from earlier runs.
    memories = {name: _Throwaway(memory) for name in job.names}
    return {name: _outlook(part, table, memories) for name, part in job.parts().items()}


def _outlook(job: Job[Any, Any, Any], table: Table, memories: Mapping[str, Memory]) -> Outlook:
    try:
        inputs = {name: job.prepare(name, table, memory) for name, memory in memories.items()}
        finished = run(job.run, inputs)
        noise = job.result(finished.outputs, finished.cost).noise
    except (BadInput, Refusal) as error:
        reason = str(error)
        rules = (r for r in _RULES_OF_ONE_SITE if reason.startswith(f"refused by the rule {r}:"))
        return Outlook(None, refused_by=next(rules, None), reason=reason)
    return Outlook(noise, noise > rounded_bound(Amounts.light(0).pooled(len(job.names))))
