"""The first look at a fit, against its ideal."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import real_and_ideal

from hushfit.protocols.blocks.long_product import share_longs
from hushfit.protocols.columns.rough_look import rough_look
from hushfit.sim.catalog.unused import POINT, RING, fit_on_shares
from hushfit.sim.runner import seeded_tape


def assert_alike(inputs, sizes):
    for real, ideal in zip(*real_and_ideal(rough_look, *inputs, sizes), strict=True):
        assert (real.deviance, real.level) == (ideal.deviance, ideal.level)
        assert real.weights.tolist() == ideal.weights.tolist()


@given(st.integers(0, 2), st.integers(1, 3), st.booleans(), st.integers(0, 2**32))
def test_the_look_is_the_ideals(roots, rest, has_level, seed):
    inputs, [sizes] = fit_on_shares(roots, rest, has_level)(seeded_tape(seed), 2)
    assert_alike(inputs, sizes)


@pytest.mark.parametrize("deviance", [0, -1.3])
def test_noise_may_leave_no_deviance(deviance):
    inputs, [sizes] = fit_on_shares(1, 1, True)(tape := seeded_tape(0), 2)
    shares = share_longs(tape, np.array(int(deviance * 2**POINT)), RING)
    pairs = zip(inputs, shares, strict=True)
    assert_alike([own._replace(shares=[x, *own.shares[1:]]) for own, x in pairs], sizes)
