"""From private columns to shared residuals of a known size, with no scale declared or opened.

Each party encodes against its own exponent. `moments` gives the terms of SSE. One small garbled
circuit aligns them and picks each party's shift. Each party then offers its column at every
possible shift, and the secret one is selected. `fixed_point.scale` is the ideal.

If few rows are paired, their values are first picked into shares, and the same is done on those.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Tape, functionality
from hushfit.protocols.blocks.chunks import in_chunks
from hushfit.protocols.blocks.garbling import run_circuit
from hushfit.protocols.blocks.products import bits_of
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Bits, Ring, Words
from hushfit.protocols.blocks.selection import cross_terms, to_ring
from hushfit.protocols.crypto import circuits as c
from hushfit.protocols.linkage.gathering import in_slots
from hushfit.protocols.linkage.link import Link, on_common_slots
from hushfit.protocols.residual import fixed_point, moments
from hushfit.protocols.residual.fixed_point import (
    DROPPED_BITS,
    ENCODING_BITS,
    RIDGE,
    SPREAD_BITS,
    Encoded,
    Scaled,
)
from hushfit.protocols.shares import Shared, stack
from hushfit.protocols.shares.kernels import from_bits
from hushfit.protocols.statistics.table import Numbers

EXPONENT_BITS = 12
VARIANCE_BITS = 126  # holds 2^(2·ENCODING_BITS + 3 - DROPPED_BITS), with a sign
BAR_BITS = 2 * SPREAD_BITS
SHIFTS = ENCODING_BITS + 1  # any longer shift leaves zero


class Column(NamedTuple):
    """Alice's predictions or Bob's observations."""

    values: Numbers  # for each row of the table
    link: Link


class Normalised(NamedTuple):
    scaled: Scaled  # a residual means nothing unless both columns are present
    overspread: Bits


@functionality
def normalisation(
    tape: Tape, predicted: Column, observed: Column, n: int, gap: int
) -> tuple[Normalised, Normalised]:
    """Shares of the scaled residuals, of the bar of the n rows where both are present, and of
    whether the observations' magnitude there is less than `gap` above the predictions'."""
    a, b = on_common_slots(predicted.link, observed.link)
    columns = a.spread(predicted.values), b.spread(observed.values), a.present & b.present
    residuals, bar = fixed_point.scale(*columns, predicted.link.picks is not None)
    shares = WORD32.share(tape, residuals[: predicted.link.slots])
    scaled = map(Scaled, shares, WORD64.share(tape, bar))
    alice, bob = map(
        Normalised, scaled, BIT.share(tape, [fixed_point.is_overspread(*columns, gap)])
    )
    return alice, bob


@normalisation.both
async def normalise(me: Party, column: Column, n: int, gap: int) -> Normalised:
    link = column.link
    own, picked = Encoded.of(link.spread(column.values)), None
    factor, places = fixed_point.reciprocal(n)
    wide, hidden = Ring(places + VARIANCE_BITS), link.hidden
    if link.picks is None:
        [sums, squares], cross = await me.together(
            lambda me: moments.own_sums(me, own.integers, link.present if hidden else None, wide),
            lambda me: moments.cross_product(me, own.integers, wide),
        )
    else:
        step = partial(in_slots, link=link, own=own.integers, bound=2.0**ENCODING_BITS, point=0)
        picked = stack(await me.each(lambda me, who: step(me, holder=who), (0, 1))).on(me)
        sums, squares, cross = await moments.of_shares(picked, wide)
    energies = (squares + RIDGE * (n - 1) * (np.arange(2) == me.index).astype(object)) * factor
    if hidden:
        terms = bits_of(wide.reduce(energies), wide)
    else:
        terms = bits_of(wide.reduce(energies[me.index, None]), wide)[places:]
    exponent = np.array([own.exponent - fixed_point.LOWEST_EXPONENT])
    cross_bits = bits_of(wide.reduce(-2 * cross * factor), wide)
    bits = np.vstack([bits_of(exponent, Ring(EXPONENT_BITS)), cross_bits, terms.T.reshape(-1, 1)])

    async def scale(me: Party) -> Words:
        outputs = (await run_circuit(me, bits, scale_circuit(places, hidden)))[:, 0]
        shifts, bar_bits = outputs[: 2 * SHIFTS].reshape(2, SHIFTS), outputs[2 * SHIFTS :]
        signed = -own.integers if me.first else own.integers
        residuals, digits = await me.together(
            lambda me: (
                _sum_shifted(me, signed, shifts[me.index], shifts[1 - me.index])
                if picked is None
                else _shifted_difference(picked.on(me), shifts)
            ),
            lambda me: to_ring(me, bar_bits, WORD64),
        )
        bar = (digits << np.arange(BAR_BITS, dtype=np.uint64)).sum(keepdims=True) + me.first
        return np.concatenate([residuals, bar])

    scaled, overspread = await me.together(
        scale,
        lambda me: moments.is_overspread(me, sums, squares, own.exponent, n, hidden, gap),
    )
    return Normalised(Scaled(WORD32.reduce(scaled[:-1]), scaled[-1:]), overspread)


@cache
def scale_circuit(places: int, hidden: bool) -> c.Circuit:
    """Gives Alice's shift and Bob's, both one-hot, and then the bar before it is rounded up.

    Each gives its exponent, its share of the cross term, and then its own term of the variance or,
    if it does not know which rows count, its shares of both parties' terms.
    """
    wide = places + VARIANCE_BITS
    widths = EXPONENT_BITS, wide, *([wide, wide] if hidden else [VARIANCE_BITS])

    def choose_scale(alice: c.Number, bob: c.Number) -> c.Number:
        (alice_exponent, *hers), (bob_exponent, *his) = c.cut(alice, *widths), c.cut(bob, *widths)
        shared = zip(hers, his, strict=True) if hidden else [(hers[0], his[0])]
        cross, *energies = (c.add(a, b)[places:-1] for a, b in shared)
        _, bob_leads = c.subtract(alice_exponent, bob_exponent)
        gap, _ = c.subtract(*c.swap_if(bob_leads, alice_exponent, bob_exponent))
        large, small = c.swap_if(bob_leads, *(energies or (hers[1], his[1])))
        rest = c.add(cross, c.shift_right(small, gap))[:-1]
        variance = c.add(large, c.shift_right(rest, gap, fill=rest[-1]))[:-1]
        bar, empty_pairs = c.normalise(variance, BAR_BITS, unit=2)
        longest = (VARIANCE_BITS + DROPPED_BITS) // 2 - SPREAD_BITS - 1
        shift, _ = c.subtract(c.constant(longest, len(empty_pairs)), empty_pairs)
        longer = c.add(c.widen(shift, len(gap)), gap)
        alice_shift, bob_shift = c.swap_if(bob_leads, c.widen(shift, len(longer)), longer)
        return [*c.one_hot(alice_shift, SHIFTS), *c.one_hot(bob_shift, SHIFTS), *bar]

    return c.Circuit(choose_scale, sum(widths), sum(widths))


async def _sum_shifted(me: Party, integers: Numbers, own_shift: Bits, peer_shift: Bits) -> Words:
    """Shares of the sum of both parties' columns, each at the shift that its shared bits pick."""

    async def step(me: Party, rows: slice) -> Words:
        candidates = fixed_point.shifted(integers[rows, None], np.arange(SHIFTS))
        kept = candidates * own_shift
        terms = kept + await cross_terms(me, peer_shift, candidates - 2 * kept, WORD32)
        return np.asarray(terms.sum(axis=1, dtype=np.uint32))

    return await in_chunks(me, step, len(integers), SHIFTS)


async def _shifted_difference(columns: Shared, shifts: Bits) -> Words:
    """The same of shared columns, where it costs less to round just their difference."""
    me, ring = columns.me, SHIFTS + 8
    powers = Shared(me, await from_bits(me, shifts.T[::-1], ring), ring, ENCODING_BITS, 1)
    signed = powers * np.array([-1, 1])
    return (await signed.dot(columns, point=0, bound=2.0**30)).to_words(WORD32)


normalisation.simulate_by_composition()


@normalisation.blind
def random_shares(tape: Tape, column: Column, n: int, gap: int) -> Normalised:
    scaled = Scaled(WORD32.random(tape, (column.link.slots,)), WORD64.random(tape, (1,)))
    return Normalised(scaled, tape.bits(1))
