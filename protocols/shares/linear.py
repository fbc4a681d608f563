"""Positive definite matrices in shares. Each function also takes a stack of them.

`smallest` is a promise about the least eigenvalue, from which the results' bounds follow.
"""

import math
from functools import partial

import numpy as np

from hushfit.protocols.shares.functions import inverse_root
from hushfit.protocols.shares.products import matrix
from hushfit.protocols.shares.shared import Shared, concatenate, stack

BLOCK = 24
"""So many columns take off the earlier ones' part together, in one product."""


async def cholesky(gram: Shared, smallest: float) -> Shared:
    """The lower triangular L with LL' = G."""
    factors = await _factorise(gram, smallest)
    return factors[..., : gram.shape[-1], :].within(2 * math.sqrt(gram.bound))


async def whitener(gram: Shared, smallest: float, bits: int = 50) -> Shared:
    """The upper triangular W with W'GW = I, so that WW' is the inverse of G.

    Each pivot keeps so many leading bits.
    """
    factors = await _factorise(gram, smallest, bits)
    return factors[..., gram.shape[-1] :, :].within(1 / math.sqrt(smallest))


async def is_singular(whitened: Shared) -> Shared:
    """Whether the promise behind these entries of a `whitener` was broken, as far as it matters.

    The first column with an entry past the bound is still exact, though later ones are noise.
    """
    room = 2.0 ** (whitened.ring - whitened.point - 4)
    entries = whitened.within(min(room, 2.0**24 * whitened.bound**2))
    return await (await (stack([entries, -entries]) > whitened.bound)).any()


async def inverse(gram: Shared, smallest: float) -> Shared:
    root = await whitener(gram, smallest)
    return await root.gram(bound=1 / smallest)


async def solve(gram: Shared, right: Shared, smallest: float) -> Shared:
    """The x with Gx = `right`, which is a vector or a matrix."""
    root, length = await whitener(gram, smallest), right.bound * math.sqrt(gram.shape[-1])
    halfway = await root.T.dot(right, bound=length * root.bound)
    return await root.dot(halfway, bound=length / smallest)


async def _factorise(gram: Shared, smallest: float, bits: int = 50) -> Shared:
    """L above W: Cholesky's steps, a column at a time, applied to I as well as to G."""
    size, point = gram.shape[-1], gram.point
    length, stretch = 2 * math.sqrt(gram.bound), 1 / math.sqrt(smallest)
    entry = max(length, stretch)
    identity = Shared.constant(gram.me, np.broadcast_to(np.eye(size), gram.shape), point=point)
    unscaled = gram.bound + 1 + length * entry * math.sqrt(size)
    work = concatenate([await gram.widen(2 * unscaled / gram.bound), identity], -2)
    columns: list[Shared] = []

    async def less(part: Shared, j: int, done: list[Shared]) -> Shared:
        """Columns from j on, less what the `done` ones explain. Other rows than these stay 0."""
        if not done:
            return part
        earlier = stack(done, -1)
        weights = earlier[..., j : j + part.shape[-1], :].T.within(length)
        rows = earlier[..., j : j + part.shape[-2], :]
        return part - await rows.exact_product(weights, matrix, unscaled, 2 * point)

    for j in range(size):
        if not (within := j % BLOCK):
            block = await less(work[..., j : size + j + BLOCK, j : j + BLOCK], j, columns)
        column = block[..., within : within + size + 1, within, None].within(unscaled)
        column = (await less(column, j, columns[j - within :]))[..., 0]
        column = await _over_root_of_first(column.within(unscaled), gram, smallest, bits)
        margins = [(0, 0)] * (len(column.shape) - 1) + [(j, size - j - 1)]
        columns.append(column.rearranged(partial(np.pad, pad_width=margins)).within(entry))
    return stack(columns, -1) if columns else work


async def _over_root_of_first(column: Shared, gram: Shared, smallest: float, bits: int) -> Shared:
    """Rounded only at the end. The circuit for the root runs while room is made for the product."""
    pivot, room = column[..., :1].within(gram.bound + 1), 2.0 ** (gram.point + 10) / smallest**0.5
    root, wide = await column.me.together(
        lambda me: inverse_root(pivot.on(me), smallest / 4, gram.point, bits),
        lambda me: column.on(me).widen(room),
    )
    return await wide.on(column.me).times(root, point=gram.point)
