"""Answering a question about pooled values without opening them.

The sites sum their values into a `Shared` array. The first two sites, the judges, work out the
answer on it and tell the rest. Those two together could learn the pooled values. No other
coalition learns anything.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushfit.actors import Coalition, Party, Simulator, Tape, multiparty
from hushfit.protocols.blocks.opening import opening
from hushfit.protocols.blocks.ring import BIT, WORD64, Words
from hushfit.protocols.blocks.summation import fake_gather, fake_hand_out, hand_out, total_of
from hushfit.protocols.shares import Shared, sum_of_sites
from hushfit.protocols.shares.sites import summands

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Question(ABC):
    bound: int
    """No sum of some sites' values is larger in size."""
    answers: int

    @abstractmethod
    def ideal(self, pooled: Integers) -> ArrayLike:
        """The answers, from the pooled values in the clear."""

    @abstractmethod
    async def decide(self, pooled: Shared) -> ArrayLike:
        """The same on shares, at both judges."""

    def openings(self, answers: Integers) -> Iterator[ArrayLike]:
        """The bits that `decide` opens, which must follow from the answers."""
        yield answers


@dataclass(frozen=True)
class Answer:
    values: list[int]
    allowance: Words | None = field(default=None, compare=False, repr=False)
    """In the ideal world, each of the two judges gets a share of the pooled values.

    This declares what they could learn together. The real protocol has no use for it.
    """


@multiparty
def judged_sum(tape: Tape, values: list[Integers], question: Question) -> list[Answer]:
    """Everyone learns the answer to a question about the sum of their values."""
    pooled = np.asarray(np.sum(values, axis=0), np.int64)
    answer = np.asarray(question.ideal(pooled), np.int64).tolist()
    words, ring = summands(pooled, question.bound, 0)
    shares = ring.share(tape, words)
    return [Answer(answer, share) for share in [*shares, *[None] * (len(values) - 2)]]


@judged_sum.party
async def consult(me: Party, values: Integers, question: Question) -> Answer:
    pooled, answer = await sum_of_sites(me, values, bound=question.bound, point=0), None
    if pooled is not None:
        known = pooled.within(question.bound)
        found = await me.among(me.names[:2], lambda pair: question.decide(known.on(pair)))
        answer = np.asarray(found, np.uint64)
    return Answer((await hand_out(me, answer, (question.answers,), WORD64)).tolist())


@judged_sum.simulator
async def fake_consult(
    sim: Coalition, values: Mapping[str, Integers], told: Mapping[str, Answer], question: Question
) -> None:
    answer, judges = np.array(told[sim.corrupt[0]].values), sim.names[:2]
    honest_judges = [sim.honest[name] for name in judges if name in sim.honest]
    known, ring = summands(np.sum(list(values.values()), axis=0), question.bound, 0)
    honest_sum = ring.random(sim.tape, known.shape)
    if not honest_judges:
        shares = [share for each in told.values() if (share := each.allowance) is not None]
        honest_sum = total_of(shares, ring) - known
    await fake_gather(sim, honest_sum, ring)

    async def dictate(pair: Simulator) -> None:
        for bits in question.openings(answer):
            await pair.answer(opening, BIT.reduce(np.asarray(bits)))

    if len(honest_judges) == 1:
        await honest_judges[0].among(judges, dictate)
    await fake_hand_out(sim, WORD64.reduce(answer), WORD64)
