import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import real_and_ideal

from hushfit.protocols.blocks import tiles
from hushfit.protocols.blocks.encrypted_product import encrypted_product, packing
from hushfit.protocols.blocks.floats import float_opening
from hushfit.protocols.blocks.long_product import join_longs
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.crypto import arithmetic, longs, rlwe
from hushfit.protocols.crypto.circuits import constant
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape


def number(bits):
    return sum(int(bit) << place for place, bit in enumerate(bits))


def factors(dimensions, bits, ring, seed=0):
    tape, (rows, inner, columns) = seeded_tape(seed), dimensions
    y = Ring(bits).signed(Ring(bits).random(tape, (inner, columns)).astype(object) | 0)
    y[0, 0], y[-1, -1] = -(1 << bits - 1), (1 << bits - 1) - 1
    return ring.random(tape, (rows, inner)), y.astype(np.int64) if bits <= 64 else y


@given(st.integers(1, 2**40 - 1), st.data())
def test_quotients_and_roots_are_exact(y, data):
    x = data.draw(st.integers(0, 2 * y - 1))
    assert number(arithmetic.divide(constant(x, 41), constant(y, 40), 50)) == (x << 50) // y
    root, remainder = map(number, arithmetic.root_and_remainder(constant(y, 40)))
    assert (root, remainder) == (math.isqrt(y), y - root**2)


@settings(max_examples=8)
@given(
    st.tuples(st.integers(1, 12), st.integers(1, 900), st.integers(1, 12)),
    st.sampled_from([(2, 64), (43, 64), (64, 64), (62, 128), (128, 128), (110, 203)]),
)
def test_encrypted_products_are_exact(dimensions, widths):
    bits, ring = widths[0], Ring(widths[1])
    x, y = factors(dimensions, bits, ring)
    words = longs.from_integers(x, ring.bits), longs.from_integers(y, bits)
    real, _ = real_and_ideal(encrypted_product, *words, dimensions, bits, ring.bits)
    expected = ring.signed(x.astype(object) @ y.astype(object))
    np.testing.assert_array_equal(join_longs(*real, ring.bits), expected)


@pytest.mark.parametrize("dimensions", [(2, 9001, 3), (3, 2, 9001), (40, 41, 42)])
def test_products_in_tiles_are_exact(dimensions, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_BYTES", 1 << 20)
    ring = Ring(128)
    x, y = factors(dimensions, 62, ring)
    words = {"alice": longs.from_integers(x, 128), "bob": longs.from_integers(y, 62)}
    done = run(lambda me, own: tiles.tiled_product(me, 0, own, dimensions, 62, 128), words, seed=0)
    expected = ring.signed(x @ y.astype(object))
    np.testing.assert_array_equal(join_longs(*done.outputs.values(), 128), expected)


def test_the_fft_has_room_to_spare_at_the_widest_modulus():
    plan = packing((1, 1, 1), 272, 272)
    assert 16 * plan.limbs <= rlwe.MOST_MODULUS_BITS[plan.degree]
    a = rlwe._spectra(rlwe.uniform(seeded_tape(0), (16 * plan.factor_limbs, plan.degree)))
    extreme = rlwe._spectra(np.full(plan.degree, -(2**15)))
    sums = np.fft.ifft((a * extreme).sum(axis=0)) * rlwe._twist(plan.degree).conj()
    assert abs(sums - np.rint(sums)).max() < 0.02


def test_errors_and_secrets_have_the_standard_distributions():
    tape = seeded_tape(1)
    errors = rlwe.errors(tape, (100_000,))
    assert abs(errors.mean()) < 0.05 and 3.19 < errors.std() < 3.3
    assert np.ptp(np.bincount(rlwe.ternary(tape, (90_000,)) + 1, minlength=3)) < 900


wide = st.integers(0, 126).flatmap(lambda bits: st.integers(-(2**bits), 2**bits))


@settings(max_examples=6)
@given(st.lists(st.tuples(wide, st.integers(-800, 800)), min_size=1, max_size=9))
def test_floats_open_as_the_ideal_says(numbers):
    ring, (x, exponents) = Ring(128), zip(*numbers, strict=True)
    a, b = ring.share(seeded_tape(0), list(x))
    real, ideal = real_and_ideal(
        float_opening, (a, np.array(exponents) + 3), (b, np.full(len(x), -3)), ring
    )
    np.testing.assert_array_equal(real, ideal)
    expected = [math.ldexp(value + (value < 0), exponent) for value, exponent in numbers]
    np.testing.assert_allclose(real[0], expected, rtol=1e-15)
