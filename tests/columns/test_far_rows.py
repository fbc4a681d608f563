"""A row that lies far out must show neither whether it was used nor the partner's value for it."""

import itertools

import numpy as np
import pytest
from columns.column_runs import fit, ideal, normals
from msgspec.structs import astuple

import hushfit
from hushfit.protocols.columns import sum_noise

N = 200
UNUSED = np.arange(N) % 10 == 5


def tables(far, is_used, family="gaussian"):
    x, noise = normals(2, 1, N)
    x[0], eta = far, x.clip(-2, 2) / 2
    y = eta + noise if family == "gaussian" else np.random.default_rng(0).poisson(np.exp(1 + eta))
    y = np.where(UNUSED, np.nan, y)
    y[0] = y[0] if is_used else np.nan
    return {"x": x}, {"y": y}


def variance_at_the_far_row(model, x):
    span = model.design.blocks[1].span
    columns = model.design.matrix({"x": x})[:, span]
    root = (columns[0] - columns.mean(axis=0)) @ np.array(model.covariance_root)[span]
    return root @ root / model.scale


@pytest.mark.parametrize(
    ("term", "far"), [("ns(x, knots=c(-1, 0, 1))", 4.5), ("bs(x, knots=0)", 3.8)]
)
def test_the_errors_of_a_curve_are_the_same_either_way_and_never_too_small(term, far):
    model, both = f"y ~ {term}", [tables(far, is_used) for is_used in (False, True)]
    found = [fit(model, *each).model for each in both]
    shown = [variance_at_the_far_row(each, both[0][0]["x"]) for each in found]
    exact = [variance_at_the_far_row(ideal(model, *each)[0], each[0]["x"]) for each in both]
    assert exact[0] > 2 * exact[1]
    assert shown[1] == pytest.approx(shown[0], rel=0.03) and shown[0] > 0.97 * exact[0]
    assert all("lie far out" in each.warnings[-1] for each in found)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_explained_deviance_agrees_with_those_errors_and_the_estimates_are_rs(family):
    model, given = "y ~ ns(x, knots=c(-1, 0, 1))", tables(4.5, True, family)
    found, (exact,) = fit(model, *given, family=family).model, ideal(model, *given, family=family)

    def beyond_the_errors(model):
        span = model.design.blocks[1].span
        root, weights = np.array(model.covariance_root)[span], np.array(model.weights)[span]
        wald = weights @ np.linalg.solve(root @ root.T, weights)
        return (model.null_deviance - model.deviance) / model.scale - wald

    assert beyond_the_errors(found) == pytest.approx(beyond_the_errors(exact), abs=0.6)
    assert found.null_deviance < exact.null_deviance - found.scale
    for ours, theirs in zip(found.coefficients(), exact.coefficients(), strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, abs=0.01 * theirs.std_error)


@pytest.mark.parametrize("is_used", [False, True])
def test_a_far_row_in_a_line_a_response_or_a_score_is_refused_either_way(is_used):
    a, b = tables(25, is_used)
    for model in "y ~ x", "x ~ y", "y ~ scale(x)":
        with pytest.raises(hushfit.Refusal, match=r"so far out in (scale.)?x"):
            fit(model, a, b)
    with pytest.raises(hushfit.Refusal, match="so far out in 'x'"):
        hushfit.score("y", "x", parties={"b": b, "a": a})


def test_so_is_one_with_most_of_the_time_at_risk():
    a, b = tables(0, False, "poisson")
    a["years"] = np.r_[400, np.exp(normals(1, 2, N - 1)[0])]
    with pytest.raises(hushfit.Refusal, match="far out in the weights or the time at risk"):
        fit("y ~ x + offset(log(years))", a, b, family="poisson")


def test_a_far_row_needs_no_cover_if_every_row_is_used():
    x, y = normals(2, 0, N)
    x[0] = 25
    assert not fit("y ~ x", {"x": x}, {"y": y}).model.warnings


def test_the_units_of_a_polynomial_with_a_far_row_come_from_the_whole_table():
    warnings = fit("y ~ poly(x, 2)", *tables(4, True)).model.warnings
    assert any("all of its holder's rows" in each for each in warnings)


@pytest.mark.parametrize("outlier", [12, 40])
def test_jarque_bera_does_not_measure_an_outlier(outlier):
    """Its residual would give the partner's value for that person."""

    def statistic(size, **rules):
        x, noise = normals(2, 0, N)
        x[0], noise[0] = 0, size
        model = fit("y ~ x", {"x": x}, {"y": x + noise}, rules=rules, checks=True).model
        return model.diagnostics.jarque_bera

    assert statistic(outlier) == pytest.approx(statistic(8), rel=0.02) and statistic(8) > 20
    assert statistic(outlier, blur=0) > 2 * statistic(8, blur=0)


@pytest.mark.parametrize(
    ("options", "figure"),
    [
        ({"family": "poisson"}, lambda model: model.diagnostics.dispersion),
        ({"errors": "robust"}, lambda model: model.coefficients()[1].std_error ** 2),
    ],
)
def test_a_sum_that_one_residual_makes_up_carries_noise_of_its_size(options, figure):
    ratios = []
    for seed in range(4):
        x = normals(1, seed, N)[0]
        y = np.random.default_rng(seed).poisson(np.exp(0.7 + x / 4)) * 1.0
        x[0], y[0] = 1, 30
        found, exact = (
            fit("y ~ x", {"x": x}, {"y": y}, rules=rules, **options).model
            for rules in ({}, {"blur": 0})
        )
        assert "One residual lies so far out" in found.warnings[-1]
        ratios.append(figure(found) / figure(exact))
    assert 0.1 < np.sqrt(np.mean(np.log(ratios) ** 2)) < 1.5


def test_the_warning_of_robust_errors_is_the_same_either_way():
    found = [fit("y ~ x", *tables(5, is_used), errors="robust") for is_used in (False, True)]
    assert found[0].model.warnings == found[1].model.warnings != ()


@pytest.fixture
def sharp_deviances(monkeypatch):
    """Without the noise that keeps another model's null deviance from undoing the omission."""
    monkeypatch.setattr(sum_noise, "LARGEST", 2.0**-20)


@pytest.mark.usefixtures("sharp_deviances")
def test_a_far_count_leaves_the_explained_deviance_of_the_other_rows():
    a, b = tables(7, True, "poisson")
    b["y"][0] = 18
    found = fit("y ~ x", a, b, family="poisson").model
    means = np.exp(found.design.matrix(a) @ found.weights)[1:][~UNUSED[1:]]
    expected = 2 * np.sum(means * np.log(means / means.mean()))
    assert found.null_deviance - found.deviance == pytest.approx(expected, abs=0.3)


def test_no_check_turns_on_the_size_of_an_outlier():
    def statistics(size):
        x, noise = normals(2, 0, N)
        x[0], noise[0] = 0, size
        found = fit("y ~ x", {"x": x}, {"y": x + noise}, checks=True).model.diagnostics
        return [
            found.durbin_watson,
            found.breusch_godfrey,
            *(each[1] for each in map(astuple, found.trends)),
        ]

    assert statistics(40) == pytest.approx(statistics(10), rel=0.02, abs=0.05)


def with_half_used(far, are_used):
    x, y = normals(2, 1, N)
    x[: len(far)], y[N // 2 :] = far, np.nan
    y[: len(far)] = np.where(are_used, y[: len(far)], np.nan)
    return {"x": x}, {"y": y}


def refusals(run, far):
    found = set()
    for are_used in itertools.product((False, True), repeat=len(far)):
        with pytest.raises(hushfit.Refusal) as refusal:
            run(*with_half_used(far, are_used))
        found.add(str(refusal.value))
    return found


@pytest.mark.parametrize(
    ("model", "far"),
    [
        ("y ~ x", [36]),
        ("y ~ x", [20]),
        ("y ~ poly(x, 2)", [7]),
        ("y ~ x", [30, 25]),
        ("y ~ x", [22, 21, 20]),
        ("x ~ y", [30, 25]),
    ],
)
def test_a_refusal_is_the_same_whichever_far_rows_are_used(model, far):
    assert len(refusals(lambda a, b: fit(model, a, b), far)) == 1


def test_so_is_that_of_a_score_and_of_a_heavy_weight():
    def score(a, b):
        hushfit.score("y", "x", parties={"b": b, "a": a})

    def weighted(a, b):
        fit("y ~ 1", {"w": np.where(a["x"] > 9, a["x"], 1)}, b, weights="w")

    assert len(refusals(score, [30, 25])) == len(refusals(weighted, [34])) == 1


def test_two_far_rows_are_no_cover_for_each_other():
    errors = []
    for are_used in itertools.product((False, True), repeat=2):
        a, b = tables(10.5, are_used[0])
        a["x"][1], b["y"][1] = 10, 0 if are_used[1] else np.nan
        model = fit("y ~ x", a, b).model
        errors.append(model.coefficients()[1].std_error / model.scale**0.5)
    assert max(errors) < 1.02 * min(errors)


@pytest.mark.usefixtures("sharp_deviances")
def test_the_explained_deviance_lacks_a_far_rows_pull_on_the_mean():
    x, noise = normals(2, 0, 40)
    x[0] = 4.5
    y = np.where(np.arange(40) < 34, x + noise, np.nan)
    model = fit("y ~ x", {"x": x}, {"y": y}).model
    expected = model.weights[1] ** 2 * 33 * x[1:34].var()
    assert model.null_deviance - model.deviance == pytest.approx(expected, abs=0.2 * model.scale)


@pytest.mark.parametrize("weight", [0.9, 1.1])
def test_the_noise_for_an_outlier_does_not_turn_on_the_unit_of_the_weights(weight):
    ratios = []
    for seed in range(4):
        x, y = normals(2, seed, N)
        x[0], y[0] = 1, 16
        given, options = ({"x": x}, {"y": y, "w": np.full(N, weight)}), {"errors": "robust"}
        found = fit("y ~ x", *given, weights="w", **options).model
        (exact,) = ideal("y ~ x", *given, weights="w", **options)
        ratios.append(found.coefficients()[1].std_error / exact.coefficients()[1].std_error)
    assert 0.1 < np.sqrt(np.mean(np.log(ratios) ** 2)) < 1


def test_an_outlier_is_found_among_large_counts():
    x, noise = normals(2, 0, N)
    noise[0] = 15
    y = np.rint(1e7 + 1e7**0.5 * (x + noise))
    warnings = fit("y ~ x", {"x": x}, {"y": y}, family="quasipoisson").model.warnings
    assert any("One residual lies so far out" in each for each in warnings)
