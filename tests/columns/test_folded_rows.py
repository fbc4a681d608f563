"""Counts whose weights say how many rows each stands for, in either split."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from columns.column_runs import EXACT, fit
from rows.sites import ideal_fit

from hushfit.results import verdicts


def counts(n=4000, bend=0.0, shape=1e9):
    random = np.random.default_rng(0)
    x, group = random.normal(size=n).round(1), random.choice(list("abc"), n)
    means = np.exp(0.5 + 0.3 * x + bend * x**2) * random.gamma(shape, 1 / shape, n)
    hits = random.binomial(8, 1 / (1 + np.exp(-x / 2)))
    return pd.DataFrame({"x": x, "group": group, "y": random.poisson(means), "hits": hits})


def folded(frame, response="y"):
    cells = frame.groupby(["x", "group", response]).size().rename("w").reset_index()
    return cells.sample(frac=1, random_state=0)


def in_columns(frame, formula="y ~ x + group", family="poisson"):
    a, b = frame[["x"]], frame.drop(columns="x")
    return fit(formula, a, b, family=family, weights="w", checks=True, rules=EXACT).model


def in_rows(frame, formula="y ~ x + group", family="poisson"):
    return ideal_fit(formula, frame, family, weights="w").model


def pooled(frame, **options):
    return smf.glm("y ~ x + group", frame, family=sm.families.Poisson(), **options).fit()


splits = pytest.mark.parametrize("split", [in_columns, in_rows])


@splits
def test_a_folded_table_has_the_dispersion_of_the_unfolded(split):
    model, whole = split(folded(counts())), pooled(counts())
    wanted = whole.pearson_chi2 / whole.df_resid
    assert model.diagnostics.dispersion == pytest.approx(wanted, rel=0.035)
    assert not verdicts.failed(model) and not verdicts.warnings(model)
    assert model.diagnostics.edges is None and model.diagnostics.jarque_bera is None


@splits
def test_real_faults_are_still_found(split):
    [warning] = verdicts.warnings(split(folded(counts(shape=2))))
    assert "overdispersed" in warning and "unfold" in warning
    assert "x" in [check.along for check in verdicts.failed(split(folded(counts(bend=0.15))))]


@splits
def test_folded_trials_get_no_verdict_on_their_dispersion(split):
    model = split(folded(counts(), "hits"), "cbind(hits, 8 - hits) ~ x + group", "binomial")
    assert model.diagnostics.dispersion is None and not verdicts.failed(model)


@splits
def test_a_quasi_family_keeps_the_dispersion_of_r(split):
    frame = folded(counts())
    theirs = pooled(frame, var_weights=frame.w)
    ours = split(frame, family="quasipoisson").diagnostics.dispersion
    assert ours == pytest.approx(theirs.pearson_chi2 / (len(frame) - 4), rel=1e-4)


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_a_trend_allows_for_unequal_weights_in_any_unit(unit):
    frame = counts(800, bend=0.1).assign(x=lambda f: f.x + np.arange(800) * 1e-6)
    frame["w"] = unit * np.exp(frame.x / 2)
    means = pooled(frame, var_weights=frame.w).mu
    pulls, bins = frame.w * (frame.y - means) / np.sqrt(means), (frame.x.rank() - 1) // 100
    variances = (frame.w**2).groupby(bins).sum() * (pulls**2).sum() / (frame.w**2).sum()
    wanted = (pulls.groupby(bins).sum() ** 2 / variances).sum()
    [trend] = in_columns(frame).diagnostics.trends
    assert trend.statistic == pytest.approx(wanted, rel=0.02)
