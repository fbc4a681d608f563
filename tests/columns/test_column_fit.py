"""Whole fits against the ideal, and the ideal against statsmodels."""

import dataclasses

import numpy as np
import pytest
import statsmodels.api as sm
from columns.column_runs import EXACT, N, assert_ideal, fit, ideal, linked, normals, play
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats import diagnostic, stattools

import hushfit
from hushfit.actors import Tape
from hushfit.actors.errors import BadInput, Refusal
from hushfit.actors.party import Observer
from hushfit.protocols.columns.fit import column_fit
from hushfit.protocols.columns.releases import HISTOGRAMS
from hushfit.protocols.columns.site import ColumnSettings, OwnTable
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.shares import local, shared
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.sim import run
from hushfit.sim.audit import Case
from hushfit.sim.audit.checks import draw_subject
from hushfit.sim.audit.experiment import Experiment
from hushfit.sim.catalog import columns as catalog

X, Z, W, E = normals(4)
RANDOM = np.random.default_rng(1)
T, G = RANDOM.uniform(0.5, 3, N), RANDOM.choice(list("pqr"), N).tolist()
Y = 1 + X - Z / 2 + E
CASE = 1.0 * (RANDOM.random(N) < 1 / (1 + np.exp(0.5 - X + Z / 2)))
COUNT = 1.0 * RANDOM.poisson(T * np.exp(1 + X / 3 - Z / 4))
A, B = {"x": X, "t": T, "g": G}, {"z": Z, "w": W, "y": Y, "case": CASE, "count": COUNT}
TIGHT = {"blur": 0, "explained": 1}


@pytest.fixture
def tight_rings(monkeypatch):
    """As in a large fit, where few arrays get room to spare."""
    for module in local, shared:
        monkeypatch.setattr(module, "SHORT", 5)


@pytest.mark.parametrize(
    ("model", "y", "family", "offset"),
    [
        ("y ~ x + z", Y, "Gaussian", None),
        ("case ~ x + z", CASE, "Binomial", None),
        ("count ~ x + z + offset(log(t))", COUNT, "Poisson", np.log(T)),
    ],
)
def test_the_ideal_is_the_pooled_fit(model, y, family, offset):
    [found] = ideal(model, A, B, family=family.lower())
    x = np.column_stack([np.ones(N), X, Z])
    pooled = sm.GLM(y, x, getattr(sm.families, family)(), offset=offset).fit(tol=1e-13)
    figures = np.array([each[2:4] for each in found.coefficients()]).T
    np.testing.assert_allclose(figures, [pooled.params, pooled.bse], rtol=1e-6)
    assert (found.deviance, found.null_deviance) == pytest.approx(
        (pooled.deviance, pooled.null_deviance)
    )


def test_the_ideal_of_robust_errors_is_the_sandwich():
    [found] = ideal("case ~ x + z", A, B, family="binomial", link="probit", errors="robust")
    x, family = (
        np.column_stack([np.ones(N), X, Z]),
        sm.families.Binomial(sm.families.links.Probit()),
    )
    pooled = sm.GLM(CASE, x, family).fit(tol=1e-13)
    bread, scores = pooled.cov_params(), pooled.model.score_obs(pooled.params)
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    figures = np.array([each[2:4] for each in found.coefficients()]).T
    np.testing.assert_allclose(figures, [pooled.params, errors], rtol=1e-5)


units = st.sampled_from([1e-9, 1e-3, 1.0, 1e4, 1e12])
columns = st.tuples(st.sampled_from([0, 1]), units, st.sampled_from([0, 3, 1e5]))


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.lists(columns, min_size=1, max_size=4),
    st.sampled_from([0, 0.5, 0.9999]),
    units,
    st.booleans(),
    st.booleans(),
)
def test_any_split_follows_the_ideal(seed, layout, rho, unit, intercept, by_id):
    common, errors, *own = normals(2 + len(layout), seed)
    x = np.sqrt(rho) * common + np.sqrt(1 - rho) * np.array(own)
    tables = [{}, {}]
    for index, (party, scale, centre) in enumerate(layout):
        tables[party][f"x{index}"] = (x[index] + (centre if intercept else min(centre, 3))) * scale
    tables[1 - layout[0][0]]["y"] = (x.sum(axis=0) + errors + 5 * intercept) * unit
    model = "y ~ " + " + ".join(f"x{i}" for i in range(len(x))) + ("" if intercept else " - 1")
    tables, options = (linked(*tables), {"id": "id"}) if by_id else (tables, {})
    assert_ideal(model, *tables, rules=TIGHT, **options)


def test_real_cryptography_with_hidden_matches_and_every_check():
    result = assert_ideal("y ~ x + z", *linked(A, B), id="id", rules=EXACT, checks=True, real=True)
    [wanted] = ideal("y ~ x + z", *linked(A, B), id="id", checks=True)
    names = "edges", "jarque_bera", "breusch_pagan", "breusch_godfrey", "durbin_watson"
    ours, theirs = ([getattr(m.diagnostics, n) for n in names] for m in (result.model, wanted))
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-5)
    assert 0 < result.diagnostics.shuffled_edges < N
    assert result.match_rate == 96 / 108


@pytest.mark.parametrize(
    ("order_by", "keys"), [(None, X.round()), ("z", Z), ("rows", np.arange(N))]
)
def test_the_checks_are_those_of_the_pooled_fit_in_the_order_asked_for(order_by, keys):
    order, x = np.argsort(keys, kind="stable"), np.column_stack([np.ones(N), X.round(), Z])
    residuals = sm.OLS(Y, x).fit().resid[order]
    lagged = np.column_stack([x[order], np.r_[0, residuals[:-1]]])
    found = fit("y ~ x + z", {"x": X.round()}, B, order_by=order_by, checks=True).diagnostics
    assert (
        found.jarque_bera,
        found.durbin_watson,
        found.breusch_godfrey,
        found.breusch_pagan,
    ) == pytest.approx(
        (
            stattools.jarque_bera(residuals)[0],
            stattools.durbin_watson(residuals),
            N * sm.OLS(residuals, lagged, hasconst=False).fit().rsquared,
            diagnostic.het_breuschpagan(residuals, x[order])[0],
        ),
        rel=4e-3,
    )


def test_accuracy_holds_up_to_the_edge_of_collinearity():
    near = {"z": X + 4e-5 * Z, "y": Y}
    assert_ideal("y ~ x + z + w", {"x": X, "w": W}, near, rules=EXACT)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ x*g + z + offset(t)", {}),
        ("y ~ g + z - 1", {"weights": "t", "subset": "t > 0.6 & w < 2"}),
        ("case ~ x + z + g", {"family": "binomial"}),
        ("case ~ x + offset(t)", {"family": "binomial"}),
        ("cbind(count, 1 + 3*case) ~ x + z", {"family": "quasibinomial"}),
        ("count ~ x + z + offset(log(t))", {"family": "poisson"}),
        ("I(count*5000) ~ g + z - 1", {"family": "quasipoisson"}),
        ("case ~ x + z", {"family": "binomial", "link": "probit", "errors": "robust"}),
        (
            "cbind(count, 2 + case) ~ x + offset(w/3)",
            {"family": "quasibinomial", "link": "cloglog"},
        ),
        ("I(1e9 * exp(y/2)) ~ x + z", {"family": "Gamma", "link": "log", "weights": "exp(w/3)"}),
        ("y ~ g + z", {"weights": "t", "errors": "robust"}),
    ],
)
def test_families_offsets_weights_and_subsets_with_hidden_matches(model, options, tight_rings):
    assert_ideal(model, *linked(A, B), id="id", rules=EXACT, within=1e-4, relative=1e-4, **options)


@pytest.mark.parametrize(
    ("model", "options", "small"),
    [("y ~ x + g + z", {}, 0), ("count ~ x + z + offset(log(t))", {"family": "poisson"}, 1)],
)
def test_a_cohort_in_a_registry_is_fitted_on_its_own_rows(model, options, small):
    tables = [table | {"id": np.arange(N)} for table in (A, B)]
    tables[1 - small] = {name: np.tile(x, 10) for name, x in tables[1 - small].items()}
    tables[1 - small]["id"] = np.arange(10 * N)
    options = options | {"id": "id", "checks": True, "order_by": "z"}
    found = assert_ideal(model, *tables, rules=EXACT, within=1e-4, relative=1e-4, **options)
    alone = fit(model, A, B, rules=EXACT, **options | {"id": None}).diagnostics
    if small:  # its quantile residuals are random
        assert found.diagnostics.durbin_watson == pytest.approx(alone.durbin_watson, abs=0.2)
    else:
        assert found.diagnostics.edges == alone.edges
        assert found.diagnostics.trends[0].statistic == pytest.approx(
            alone.trends[0].statistic, rel=1e-3
        )


def test_knots_and_units_follow_a_cohort_that_covers_a_corner_of_the_registry():
    age, errors = np.linspace(20, 90, 1500), normals(1, n=1500)[0]
    registry = {"id": np.arange(1500), "age": age, "z": np.cos(np.arange(1500))}
    ids = np.setdiff1d(np.arange(1250, 1500), np.arange(1255, 1500, 6))
    cohort = {"id": ids, "y": (np.sin(age / 2) + errors)[ids]}
    model, options = "y ~ ns(age, df=4) + scale(z)", {"id": "id", "checks": True}
    hidden = fit(model, registry, cohort, **options)
    opened = fit(model, registry, cohort, rules={"hide_matches": 0}, **options)
    assert hidden.knots["age"] == pytest.approx(opened.knots["age"], abs=1)
    assert hidden.std_errors["scale(z)"] == pytest.approx(opened.std_errors["scale(z)"], rel=0.01)
    assert hidden.binned_residuals()["position"].min() > 75


def test_polynomials_have_the_units_of_the_hidden_rows():
    assert_ideal("y ~ poly(x, 3) + scale(z)", *linked(A, B), id="id", rules=EXACT)


@pytest.mark.parametrize(("n", "family"), [(20, "gaussian"), (260, "binomial"), (1000, "poisson")])
def test_every_value_fits_its_ring_whatever_the_number_of_rows(n, family):
    x, z, errors = normals(3, n=n)
    counts = np.random.default_rng(n).poisson(2, n)
    y = {"gaussian": errors, "binomial": errors > 0, "poisson": counts}[family] * 1.0
    result = fit("y ~ x + z", {"x": x}, {"z": z, "y": y}, family=family, checks=True)
    assert result.diagnostics.jarque_bera_p_value > 0.001


def test_hidden_gaps_and_open_matches_give_the_same_fit():
    a, b = A | {"x": np.where(W > 1, np.nan, X)}, B | {"y": np.where(T < 0.7, np.nan, Y)}
    hidden = assert_ideal("y ~ x + z", a, b, rules=EXACT)
    opened = fit("y ~ x + z", a, b, rules=EXACT | {"hide_matches": 0})
    assert hidden.model.dropped == ((W > 1) | (T < 0.7)).sum()
    assert hidden.coefficients == pytest.approx(opened.coefficients)


def test_a_level_with_no_matched_row_is_no_level():
    a, b = linked(A, B)
    a["g"] = [
        level if id in b["id"] else "absent" for id, level in zip(a["id"], a["g"], strict=True)
    ]
    result = assert_ideal("y ~ g + z", a, b, id="id", rules=EXACT)
    assert list(result.coefficients) == ["(Intercept)", "g[q]", "g[r]", "z"]


class Roots(Observer):
    calls = 0

    def entered(self, me, call):
        self.calls += me.first and call.protocol.name == "long-power"


def test_many_levels_take_few_pivots():
    x, z, errors = normals(3, n=300)
    tables = linked(
        {"g": [f"g{row % 20}" for row in range(300)], "x": x}, {"z": z, "y": z + errors}
    )
    tables, roots = list(tables), Roots()
    assert_ideal("y ~ x + g + z", *tables, id="id", rules=EXACT)
    play("y ~ x + g + z", *tables, id="id", observers=[roots])
    assert roots.calls < 8


def test_later_hessians_are_refined_and_not_factorised(tight_rings):
    *x, errors = normals(9, n=300)
    a = {f"x{i}": x[i] for i in range(5)}
    b = {f"x{i}": x[i] + x[0] for i in range(5, 8)} | {"y": 1.0 * (x[0] / 3 + errors > 0)}
    model, roots = "y ~ " + " + ".join(f"x{i}" for i in range(8)), Roots()
    assert_ideal(model, a, b, family="binomial", rules=EXACT, within=1e-4, observers=[roots])
    assert roots.calls < 3 + 9 + 6  # the first matrix, one Hessian, and the null deviance


def test_blurred_figures_are_near_and_repeatable():
    options = {"family": "binomial", "within": 0.01, "relative": 0.005, "deviance": 0.2}
    first = assert_ideal("case ~ x + z", A, B, **options)
    [exact] = ideal("case ~ x + z", A, B, family="binomial")
    assert abs(np.array(first.model.weights) - exact.weights).max() > 1e-5
    assert fit("case ~ x + z", A, B, family="binomial").coefficients == first.coefficients
    assert first.model.noise == 0.007


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_smooths_are_penalised_by_reml(family):
    x, z, errors = normals(3, n=250)
    eta = 1 + np.sin(2 * x) + z / 3
    y = eta + errors / 2 if family == "gaussian" else 1.0 * RANDOM.poisson(np.exp(eta))
    model = "y ~ s(x, k=7) + " + ("s(z, k=4)" if family == "gaussian" else "z")
    options = {"family": family, "within": 0.25, "relative": 0.2, "deviance": 0.6}
    result = assert_ideal(model, {"x": x}, {"z": z, "y": y}, **options)
    assert 4 < result.model.tests[0].edf < 6 and result.model.tests[0].p_value < 1e-9
    assert result.model.tests[1].edf < 2


def test_a_surface_has_a_penalty_for_each_variable(tight_rings):
    random = np.random.default_rng(0)
    x, w, z = random.uniform(-1, 1, (3, 300))
    a, b = {"x": x, "w": w}, {"z": z, "y": np.sin(3 * x) * (1 + w) + z + random.normal(0, 0.5, 300)}
    result = assert_ideal("y ~ te(x, w, k=c(4, 3)) + z", a, b, within=0.2, relative=0.1, deviance=1)
    assert 6 < result.model.tests[1].edf < 8.5  # a free curve in x, times a line in w


def test_a_smooth_grows_while_the_data_use_it_up():
    x = np.linspace(0, 1, 300)
    a, b = {"x": x}, {"y": np.sin(22 * x) + normals(1, n=300)[0] / 3}
    grown, fixed = fit(["y ~ s(x)", "y ~ s(x, k=10)"], a, b).models
    assert grown.design.size >= 20 and not grown.warnings and grown.scale < 0.13
    assert "Give it a larger k" in fixed.warnings[0]


def test_placeholders_in_unmatched_rows_change_nothing():
    a, b = linked(A, B)
    a["x"] = np.where(np.isin(a["id"], b["id"]), a["x"], 999_999_999)
    assert_ideal("y ~ x + z", a, b, id="id", rules=EXACT)


def test_huge_counts_converge():
    y = 1.0 * np.random.default_rng(0).poisson(np.exp(14 + X / 1000))
    options = {"within": 0.01, "relative": 0.002, "deviance": 0.5}
    assert_ideal("y ~ x + z", {"x": X}, {"z": Z, "y": y}, family="poisson", **options)


@pytest.mark.parametrize(
    ("levels", "model", "options"),
    [
        (6, 'y ~ z + s(g, bs="re")', {}),
        (4, 'I(y + 20*wave) ~ z + s(g, bs="re")', {"rules": {"explained": 1}}),
        (13, 'y ~ z + x + s(g, bs="re")', {"id": "id"}),
        (12, 'count ~ z + s(g, bs="re")', {"family": "poisson", "rules": {"equations": 9}}),
    ],
)
def test_a_random_intercept(levels, model, options, tight_rings):
    groups = np.arange(N) % levels
    a = {"g": [f"g{each}" for each in groups], "x": np.cos(groups)}
    b = {"z": Z, "y": Y + np.sin(groups), "count": COUNT + groups % 3, "wave": np.sin(groups)}
    tables = linked(a, b) if "id" in options else (a, b)
    assert_ideal(model, *tables, within=0.1, relative=0.1, deviance=0.3, **options)


def test_exact_and_constant_responses():
    result = fit("y ~ x + z", {"x": X}, {"z": Z, "y": 1 + 2 * X - 3 * Z}, rules={"explained": 1})
    assert list(result.coefficients.values()) == pytest.approx([1, 2, -3], rel=1e-12)
    assert (result.deviance, result.r_squared, result.diagnostics.jarque_bera) == (0, 1, None)
    with pytest.raises(hushfit.Refusal, match="y is constant"):
        fit("y ~ x", {"x": X}, {"y": np.full(N, 0.1)})


def test_statistics_that_would_divide_by_nothing_are_left_out():
    x, y = np.repeat([1.0, 2, 3], 40), np.tile([1.0, -1], 60)
    checks = fit("y ~ x", {"x": x}, {"y": y}, checks=True).diagnostics
    assert checks.breusch_pagan is None and checks.jarque_bera == pytest.approx(N / 6, rel=1e-3)


def test_models_are_ranked_and_checked_along_every_continuous_predictor():
    x, z, errors = normals(3, n=300)
    a, b = {"d": 1.0 * (errors[::-1] > 0), "x": x}, {"z": z, "y": x + z**2 + errors / 2}
    result = fit(["y ~ d + x + z", "y ~ x + I(z^2)"], a, b, checks=True)
    wrong, right = sorted(result.models, key=lambda model: -model.aic)
    assert result.model is right and wrong.diagnostics.order_by == right.diagnostics.order_by == "x"
    p_values = {each.column: each.p_value for each in wrong.diagnostics.trends}
    assert p_values["z"] < 1e-9 < 0.01 < p_values["x"] and "d" not in p_values
    assert min(each.p_value for each in right.diagnostics.trends) > 0.01
    assert "pattern along z" in result.summary()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_quantile_residuals_pass_a_right_model(family):
    model = "case ~ x + z" if family == "binomial" else "count ~ x + z + offset(log(t))"
    found = fit(model, A, B, family=family, checks=True).diagnostics
    assert min(found.jarque_bera_p_value, found.breusch_godfrey_p_value, found.p_value) > 0.01
    assert (found.dispersion is None) == (family == "binomial")
    assert all(abs(b.mean_residual) < 3 * b.std_error for b in found.binned_residuals.bins)


def test_a_gamma_fit_of_a_very_skewed_response_passes_its_checks():
    y = np.random.default_rng(0).gamma(0.25, np.exp(X / 2))
    options = {"family": "Gamma", "link": "log", "within": 0.02, "relative": 0.005, "deviance": 0.2}
    found = assert_ideal("y ~ x + z", A, B | {"y": y}, checks=True, **options).diagnostics
    assert min(found.jarque_bera_p_value, found.breusch_godfrey_p_value) > 0.01


def test_only_the_holder_of_the_column_sees_its_bins():
    y = 3 * X**2 + E
    _, done = play("y ~ x", {"y": y}, {"x": X}, checks=True)
    assert done.outputs["a"].models[0].diagnostics.binned_residuals is None
    residuals = (y - np.polyval(np.polyfit(X, y, 1), X))[np.argsort(X)]
    bins = done.outputs["b"].models[0].diagnostics.binned_residuals.bins
    assert [each.rows for each in bins] == [30] * 4
    misses = 30 * (
        np.array([each.mean_residual for each in bins]) - residuals.reshape(4, 30).mean(1)
    )
    assert 0.3 < np.sqrt(np.mean(misses**2)) / residuals.std() < 2.5  # one person's worth


def test_a_model_holds_no_mean_scale_or_covariance_between_terms():
    model = fit("y ~ x + z", {"x": X * 7 + 100}, B).model
    assert model.design.encodings == {"x": Numeric(0, 0, (90, 112)), "z": Numeric(0, 0, (-2, 1.5))}
    assert model.basis_means == [0, 101, -0.25] and np.count_nonzero(model.covariance_root) == 3


def test_a_prediction_outside_the_range_of_a_line_warns():
    model = fit("y ~ poly(x, 2) + z + d", {"x": X, "d": 1.0 * (np.arange(N) < 5)}, B).model
    inside = {"x": np.zeros(2), "z": np.zeros(2), "d": np.array([0.0, 1])}
    assert not model.predict(inside).warnings
    for name in inside:
        (warning,) = model.predict(inside | {name: np.array([0.0, 4])}).warnings
        assert f"{name} is outside the range" in warning


def test_messages_do_not_depend_on_the_data_or_on_who_matched():
    class Traffic(Observer):
        def __init__(self):
            self.frames = []

        def sent(self, me, receiver, frame):
            if frame.kind != "Notice":
                self.frames.append((me.name, frame.path, frame.kind, frame.size))

    shapes = []
    for seed in 0, 1:
        x, z, y = (np.random.default_rng(seed + k).permutation(np.arange(30.0)) for k in (0, 2, 4))
        traffic, tables = Traffic(), linked({"x": x}, {"z": z, "y": y}, seed)
        play(
            "y ~ x + z",
            *tables,
            id="id",
            real=True,
            observers=[traffic],
            rules=EXACT | {"leverage": 1},
        )
        shapes.append(sorted(traffic.frames))
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ s(x, k=3)", {"family": "binomial"}),
        ("y ~ x + z", {"errors": "robust", "rules": catalog.RULES.changed({"blur": 1})}),
        ("y ~ x + z", {"rules": catalog.RULES.changed({"leverage": 0.1})}),
    ],
)
def test_a_simulator_needs_only_the_releases_on_every_path(model, options):
    """The audit's own entry is one plain fit, since it takes some hundred runs."""
    rules = catalog.RULES.changed({"blur": 1, "interval_rows": 3})
    settings = ColumnSettings((model,), holders=catalog.HOLDERS, **{"rules": rules} | options)
    entry = dataclasses.replace(
        catalog.ENTRIES[0], draw=catalog.tables(settings), meaning=lambda *_: 0
    )
    assert_simulated(entry)


def assert_simulated(entry):
    subject = draw_subject(entry, None, seed=0)
    for corrupt in 0, 1:
        real, simulated = Experiment(subject, [corrupt], 0).pair(subject.cases[0])
        assert real.error is simulated.error is None


def test_a_simulator_needs_only_the_releases_for_a_cohort_in_a_registry():
    rules = catalog.RULES.changed({"blur": 1})
    settings = ColumnSettings(
        ("y ~ scale(x)",), holders={"x": 0, "y": 1}, rules=rules, checks=False
    )

    def cohort(tape, parties):
        x, noise = np.linspace(0, 1, 150), normals(1, tape.integer(32), 24)[0]
        registry = OwnTable({"x": x}, Records(np.ones(150, bool), [f"P{i}" for i in range(150)]))
        ids = [f"P{i}" for i in range(100, 124)]
        return Case(
            (registry, OwnTable({"y": noise}, Records(np.ones(24, bool), ids))), (settings,)
        )

    entry = dataclasses.replace(catalog.ENTRIES[0], draw=cohort, meaning=lambda *_: 0)
    assert_simulated(entry)
    registry, _ = run(
        column_fit, dict(zip("ab", cohort(Tape(bytes(32)), 2).inputs, strict=True)), settings
    ).outputs.values()
    assert registry.result and registry.values(HISTOGRAMS)


def test_waves_finer_than_the_knots_are_found_but_not_a_file_sorted_by_the_response():
    x, noise = np.linspace(0, 1, N), normals(1)[0] / 4
    (warning,) = fit("y ~ s(x, k=4)", {"x": x}, {"y": np.sin(40 * x) + noise}).warnings
    assert "leaves waves" in warning
    assert not fit("y ~ s(x, k=4)", {"x": np.arange(N) % 6.0}, {"y": np.sort(noise)}).warnings


def test_knots_and_ranges_follow_a_cohort_that_covers_part_of_a_registry():
    age, ids = np.linspace(0, 100, 800), np.array([f"P{row}" for row in range(800)])
    cohort = np.flatnonzero((age > 50) & (age < 75))
    y = np.sin(age[cohort] / 3) + normals(1, n=len(cohort))[0] / 2
    tables = {"id": ids, "age": age}, {"id": ids[cohort], "y": y}
    result = fit(["y ~ ns(age, df=4)", "y ~ age"], *tables, id="id")
    assert all(50 < knot < 75 for knot in result.models[0].knots["age"])
    for model in result.models:
        assert model.predict({"age": np.array([30.0])}).warnings
        assert not model.predict({"age": np.array([50.0, 75])}).warnings


def test_an_interaction_with_an_empty_cell_is_fitted_as_by_r_or_named():
    f, g = np.array(list("abc") * 40), np.array(list("uv") * 60)
    a = {"f": f, "g": np.where(f == "c", "u", g), "x": X}
    result = assert_ideal("y ~ f*g + z", a, B, rules=EXACT)
    assert len(result.coefficients) == 6 and "no row has f[c]:g[v]" in result.model.warnings[0]
    with pytest.raises(hushfit.Refusal, match=r"empty cell: no row has f\[c\]:g\[v\]"):
        fit("y ~ f*g*ns(x, df=2)", a, B)


def test_an_empty_cell_that_another_model_found_is_named_in_a_refusal():
    f, g = np.array(list("aab") * 40), np.array(list("uvu") * 40)
    with pytest.raises(hushfit.Refusal, match=r"f:g:x has an empty cell: no row has f\[b\]:g\[v\]"):
        fit(["y ~ f/g/x", "y ~ f + g + f:x + g:x + x + f:g:x"], {"f": f, "g": g, "x": X}, B)


def test_gaps_in_the_column_that_orders_the_checks_drop_no_row():
    x, noise, visit = normals(3)
    visit[::3] = np.nan
    tables = {"x": x, "visit": visit}, {"y": x + noise}
    result = assert_ideal("y ~ x", *tables, order_by="visit", checks=True, rules=EXACT)
    [wanted] = ideal("y ~ x", *tables, order_by="visit", checks=True, rules=EXACT)
    assert result.model.n == len(x)
    assert result.model.diagnostics.durbin_watson == pytest.approx(
        wanted.diagnostics.durbin_watson, rel=1e-3
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("cbind(y, trials - y) ~ x", {"family": "binomial"}, "the columns of just one party"),
        ("y ~ x + blank", {}, "the column 'blank' is empty"),
        ("y ~ x", {"id": ["id"]}, "id is the name of one column"),
    ],
)
def test_a_slip_is_named(formula, options, message):
    x, rows = normals(1)[0], np.arange(N)
    first = {"id": rows, "x": x, "trials": 9 + rows, "blank": x * np.nan}
    with pytest.raises((BadInput, Refusal), match=message):
        fit(formula, first, {"id": rows, "y": rows % 7}, **{"id": "id"} | options)


def test_ids_stored_as_bytes_match_the_same_text():
    (x, y), ids = normals(2), [f"Pé{row}" for row in range(N)]
    tables = {"id": [each.encode() for each in ids], "x": x}, {"id": ids, "y": y}
    assert fit("y ~ x", *tables, id="id").model.n == N
