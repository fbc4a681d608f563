"""Smooths are centred on the used rows, without showing which those are."""

import numpy as np
import pytest
from columns.column_runs import EXACT, assert_ideal, fit, linked, normals

from hushfit.actors.errors import PeerError
from hushfit.protocols.columns import centring
from hushfit.protocols.statistics.table import Text


def registry_and_cohort(rows, share_of_old, share_of_young):
    random = np.random.default_rng(0)
    age, sex = random.uniform(20, 80, rows).round(), random.choice(["F", "M"], rows)
    y = np.where(sex == "M", 0.8, 0.2) * age + random.normal(0, 5, rows)
    used = random.random(rows) < np.where(age > 65, share_of_old, share_of_young)
    ids = random.permutation(rows)
    registry = {"id": ids, "age": age, "sex": sex, "bmi": random.uniform(20, 35, rows)}
    return registry, {"id": ids[used], "y": y[used]}, used


@pytest.mark.parametrize("shares", [(0.5, 1), (0.85, 0.85), (0.6, 0.1)])
def test_the_intercept_beside_a_smooth_is_the_mean_of_the_used_rows(shares):
    registry, cohort, _ = registry_and_cohort(1000, *shares)
    intercept = fit("y ~ s(age)", registry, cohort, id="id").model.coefficients()[0]
    assert abs(intercept.estimate - cohort["y"].mean()) < 0.02 * intercept.std_error


def test_the_effect_of_a_factor_is_the_mean_gap_between_its_curves_over_the_used_rows():
    registry, cohort, used = registry_and_cohort(1000, 0.5, 1)
    model = fit("y ~ sex + s(age, by=sex)", registry, cohort, id="id").model
    ages = registry["age"][used]
    sexes = (Text(np.full(len(ages), code, np.int32), ("F", "M")) for code in (0, 1))
    women, men = (model.design.matrix({"age": ages, "sex": x}) @ model.weights for x in sexes)
    effect = model.coefficients()[1]
    assert abs(effect.estimate - np.mean(men - women)) < 0.05 * effect.std_error


@pytest.mark.parametrize(("rules", "within"), [({}, 0.3), (EXACT, 1e-3)])
def test_a_surface_is_centred_too(rules, within):
    registry, cohort, _ = registry_and_cohort(400, 0.6, 0.9)
    model = fit("y ~ te(age, bmi, k=3)", registry, cohort, id="id", rules=rules).model
    intercept = model.coefficients()[0]
    assert abs(intercept.estimate - cohort["y"].mean()) < within * intercept.std_error
    assert intercept.std_error == pytest.approx((model.scale / model.n) ** 0.5, rel=0.02)


def test_an_unpenalised_smooth_has_the_ideals_coefficients():
    x, noise = normals(2)
    tables = linked({"x": x}, {"y": np.sin(x) + noise})
    assert_ideal("y ~ s(x, k=5, fx=TRUE)", *tables, id="id", rules=EXACT)


@pytest.mark.parametrize("others", [0, 8])
def test_the_means_do_not_show_whether_the_last_row_of_a_curve_is_used(others):
    """Its holder knows of all other rows whether they are used, and which five are not."""
    x, gaps = np.linspace(0, 1, 200) ** 2, []
    for seed in range(12):
        random = np.random.default_rng(seed)
        unused = [199 if seed % 2 else 100, *random.permutation(99)[: 5 + others]]
        y = np.where(np.isin(np.arange(200), unused), np.nan, random.normal(size=200))
        design = fit("y ~ s(x, k=5)", {"x": x}, {"y": y}).model.design
        columns = design.matrix({"x": x})[:, 1:]
        direction = np.linalg.solve(columns.T @ columns, columns[199] - columns[100])
        gaps.append(np.delete(columns, unused[1:], axis=0).sum(axis=0) @ direction)
    used, unused = np.reshape(gaps, (-1, 2)).T
    assert abs(unused.mean() - used.mean()) < 3.5 * np.sqrt((used.var() + unused.var()) / 2)


def test_means_that_are_no_numbers_are_blamed(monkeypatch):
    whitened = centring.Centring._whitened

    def spoilt(self, own):
        rows, to_means, deviation = whitened(self, own)
        return rows, to_means * np.nan, deviation

    monkeypatch.setattr(centring.Centring, "_whitened", spoilt)
    x, y = normals(2)
    with pytest.raises(PeerError, match="means that do not suit"):
        fit("y ~ s(x)", *linked({"x": x}, {"y": y}), id="id")
