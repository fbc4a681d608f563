"""Splines on awkward columns, through the whole fit."""

import numpy as np
import pandas as pd
import pytest
from rows.sites import ideal_fit

from hushfit.protocols.disclosure.rules import Rules

rng = np.random.default_rng(3)


def noisy(x, curve):
    return pd.DataFrame({"x": x, "y": curve(x) + rng.normal(0, 0.3, len(x))})


def test_a_smooth_bends_among_a_tenth_of_the_rows():
    frame = noisy(rng.uniform(0, 12, 2000) * (rng.random(2000) < 0.1), np.sin)
    at = np.array([0, 1.5, 4.7, 8])
    found = ideal_fit("y ~ s(x)", frame, rules=Rules()).predict({"x": at}).values
    assert found == pytest.approx(np.sin(at), abs=0.25)


@pytest.mark.parametrize("term", ["bs(x, df=5)", "ns(x, df=5)", "s(x, k=6)"])
def test_a_far_row_does_not_stop_a_spline_and_the_result_says_what_it_cost(term):
    frame = noisy(rng.lognormal(size=600), np.log)
    frame.loc[0, "x"] = 9999
    found = ideal_fit(f"y ~ {term}", frame, rules=Rules())
    assert any("held level" in warning for warning in found.warnings)
    assert len(found.coefficients) == 6 and found.r_squared > 0.8


def test_a_natural_spline_goes_straight_before_it_is_held_level():
    frame = noisy(np.r_[rng.normal(size=149), 6.5], lambda x: 3 * x)
    found = ideal_fit("y ~ ns(x, df=5)", frame, rules=Rules())
    assert not any("held level" in warning for warning in found.warnings)
    assert found.model.design.encodings["ns(x, df=5)"].knots[-1] < 3
