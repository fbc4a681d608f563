import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from residual.residuals import columns, edge_bounds
from support import real_and_ideal

from hushfit.protocols.blocks.ring import WORD32, WORD64
from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.band import join
from hushfit.protocols.residual.capping import capping
from hushfit.protocols.residual.fixed_point import Scaled, capped, count_edges, scale
from hushfit.sim.runner import seeded_tape

caps = st.sampled_from([1.5, 4.0, 11.3, 90.0])


@settings(max_examples=25)
@given(columns(st.integers(10, 400)), caps, st.integers(0, 99))
def test_capping_equals_its_ideal(pair, most, seed):
    tape, (residuals, bar) = seeded_tape(seed), scale(*pair)
    shares = map(Scaled, WORD32.share(tape, residuals), WORD64.share(tape, bar))
    outputs = real_and_ideal(capping, *shares, most)
    real, ideal = ((join(a.scaled, b.scaled), a.is_shifted ^ b.is_shifted) for a, b in outputs)
    np.testing.assert_equal(real, ideal)


@given(columns(), caps)
def test_capped_residuals_keep_the_promise_that_the_engines_rely_on(pair, most):
    (r, (bar,)), _ = capped(scale(*pair), most)
    assert int(r @ r) <= 4 * int(bar) * fixed_point.budget(len(r)) and bar < 2**36 + 2**21


def test_residuals_under_the_cap_are_left_as_they_are():
    scaled = scale(np.zeros(300), np.random.default_rng(0).standard_t(5, 300))
    np.testing.assert_equal(capped(scaled, 11), (scaled, False))


def test_four_outliers_of_any_sizes_count_as_at_the_cap():
    y = np.random.default_rng(0).normal(size=270)
    y[:4] = 50, -200, 1000, -3000
    groups = y.reshape(-1, 9)
    centre = np.median(groups.mean(axis=0))
    reach = 8 * np.sqrt(np.median(np.mean((groups - centre) ** 2, axis=0)))
    fewest, most = edge_bounds(0 * y, y.clip(centre - reach, centre + reach), 0.01)
    assert reach < 10 and fewest <= count_edges(capped(scale(0 * y, y), 8)[0]) <= most
