import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import chunks_of, real_and_ideal

from hushfit.protocols.blocks.decomposition import decomposition
from hushfit.protocols.blocks.logarithm import ERROR, POINT, logarithm, logarithms
from hushfit.protocols.blocks.ring import BIT, WORD64, Ring
from hushfit.protocols.residual.fixed_point import SPREAD_BITS
from hushfit.protocols.residual.levels import FARTHEST, PLACES, least_sum
from hushfit.protocols.residual.neighbours import LANES, neighbour_sums
from hushfit.sim.runner import seeded_tape

tapes = st.builds(seeded_tape, st.integers(0, 2**32))
few = settings(max_examples=10)


def of_every_size(tape, bits):
    powers = [1 << place for place in range(bits - 1)]
    sizes = [x for power in powers for x in (power - 1, power, power + tape.below(power))]
    return [*sizes, *(~size for size in sizes)]


@few
@given(tapes, st.integers(2, 64), st.data())
def test_decomposition_equals_its_ideal(tape, high, data):
    low = data.draw(st.integers(0, high - 1))
    shares = WORD64.share(tape, of_every_size(tape, 64))
    real, ideal = real_and_ideal(decomposition, *shares, low, high)
    np.testing.assert_array_equal(real[0] ^ real[1], ideal[0] ^ ideal[1])


@few
@given(tapes, st.integers(8, 43))
def test_the_logarithm_equals_its_ideal(tape, bits):
    with chunks_of(20_000):
        outputs = real_and_ideal(
            logarithm, *WORD64.share(tape, of_every_size(tape, bits)), Ring(bits)
        )
    real, ideal = ((a.signs ^ b.signs, a.sizes + b.sizes) for a, b in outputs)
    np.testing.assert_equal(real, ideal)


def test_logarithms_are_as_close_as_declared():
    sizes = np.r_[2:5000, np.random.default_rng(0).integers(1 << 36, 1 << 37, 500_000)]
    for sign in 1, -1:
        assert abs(np.ldexp(logarithms(sign * sizes), -POINT) - np.log2(sizes)).max() < ERROR


def test_all_errors_together_move_a_circle_by_less_than_the_manual_says():
    for d in range(1, FARTHEST + 1):
        exact = math.ldexp(2 * (math.log2(d) + SPREAD_BITS + 1), PLACES)
        # Cutting two levels loses from 0 to 2 units.
        cut = max(least_sum(d) + 1 - exact, exact - least_sum(d)) / 2**PLACES
        assert 2 * 2.0**-SPREAD_BITS + (3 * ERROR + cut) * math.log(2) * d / 2 < 1e-5
        assert abs(exact - round(exact)) > 1e-4 or d & (d - 1) == 0  # so all machines agree


@few
@given(tapes, st.integers(1, 6), st.integers(1, 70))
def test_neighbour_sums_equal_their_ideal(tape, width, n):
    constants = [tape.integer(width) for _ in range(LANES)]
    shares = BIT.share(tape, tape.bits((width + 1, n)))
    real, ideal = real_and_ideal(neighbour_sums, *shares, constants)
    np.testing.assert_array_equal(real[0] ^ real[1], ideal[0] ^ ideal[1])
