"""Smooths are centred on the used rows, without showing which those are."""

import numpy as np
import pytest
from columns.column_runs import EXACT, assert_ideal, fit, normals
from hypothesis import given
from hypothesis import strategies as st
from support import real_and_ideal

from hushfit.actors.errors import PeerError
from hushfit.protocols.columns import used_sums as sums
from hushfit.protocols.columns.centring import Centring
from hushfit.protocols.columns.corrections import Correction
from hushfit.protocols.columns.site import ColumnSettings, Site
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.spread import Doubt
from hushfit.protocols.statistics.table import Text

SETTINGS = ColumnSettings(models=("y ~ s(x)",), holders={"x": 0, "y": 1}, rules=Rules())


@given(st.integers(0, 2**32), st.integers(0, 1), st.integers(1, 5), st.integers(1, 300))
def test_the_sums_are_the_ideals(seed, holder, count, places):
    random = np.random.default_rng(seed)
    values = random.integers(-sums.LARGEST_ROW, sums.LARGEST_ROW, (count, places), endpoint=True)
    draws = random.integers(-sums.LARGEST_DRAW, sums.LARGEST_DRAW, count, endpoint=True)
    rows = sums.Rows(values, int(random.integers(sums.LARGEST_DEVIATION)))
    inputs = [rows, sums.Partners(random.random(places) < 0.5, draws)][:: 1 - 2 * holder]
    real, ideal = real_and_ideal(sums.used_sums, *inputs, sums.Sizes(holder, count, places))
    assert real[1 - holder] is None and real[holder].tolist() == ideal[holder].tolist()


@pytest.mark.parametrize(("jitter", "is_rough"), [(0, False), (LIGHT, False), (0.1, True)])
def test_nothing_is_planned_where_every_row_is_used(jitter, is_rough, monkeypatch):
    site = Site(0, {}, np.arange(120), SETTINGS, SETTINGS.formulas)
    monkeypatch.setattr("hushfit.protocols.columns.corrections._mean_products", None)
    own = Correction.plan(normals(9), slice(None), site, 120, jitter)
    assert (own.is_worthwhile, own.is_rough) == (False, is_rough)


def registry_and_cohort(rows, share_of_old, share_of_young):
    random = np.random.default_rng(0)
    age, sex = random.uniform(20, 80, rows).round(), random.choice(["F", "M"], rows)
    y = np.where(sex == "M", 0.8, 0.2) * age + random.normal(0, 5, rows)
    used = random.random(rows) < np.where(age > 65, share_of_old, share_of_young)
    ids = random.permutation(rows)
    registry = {"id": ids, "age": age, "sex": sex, "bmi": random.uniform(20, 35, rows)}
    return registry, {"id": ids[used], "y": y[used]}, used


@pytest.mark.parametrize(
    ("shares", "rules", "within"),
    [
        ((0.5, 1), {}, 0.1),
        ((0.85, 0.85), {}, 0.1),
        ((0.6, 0.1), {}, 0.1),
        ((0.3, 0.02), EXACT, 0.01),
    ],
)
def test_the_intercept_beside_a_smooth_is_the_mean_of_the_used_rows(shares, rules, within):
    registry, cohort, _ = registry_and_cohort(1000, *shares)
    intercept = fit("y ~ s(age)", registry, cohort, id="id", rules=rules).model.coefficients()[0]
    assert abs(intercept.estimate - cohort["y"].mean()) < within * intercept.std_error


def test_the_effect_of_a_factor_is_the_mean_gap_between_its_curves_over_the_used_rows():
    registry, cohort, used = registry_and_cohort(1000, 0.5, 1)
    model = fit("y ~ sex + s(age, by=sex)", registry, cohort, id="id").model
    ages = registry["age"][used]
    sexes = (Text(np.full(len(ages), code, np.int32), ("F", "M")) for code in (0, 1))
    women, men = (model.design.matrix({"age": ages, "sex": x}) @ model.weights for x in sexes)
    effect = model.coefficients()[1]
    assert abs(effect.estimate - np.mean(men - women)) < 0.2 * effect.std_error


@pytest.mark.parametrize(("rules", "within"), [({}, 0.3), (EXACT, 1e-3)])
def test_a_surface_is_centred_too(rules, within):
    registry, cohort, _ = registry_and_cohort(400, 0.6, 0.9)
    model = fit("y ~ te(age, bmi, k=3)", registry, cohort, id="id", rules=rules).model
    intercept = model.coefficients()[0]
    assert abs(intercept.estimate - cohort["y"].mean()) < within * intercept.std_error
    assert intercept.std_error == pytest.approx((model.scale / model.n) ** 0.5, rel=0.02)


@pytest.mark.parametrize("unused", [0, 2, 12])
def test_without_blur_a_smooth_has_the_ideals_coefficients(unused):
    x, noise = normals(2)
    y = np.where(np.arange(len(x)) < unused, np.nan, np.sin(x) + noise)
    assert_ideal("y ~ s(x, k=5, fx=TRUE)", {"x": x}, {"y": y}, rules=EXACT)


@pytest.mark.parametrize("others", [0, 8, 30])
def test_the_means_do_not_show_whether_the_last_row_of_a_curve_is_used(others):
    x, gaps = np.linspace(0, 1, 200) ** 2, []
    for seed in range(16):
        random = np.random.default_rng(seed)
        unused = random.permutation(199)[: 5 + others]
        unused[0] = 199 if seed % 2 else unused[0]
        y = np.where(np.isin(np.arange(200), unused), np.nan, random.normal(size=200))
        design = fit("y ~ s(x, k=5)", {"x": x}, {"y": y}).model.design
        columns = design.matrix({"x": x})[:, 1:]
        gaps.append(columns.sum(axis=0) @ np.linalg.solve(columns.T @ columns, columns[199]))
    used, unused = np.reshape(gaps, (-1, 2)).T
    assert abs(unused.mean() - used.mean()) < 3.5 * np.sqrt((used.var() + unused.var()) / 2)


def test_the_means_do_not_show_which_rows_of_a_thin_tail_are_used():
    """Two sharp sums could be solved for a dozen rows."""
    random = np.random.default_rng(0)
    x = np.r_[random.uniform(4, 9, 12), random.uniform(0, 3, 988)]
    functions = np.array([np.maximum(x - knot, 0) ** 3 for knot in (0, 1, 2, 3.1, 4)])
    site = Site(0, {}, np.arange(1000), SETTINGS, SETTINGS.formulas, doubt=Doubt(400, 0.9))
    own = Correction.plan(functions, slice(None), site, 600, LIGHT)
    tail, bulk = np.hsplit(own.rows - own.rows[:, 12:].mean(axis=1, keepdims=True), [12])
    cover = 0.4 * 0.6 * bulk @ bulk.T + own.deviation**2 * np.eye(5)
    assert np.sum(tail * np.linalg.solve(cover, tail), axis=0).max() < 3.5**2


def test_two_forms_of_a_surface_do_not_share_their_noise(monkeypatch):
    draws, correction = [], Centring._correction

    async def spy(self, holder, own, drawn):
        draws.extend([drawn[0]] * (own is None))
        return await correction(self, holder, own, drawn)

    async def twice(self, model):
        [block] = (each for each in model.layout.blocks if each.term.is_surface)
        xs, form = zip(*((p.variable.expression, p.encoding) for p in block.parts), strict=True)
        for each in form, form[::-1]:
            await self._means(block.label, each, xs, block.at)
        return model

    monkeypatch.setattr(Centring, "_correction", spy)
    monkeypatch.setattr(Centring, "of_surfaces", twice)
    fit("y ~ te(age, bmi, k=3)", *registry_and_cohort(400, 0.5, 0.5)[:2], id="id")
    assert len(set(draws)) == len(draws) == 2


@pytest.mark.parametrize(("unused", "is_rough"), [(0, False), (3, True), (30, True), (400, False)])
def test_a_centre_that_may_pass_the_price_is_warned_of(unused, is_rough):
    random = np.random.default_rng(0)
    x = random.uniform(size=1000)
    y = np.where(random.permutation(1000) < unused, np.nan, x + random.normal(size=1000))
    model = fit("y ~ s(x, k=5)", {"x": x}, {"y": y}).model
    assert any("The centre of s(x, k=5)" in each for each in model.warnings) == is_rough


def test_means_that_are_no_numbers_are_blamed(monkeypatch):
    monkeypatch.setattr(Correction, "of", lambda self, sums: sums * np.nan)
    with pytest.raises(PeerError, match="means that do not suit"):
        fit("y ~ s(age)", *registry_and_cohort(400, 0.5, 0.5)[:2], id="id")
