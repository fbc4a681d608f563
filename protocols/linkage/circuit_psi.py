"""For each of Alice's items, shares of whether Bob has it, and of the payload that he gave it.

Pinkas, Schneider, Tkachenko and Yanai, "Efficient Circuit-Based PSI with Linear Communication"
(EUROCRYPT 2019), with a key-value store in place of their polynomials, as in Rindal and Schoppmann
(EUROCRYPT 2021). Alice puts each item in one of its three bins. Bob draws a target and a mask for
each bin, and stores them under the OPRF's value at each of his items that could be there. So Alice
reads a bin's target just if Bob has her item, and noise otherwise. Only the store and the OPRF's
evaluations grow with Bob's set.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.equality import are_equal
from hushfit.protocols.blocks.permutation import follow, steer
from hushfit.protocols.blocks.ring import BIT, WORD32, Bits, Words
from hushfit.protocols.crypto import cuckoo, okvs
from hushfit.protocols.crypto.aes import SALT_BYTES, Blocks, Salt
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.linkage.batch_oprf import Queries, Values, ask, provide
from hushfit.protocols.linkage.oprf import STATISTICAL_BITS, Sizes

ENTRY_WORDS = 3  # a target of 64 bits, and a masked payload of 32


class Offer(NamedTuple):
    items: Blocks
    payloads: Words


class Found(NamedTuple):
    """Shares, for each of Alice's items."""

    flags: Bits
    payloads: Words  # noise where the flag is 0


class BinKey(Message, frozen=True):
    salt: Salt


class Store(Message, frozen=True):
    rows: NDArray[np.uint32]


@functionality
def circuit_psi(tape: Tape, items: Blocks, offer: Offer, sizes: Sizes) -> tuple[Found, Found]:
    """Each party's items are distinct, and payloads are 32-bit words."""
    held = {item.tobytes(): int(payload) for item, payload in zip(*offer, strict=True)}
    flags = [item.tobytes() in held for item in items]
    payloads = [held.get(item.tobytes(), tape.integer(32)) for item in items]
    alice, bob = map(Found, BIT.share(tape, flags), WORD32.share(tape, payloads))
    return alice, bob


@circuit_psi.alice
async def seek(me: Party, items: Blocks, sizes: Sizes) -> Found:
    bins, salt = cuckoo.bins_for(sizes[0]), me.tape.words(SALT_BYTES, np.uint8)
    await me.send(BinKey(salt))
    tenants = await me.compute(cuckoo.place, me.tape, cuckoo.choices(items, salt, bins), bins)
    empty = tenants == cuckoo.EMPTY
    tenants[empty] = np.arange(sizes[0], bins)
    padded = np.concatenate([items, me.tape.words((bins - sizes[0], 2), np.uint64)])
    keys, pads = _keys_and_pads(await ask(me, padded[tenants], bins))
    store = await _receive_store(me, sizes)
    entries = await me.compute(okvs.decode, store, keys) ^ pads
    shares = (await steer(me, (Permutation(tenants), entries.T), WORD32))[:, : sizes[0]]
    return Found(await _agree(me, shares[:-1]), shares[-1])


@circuit_psi.bob
async def hold(me: Party, offer: Offer, sizes: Sizes) -> Found:
    bins = cuckoo.bins_for(sizes[0])
    salt = (await me.recv(BinKey, salt=(np.uint8, (SALT_BYTES,)))).salt
    allowed = cuckoo.choices(offer.items, salt, bins)
    keys, pads = _keys_and_pads(await provide(me, Queries(offer.items, allowed), bins))
    own = me.tape.words((bins, ENTRY_WORDS), np.uint32)
    entries = own.take(allowed, axis=0)
    entries[..., -1] += offer.payloads
    values = entries.reshape(-1, ENTRY_WORDS) ^ pads
    await _send_store(me, await me.compute(okvs.encode, me.tape, keys, values))
    shares = (await follow(me, -own.T, WORD32))[:, : sizes[0]]
    return Found(await _agree(me, -shares[:-1]), shares[-1])


def _keys_and_pads(values: Values) -> tuple[okvs.Keys, okvs.Rows]:
    flat = values.reshape(-1, values.shape[-1])
    return flat[:, : okvs.KEY_BYTES], flat.view(np.uint32)[:, -ENTRY_WORDS:]


async def _agree(me: Party, halves: Words) -> Bits:
    """Alice read a bin's target just if her share of the difference is the opposite of Bob's."""
    low, high = halves.astype(np.uint64)
    return await are_equal(me, low | high << 32, STATISTICAL_BITS + len(low).bit_length())


def _parts(sizes: Sizes) -> list[slice]:
    return chunks(okvs.height(3 * sizes[1]), 2)


async def _send_store(me: Party, store: okvs.Rows) -> None:
    for part in chunks(len(store), 2):
        await me.send(Store(store[part]))


async def _receive_store(me: Party, sizes: Sizes) -> okvs.Rows:
    shapes = [(part.stop - part.start, ENTRY_WORDS) for part in _parts(sizes)]
    return np.concatenate([(await me.recv(Store, rows=(np.uint32, each))).rows for each in shapes])


@circuit_psi.simulator_for_alice
async def fake_store(sim: Simulator, items: Blocks, found: Found, sizes: Sizes) -> None:
    """Every stored value is noise to Alice: a target or a mask that she meets once, or one under a
    pad that she lacks. So the whole store is."""
    await sim.recv(BinKey)
    await _send_store(sim, sim.tape.words((okvs.height(3 * sizes[1]), ENTRY_WORDS), np.uint32))


@circuit_psi.simulator_for_bob
async def fake_seeker(sim: Simulator, offer: Offer, found: Found, sizes: Sizes) -> None:
    await sim.send(BinKey(sim.tape.words(SALT_BYTES, np.uint8)))
    await _receive_store(sim, sizes)


@circuit_psi.blind
def random_shares(tape: Tape, _: object, sizes: Sizes) -> Found:
    return Found(tape.bits(sizes[0]), WORD32.random(tape, (sizes[0],)))
