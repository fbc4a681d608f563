import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import chunks_of, real_and_ideal, shared_result

from hushfit.actors.messages import decode
from hushfit.protocols.blocks.comparison import comparison
from hushfit.protocols.blocks.lookup import MaskedTables, lookup
from hushfit.protocols.blocks.opening import opening, opening_to_bob
from hushfit.protocols.blocks.products import multiplication
from hushfit.protocols.blocks.rescaling import rescaling
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring
from hushfit.protocols.blocks.selection import bit_conversion, correlated_ot, selection
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

tapes = st.integers(0, 2**32).map(seeded_tape)
rings = st.sampled_from([2, 3, 7, 8, 12, 31, 32, 33, 53, 64, 65, 140]).map(Ring)
sizes = st.integers(0, 24)


def extremes(tape, bits, count):
    """The ends of the signed range and the values round zero, then random ones."""
    half = 1 << (bits - 1)
    noise = [tape.below(2 * half) - half for _ in range(count)]
    return np.array([-half, half - 1, 0, -1, min(1, half - 1), *noise], object)


@given(tapes, rings, sizes)
def test_opening(tape, ring, count):
    values = ring.random(tape, (2, count))
    for outputs in real_and_ideal(opening, *ring.share(tape, values), ring):
        np.testing.assert_array_equal(outputs, [values, values])
    for nothing, opened in real_and_ideal(opening_to_bob, *ring.share(tape, values), ring):
        assert nothing is None
        np.testing.assert_array_equal(opened, values)


@given(tapes, rings, sizes)
def test_correlated_ot(tape, ring, count):
    bits, values = tape.bits(count), ring.random(tape, (3, count))
    result = shared_result(correlated_ot, bits, values, values.shape, ring, ring=ring)
    np.testing.assert_array_equal(result, np.where(bits, ring.signed(values), 0))


@given(tapes, rings, sizes)
def test_selection(tape, ring, count):
    bits, values = tape.bits(count), ring.random(tape, (2, count))
    a, b = zip(BIT.share(tape, bits), ring.share(tape, values), strict=True)
    with chunks_of(20):
        result = shared_result(selection, a, b, ring, ring=ring)
    np.testing.assert_array_equal(result, np.where(bits, ring.signed(values), 0))


@given(tapes, rings, sizes)
def test_bit_conversion(tape, ring, count):
    bits = tape.bits((2, count))
    with chunks_of(20):
        result = shared_result(bit_conversion, *BIT.share(tape, bits), ring, ring=ring)
    np.testing.assert_array_equal(result, bits)


@given(tapes, st.integers(1, 6), sizes)
def test_lookup(tape, width, count):
    index, tables = Ring(width).random(tape, (count,)), tape.words(count, np.uint64)
    result = shared_result(lookup, index, tables, width, ring=BIT)
    assert [-bit for bit in result] == [
        int(t) >> int(i) & 1 for t, i in zip(tables, index, strict=True)
    ]


@pytest.mark.parametrize("width", range(1, 7))
def test_alice_can_unmask_only_her_own_entry(width):
    inputs = {"alice": np.zeros(200, np.uint8), "bob": np.zeros(200, np.uint64)}
    result = run(lookup, inputs, width, views=True)
    view = result.views["alice"]
    [sent] = [p.frame.payload for p in view.incoming() if p.frame.kind == "MaskedTables"]
    pads = view.outputs["lookup/random-ot"].reshape(width, -1)
    opened = decode(sent, MaskedTables).tables ^ np.bitwise_xor.reduce(pads)
    assert [e for e in range(64) if ((opened >> e) & 1 == result.outputs["bob"]).all()] == [0]


@given(tapes, rings, sizes)
@example(seeded_tape(0), Ring(6), 300)
def test_comparison(tape, ring, count):
    values = extremes(tape, ring.bits, count)
    with chunks_of(200):
        result = shared_result(comparison, *ring.share(tape, values), ring, ring=BIT)
    np.testing.assert_array_equal(result != 0, values < 0)


def test_comparison_on_every_pair_of_shares():
    ring = Ring(8)
    a, b = np.indices((256, 256), np.uint8)
    result = shared_result(comparison, a, b, ring, ring=BIT)
    np.testing.assert_array_equal(result != 0, (a + b).view(np.int8) < 0)


@given(tapes, rings, rings, st.integers(0, 140), sizes)
@example(seeded_tape(0), WORD32, WORD64, 0, 9)
@example(seeded_tape(0), WORD64, WORD64, 62, 9)
def test_rescaling(tape, ring, into, shift, count):
    values, shift = extremes(tape, ring.bits - 1, count), shift % (ring.bits - 1)
    result = shared_result(rescaling, *ring.share(tape, values), ring, into, shift, ring=into)
    np.testing.assert_array_equal(result, into.signed(values >> shift))


@given(tapes, rings, rings, sizes)
@example(seeded_tape(0), WORD64, WORD64, 9)
def test_multiplication(tape, one, other, count):
    narrow, ring = sorted([one, other], key=lambda ring: ring.bits)
    x = extremes(tape, narrow.bits - (narrow != ring), count)
    y = ring.random(tape, (3, len(x)))
    a, b = zip(narrow.share(tape, x), ring.share(tape, y), strict=True)
    with chunks_of(2000):
        result = shared_result(multiplication, a, b, narrow, ring, ring=ring)
    np.testing.assert_array_equal(result, ring.signed(x * y.astype(object)))
