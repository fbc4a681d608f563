"""Rounded quantiles, and the knots, bins and scales that follow from them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.expressions import Name
from hushfit.protocols.statistics.needs import Knots
from hushfit.protocols.statistics.outline import outline_of, rows_between
from hushfit.protocols.statistics.quantiles import Search, Window

rng = np.random.default_rng(0)
AWKWARD = {
    "log-normal": rng.lognormal(0, 2, 900),
    "mostly zeros": rng.uniform(0, 40, 3000) * (rng.random(3000) < 0.05),
    "a mass at the top": np.minimum(rng.normal(100, 10, 900), 95),
    "a mass in the middle": rng.normal(size=900) * (rng.random(900) < 0.3),
    "years and 9999": np.where(rng.random(900) < 0.3, 9999, rng.integers(2000, 2020, 900)),
    "falling counts": rng.geometric(0.4, 9000).astype(float),
    "their logarithms": np.log(rng.geometric(0.4, 9000)),
    "a large offset": 1e12 + rng.normal(size=900),
    "tiny and negative": -1e-30 * rng.exponential(size=900),
    "three sites of 27": rng.normal(size=81),
}


def need(count, natural=True, **more):
    return Knots(Name("x"), "the spline", count, natural=natural, **more)


def spline_on(x, wanted, rules=None):
    outline = outline_of(np.asarray(x, float), [wanted], rules or Rules())
    return outline.splines[wanted], outline.shortfalls.get(wanted)


def found(x, first, last):
    search = Search([Window(first, last, precision=0)])
    search.run(np.sort(x))
    return search.cells[0].value


@given(
    st.lists(st.floats(-1e300, 1e300).filter(lambda v: not 0 < abs(v) < 1e-300), min_size=1),
    st.data(),
)
def test_a_quantile_lies_within_its_window(values, data):
    first, last = sorted(data.draw(st.integers(1, len(values))) for _ in range(2))
    assert sorted(values)[first - 1] <= found(values, first, last) <= sorted(values)[last - 1]


@pytest.mark.parametrize(
    ("low", "high", "answer"),
    [
        (-3, 7, 0),
        (7.1, 12.9, 10),
        (0.2137, 0.2245, 0.22),
        (-2004.5, -2003.5, -2004),
        (3e8, 4e9, 1e9),
    ],
)
def test_a_quantile_has_no_more_digits_than_its_window_needs(low, high, answer):
    assert found([low, high], 1, 2) == answer


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([30, 81, 900]))
def test_nothing_in_an_outline_is_a_rows_value_or_shows_the_extremes(seed, n):
    x = np.sort(np.random.default_rng(seed).lognormal(size=n))
    outline = outline_of(x, [need(3)], Rules())
    assert not {*outline.extent, *outline.edges, *outline.splines[need(3)].knots} & set(x)
    x[:2], x[-2:] = -1e9, 1e9
    assert outline_of(x, [need(3)], Rules()) == outline


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("natural", [True, False])
def test_a_spline_gets_its_degrees_of_freedom(name, natural):
    x = AWKWARD[name].astype(float)
    spline, shortfall = spline_on(x, need(5, natural))
    assert len(spline.interior_knots) == 5 and not shortfall and spline.is_sound()
    basis = np.c_[np.ones(len(x)), spline.basis(x).T]
    assert np.linalg.matrix_rank(basis / abs(basis).max(axis=0), 1e-7) == basis.shape[1]


@pytest.mark.parametrize("name", AWKWARD)
def test_bins_have_rows_and_the_scale_is_roughly_right(name):
    x = AWKWARD[name].astype(float)
    outline = outline_of(x, [], Rules())
    assert outline.edges and rows_between(np.sort(x), outline.edges).min() >= 10
    assert abs(outline.centre - x.mean()) < x.std() and 1 / 4 < outline.scale / x.std() < 4


def test_knots_for_given_degrees_of_freedom_are_near_rs():
    x = np.sort(AWKWARD["log-normal"])
    ranks = np.searchsorted(x, spline_on(x, need(3))[0].interior_knots)
    assert abs(ranks - [225, 450, 675]).max() <= 3


@pytest.mark.parametrize("values", [[1, 2, 3], [0.13, 0.27, 0.55], [math.e, math.pi, 1e6]])
def test_few_values_give_as_many_knots_as_they_can_bear_and_the_loss_is_told(values):
    """Each quartile falls between two of the values."""
    x = np.repeat(values, [50, 100, 50])
    spline, shortfall = spline_on(x, need(3))
    assert np.linalg.matrix_rank(np.c_[np.ones(200), spline.basis(x).T]) == 3
    assert "1 of the 3 knots" in shortfall and "too few distinct values" in shortfall
    assert not spline_on(x, need(8, penalised=True))[1]


def test_a_small_table_tells_that_it_lacks_rows():
    assert "too few rows" in spline_on(np.arange(30) * math.pi, need(8))[1]
    assert "straight line" in spline_on([0, 1] * 50, need(8, penalised=True))[1]


def test_given_knots_stay_and_automatic_ones_keep_within_a_given_boundary():
    x, knots = AWKWARD["log-normal"], (0.0812345, 0.26, 3.7)
    assert spline_on(x, need(0, given=knots))[0].interior_knots == knots
    within = spline_on(x, need(5, boundary=(0.5, 2.0)))[0]
    assert len(within.knots) == 7 and within.knots[::6] == (0.5, 2.0) and within.is_sound()


def test_without_the_rule_the_boundary_knots_are_rs():
    x = AWKWARD["three sites of 27"]
    knots = spline_on(x, need(1), Rules(interval_rows=0))[0].knots
    assert knots == pytest.approx(np.percentile(x, [0, 50, 100]), abs=1e-3)


def test_a_long_tail_gets_a_knot_of_its_own_or_a_warning():
    x, smooth = np.sort(np.random.default_rng(1).lognormal(0, 1.5, 3000)), need(8, penalised=True)
    spline, shortfall = spline_on(x, smooth)
    assert len(spline.knots) == 10 and spline.interior_knots[-1] > x[-30] and not shortfall
    assert "too stiff at its high end" in spline_on(x[::15], smooth)[1]
    assert not spline_on(np.log(x[::15]), smooth)[1]


@pytest.mark.parametrize("n", [200, 3000])
def test_a_smooth_with_no_given_k_gets_more_knots_in_a_long_tail(n):
    x = np.sort(np.random.default_rng(0).lognormal(0, 1, n))
    knots = spline_on(x, need(8, penalised=True, elastic=True))[0].interior_knots
    assert len(knots) > 8 and rows_between(x, knots).min() >= 4
    assert len(spline_on(np.arange(n), need(8, penalised=True, elastic=True))[0].knots) == 10
