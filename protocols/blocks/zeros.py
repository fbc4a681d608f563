"""Fresh shares of zero for K parties, with no message after the first time.

Each pair of parties agrees on a seed once. In every call, one of the two adds a new stream from it
and the other subtracts that stream (Cramer, Damgård and Ishai, TCC 2005).
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality, multiparty
from hushfit.protocols.blocks.ring import Ring, Shape, Words

THREAD_BYTES = 1 << 22  # of streams; below this a thread costs more than it saves

Key = NDArray[np.uint8]


class Seed(Message, frozen=True):
    key: Key


def _draw(tape: Tape, _: None = None) -> Key:
    return tape.words(32, np.uint8)


@functionality
def common_seed(tape: Tape, _: None, __: None) -> tuple[Key, Key]:
    """Both get the same random seed."""
    key = _draw(tape)
    return key, key


@common_seed.alice
async def take_seed(me: Party, _: None) -> Key:
    return (await me.recv(Seed, key=(np.uint8, (32,)))).key


@common_seed.bob
async def give_seed(me: Party, _: None) -> Key:
    key = me.tape.words(32, np.uint8)
    await me.send(Seed(key))
    return key


@common_seed.simulator_for_alice
async def fake_giver(sim: Simulator, _: None, key: Key) -> None:
    await sim.send(Seed(key))


@common_seed.simulator_for_bob
async def fake_taker(sim: Simulator, _: None, key: Key) -> None:
    await sim.recv(Seed)


common_seed.blind(_draw)


async def pairwise_seeds(me: Party) -> dict[str, Tape]:
    """By peer. A party gives all its seeds before it takes any, so this is one round."""
    tapes = {}
    for peer in me.peers:
        pair = [name for name in me.names if name in (me.name, peer)]
        key = await me.among(pair, partial(common_seed.play, private=None))
        tapes[peer] = Tape(key.tobytes())
    return tapes


@multiparty
def shares_of_zero(tape: Tape, inputs: list[None], shape: Shape, ring: Ring) -> list[Words]:
    """The shares are uniform, but for their sum."""
    shares = [ring.random(tape, shape) for _ in inputs[1:]]
    return [ring.reduce(-sum(shares, ring.zeros(shape))), *shares]


@shares_of_zero.party
async def share_of_zero(me: Party, _: None, shape: Shape, ring: Ring) -> Words:
    seeds = await me.once(pairwise_seeds)

    def add_streams() -> Words:
        share = ring.zeros(shape)
        for index, peer in enumerate(me.peers):
            stream = ring.random(seeds[peer].fork(me.path), shape)
            (np.subtract if index < me.index else np.add)(share, stream, out=share)
        return ring.reduce(share)

    is_heavy = np.prod(shape) * len(me.names) * ring.item_bytes > THREAD_BYTES
    return await me.compute(add_streams) if is_heavy else add_streams()


shares_of_zero.blind(lambda tape, _, shape, ring: ring.random(tape, shape))
shares_of_zero.simulate_by_composition()
