"""Splines on awkward columns, through the whole fit."""

import numpy as np
import pandas as pd
import pytest
from rows.sites import ideal_fit

from hushfit.protocols.disclosure.rules import Rules


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def noisy(x, curve):
    return pd.DataFrame({"x": x, "y": curve(x) + np.random.default_rng(9).normal(0, 0.3, len(x))})


def test_a_smooth_bends_among_a_tenth_of_the_rows(rng):
    frame = noisy(rng.uniform(0, 12, 2000) * (rng.random(2000) < 0.1), np.sin)
    at = np.array([0, 1.5, 4.7, 8])
    found = ideal_fit("y ~ s(x)", frame, rules=Rules()).predict({"x": at}).values
    assert found == pytest.approx(np.sin(at), abs=0.25)


@pytest.mark.parametrize("term", ["bs(x, df=5)", "ns(x, df=5)", "s(x, k=6)"])
def test_a_far_row_does_not_stop_a_spline_and_the_result_says_what_it_cost(term, rng):
    frame = noisy(rng.lognormal(size=600), np.log)
    frame.loc[0, "x"] = 9999
    found = ideal_fit(f"y ~ {term}", frame, rules=Rules())
    assert any("held level" in warning for warning in found.warnings)
    assert len(found.coefficients) == 6 and found.r_squared > 0.8


def test_a_natural_spline_goes_straight_before_it_is_held_level(rng):
    frame = noisy(np.r_[rng.normal(size=149), 6.5], lambda x: 3 * x)
    found = ideal_fit("y ~ ns(x, df=5)", frame, rules=Rules())
    assert not any("held level" in warning for warning in found.warnings)
    assert found.model.design.encodings["ns(x, df=5)"].knots[-1] < 3


@pytest.mark.parametrize("side", [1, -1])
def test_a_smooth_goes_straight_to_a_far_row_before_it_is_held_level(side):
    x = side * np.r_[np.random.default_rng(1).gamma(4, size=119), 25]
    found = ideal_fit("y ~ s(x)", noisy(x, lambda x: x), rules=Rules())
    assert found.predict({"x": x[-1:]}).values == pytest.approx(x[-1:], abs=1.5)


def test_a_smooth_keeps_its_outermost_knots_only_if_they_are_worth_their_noise():
    x = np.random.default_rng(0).lognormal(0, 1, 200)
    line, bend = (
        ideal_fit("y ~ s(x)", noisy(x, curve), rules=Rules()).model
        for curve in (lambda x: x, lambda x: 3 * np.sin(1.5 * x))
    )
    assert line.noise < 0.01 < bend.noise
    assert len(line.knots["x"]) < len(bend.knots["x"])
    assert ideal_fit("y ~ s(x)", noisy(x, np.log), rules=Rules(blur=0)).model.noise == 0


@pytest.mark.parametrize(("rows", "seed"), [(200, 1), (2000, 0)])
def test_a_tail_that_the_curve_cannot_follow_is_named(rows, seed):
    x = np.random.default_rng(seed).lognormal(0, 0.8, rows)
    missed, followed = (
        ideal_fit("y ~ s(x)", noisy(x, curve), rules=Rules())
        for curve in (lambda x: 3 * np.sin(1.5 * x), lambda x: 4 * x / (1 + x))
    )
    assert missed.deviance > 1.2 * followed.deviance
    assert str(missed.warnings).count("too stiff at its high end") == 1
    assert "too stiff" not in str(followed.warnings)


def test_waves_finer_than_the_knots_make_a_smooth_grow_or_warn(rng):
    frame = noisy(rng.random(900), lambda x: np.sin(70 * x))
    found = ideal_fit("y ~ s(x)", frame, rules=Rules())
    assert found.deviance < 1.1 * 900 * 0.3**2
    assert "leaves waves" in ideal_fit("y ~ s(x, k=8)", frame, rules=Rules()).warnings[0]


def test_neither_clusters_nor_a_sites_own_curve_pass_for_waves(rng):
    x, shifts = np.repeat(rng.random(60), 15), np.repeat(rng.normal(size=60), 15)
    frame = noisy(x, lambda x: shifts + 3 * x * (np.arange(900) < 240))
    assert "waves" not in str(ideal_fit("y ~ s(x, k=6)", frame, rules=Rules()).warnings)


def test_smooths_with_no_given_k_make_room_for_each_other_in_a_small_table(rng):
    frame = noisy(rng.random(100), lambda x: np.sin(10 * x))
    frame = frame.assign(z=rng.random(100), w=rng.random(100))
    found = ideal_fit("y ~ s(x) + s(z) + s(w)", frame, rules=Rules())
    assert len(found.coefficients) <= 20
    assert "s(z) has k=7" in str(found.warnings) and "too few rows for more" in str(found.warnings)


@pytest.mark.parametrize("placeholders", [[9999], [-999, 9999]])
def test_a_cubic_spline_survives_placeholders(placeholders, rng):
    x = np.r_[rng.uniform(0, 10, 400), np.repeat(placeholders, 20)]
    found = ideal_fit("y ~ truncated_power(x, df=7)", noisy(x, np.sin), rules=Rules())
    at = np.array([1.5, 4.7, 8, *placeholders])
    assert found.predict({"x": at}).values == pytest.approx(np.sin(at), abs=0.3)
    assert len(found.coefficients) == 8 and not any("level" in w for w in found.warnings)


@pytest.mark.parametrize("values", [4, 5, 6])
def test_a_cubic_spline_on_few_values_keeps_the_knots_that_they_bear(values):
    found = ideal_fit("y ~ bs(x, df=6)", noisy(np.arange(240) % values, np.sin))
    assert len(found.coefficients) == values and "too few distinct values" in found.warnings[0]


def test_a_cubic_tail_that_never_settles_is_held_level():
    random = np.random.default_rng(0)
    x = random.lognormal(0, 1.5, 300)
    frame = pd.DataFrame({"x": x, "y": 1 * (random.logistic(size=300) < np.log(x))})
    found = ideal_fit("y ~ bs(x, df=5)", frame, "binomial", Rules())
    assert any("held level" in warning for warning in found.warnings)


def test_a_file_sorted_by_outcome_is_no_pattern_along_a_tied_predictor(rng):
    x = rng.integers(0, 20, 900)
    frame = pd.DataFrame({"x": x, "y": 1 * (rng.logistic(size=900) < x / 10 - 1)})
    frame = pd.concat([frame[site::3].sort_values("y") for site in range(3)])
    assert ideal_fit("y ~ x", frame, "binomial").model.diagnostics.structure_p_value > 0.01


def test_the_noise_on_a_long_tail_does_not_pass_for_separation():
    random = np.random.default_rng(1)
    z = random.normal(size=6000)
    ill = 1 * (random.logistic(size=len(z)) < z / 2 + np.sin(z) - 1)
    frame = pd.DataFrame({"x": np.exp(z), "y": ill})
    risks = ideal_fit("y ~ s(x)", frame, "binomial", Rules()).predict(frame).values
    assert np.mean(abs(risks - 1 / (1 + np.exp(1 - z / 2 - np.sin(z))))) < 0.03
