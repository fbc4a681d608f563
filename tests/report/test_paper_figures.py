"""Intervals, ratios, covariances, ranks and nested tests, against fits of the pooled rows."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from report.pages import PEOPLE, row_fit
from scipy import stats

POOLED = PEOPLE["x", "z", "sex", "y", "visits", "w0", "w1"].to_dict(as_series=False)


exact_fit = partial(row_fit, exact=True)


def poisson(formula):
    return smf.glm(formula, POOLED, family=sm.families.Poisson()).fit(tol=1e-12)


def test_intervals_and_covariance_are_those_of_the_pooled_fit():
    fit, pooled = exact_fit("y ~ x + z"), smf.ols("y ~ x + z", POOLED).fit()
    [line] = fit.as_json()
    ends = np.array([list(line[key].values()) for key in ("conf_low", "conf_high")]).T
    assert ends == pytest.approx(pooled.conf_int().to_numpy(), rel=1e-5)
    assert fit.covariance() == pytest.approx(pooled.cov_params().to_numpy(), rel=1e-4)
    narrow = fit.coefficient_table(0.9)["conf_low"].to_list()
    assert narrow == pytest.approx(list(pooled.conf_int(0.1)[0]), rel=1e-5)
    assert "ratios" not in line


def test_rate_ratios_and_the_likelihood_ratio_test():
    fit = exact_fit("visits ~ z", "visits ~ z + w0 + w1", family="poisson")
    small, large = poisson("visits ~ z"), poisson("visits ~ z + w0 + w1")
    first, second = fit.as_json()
    assert first["ratios"]["kind"] == "rate ratio" and first["nested_tests"] == []
    low = np.exp(small.conf_int()[0]["z"])
    assert first["ratios"]["conf_low"]["z"] == pytest.approx(low, rel=1e-5)
    [test] = second["nested_tests"]
    p_value = stats.chi2.sf(2 * (large.llf - small.llf), 2)
    assert (test["df"], test["p_value"]) == (2, pytest.approx(p_value, rel=1e-3))
    assert "Rate ratio" in fit.summary() and f"{np.exp(small.params['z']):.4g}" in fit.summary()


def test_only_models_that_contain_each_other_are_tested():
    line, more, other = "y ~ x", "y ~ x + w0", "y ~ z + w0 + w1"
    curve, finer = "y ~ ns(x, df=3) + w0", "y ~ ns(x, df=4) + w0"
    tests = exact_fit(line, more, other, curve, finer, "z ~ x + w0 + w1").nested_tests()
    assert tests["smaller", "larger"].rows() == [(line, more), (more, curve), (more, finer)]
    f, p_value, df = smf.ols(more, POOLED).fit().compare_f_test(smf.ols(line, POOLED).fit())
    assert tests["statistic", "p_value", "df"].row(0) == pytest.approx((f, p_value, df), rel=1e-3)


def test_ranks_are_by_aic_within_each_response_whatever_the_order():
    models = "y ~ z", "z ~ x", "y ~ z + ns(x, df=4)"
    for given in models, models[::-1]:
        fit = exact_fit(*given)
        ranks = {line["model"]: line["rank"] for line in fit.as_json()}
        assert ranks == dict(zip(models, (2, 1, 1), strict=True)) and fit.model.formula == models[2]
    assert "only among those of the same response" in " ".join(fit.summary().split())


def test_a_cox_model_predicts_against_the_mean_row():
    model = "Surv(exp(-y), ill == 'yes') ~ z + w0 + strata(.party)"
    fit = exact_fit(model, family="cox")
    mean = {"z": [PEOPLE["z"].mean(), PEOPLE["z"].mean() + 1], "w0": [PEOPLE["w0"].mean()] * 2}
    ratios = fit.as_json()[0]["ratios"]
    assert ratios["kind"] == "hazard ratio"
    assert fit.predict(mean).values == pytest.approx([1, ratios["estimates"]["z"]], rel=1e-4)
