import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushfit.protocols.blocks.digits import DigitRing
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.blocks.summation import secure_sum
from hushfit.sim import run

RING = DigitRing(256)
wholes = st.floats(-(2.0**170), 2.0**170).map(np.rint)


@given(st.lists(st.lists(wholes, min_size=3, max_size=3), min_size=3, max_size=3))
def test_a_sum_of_digits_is_that_of_python_integers(parts):
    inputs = dict(zip("abc", map(RING.from_floats, np.array(parts)), strict=True))
    total = run(secure_sum, inputs, RING, seed=0).outputs["c"]
    exact = [sum(map(int, column)) for column in zip(*parts, strict=True)]
    assert np.array_equal(RING.pack(total), Ring(256).pack(np.array(exact, object)))
    assert RING.to_floats(total) == pytest.approx([*map(float, exact)], rel=3e-16, abs=0)
