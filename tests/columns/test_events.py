"""A Poisson fit of a yes or no, as in a rate of deaths, in either split."""

import numpy as np
import pytest
from columns.column_runs import fit

import hushfit
from hushfit.results import verdicts

RATE = "dead ~ age + bmi + offset(log(years))"


def cohort(bend=0.0, n=900):
    random = np.random.default_rng(0)
    age, bmi = random.uniform(40, 85, n).round(), random.normal(27, 4, n).round(1)
    rates = np.exp(-2.7 + 0.06 * (age - 60) + bend * (bmi - 27) ** 2)
    lives, ends = random.exponential(1 / rates), random.uniform(5, 10, n)
    years = np.minimum(lives, ends).round(2) + 0.01
    ill = random.random(n) < np.exp(-1.2 + 0.02 * (age - 60))
    return {"age": age, "bmi": bmi, "dead": 1 * (lives < ends), "years": years, "ill": 1 * ill}


def in_columns(formula, table, family="poisson"):
    first = {name: column for name, column in table.items() if name != "bmi"}
    return fit(formula, first, {"bmi": table["bmi"]}, family=family, checks=True).model


def in_rows(formula, table, family="poisson"):
    sites = {site: {c: x[i::3] for c, x in table.items()} for i, site in enumerate("abc")}
    return hushfit.fit(formula, sites, split="rows", family=family).model


@pytest.mark.parametrize("split", [in_columns, in_rows])
@pytest.mark.parametrize("formula", [RATE, "ill ~ age + bmi"])
def test_a_right_model_passes_its_checks(split, formula):
    model = split(formula, cohort())
    assert len([check for check in verdicts.checks(model) if check.p_value is not None]) >= 2
    assert not verdicts.failed(model) and model.diagnostics.dispersion is None


@pytest.mark.parametrize("split", [in_columns, in_rows])
@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_a_missing_bend_is_found(split, family):
    failed = verdicts.failed(split(RATE, cohort(bend=0.025), family))
    assert [check.along for check in failed if check.along in ("age", "bmi")] == ["bmi"]


def test_a_trend_compares_observed_with_expected_events():
    table = cohort(bend=0.01, n=800)
    table["bmi"] = table["bmi"] + np.arange(800) * 1e-6
    model = in_columns(RATE, table)
    expected = np.exp(model.design.matrix(table) @ model.weights) * table["years"]
    bins = table["bmi"].argsort().argsort() // 100
    observed, expected = (np.bincount(bins, each) for each in (table["dead"], expected))
    [trend] = [each for each in model.diagnostics.trends if each.column == "bmi"]
    assert trend.statistic == pytest.approx(
        np.sum((observed - expected) ** 2 / (expected + 0.5)), rel=0.01
    )
