"""Secure summation over K parties. Values are integers in a ring of any width.

`secure_sum` hides each party's values under a share of zero, as in Bonawitz et al. (CCS 2017)
without the drop-outs. Any K - 2 parties together learn only the sum of the other two. `ring_sum` is
the classic protocol, there to study.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Coalition, Message, Party, multiparty
from hushfit.protocols.blocks.ring import Ring, Shape, Words
from hushfit.protocols.blocks.zeros import share_of_zero, shares_of_zero

FEW = 3
"""So few parties all send to each other, which saves a round. More would take K² messages."""


class Masked(Message, frozen=True):
    words: NDArray[np.uint8]


class Total(Message, frozen=True):
    words: NDArray[np.uint8]


def total_of(values: list[Words], ring: Ring) -> Words:
    return ring.reduce(np.asarray(sum(ring.reduce(each) for each in values)))


@multiparty
def secure_sum(values: list[Words], ring: Ring) -> list[Words]:
    """Everyone learns the sum, reduced."""
    return [total_of(values, ring)] * len(values)


@secure_sum.party
async def add(me: Party, values: Words, ring: Ring) -> Words:
    if len(me.names) > FEW:
        return await hand_out(me, await gather(me, values, ring), values.shape, ring)
    total = await gather(me, values, ring, len(me.names))
    assert total is not None
    return total


@secure_sum.simulator
async def fake_add(
    sim: Coalition, values: Mapping[str, Words], totals: Mapping[str, Words], ring: Ring
) -> None:
    total = totals[sim.corrupt[0]]
    honest_sum = ring.reduce(total - total_of(list(values.values()), ring))
    if len(sim.names) > FEW:
        await fake_gather(sim, honest_sum, ring)
        await fake_hand_out(sim, total, ring)
    else:
        await fake_gather(sim, honest_sum, ring, len(sim.names))


async def gather(me: Party, values: Words, ring: Ring, hubs: int = 1) -> Words | None:
    """The sum, at the first so many parties alone."""
    masked = ring.reduce(values) + await share_of_zero(me, None, values.shape, ring)
    for hub in me.names[:hubs]:
        if hub != me.name:
            await me.send(Masked(ring.pack(masked)), hub)
    if me.index >= hubs:
        return None
    for name in me.peers:
        masked = masked + await _receive(me, name, values.shape, ring)
    return ring.reduce(masked)


async def fake_gather(sim: Coalition, honest_sum: Words, ring: Ring, hubs: int = 1) -> None:
    """The honest parties' masked values are uniform, but for their sum."""
    corrupt_masks = [each.output for each in await sim.watch_each(shares_of_zero)]
    masked = [ring.random(sim.tape, honest_sum.shape) for _ in sim.honest]
    masked[0] += honest_sum - total_of([*corrupt_masks, *masked], ring)
    for hub in sim.names[:hubs]:
        if hub in sim.honest:
            for name in sim.corrupt:
                await sim.honest[hub].recv(Masked, name)
        else:
            for party, words in zip(sim.honest.values(), masked, strict=True):
                await party.send(Masked(ring.pack(words)), hub)


async def hand_out(me: Party, values: Words | None, shape: Shape, ring: Ring) -> Words:
    """The first party's values, at every party."""
    if not me.first:
        return ring.unpack((await me.recv(Total, me.names[0], words=ring.layout(shape))).words)
    assert values is not None
    total = Total(ring.pack(values))
    for name in me.peers:
        await me.send(total, name)
    return values


async def fake_hand_out(sim: Coalition, values: Words, ring: Ring) -> None:
    if first := sim.honest.get(sim.names[0]):
        for name in sim.corrupt:
            await first.send(Total(ring.pack(values)), name)
    else:
        for party in sim.honest.values():
            await party.recv(Total, sim.names[0])


@multiparty
def ring_sum(values: list[Words], ring: Ring) -> list[Words]:
    """Everyone learns the sum. The protocol falls short: two neighbours expose a party between."""
    return [total_of(values, ring)] * len(values)


@ring_sum.party
async def pass_round(me: Party, values: Words, ring: Ring) -> Words:
    """The first party starts the running total at a random value, and takes that off at the end."""
    before, after = me.names[me.index - 1], me.names[(me.index + 1) % len(me.names)]
    shape, total = values.shape, None
    start = ring.random(me.tape, shape) if me.first else await _receive(me, before, shape, ring)
    await me.send(Masked(ring.pack(start + ring.reduce(values))), after)
    if me.first:
        total = ring.reduce(await _receive(me, before, shape, ring) - start)
    return await hand_out(me, total, shape, ring)


@ring_sum.simulator
async def fake_pass_round(
    sim: Coalition, values: Mapping[str, Words], totals: Mapping[str, Words], ring: Ring
) -> None:
    """All that a simulator can do is to share out the honest parties' sum at random."""
    total = totals[sim.corrupt[0]]
    guesses = {name: ring.random(sim.tape, total.shape) for name in sim.honest}
    guesses[sim.lead.name] += total - total_of([*values.values(), *guesses.values()], ring)
    running = ring.random(sim.tape, total.shape)
    for name, after in zip(sim.names, [*sim.names[1:], sim.names[0]], strict=True):
        if name in sim.honest:
            running = running + guesses[name]
            if after in sim.corrupt:
                await sim.honest[name].send(Masked(ring.pack(running)), after)
        elif after in sim.honest:
            running = await _receive(sim.honest[after], name, total.shape, ring)
    await fake_hand_out(sim, total, ring)


async def _receive(me: Party, sender: str, shape: Shape, ring: Ring) -> Words:
    return ring.unpack((await me.recv(Masked, sender, words=ring.layout(shape))).words)
