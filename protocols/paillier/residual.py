"""The residual analysis ρ: Algorithm 7.5.1 and Theorem 7.1.

α gives Alice the encrypted residuals. For each pair of rows, Π gives E(r_i·r_j), and λ tests

    (j - i)² · bar < r_i · r_j,    where bar = SSE / 4(n - 1),

which says that the paper's two circles overlap. Alice adds up the encrypted answers, and Bob opens
the sum. Where the paper rounds its inputs up to integers, these come from `normalisation`.

Π and λ leave their outputs stale here. These reach Bob only inside a ciphertext that is refreshed
as it is sent, so every message is distributed just as if they had been fresh.
"""

from typing import NamedTuple

import numpy as np

from hushfit.actors import Message, Party, Simulator, functionality
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.rescaling import rescale
from hushfit.protocols.blocks.ring import WORD32, WORD64, Ring, Words
from hushfit.protocols.crypto.paillier import Encrypted, KeySize, PrivateKey
from hushfit.protocols.paillier import wire
from hushfit.protocols.paillier.adapter import adapter, encrypt_observations, subtract_predictions
from hushfit.protocols.paillier.compare import help_compare, less_than
from hushfit.protocols.paillier.pairs import Block, Pairs
from hushfit.protocols.paillier.product import help_multiply, multiply
from hushfit.protocols.residual.band import join
from hushfit.protocols.residual.fixed_point import Scaled, count_edges
from hushfit.protocols.residual.score import Input

WIDE = Ring(128)


class Options(NamedTuple):
    size: KeySize = KeySize()
    all_pairs: bool = False  # as in the paper; no pair outside the band can be an edge


class EncryptedCount(wire.Ciphertexts, frozen=True):
    """E(N)."""


class Count(Message, frozen=True):
    edges: Words


@functionality
def residual_paillier(a: Input, b: Input, options: Options) -> tuple[int, int]:
    """Both learn the number of edges in the residual graph, plus their noise, and nothing else."""
    edges = count_edges(join(a[0], b[0])) + a[1] + b[1]
    return edges, edges


@residual_paillier.alice
async def analyse(me: Party, given: Input, options: Options) -> int:
    scaled, noise = given
    pairs = _pairs(scaled, options)
    own = await _to_integers(me, scaled)
    encrypted = await subtract_predictions(me, [(1 << WIDE.bits) - x for x in own], options.size)
    residuals, bar, key = encrypted[:-1], encrypted[-1:], encrypted.key
    bars = await _at_each_distance(me, bar, pairs.farthest)

    async def count_block(me: Party, block: Block) -> Encrypted:
        factors = pairs.factors(block)
        products = await multiply(me, residuals[pairs.span(block)], factors)
        gaps = [j - i - 1 for i, j in factors.pairs]
        operands = bars[gaps], products
        edges = await less_than(me, operands, len(gaps), pairs.product_bits, refresh=False)
        return edges.total()

    count = Encrypted.join(key, await me.each(count_block, pairs.blocks())).total()
    await wire.send(me, EncryptedCount, await wire.refreshed(me, count.plus([noise])))
    [edges] = (await me.recv(Count, edges=(np.int64, (1,)))).edges
    return _possible(me, int(edges), pairs)


@residual_paillier.bob
async def help_analyse(me: Party, given: Input, options: Options) -> int:
    scaled, noise = given
    pairs = _pairs(scaled, options)
    own = await _to_integers(me, scaled)
    key = await encrypt_observations(me, own, options.size)

    async def count_block(me: Party, block: Block) -> None:
        factors = pairs.factors(block)
        await help_multiply(me, key, factors)
        await help_compare(me, key, len(factors.pairs), pairs.product_bits, refresh=False)

    await me.each(count_block, pairs.blocks())
    [count] = key.decrypt_signed(await wire.receive(me, EncryptedCount, key.public, 1))
    edges = _possible(me, count + noise, pairs)
    await me.send(Count(np.array([edges], np.int64)))
    return edges


@residual_paillier.simulator_for_alice
async def fake_opening(sim: Simulator, given: Input, edges: int, options: Options) -> None:
    """Theorem 7.1, Alice: α, Π and λ give her only ciphertexts, and then she hears the result."""
    await sim.recv(EncryptedCount)
    await sim.send(Count(np.array([edges], np.int64)))


@residual_paillier.simulator_for_bob
async def fake_count(sim: Simulator, given: Input, edges: int, options: Options) -> None:
    """Theorem 7.1, Bob: outside Π and λ he sees one ciphertext, a fresh E(result)."""
    key: PrivateKey = (await sim.watch(adapter)).output
    await wire.send(sim, EncryptedCount, key.encrypt([edges - given[1]], sim.tape))
    await sim.recv(Count)


def _pairs(scaled: Scaled, options: Options) -> Pairs:
    pairs = Pairs.of(len(scaled.residuals), options.all_pairs)
    if pairs.problem:
        raise Refusal(pairs.problem)
    return pairs


async def _to_integers(me: Party, scaled: Scaled) -> list[int]:
    """This party's input to α: shares of the scaled residuals, in order, and then of the bar.

    Two shares of a value below 2^37 add up to that value plus 2^128, but with chance 2^-91. So
    α's y - f is the value itself if y is Bob's share, and f is 2^128 less Alice's.
    """
    residuals, bar = scaled
    shares = await me.together(
        lambda me: rescale(me, residuals, WORD32, WIDE), lambda me: rescale(me, bar, WORD64, WIDE)
    )
    return [int(share) for share in WIDE.reduce(np.concatenate(shares))]


async def _at_each_distance(me: Party, bar: Encrypted, farthest: int) -> Encrypted:
    """E(d²·bar), for d from 1."""
    bars, squares = bar[[0] * farthest], [d * d for d in range(1, farthest + 1)]
    return await wire.in_pieces(me, bar.key, farthest, lambda part: bars[part].times(squares[part]))


def _possible(me: Party, edges: int, pairs: Pairs) -> int:
    if abs(edges) > 2 * pairs.total:  # noise is far less than the number of pairs
        raise me.blame("a count of far more edges than there are pairs")
    return edges
