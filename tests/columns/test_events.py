"""A Poisson fit of a yes or no, as in a rate of deaths, in either split."""

import numpy as np
import pytest
from columns.column_runs import EXACT, fit, linked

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


def in_columns(formula, table, family="poisson", **options):
    first = {name: column for name, column in table.items() if name != "bmi"}
    return fit(formula, first, {"bmi": table["bmi"]}, family=family, checks=True, **options).model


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
    model = in_columns(RATE, table, rules=EXACT)
    expected = np.exp(model.design.matrix(table) @ model.weights) * table["years"]
    bins = table["bmi"].argsort().argsort() // 100
    observed, expected = (np.bincount(bins, each) for each in (table["dead"], expected))
    [trend] = [each for each in model.diagnostics.trends if each.column == "bmi"]
    assert trend.statistic == pytest.approx(
        np.sum((observed - expected) ** 2 / (expected + 0.5)), rel=0.01
    )


def test_the_trends_do_not_turn_on_the_unit_of_the_weights():
    table = cohort(n=400)
    weights = np.random.default_rng(0).uniform(0.5, 2, 400)
    found = [
        in_columns(
            RATE, table | {"w": unit * weights}, "quasipoisson", weights="w", rules=EXACT
        ).diagnostics
        for unit in (2.0**-10, 1, 2.0**10)
    ]
    statistics = np.array([[trend.statistic for trend in each.trends] for each in found])
    assert statistics == pytest.approx(statistics[[1, 1, 1]], rel=0.05) and statistics.max() < 20


def test_many_trends_do_not_name_a_lone_unused_row():
    """The response's holder works each out without each row in turn, and takes the best match."""
    named, rows, names = 0, 400, [f"x{i}" for i in range(12)]
    for seed in range(6):
        random = np.random.default_rng(seed)
        x, y = random.normal(size=(12, rows)), 1 * (random.random(rows) < 0.25)
        other = np.where(np.arange(rows) == y.argmax(), np.nan, random.normal(size=rows))
        tables = dict(zip(names, x, strict=True)) | {"y": y}, {"w": other}
        model = fit(f"y ~ {' + '.join(names)} + w", *tables, family="poisson", checks=True).model
        shown = np.sqrt([each.statistic for each in model.diagnostics.trends[:12]])
        means = np.exp(model.weights[0] + model.weights[1:13] @ x)
        misfits = []
        for kept in 1 - np.eye(rows):
            sums = [
                [np.bincount(bins, kept * v) for v in (y - means, means)]
                for bins in x.argsort().argsort() // 50
            ]
            misfits.append(np.var(np.sqrt([np.sum(a**2 / (b + 0.5)) for a, b in sums]) - shown))
        named += np.argmin(misfits) == y.argmax()
    assert named <= 2


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (RATE, {"family": "poisson", "weights": "w", "errors": "robust"}),
        ("ill ~ age + bmi", {"family": "binomial", "weights": "w", "errors": "robust"}),
        ("ill ~ age + bmi", {"family": "quasibinomial"}),
        ("visits ~ age + bmi", {"family": "quasipoisson"}),
    ],
)
def test_a_right_linked_model_with_no_known_distribution_passes_its_checks(formula, options):
    table, random = cohort(n=500), np.random.default_rng(1)
    table["ill"] = 1 * (random.logistic(size=500) < (table["age"] - 70) / 20)
    table |= {"w": random.integers(1, 5, 500), "visits": 2 * random.poisson(0.7, 500)}
    tables = linked(table, {"bmi": table.pop("bmi")})
    model = fit(formula, *tables, id="id", checks=True, **options).model
    assert len(model.diagnostics.trends) >= 2 and not verdicts.failed(model)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_bend_in_a_binomial_fit_is_found_by_its_events(link):
    table = cohort()
    chances = 1 / (1 + np.exp(2.5 - 0.05 * (table["bmi"] - 27) ** 2))
    table["ill"] = 1 * (np.random.default_rng(1).random(900) < chances)
    model = in_columns("ill ~ age + bmi", table, "binomial", link=link)
    age, bmi, _ = model.diagnostics.trends
    assert age.p_value > 0.01 and bmi.p_value < 1e-6 and model.diagnostics.edges
