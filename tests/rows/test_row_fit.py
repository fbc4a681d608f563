"""The fit over rows, against statsmodels on the pooled table."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from rows.sites import EXACT, deal, fit, ideal, ideal_fit, table
from scipy import stats
from statsmodels.stats import diagnostic, stattools

import hushfit
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import residuals, site
from hushfit.protocols.statistics.residual_graph import count_standardised_edges, standardise

seeds = st.integers(0, 2**32 - 1)
FAMILIES = {
    "gaussian": ("y", sm.families.Gaussian()),
    "binomial": ("ill", sm.families.Binomial()),
    "poisson": ("visits", sm.families.Poisson()),
}


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=6)
@given(seeds, st.sampled_from(["x*f + z", "bs(x, knots=[3, 6]) + z", "z + f:x - 1"]), st.booleans())
def test_the_fit_agrees_with_statsmodels(family, seed, terms, offset):
    frame, (response, distribution) = table(seed=seed), FAMILIES[family]
    model, logs = f"{response} ~ {terms}", np.log(frame.exposure) * offset
    ours = ideal_fit(model + " + offset(log(exposure))" * offset, frame, family)
    theirs = smf.glm(model, frame, family=distribution, offset=logs).fit(tol=1e-12)
    predicted, expected = ours.predict(frame), theirs.get_prediction(frame, offset=logs)
    np.testing.assert_allclose(predicted.values, expected.predicted_mean, 1e-7, 1e-9)
    np.testing.assert_allclose(predicted.std_errors, expected.se_mean, 1e-5)
    assert ours.coefficients["z"] == pytest.approx(theirs.params["z"])
    assert ours.deviance == pytest.approx(theirs.deviance)
    assert ours.aic == pytest.approx(theirs.aic + 2 * (family == "gaussian"))  # R counts the scale
    if family == "poisson":
        assert ours.diagnostics.dispersion == pytest.approx(theirs.pearson_chi2 / theirs.df_resid)
    if "- 1" not in terms:
        assert ours.model.null_deviance == pytest.approx(theirs.null_deviance)


@settings(max_examples=8)
@given(seeds, st.integers(3, 8), st.booleans())
def test_the_fit_does_not_depend_on_how_rows_are_dealt(seed, sites, smooth):
    frame, model = table(900), f"y ~ {'s(x, k=6)' if smooth else 'bs(x, df=6)'} + z + f"
    one = ideal(model, deal(frame), rules=EXACT).result[0]
    other = ideal(model, deal(frame.sample(frac=1, random_state=seed), sites), rules=EXACT).result[
        0
    ]
    if one.design == other.design:  # the rule may move a boundary knot for one dealing alone
        np.testing.assert_allclose(one.weights, other.weights, 1e-7, 1e-9)
        assert one.diagnostics.breusch_pagan == pytest.approx(other.diagnostics.breusch_pagan)
    assert one.knots == other.knots
    assert one.deviance == pytest.approx(other.deviance, rel=1e-3)


@settings(max_examples=10)
@given(*[st.sampled_from([1e-9, 1, 1e12])] * 2, st.sampled_from([0, 2**30]), st.booleans())
def test_units_offsets_and_near_perfect_fits_cost_no_accuracy(x_unit, y_unit, shift, tight):
    frame = table()
    frame["x"] = (frame.x + shift) - shift
    frame["y"] = 3 * frame.x + frame.y * (1e-8 if tight else 1)
    expected = smf.ols("y ~ x + z", frame).fit()
    ours = ideal_fit("y ~ x + z", frame.assign(x=(frame.x + shift) * x_unit, y=frame.y * y_unit))
    assert ours.coefficients["x"] * x_unit / y_unit == pytest.approx(expected.params["x"])
    if x_unit == 1 or not (shift and tight):  # otherwise the data themselves were rounded
        assert ours.deviance / y_unit**2 == pytest.approx(expected.ssr, rel=1e-6, abs=0)


def test_raw_powers_of_calendar_years_keep_their_digits():
    frame = table().assign(year=lambda f: np.rint(1990 + 3 * f.x))
    ours = ideal_fit("y ~ year + I(year**2) + I(year**3)", frame)
    expected = np.polynomial.Polynomial.fit(frame.year, frame.y, 3)(frame.year)
    np.testing.assert_allclose(ours.predict(frame).values, expected, atol=1e-8)


def test_an_exact_fit_has_no_residuals_to_check():
    result = ideal_fit("y ~ s(x) + z", table().assign(y=lambda f: 0.1 + f.x / 3 - f.z))
    assert (result.deviance, result.diagnostics.edges, result.r_squared) == (0, 0, 1)
    assert "exact" in result.summary()
    assert result.as_json()[0]["aic"] is None


def test_truncated_power_coefficients_are_reported_as_such():
    frame = table()
    ours = ideal_fit("y ~ truncated_power(x, knots=[4])", frame)
    theirs = smf.ols("y ~ x + I(x**2) + I(x**3) + I(np.maximum(x - 4, 0)**3)", frame).fit()
    assert list(ours.coefficients) == ["(Intercept)", "x", "x^2", "x^3", "(x - 4)^3+"]
    np.testing.assert_allclose(list(ours.coefficients.values()), theirs.params)
    np.testing.assert_allclose(list(ours.std_errors.values()), theirs.bse)
    assert ours.model.tests[0].statistic == pytest.approx(theirs.fvalue)


def test_a_weighted_gamma_fit_has_rs_aic_even_if_some_responses_are_next_to_nothing():
    frame = table().assign(cost=np.random.default_rng(1).gamma(0.3, size=400))
    frame.loc[5, "cost"] = 1e-20
    ours = ideal_fit("cost ~ z", frame, "Gamma", link="log", weights="exposure")
    shape, mean = frame.exposure.sum() / ours.deviance, ours.predict(frame).values
    each = stats.gamma.logpdf(frame.cost, shape, scale=mean / shape)
    assert ours.aic == pytest.approx(-2 * frame.exposure @ each + 2 * 3)


@pytest.mark.parametrize("rules", [{}, {"blur": 0}])
def test_a_fit_is_the_same_whether_or_not_a_site_keeps_its_basis(rules, monkeypatch):
    frame = table().assign(z=lambda f: f.z.mask(f.index % 9 == 0))
    options = {"subset": "x > 1", "rules": Rules().changed(rules)}
    kept = ideal_fit("ill ~ s(x) + z + f", frame, "binomial", **options)
    monkeypatch.setattr(site, "ROOM", 0)
    streamed = ideal_fit("ill ~ s(x) + z + f", frame, "binomial", **options)
    assert streamed.coefficients == pytest.approx(kept.coefficients, rel=1e-5)
    assert streamed.diagnostics.edges == kept.diagnostics.edges


@pytest.mark.parametrize("order_by", [None, "rows"])
def test_diagnostics_order_the_rows_within_each_site(order_by, monkeypatch):
    monkeypatch.setattr(site, "LONG_CHUNK", 37)
    monkeypatch.setattr(residuals, "_STRETCH", 11)
    frame = table().assign(x=lambda f: f.x.round(1))
    checks = fit("y ~ f + log(x + 1) + z", frame, order_by=order_by, rules={"blur": 0}).diagnostics
    pooled = smf.ols("y ~ f + np.log(x + 1) + z", frame).fit()
    frame = frame.assign(r=pooled.resid, scaled=standardise(pooled.resid))
    parts = [p if order_by else p.sort_values("x", kind="stable") for p in deal(frame).values()]
    lag = pd.concat([part.r.shift(fill_value=0) for part in parts]).sort_index()

    assert checks.jarque_bera == pytest.approx(stattools.jarque_bera(pooled.resid)[0])
    pagan = diagnostic.het_breuschpagan(pooled.resid, pooled.model.exog)
    assert (checks.breusch_pagan, checks.breusch_pagan_p_value) == pytest.approx(pagan[:2])
    godfrey = sm.OLS(pooled.resid, np.c_[pooled.model.exog, lag]).fit().rsquared * len(frame)
    assert checks.breusch_godfrey == pytest.approx(godfrey)
    steps = sum((part.r.diff() ** 2).sum() for part in parts)
    assert checks.durbin_watson == pytest.approx(steps / pooled.ssr)
    assert checks.edges == sum(count_standardised_edges(p.scaled.to_numpy()) for p in parts)
    for each in checks.binned_residuals.bins:  # they carry a person's noise even with blur=0
        rows = frame[
            np.log(frame.x + 1).between(each.low or -1, each.high or 99, inclusive="right")
        ]
        assert each.rows == pytest.approx(len(rows), abs=5)
        assert each.mean_residual == pytest.approx(rows.r.mean(), abs=each.std_error)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("smoothing", ["reml", "gcv"])
def test_a_smooth_finds_the_curve_and_flattens_noise(family, smoothing):
    frame = table(2000, seed=4).assign(noise=np.random.default_rng(5).random(2000))
    model = f"{FAMILIES[family][0]} ~ s(x) + s(noise) + z + f"
    model += " + offset(log(exposure))" * (family == "poisson")
    result = ideal_fit(model, frame, family, smoothing=smoothing)
    curved, noise = result.model.tests[:2]
    assert curved.edf > 6 and curved.p_value < 1e-9
    assert noise.edf < 4 and noise.p_value > 0.01
    curve = result.curves(level=0.999)[0]
    truth = np.sin(curve.x) - np.sin(frame.x).mean()
    assert ((curve.lower < truth) & (truth < curve.upper)).mean() > 0.95
    assert (curve.upper - curve.lower).mean() < 1.2


@pytest.mark.parametrize("form", ["bs", "ns"])
def test_the_number_of_knots_follows_the_curve(form):
    frame = table(2000).assign(y=lambda f: f.y + np.sin(1.5 * f.x) + f.z)
    model = f"y ~ {form}(x, df=auto)*flag + {form}(z, df=auto)"
    assert [len(knots) for knots in ideal_fit(model, frame).knots.values()] == [7, 0]


def test_levels_may_differ_by_site_and_a_binomial_response_may_be_text():
    frame = table(600).sort_values("f", ascending=False)
    frame["answer"] = np.where(frame.ill, "yes", "no")
    parts = {"a": frame[:90], "b": frame[90:300][::-1], "c": frame[300:]}
    result = hushfit.fit(
        "answer ~ f + C(flag)", parts, split="rows", family="binomial", rules={"blur": 0}
    )
    expected = smf.logit("ill ~ f + flag", frame).fit(disp=False)
    assert list(result.coefficients) == ["(Intercept)", "f[b]", "f[c]", "C(flag)[1]"]
    np.testing.assert_allclose(list(result.coefficients.values()), expected.params)


def test_a_level_is_the_same_however_a_site_s_program_spelled_it():
    parts = deal(table().replace({"f": {"a": "café bar"}}))
    parts["site1"] = parts["site1"].replace({"f": {"café bar": "cafe\u0301\xa0bar"}})
    assert ideal("y ~ f", parts).unwrap()[0].design.encodings["f"].levels == ("b", "c", "café bar")


def test_models_share_their_rows_and_are_ranked():
    frame = table(900).assign(y=lambda f: f.y + 3 * np.sin(f.x))
    frame.loc[::9, "z"] = np.nan
    result = ideal_fit(["y ~ x", "y ~ s(x) + z"], frame)
    assert [(each.n, each.dropped) for each in result] == [(800, 100)] * 2
    assert result.comparison()["model"].to_list() == ["y ~ s(x) + z", "y ~ x"]
    assert "pattern along x" in result.comparison()["finding"][1]


def test_rival_models_pass_the_check_across_models():
    models = ["y ~ x + f", "y ~ s(x) + z", "y ~ bs(x, df=5)*f", "y ~ sqrt(x)", "log(y + 9) ~ z"]
    assert len(ideal(models, deal(table())).unwrap()) == len(models)


@pytest.mark.parametrize("term", ["ns(x, df=3)", "s(x)"])
def test_a_natural_spline_is_still_a_curve_in_a_small_table(term):
    frame = table(60).assign(y=lambda f: f.y + (f.x - 5) ** 2).sort_values("x")
    models = ideal(f"y ~ {term}", {f"site{i}": frame[i::3] for i in range(3)}).unwrap()
    result = hushfit.FitResult(tuple(models), "rows", ("a", "b", "c"))
    assert result.edf > 3.5 and result.r_squared > 0.95
    (curve,) = result.curves()
    assert -2 < curve.x[0] < 2 and 8 < curve.x[-1] < 12


def test_automatic_knots_cope_with_a_column_that_is_mostly_zero():
    frame = table(900).assign(x=lambda f: np.maximum(f.x - 6, 0))
    cubic = smf.ols("y ~ x + I(x**2) + I(x**3)", frame).fit()
    assert ideal_fit("y ~ bs(x, df=6)", frame).deviance < cubic.ssr


@pytest.mark.parametrize(("term", "values"), [("ns(x, df=2)", 3), ("s(x)", 7)])
def test_a_natural_spline_may_have_a_knot_for_each_value(term, values):
    frame = table(600).assign(x=np.arange(600) % values, y=lambda f: f.y + 50 * (f.x % 2))
    expected = smf.ols("y ~ C(x)", frame).fit().ssr
    assert ideal_fit(f"y ~ {term}", frame).deviance == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("digits", [1, 15])
def test_a_site_holds_three_numbers_a_row(digits, monkeypatch):
    def measured(*arguments):
        tracemalloc.start()
        found = scan(*arguments)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return found

    def only_the_first(fitted, *rest):
        is_large = fitted.objective.sample.site.inspection.rows > 1000
        return (measured if is_large else scan)(fitted, *rest)

    scan, peaks = residuals._scan, []
    monkeypatch.setattr(residuals, "_scan", only_the_first)
    for rows in 500_000, 900_000:
        x, y = np.random.default_rng(0).random((2, rows))
        frame = pd.DataFrame({"x": x.round(digits), "y": y})
        ideal("y ~ x", {"a": frame[200:], "b": frame[:100], "c": frame[100:200]}).unwrap()
    assert (peaks[1] - peaks[0]) / 400_000 < 27


def test_a_dask_frame_is_read_on_its_cluster():
    dataframe, distributed = map(pytest.importorskip, ["dask.dataframe", "distributed"])
    frame, model = table(), "y ~ s(x) + f*flag"
    parts = {name: dataframe.from_pandas(part, npartitions=2) for name, part in deal(frame).items()}
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, cluster.get_client():
        result = hushfit.fit(model, parts, split="rows", seed=0, rules={"blur": 0})
    expected = fit(model, frame, rules={"blur": 0})
    assert result.coefficients == pytest.approx(expected.coefficients)
    assert result.diagnostics.breusch_godfrey == pytest.approx(expected.diagnostics.breusch_godfrey)
