"""A random function for each bin. Alice learns its value at one item, and Bob at any that he likes.

Kolesnikov, Kumaresan, Rosulek and Trieu, "Efficient Batched Oblivious PRF with Applications to
Private Set Intersection" (CCS 2016). It is OT extension with a pseudorandom code C: for her item x
Alice has a row t, and Bob has q = t ^ (C(x) & s), for a secret s. The value at y is the hash of
q ^ (C(y) & s), which for y other than x depends on at least 128 bits of s.
"""

from hashlib import blake2s
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Message, Party, Simulator, Tape, functionality
from hushfit.protocols.blocks import ot
from hushfit.protocols.blocks.chunks import chunks
from hushfit.protocols.blocks.ring import WORD64, Shape, Words
from hushfit.protocols.crypto.aes import SALT_BYTES, Blocks, Pi, Salt
from hushfit.protocols.crypto.softspoken import transpose

Values = NDArray[np.uint8]  # VALUE_BYTES along the last axis

CODE_WORDS = 7  # 448 bits, the paper's width for up to 2^24 evaluations
COLUMNS = 64 * CODE_WORDS
VALUE_BYTES = 32


class Queries(NamedTuple):
    items: Blocks
    bins: NDArray[np.intp]  # (choices, items), with no item twice in a bin


class CodeKey(Message, frozen=True):
    salt: Salt


class MaskedCodes(Message, frozen=True):
    rows: NDArray[np.uint64]


@functionality
def batch_oprf(tape: Tape, items: Blocks, queries: Queries, bins: int) -> tuple[Values, Values]:
    """Alice gets each bin's function at her item for that bin, and Bob gets it at his queries."""
    hers, his = _noise(tape, (bins,)), _noise(tape, queries.bins.shape)
    same = (items[queries.bins] == queries.items).all(axis=-1, keepdims=True)
    return hers, np.where(same, hers[queries.bins], his)


def _noise(tape: Tape, shape: Shape) -> Values:
    return tape.words((*shape, VALUE_BYTES), np.uint8)


@batch_oprf.alice
async def ask(me: Party, items: Blocks, bins: int) -> Values:
    salt = me.tape.words(SALT_BYTES, np.uint8)
    await me.send(CodeKey(salt))

    async def step(me: Party, part: slice) -> Values:
        pads = await ot.offer(me, None, _shape(part), WORD64)
        own, other = await me.compute(lambda: [rows_of(side, part) for side in pads])
        await me.send(MaskedCodes(np.asarray(own ^ other ^ _codes(items[part], salt))))
        return await me.compute(_hash, own, np.arange(part.start, part.stop))

    return np.concatenate(await me.each(step, _parts(bins)))


@batch_oprf.bob
async def provide(me: Party, queries: Queries, bins: int) -> Values:
    choices = me.tape.bits(COLUMNS)
    [secret] = rows_of(-choices[None].astype(np.uint64), slice(0, 1))

    async def step(me: Party, part: slice) -> Words:
        rows = rows_of(await ot.choose(me, choices, _shape(part), WORD64), part)
        masked = await me.recv(MaskedCodes, rows=(np.uint64, rows.shape))
        return np.asarray(rows ^ (masked.rows & secret))

    keys = np.concatenate(await me.each(step, _parts(bins)))
    salt = (await me.recv(CodeKey, salt=(np.uint8, (SALT_BYTES,)))).salt

    def evaluate() -> Values:
        values = np.empty((*queries.bins.shape, VALUE_BYTES), np.uint8)
        for part in _parts(len(queries.items)):
            codes = _codes(queries.items[part], salt) & secret
            for own, into in zip(queries.bins[:, part], values[:, part], strict=True):
                into[:] = _hash(keys.take(own, axis=0) ^ codes, own)
        return values

    return await me.compute(evaluate)


def _parts(count: int) -> list[slice]:
    """Of about 16,000 rows, so that a part's matrix stays in cache."""
    return chunks(count, 64)


def _shape(part: slice) -> Shape:
    """Each OT carries one bit for each of these bins."""
    return -(-(part.stop - part.start) // 64), COLUMNS


def rows_of(pads: Words, part: slice) -> Words:
    return transpose(pads.T.copy())[: part.stop - part.start]


def _codes(items: Blocks, salt: Salt) -> Words:
    blocks = [Pi(salt, f"code {place}")(items) for place in range((CODE_WORDS + 1) // 2)]
    return np.concatenate(blocks, axis=1)[:, :CODE_WORDS]


def _hash(rows: Words, bins: NDArray[np.intp]) -> Values:
    inputs = np.column_stack([rows, bins.astype(np.uint64)]).view(f"V{8 * (CODE_WORDS + 1)}")
    digests = map(blake2s.digest, map(blake2s, inputs.ravel().tolist()))
    return np.fromiter(digests, f"V{VALUE_BYTES}").view(np.uint8).reshape(-1, VALUE_BYTES)


@batch_oprf.simulator_for_alice
async def fake_provider(sim: Simulator, items: Blocks, values: Values, bins: int) -> None:
    await sim.recv(CodeKey)
    await sim.each(lambda sim, _: sim.recv(MaskedCodes), _parts(bins))


@batch_oprf.simulator_for_bob
async def fake_asker(sim: Simulator, queries: Queries, values: Values, bins: int) -> None:
    """Each column is masked by the pad that Bob did not choose."""

    async def step(sim: Simulator, part: slice) -> None:
        await sim.send(MaskedCodes(sim.tape.words((part.stop - part.start, CODE_WORDS), np.uint64)))

    await sim.send(CodeKey(sim.tape.words(SALT_BYTES, np.uint8)))
    await sim.each(step, _parts(bins))


batch_oprf.blind_for_alice(lambda tape, items, bins: _noise(tape, (bins,)))
batch_oprf.blind_for_bob(lambda tape, queries, bins: _noise(tape, queries.bins.shape))
