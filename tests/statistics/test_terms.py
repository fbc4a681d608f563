"""Each kind of term against R and mgcv, without any protocol."""

import re

import numpy as np
import pytest
from pooled_fit import FROM_R, SOME, TABLE, answer, fit

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics import empty_cells, extrapolation, growth
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.design import design_from
from hushfit.protocols.statistics.needs import needs_of
from hushfit.protocols.statistics.parser import parse


def bare(name):
    """R respaces a term's text, and puts no brackets round a level."""
    return re.sub(r"[][ ]", "", name)


@pytest.mark.parametrize("text", FROM_R["lm"])
def test_a_formula_has_the_rows_names_and_coefficients_of_lm(text):
    found, in_r = fit(parse(text)), FROM_R["lm"][text]
    assert len(found.basis) == in_r["n"]
    assert [*map(bare, found.design.names)] == [*map(bare, in_r["coefficients"])]
    estimates = found.design.to_user_units() @ found.weights
    assert estimates == pytest.approx([*in_r["coefficients"].values()], rel=1e-7)


@pytest.mark.parametrize(
    ("smoothing", "text"), [(each, text) for each in ("reml", "gcv") for text in FROM_R[each]]
)
def test_a_smooth_is_that_of_mgcv_on_the_same_knots(smoothing, text):
    formula = parse(text.replace('"cc"', '"cc", boundary=c(0, 1)'))
    found, in_r = fit(formula, smoothing=smoothing), FROM_R[smoothing][text]
    assert np.trace(found.influence) == pytest.approx(in_r["edf"], abs=0.01)
    assert found.deviance == pytest.approx(in_r["deviance"], rel=1e-4)
    assert found.basis[SOME] @ found.weights == pytest.approx(in_r["fitted"], abs=1e-3)
    errors = np.linalg.norm(found.basis[SOME] @ found.root, axis=1)
    assert errors == pytest.approx(in_r["fitted_errors"], rel=2e-3)
    units = found.design.to_user_units()
    rows = dict(zip(map(bare, found.design.names), units, strict=True))
    for name, estimate in in_r["coefficients"].items():
        assert rows[name] @ found.weights == pytest.approx(estimate, abs=1e-4)
        error = np.linalg.norm(rows[name] @ found.root)
        assert error == pytest.approx(in_r["std_errors"][name], rel=2e-3)


@pytest.mark.parametrize("text", FROM_R["usual"])
def test_a_smooth_is_close_to_that_of_mgcv_on_its_own_basis(text):
    found, in_r = fit(parse(text)), FROM_R["usual"][text]
    assert np.trace(found.influence) == pytest.approx(in_r["edf"], abs=0.3)
    gaps = (found.basis[SOME] @ found.weights - in_r["fitted"]) / in_r["fitted_errors"]
    assert abs(gaps).max() < (0.3 if "s(x, z)" in text else 0.1)


@pytest.mark.parametrize("terms", ["s(x)*f", "te(x, z) + poly(age, 2)", "f + s(x, by=f) + g"])
def test_centring_without_an_intercept_column_is_still_a_change_of_basis(terms):
    formula = parse(f"Surv(age, treated) ~ {terms}")
    design = design_from(formula, {need: answer(need, TABLE) for need in needs_of([formula])})
    basis, weights = design.matrix(TABLE), np.cos(np.arange(design.size))
    centred, change = design.centred(basis.T @ basis, basis.mean(axis=0), 400)
    assert centred != design and "(Intercept)" not in centred.names
    np.testing.assert_allclose(centred.matrix(TABLE), basis @ change, atol=1e-10)
    np.testing.assert_allclose(centred.combine(TABLE, weights), basis @ change @ weights, atol=1e-9)


def test_products_with_the_basis_need_not_build_it():
    found = fit(parse('y ~ f*x + s(z) + s(ward, bs="re") + poly(age, 2) + ti(x, dose)'))
    design, y = found.design, TABLE["y"]
    np.testing.assert_allclose(design.combine(TABLE, found.weights), found.basis @ found.weights)
    np.testing.assert_allclose(design.project(TABLE, y), y @ found.basis)


@pytest.mark.parametrize(
    ("term", "advised", "written"),
    [("bs(x, df=5)", "ns()", "bs("), ("s(x)", "log()", "s()"), ("ns(log(x), 4)", "pmin", "log()")],
)
def test_a_refusal_never_advises_what_the_term_already_has(term, advised, written):
    remedy = str(Rules().refusal("leverage", term)).replace(term, "")
    assert advised in remedy and written not in remedy


def test_a_cyclic_smooth_repeats_and_never_extrapolates():
    found = fit(parse('y ~ s(x, bs="cc", boundary=c(0, 1))'))
    later = {"x": TABLE["x"] + 3}
    np.testing.assert_allclose(
        found.design.combine(later, found.weights), found.basis @ found.weights
    )
    assert not extrapolation.warnings(found.design, later)


@pytest.mark.parametrize("term", ["x", "poly(x, 2)", "s(x)", "te(x, z)", "bs(x, df=5)"])
def test_only_a_row_outside_the_fitted_range_is_warned_of(term):
    design = fit(parse(f"y ~ {term} + f")).design
    assert not extrapolation.warnings(design, TABLE | {"x": np.array([0, 1, np.nan])})
    (warning,) = extrapolation.warnings(design, TABLE | {"x": np.array([0.5, -0.2])})
    assert "x is outside the range" in warning


X, Z, NOISE = np.random.default_rng(0).random((3, 400))
WIGGLY = {"x": X, "z": Z, "y": np.sin(25 * X) + Z**2 + NOISE / 2}


def test_a_smooth_grows_until_its_penalty_and_not_its_knots_limits_it():
    formula = parse("y ~ s(x) + s(z)")
    first = found = fit(formula, WIGGLY)
    while larger := growth.grown(formula, found.evidence):
        formula, found = larger, fit(larger, WIGGLY)
    assert [block.size for block in found.design.blocks] == [1, 39, 9]
    assert found.deviance < first.deviance / 3
    assert not growth.warnings(formula, found.evidence)


def test_a_given_k_stays_and_is_warned_of():
    formula = parse("y ~ s(x, k=10) + s(z, k=10)")
    found = fit(formula, WIGGLY)
    assert growth.grown(formula, found.evidence) is None
    (warning,) = growth.warnings(formula, found.evidence)
    assert warning.startswith("s(x, k=10) uses")


@pytest.mark.parametrize("terms", ["f*g", "f/g", "f*g*x", "f:g"])
def test_an_empty_cell_is_named(terms):
    table = take(TABLE, (TABLE["f"].codes != 0) | (TABLE["g"].codes != 0))
    design = fit(parse(f"y ~ {terms}"), TABLE).design
    cells = empty_cells.empty(design, empty_cells.filled(design, design.matrix(table).sum(axis=0)))
    assert "no row has f[b]:g[u]" in empty_cells.warnings(empty_cells.without(design, cells))[0]


@pytest.mark.parametrize("terms", ["x + s(x)", 'x + s(ward, bs="re") + I(2*x)'])
def test_a_collinearity_that_no_penalty_settles_is_refused(terms):
    with pytest.raises(Refusal, match="collinear"):
        fit(parse(f"y ~ {terms}"))


def test_a_surface_beside_its_own_main_effect_is_told_of_ti():
    with pytest.raises(Refusal, match=r"or write ti\("):
        fit(parse("y ~ s(x) + te(x, z)"))


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ("s(x, by=f)", "needs f in the model"),
        ("te(x, z) - 1", "needs an intercept"),
        ("z + poly(x, 2):z", r"needs poly\(x, 2\) in the model"),
        ("f/scale(x)", r"needs scale\(x\) in the model"),
        ('s(age, bs="re")', r"s\(factor\(g\)"),
        ('relevel(f, "d")', "Choose from 'a', 'b', 'c'"),
    ],
)
def test_a_term_that_would_not_be_what_r_fits_is_refused(terms, advice):
    with pytest.raises(BadInput, match=advice):
        fit(parse(f"y ~ {terms}"))


def test_one_wave_among_straight_lines_is_not_taken_for_a_line():
    *columns, noise = np.random.default_rng(20).random((6, 300))
    table = dict(zip("abcde", columns, strict=True)) | {"y": np.sin(12 * columns[0]) / 9 + noise}
    found = fit(parse("y ~ s(a) + s(b) + s(c) + s(d) + s(e)"), table)
    assert found.evidence.freedom(found.design.blocks[1]) > 3
