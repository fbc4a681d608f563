"""Whole fits through the job, against pooled least squares."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats import diagnostic, stattools

import hushfit
from hushfit.actors.party import Observer
from hushfit.columns.job import ColumnSplit
from hushfit.fitting.settings import FitSettings
from hushfit.protocols.columns.agreement import _suits
from hushfit.protocols.columns.holding import Outline, TermPlace, polished
from hushfit.protocols.columns.joint_leverage import Span, joint_leverage, singles_out
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics import residual_graph
from hushfit.protocols.statistics.encodings import Factor, Numeric, Spline
from hushfit.protocols.statistics.parser import parse
from hushfit.results.effects import effects
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

N = 120
# These have tests of their own. Handing them to a trusted party leaves the fit's own arithmetic.
BLOCKS = {
    *("matrix-product", "multiplication", "rescaling", "selection", "comparison", "permutation"),
    *("float-opening", "ratio-opening", "band", "tiers", "bit-conversion", "inverse-root"),
}


def play(models, a, b, *, real=False, observers=(), rules=None, **options):
    models = (models,) if isinstance(models, str) else tuple(models)
    rules = Rules().changed(rules or {})
    job = ColumnSplit(
        ["a", "b"], FitSettings(split="columns", models=models, rules=rules, **options)
    )
    inputs = {
        name: job.prepare(name, open_table(table), Memory()) for name, table in (("a", a), ("b", b))
    }
    world = None if real else HybridWorld(lambda protocol: protocol.name in BLOCKS)
    return job, run(job.run, inputs, seed=0, world=world, observers=observers)


def fit(*args, **options):
    job, done = play(*args, **options)
    return job.result(done.outputs, done.cost)


def normals(count, seed=0, n=N):
    return np.random.default_rng(seed).normal(size=(count, n))


def assert_pooled(result, columns, y, order=None, intercept=True, rtol=1e-6):
    """Columns are scaled to length 1 first, since statsmodels does not cope with wild units."""
    x = np.column_stack([np.ones(len(y))] * intercept + list(columns))
    rows = np.arange(len(y)) if order is None else np.argsort(order, kind="stable")
    lengths = np.linalg.norm(x, axis=0)
    pooled = sm.OLS(y[rows], x[rows] / lengths, hasconst=intercept).fit()
    errors = pooled.bse / lengths
    gaps = np.array(list(result.coefficients.values())) - pooled.params / lengths
    assert (abs(gaps) <= rtol * np.maximum(abs(pooled.params / lengths), errors)).all()
    np.testing.assert_allclose(list(result.std_errors.values()), errors, rtol=rtol)
    assert result.deviance == pytest.approx(pooled.ssr, rel=rtol, abs=0)
    assert result.r_squared == pytest.approx(pooled.rsquared, rel=rtol)

    checks, r = result.diagnostics, residual_graph.standardise(pooled.resid)
    lagged = np.column_stack([pooled.model.exog, np.r_[0, r[:-1]]])
    expected = {
        "jarque_bera": stattools.jarque_bera(r)[0],
        "durbin_watson": stattools.durbin_watson(r),
        "breusch_godfrey": len(r) * sm.OLS(r, lagged, hasconst=False).fit().rsquared,
    }
    if intercept:
        expected["breusch_pagan"] = diagnostic.het_breuschpagan(r, pooled.model.exog)[0]
    found = {name: getattr(checks, name) for name in expected}
    assert found == pytest.approx(expected, rel=100 * rtol, abs=100 * rtol)
    assert checks.edges == residual_graph.count_edges(r)


units = st.sampled_from([1e-9, 1e-3, 1.0, 1e4, 1e12])


@settings(max_examples=15)
@given(
    st.integers(0, 2**32),
    st.lists(
        st.tuples(st.sampled_from("ab"), units, st.sampled_from([0, 3, 1e5])),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([0, 0.5, 0.9999]),
    units,
    st.sampled_from([1e-3, 1, 100]),
    st.booleans(),
)
def test_any_split_agrees_with_pooled_least_squares(seed, layout, rho, unit, noise, intercept):
    common, errors, *own = normals(2 + len(layout), seed)
    x = np.sqrt(rho) * common + np.sqrt(1 - rho) * np.array(own)
    y = (np.arange(1, len(x) + 1) @ x + noise * errors + 5 * intercept) * unit
    tables, columns = {"a": {}, "b": {}}, []
    for index, (party, scale, centre) in enumerate(layout):
        columns.append((x[index] + (centre if intercept else min(centre, 30))) * scale)
        tables[party][f"x{index}"] = columns[-1]
    tables["b" if layout[0][0] == "a" else "a"]["y"] = y
    model = "y ~ " + " + ".join(f"x{i}" for i in range(len(x))) + ("" if intercept else " - 1")
    assert_pooled(fit(model, *tables.values()), columns, y, columns[0], intercept)


def test_real_cryptography_with_correlated_columns_in_wild_units():
    x, other, errors = normals(3)
    z = 0.9999 * x + np.sqrt(1 - 0.9999**2) * other
    y, x, z = 1 + x + z + errors, x * 1e-9, z * 1e12
    result = hushfit.fit("y ~ x + z", {"a": {"x": x}, "b": {"z": z, "y": y}}, split="columns")
    assert_pooled(result, [x, z], y, x, rtol=1e-7)
    assert 0 < result.diagnostics.shuffled_edges < N


def test_accuracy_holds_up_to_the_edge_of_collinearity_and_for_a_tight_fit():
    x, other, w, errors = normals(4)
    z = x + 2e-5 * other
    y = x + z + w + errors
    assert_pooled(fit("y ~ x + z + w", {"x": x, "y": y}, {"z": z, "w": w}), [x, z, w], y, x)
    y = 1 + x - w + 1e-8 * errors
    assert_pooled(fit("y ~ x + w", {"x": x}, {"w": w, "y": y}), [x, w], y, x)


def test_one_huge_outlier_fills_the_words_without_wrapping():
    x, z, y = normals(3, n=127)
    y[60] = -1e9
    assert_pooled(fit("y ~ x + z", {"x": x}, {"z": z, "y": y}, real=True), [x, z], y, x)


def test_factors_interactions_and_an_offset_at_the_other_party():
    x, z, offset, errors = normals(4)
    group = np.arange(N) % 3
    y = x * group + z + errors + 1e6 * offset
    a = {"x": x, "g": np.array(["p", "q", "r"])[group].tolist(), "o": 1e6 * offset}
    result = fit("y ~ x*g + z + offset(o)", a, {"y": y, "z": z}, order_by="z")
    dummies = [group == 1, group == 2]
    assert_pooled(result, [x, *dummies, z, *(x * d for d in dummies)], y - a["o"], z)
    result = fit("y ~ g + z + offset(o) - 1", a, {"y": y, "z": z + 40}, order_by="rows")
    assert_pooled(result, [group == 0, *dummies, z + 40], y - a["o"], intercept=False)


def test_splines_on_both_sides_predict_as_the_pooled_fit_does():
    x, z, errors = normals(3, n=300)
    y = np.sin(2 * x) + z**2 + errors / 5
    result = fit("y ~ bs(x, knots=[-0.5, 0.5]) + s(z)", {"x": x, "y": y}, {"z": z})
    basis = result.model.design.matrix({"x": x, "z": z})
    expected = basis @ np.linalg.lstsq(basis, y)[0]
    np.testing.assert_allclose(result.predict({"x": x, "z": z}).values, expected, atol=1e-9)
    assert len(result.knots["z"]) == 4 and result.r_squared > 0.9
    assert all(test.p_value < 1e-9 for test in result.model.tests)


def test_exact_and_constant_responses():
    x, z = normals(2)
    result = fit("y ~ x + z", {"x": x}, {"z": z, "y": 1 + 2 * x - 3 * z})
    assert list(result.coefficients.values()) == pytest.approx([1, 2, -3], rel=1e-12)
    assert (result.deviance, result.r_squared, result.diagnostics.jarque_bera) == (0, 1, None)
    with pytest.raises(hushfit.Refusal, match="y is constant"):
        fit("y ~ x", {"x": x}, {"y": np.full(N, 0.1)})


def test_statistics_that_would_divide_by_nothing_are_left_out():
    x, y = np.repeat([1.0, 2, 3], 40), np.tile([1.0, -1], 60)
    checks = fit("y ~ x", {"x": x}, {"y": y}).diagnostics
    assert checks.breusch_pagan is None and checks.jarque_bera == pytest.approx(N / 6)


def test_ties_and_row_order_follow_the_right_file_after_matching():
    x, errors = normals(2)
    x, ids, mixed = np.round(x), np.arange(N).astype(str), np.random.default_rng(1).permutation(N)
    y = x + np.cumsum(errors)
    a, b = {"id": ids.tolist(), "x": x}, {"id": ids[mixed].tolist(), "y": y[mixed]}
    assert_pooled(fit("y ~ x", a, b, id="id"), [x], y, x)
    assert_pooled(fit("y ~ x", a, b, id="id", order_by="rows"), [x], y)
    assert_pooled(fit("y ~ x", b, a, id="id", order_by="rows"), [x[mixed]], y[mixed])


def test_only_the_holder_of_the_column_sees_its_bins():
    x, errors = normals(2)
    y = x**2 + errors
    _, done = play("y ~ x", {"y": y}, {"x": x})
    assert done.outputs["a"][0].diagnostics.binned_residuals is None
    residuals = (y - np.polyval(np.polyfit(x, y, 1), x))[np.argsort(x)]
    bins = done.outputs["b"][0].diagnostics.binned_residuals.bins
    assert [each.rows for each in bins] == [30] * 4
    means = [each.mean_residual for each in bins]
    np.testing.assert_allclose(means, residuals.reshape(4, 30).mean(axis=1), atol=1e-6)


def test_no_bin_is_one_row_away_from_a_level():
    x = np.arange(N, dtype=float)
    result = fit("y ~ x + d", {"x": x, "d": 1.0 * (x > 30)}, {"y": normals(1)[0]})
    assert [each.rows for each in result.diagnostics.binned_residuals.bins] == [40] * 3


def test_a_model_holds_no_mean_scale_or_covariance_between_terms():
    x, z, y = normals(3) * 7 + 100
    model = fit("y ~ x + z", {"x": x}, {"z": z, "y": y}).model
    assert set(model.design.encodings.values()) == {Numeric(0, 0)}
    assert not any(model.basis_means) and np.count_nonzero(model.covariance_root) == 3


def test_several_models_are_ranked_on_the_same_rows():
    x, z, errors = normals(3, n=400)
    z[0] = np.nan
    result = fit(["y ~ x + z", "y ~ x + I(x**2)"], {"x": x, "z": z}, {"y": x**2 + errors / 3})
    assert [(model.n, model.dropped) for model in result.models] == [(399, 1)] * 2
    assert result.model.formula == "y ~ x + I(x**2)"
    assert "pattern along x" in result.summary()


class Traffic(Observer):
    def __init__(self):
        self.frames = []

    def sent(self, me, receiver, frame):
        self.frames.append((me.name, frame.path, frame.kind, frame.size))


def test_messages_do_not_depend_on_the_data():
    shapes = []
    for seed, scale in (0, 1.0), (1, 1e9):
        x, z, y = normals(3, seed, 60) * scale
        a, b, traffic = {"x": np.round(x, 0 if seed else 9) + y}, {"z": z, "y": y**3}, Traffic()
        play("y ~ x + z", a, b, real=True, observers=[traffic])
        shapes.append(sorted(traffic.frames))
    assert shapes[0] == shapes[1]


def test_joint_leverage_is_checked_closely():
    x, z, y = normals(3)
    z = x + z / 10
    z[7] += 1
    basis = np.linalg.qr(np.column_stack([np.ones(N), x, z]))[0]
    top = float(np.sum(basis**2, axis=1).max())
    tables = {"x": x}, {"z": z, "y": y}
    assert fit("y ~ x + z", *tables, rules={"leverage": top + 2e-5}).n == N
    with pytest.raises(hushfit.Refusal, match="leverage: with the term z"):
        fit("y ~ x + z", *tables, rules={"leverage": top - 2e-5})


X, Z, W, Y = normals(4)
STEP = 1.0 * (np.arange(N) > 40)
NEXT_STEP = 1.0 * (np.arange(N) > 41)


@pytest.mark.parametrize(
    ("model", "a", "b", "message"),
    [
        ("y ~ x + z + w", {"x": X, "w": W}, {"z": 12 * X + 1}, "term z is constant or collinear"),
        ("y ~ z + x + w", {"x": X, "w": W}, {"z": 12 * X + 1}, "term x is constant or collinear"),
        ("y ~ x + z + w", {"x": X}, {"z": Z, "w": X + Z}, "term w is constant or collinear"),
        ("y ~ x + z", {"x": X}, {"z": X + Z * 1e-7}, "term z is constant or collinear"),
        ("y ~ x + w", {"x": X, "w": 2 * X}, {}, "term w is constant or collinear"),
        ("y ~ x + z", {"x": X}, {"z": np.full(N, 0.1)}, "term z is constant or collinear"),
        ("y ~ x + z + w", {"x": STEP, "w": W}, {"z": NEXT_STEP}, "leverage: with the term z"),
        ("y ~ x + z", {"x": STEP, "z": NEXT_STEP}, {}, "leverage: with the term z"),
        ("y ~ x + g", {"x": X}, {"g": ["rare"] * 4 + ["usual"] * (N - 4)}, "level_rows.* of g "),
        ("y ~ x", {"x": 1.0 * (np.arange(N) < 4)}, {}, "level_rows.* of x "),
        ("y ~ C(x):C(w)", {"x": STEP, "w": NEXT_STEP}, {}, "level_rows"),
        ("y ~ bs(x, knots=[1.9])", {"x": X}, {}, "interval_rows"),
        ("y ~ C(x) + z", {"x": np.arange(N) // 5}, {"z": Z}, "coefficient_share"),
        ("y ~ x:z", {"x": X}, {"z": Z}, "x:z must use the columns of just one party"),
        ("I(y - x) ~ z", {"x": X}, {"z": Z}, "just one party"),
        ("y ~ x", {"x": X}, {"x": X}, "both parties have a column .x."),
        ("y ~ x + wieght", {"x": X, "Weight": W}, {}, "neither.*Did you mean .Weight."),
        ("y ~ wieght", {"Weight": W}, {}, "no column .*wieght.*Did you mean .Weight."),
        ("y ~ log(x)", {"x": X}, {}, "a: log.x. is undefined"),
        ("y ~ x", {"x": X * 1e200}, {}, "x is beyond 1e100"),
        ("y ~ x:w", {"x": X * 1e-90, "w": W * 1e-90}, {}, "x:w is beyond 1e100"),
        ("y ~ x", {"x": X[:9]}, {"y": Y[:9]}, "party_rows"),
    ],
)
def test_refusals_name_their_cause(model, a, b, message):
    with pytest.raises(hushfit.HushfitError, match=message):
        fit(model, a, {"y": Y} | b)


NEXT_LEVEL = np.where(NEXT_STEP, "late", "early").tolist()


@pytest.mark.parametrize(
    ("models", "a", "b", "term"),
    [
        (["y ~ x", "y ~ z"], {"x": STEP, "z": NEXT_STEP}, {}, "z"),
        (["y ~ x", "y ~ z + w"], {"x": STEP, "w": W}, {"z": NEXT_STEP}, "z"),
        (["y ~ g + w", "y ~ x"], {"x": STEP}, {"g": NEXT_LEVEL, "w": W}, "x"),
        (["y ~ s(x)", "y ~ z"], {"x": X}, {"z": np.minimum(X, np.sort(X)[-2])}, "z"),
        (["y ~ x", "y ~ w", "y ~ z"], {"x": STEP}, {"w": 1 - STEP, "z": NEXT_STEP}, "z"),
        (["y ~ x", "z ~ x"], {"x": X}, {"z": np.minimum(Y, np.sort(Y)[-2])}, "z"),
        (["y ~ x + offset(w)", "y ~ x + offset(z)"], {"x": X, "w": STEP}, {"z": NEXT_STEP}, "z"),
    ],
)
def test_models_that_differ_in_one_row_are_refused(models, a, b, term):
    with pytest.raises(hushfit.Refusal, match=f"leverage: with the term {term},.* together"):
        fit(models, a, {"y": Y} | b)


@pytest.mark.parametrize(
    "models",
    [
        ["y ~ x", "y ~ s(x)"],
        ["y ~ s(x) + g", "y ~ bs(x, df=4) + w"],
        ["y ~ x + w", "y ~ z + w", "y ~ I(2*x) + g - 1"],
        ["y ~ x", "log(y) ~ z"],
    ],
)
def test_ordinary_comparisons_pass_even_if_collinear_between_models(models):
    b = {"y": Y + 9, "z": 1970 - 12 * X, "w": W, "g": ["p", "q", "r"] * (N // 3)}
    assert len(fit(models, {"x": X}, b).models) == len(models)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([0, 1e-9, 2e-5, 1e-2, 1]))
def test_joint_leverage_follows_its_ideal_however_collinear(seed, gap):
    a = normals(3, seed, 20)
    b = a[:2] + gap * normals(2, seed + 1, 20)
    inputs = {"a": polished(np.linalg.qr(a.T)[0].T), "b": polished(np.linalg.qr(b.T)[0].T)}
    outline = Outline(20, [TermPlace(0, 3, False), TermPlace(1, 2, False)], ())
    low, high = 0.0, 1.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        above, _ = joint_leverage.ideal(None, [*inputs.values()], Span(outline, middle))
        low, high = (middle, high) if above else (low, middle)
    for limit, above in (low - 1e-4, True), (high + 1e-4, False):
        world = HybridWorld(lambda protocol: protocol.name in BLOCKS)
        done = run(singles_out, inputs, Span(outline, limit), seed=0, world=world)
        assert done.outputs == {"a": above, "b": above}


def bin_rows(model):
    binned = model.diagnostics.binned_residuals
    return binned and [each.rows for each in binned.bins]


def test_no_bin_is_one_row_away_from_another_models_level_or_bin():
    x = np.arange(N, dtype=float)
    result = fit(["y ~ x", "y ~ C(d)"], {"x": x, "d": 1.0 * (x > 30)}, {"y": Y})
    assert bin_rows(result.models[0]) == [40] * 3
    # The first quarter of w is the first quarter of x, and one more row.
    w = np.where(x <= 30, 0, np.random.default_rng(0).permutation(N) + 1.0)
    first, second = fit(["y ~ x", "y ~ w"], {"x": x, "w": w}, {"y": Y}).models
    assert (bin_rows(first), bin_rows(second)) == ([30] * 4, [40] * 3)


@pytest.mark.parametrize(("last", "rows"), [(30, None), (29, [30] * 4), (44, [30] * 4)])
@pytest.mark.parametrize("model", ["y ~ x + C(d)", "y ~ x + d"])
def test_bins_one_row_away_from_the_other_partys_level_are_withheld(model, last, rows):
    x = np.arange(N, dtype=float)
    result = fit(model, {"x": x}, {"y": Y, "d": 1.0 * (x > last)})
    assert bin_rows(result.model) == rows


def test_a_straight_line_has_no_curve():
    result = fit("y ~ x + s(z) + g", {"x": X, "g": NEXT_LEVEL}, {"z": Z, "y": Y})
    assert [each.term for each in result.curves()] == ["s(z)", "g"]
    assert [each.term for each in effects(result.model)] == ["x", "s(z)", "g"]


def test_other_families_and_numbers_of_parties_are_refused():
    with pytest.raises(hushfit.BadInput, match="gaussian family only, not poisson"):
        fit("y ~ x", {"x": X}, {"y": Y}, family="poisson")
    with pytest.raises(hushfit.BadInput, match="two parties, not 3"):
        hushfit.fit("y ~ x", dict.fromkeys("abc", "unread.csv"), split="columns")


@pytest.mark.parametrize(
    "encoding",
    [Factor(("a", "b")), Numeric(0, 0), Spline(0, 1, (2, 1), False), Spline(0, 0, (1,), False)],
)
def test_a_peer_cannot_declare_an_unfit_encoding(encoding):
    [variable] = parse("y ~ bs(x, df=5)").variables
    assert _suits(Spline(0, 1, (1, 2), False), variable) and not _suits(encoding, variable)
