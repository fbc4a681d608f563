"""Answering a question about pooled values without opening them.

The sites sum their values into shares held by the first two, which run one of `questions` and tell
the rest. Those two together could learn the pooled values. No other coalition learns anything.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hushfit.actors import Coalition, Party, Tape, multiparty
from hushfit.actors.protocol import Functionality
from hushfit.protocols.blocks.ring import WORD64, Ring, Words
from hushfit.protocols.blocks.summation import (
    fake_gather,
    fake_hand_out,
    gather,
    hand_out,
    total_of,
)


@dataclass(frozen=True)
class Question:
    protocol: Functionality
    ring: Ring
    answers: int
    public: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Answer:
    values: list[int]
    allowance: Words | None = field(default=None, compare=False, repr=False)
    """In the ideal world, each of the two judges gets a share of the pooled values.

    This declares what they could learn together. The real protocol has no use for it.
    """


@multiparty
def judged_sum(tape: Tape, values: list[Words], question: Question) -> list[Answer]:
    """Everyone learns the answer to a question about the sum of their values."""
    shares = question.ring.share(tape, total_of(values, question.ring))
    answer = question.protocol.ideal(tape, shares, *question.public)[0].tolist()
    return [Answer(answer, share) for share in [*shares, *[None] * (len(values) - 2)]]


@judged_sum.party
async def consult(me: Party, values: Words, question: Question) -> Answer:
    ring, answer = question.ring, None
    # The second judge draws its share, and takes it off the sum that the first receives.
    drawn = ring.random(me.tape, values.shape) if me.index == 1 else ring.zeros(values.shape)
    gathered = await gather(me, ring.reduce(values) - drawn, ring)
    if me.index < 2:
        share = drawn if gathered is None else gathered
        answer = await me.among(
            me.names[:2], lambda pair: question.protocol.play(pair, share, *question.public)
        )
    return Answer((await hand_out(me, answer, (question.answers,), WORD64)).tolist())


@judged_sum.simulator
async def fake_consult(
    sim: Coalition, values: Mapping[str, Words], answers: Mapping[str, Answer], question: Question
) -> None:
    ring, judges = question.ring, sim.names[:2]
    answer = np.array(answers[sim.corrupt[0]].values, np.uint64)
    honest_judges = [sim.honest[name] for name in judges if name in sim.honest]
    honest_sum = ring.random(sim.tape, values[sim.corrupt[0]].shape)
    if not honest_judges:
        shares = [share for each in answers.values() if (share := each.allowance) is not None]
        honest_sum = total_of(shares, ring) - total_of(list(values.values()), ring)
    await fake_gather(sim, honest_sum, ring)
    if len(honest_judges) == 1:
        await honest_judges[0].among(judges, lambda pair: pair.answer(question.protocol, answer))
    await fake_hand_out(sim, answer, WORD64)
