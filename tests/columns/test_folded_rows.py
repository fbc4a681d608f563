"""Counts whose weights say how many rows each stands for, in either split."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from columns.column_runs import EXACT, fit, linked
from rows.sites import ideal_fit
from scipy import stats

import hushfit
from hushfit.protocols.columns import bins, figures, needs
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


def in_columns(frame, formula="y ~ x + group", family="poisson", rules=EXACT, **options):
    a, b = frame[["x"]], frame.drop(columns="x")
    return fit(formula, a, b, family=family, weights="w", checks=True, rules=rules, **options).model


def in_rows(frame, formula="y ~ x + group", family="poisson", **options):
    return ideal_fit(formula, frame, family, weights="w", **options).model


def pooled(frame, **options):
    return smf.glm("y ~ x + group", frame, family=sm.families.Poisson(), **options).fit()


splits = pytest.mark.parametrize("split", [in_columns, in_rows])


def test_a_folded_table_has_the_dispersion_of_the_unfolded():
    model, whole = in_rows(folded(counts())), pooled(counts())
    wanted = whole.pearson_chi2 / whole.df_resid
    assert model.diagnostics.dispersion == pytest.approx(wanted, rel=1e-3)
    assert verdicts.UNCHECKED not in verdicts.finding(model)
    _, warning = verdicts.warnings(in_rows(folded(counts(shape=2))))
    assert "overdispersed" in warning and "unfold" in warning


@splits
def test_a_folded_table_fails_only_for_a_real_fault(split):
    model = split(folded(counts()))
    assert not verdicts.failed(model)
    assert model.diagnostics.edges is None and model.diagnostics.jarque_bera is None
    assert "x" in [check.along for check in verdicts.failed(split(folded(counts(bend=0.15))))]


def test_a_column_split_tells_no_mean_weight_and_so_no_dispersion():
    frame = counts(600, shape=2).assign(id=[f"P{i}" for i in range(600)], w=[2, 9] * 300)
    a, b = frame[["id", "x"]][::2], frame[["id", "y", "w"]]
    model = fit("y ~ x", a, b, family="poisson", weights="w", id="id").model
    assert model.diagnostics.dispersion is None and model.mean_weight == 1
    assert verdicts.UNCHECKED in verdicts.finding(model)


@splits
@pytest.mark.parametrize("errors", ["model", "robust"])
def test_a_result_says_that_the_dispersion_of_weighted_trials_is_unchecked(split, errors):
    frame, formula = folded(counts(), "hits"), "cbind(hits, 8 - hits) ~ x + group"
    model = split(frame, formula, "binomial", errors=errors)
    assert model.diagnostics.dispersion is None and not verdicts.failed(model)
    assert verdicts.UNCHECKED in verdicts.finding(model)


@splits
@pytest.mark.parametrize(
    ("response", "family", "errors", "is_warned"),
    [
        ("y", "poisson", "model", True),
        ("cbind(hits, 8 - hits)", "binomial", "model", True),
        ("ill", "binomial", "model", True),
        ("y", "poisson", "robust", False),
        ("y", "quasipoisson", "model", False),
        ("share", "binomial", "model", False),
    ],
)
def test_errors_that_take_weights_for_rows_say_so(split, response, family, errors, is_warned):
    frame = counts(400).assign(w=[800, 1200] * 200)
    frame = frame.assign(ill=1 * (frame.hits > 4), share=frame.hits / 8)
    model = split(frame, f"{response} ~ x", family, errors=errors)
    assert any(verdicts.REPEATS in each for each in verdicts.warnings(model)) == is_warned


def test_a_saved_model_keeps_its_warning_and_an_older_one_gains_none(tmp_path):
    path, frame = tmp_path / "model.json", folded(counts(shape=2))
    ideal_fit("y ~ x + group", frame, "poisson", weights="w").save(path)
    assert len(verdicts.warnings(hushfit.load(path).model)) == 2
    document = json.loads(path.read_text())
    del document["models"][0]["repeats_rows"]
    path.write_text(json.dumps(document))
    [warning] = verdicts.warnings(hushfit.load(path).model)
    assert "unfold" not in warning


@pytest.mark.parametrize("errors", ["model", "robust"])
@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "poisson"), ("cbind(hits, 8 - hits)", "binomial"), ("I(hits > 4)", "binomial")],
)
def test_pearsons_statistic_is_opened_only_if_it_is_needed(monkeypatch, response, family, errors):
    opened, open_deviances = [], figures.open_deviances

    async def listen(*args):
        opened.append(await open_deviances(*args))
        return opened[-1]

    monkeypatch.setattr(figures, "open_deviances", listen)
    in_columns(counts(300).assign(w=[1, 2, 3] * 100), f"{response} ~ x", family, {}, errors=errors)
    assert {each.pearson is not None for each in opened} == {errors == "robust"}


@pytest.mark.parametrize(
    ("n", "weigh"), [(400, lambda x: np.exp(-0.8 * x)), (3000, lambda x: 1 + 19 * (x < 0))]
)
def test_uneven_weights_give_a_right_model_no_trend(n, weigh):
    """The heavy rows have rare events, whose residuals are skewed, and they set the estimates."""
    random, alarms = np.random.default_rng(0), 0
    for _ in range(8):
        x = random.normal(size=n)
        frame = pd.DataFrame({"x": x, "y": random.poisson(np.exp(x / 2 - 1)), "w": weigh(x)})
        [trend] = in_columns(frame, "y ~ x", rules={}).diagnostics.trends
        alarms += trend.p_value < 0.05
    assert alarms <= 1


def test_a_surveys_weights_widen_the_bins_of_a_row_split():
    def mean_error(w):
        model = in_rows(counts().assign(w=w), errors="robust")
        return np.mean([each.std_error for each in model.diagnostics.binned_residuals.bins])

    w = np.random.default_rng(1).lognormal(size=4000)
    assert mean_error(w) / mean_error(1.0) == pytest.approx(
        np.mean(w**2) ** 0.5 / w.mean(), rel=0.1
    )


@pytest.mark.parametrize(
    ("unit", "gaps", "within"), [(1e-7, 0, 0.01), (1 / 600, 1, 0.3), (1e4, 1, 0.3)]
)
def test_robust_results_take_no_notice_of_the_weights_unit(unit, gaps, within):
    frame = counts(600).assign(w=[1, 2, 3] * 200)
    frame.loc[: gaps - 1, "x"] = np.nan
    exact = in_columns(frame, "y ~ x", errors="robust")
    found = in_columns(frame.assign(w=unit * frame.w), "y ~ x", rules={}, errors="robust")
    ours, wanted = (np.array([c[2:4] for c in m.coefficients()]).T for m in (found, exact))
    assert abs((ours - wanted) / wanted[1]).max() < within


@pytest.mark.parametrize("unit", [10, 1e4])
def test_heavy_weights_do_not_let_aic_name_an_unused_row(unit):
    frame, misses = counts(200).assign(w=unit * np.linspace(0.5, 1.5, 200)), []
    parts = frame.w * stats.poisson.logpmf(frame.y, frame.y)
    for row in range(4):
        model = in_columns(frame.assign(x=frame.x.drop(row)), "y ~ x", rules={}, errors="robust")
        misses.append(parts.drop(row).sum() - model.saturated_log_likelihood)
    assert np.sqrt(np.mean(np.square(misses))) > parts.std() / 3


def test_the_bins_noise_and_errors_take_no_notice_of_the_weights_unit(monkeypatch):
    """The units are powers of 16 apart, so the shares hold the same numbers."""
    deviations, noisy, errors = [], bins.noisy, []

    async def listen(*args):
        deviations[-1].add(args[-1])
        return await noisy(*args)

    monkeypatch.setattr(bins, "noisy", listen)
    for unit in 16.0**-2, 1, 16.0**3:
        deviations.append(set())
        model = in_columns(counts(1200).assign(w=0.9 * unit), "y ~ x", rules={}, errors="robust")
        errors.append(np.mean([each.std_error for each in model.diagnostics.binned_residuals.bins]))
    assert deviations[0] == deviations[1] == deviations[2] and max(errors) < 1.1 * min(errors)


def test_clusters_hide_no_bend_within_them():
    frame = counts(2000, bend=0.1).assign(ward=np.arange(2000) // 50)
    frame["y"] += 3 * (frame.ward % 2)
    model = ideal_fit("y ~ x", frame, errors="cluster", cluster="ward").model
    assert model.diagnostics.binned_residuals.p_value < 0.01


def test_a_bend_is_found_in_spite_of_the_cap():
    frame = counts(800, bend=0.2).assign(w=lambda f: np.exp(-f.x / 2))
    [trend] = in_columns(frame, rules={}).diagnostics.trends
    assert trend.p_value < 1e-3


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
    effects = frame.w + (frame.w**2).mean() ** 0.5 - frame.w.mean()
    variances = (frame.w * effects).groupby(bins).sum() * (pulls**2).sum() / (frame.w**2).sum()
    wanted = (pulls.groupby(bins).sum() ** 2 / variances).sum()
    [trend] = in_columns(frame).diagnostics.trends
    assert trend.statistic == pytest.approx(wanted, rel=0.02)


def test_the_trends_leave_out_a_row_that_would_show_whether_it_was_used():
    frame = counts(400).assign(w=1 + np.arange(400) % 3)
    frame.loc[7, "y"] = 14
    a, b = linked(frame[["x"]].to_dict("list"), frame[["y", "w"]].to_dict("list"))
    model = fit("y ~ x", a, b, family="poisson", weights="w", checks=True, id="id").model
    assert needs.UNCHECKED in model.warnings and model.diagnostics.trends
