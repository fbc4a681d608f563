"""One row that a result lacks must not show, beside another result or beside a party's table."""

import numpy as np
import pytest
from columns.column_runs import assert_ideal, fit, linked, normals

import hushfit

N = 200
ROWS = np.arange(N)


def people(seed):
    x, chance = normals(2, seed, N)
    return x, 1 / (1 + np.exp(-x)), 1 * (x + 1.7 * chance > 0)


def validate(ledger, risks, y):
    parties = {"a": {"id": ROWS, "risk": risks}, "b": {"id": ROWS, "y": y}}
    return hushfit.score("risk", "y", parties=parties, id="id", family="binomial", ledger=ledger)


def fit_of(ledger, x, y, **options):
    parties = {"a": {"id": ROWS, "x": x, "row": ROWS}, "b": {"id": ROWS, "y": y}}
    options |= {"split": "columns", "id": "id", "family": "binomial", "ledger": ledger}
    return hushfit.fit("y ~ x", parties, **options)


def test_a_fit_that_lacks_one_row_of_a_validation_gets_noise(tmp_path):
    x, risks, y = people(0)
    exact = validate(tmp_path, risks, y)
    assert exact.events == y.sum()
    assert fit_of(tmp_path, x, y, subset="row != 7").model.noise > 0.05
    assert validate(tmp_path, risks, y).auc == exact.auc


def test_a_validation_that_has_one_row_more_than_a_fit_gets_noise(tmp_path):
    x, risks, y = people(1)
    assert fit_of(tmp_path, x, y, subset="row != 7").model.noise < 0.01
    assert validate(tmp_path, risks, y).noise > 0.05


def test_a_fit_and_a_validation_of_the_same_rows_both_stay_sharp(tmp_path):
    x, risks, y = people(2)
    assert fit_of(tmp_path, x, y).model.noise < 0.01
    assert validate(tmp_path, risks, y).noise == 0


def test_the_null_deviance_does_not_name_the_row_that_the_partner_left_blank():
    found = 0
    for seed in range(8):
        x, y = normals(2, seed, N)
        blank = abs(y).argsort()[N * 3 // 4]
        model = fit("y ~ x", {"x": np.where(blank == ROWS, np.nan, x)}, {"y": y}).model
        without_each = [(N - 1) * np.delete(y, row).var() for row in ROWS]
        found += blank in abs(without_each - np.float64(model.null_deviance)).argsort()[:6]
    assert found <= 3
    [warning] = model.warnings
    assert "went unused" in warning and "in AIC" in warning and "hide_matches=0" in warning


def test_a_model_of_a_partys_own_columns_does_not_name_that_row():
    x, z, y = normals(3, 0, N)
    a, b = {"x": np.where(ROWS == 7, np.nan, x)}, {"y": y, "z": z}
    assert fit(["y ~ z", "y ~ x"], a, b).model.noise > 0.05
    assert fit(["y ~ z", "y ~ x"], {"x": x}, b).model.noise == pytest.approx(0, abs=0.01)


def with_blanks(y, rows):
    return np.where(np.isin(ROWS, rows), np.nan, y)


def curve_precision(model, x, used):
    """What the errors of x's term give its holder, and what it expects if these rows were used."""
    span, root = model.design.blocks[1].span, np.array(model.covariance_root)
    columns = model.design.matrix({"x": x})[used][:, span]
    expected = np.atleast_2d(np.cov(columns.T, ddof=0)) * len(columns)
    return np.linalg.inv((root @ root.T)[span, span] / model.scale), expected


def misfit(model, x, used):
    ratios = np.linalg.eigvals(np.linalg.solve(*curve_precision(model, x, used)))
    return np.sum(np.log(ratios.real) ** 2)


@pytest.mark.parametrize(("rules", "named"), [({}, range(3)), ({"blur": 0}, [8])])
def test_the_errors_do_not_name_the_row_whose_response_is_blank(rules, named):
    found = 0
    for seed in range(8):
        x, y = normals(2, seed, N)
        a, b = {"x": x}, {"y": with_blanks(y, seed)}
        model = fit("y ~ ns(x, df=4)", a, b, rules=rules).model
        found += np.argmin([misfit(model, x, row != ROWS) for row in ROWS]) == seed
    assert found in named


@pytest.mark.parametrize(("rules", "named"), [({}, range(2)), ({"blur": 0}, range(4, 7))])
def test_the_errors_of_many_terms_do_not_add_up_to_name_a_few_rows(rules, named):
    found, names = 0, [f"x{i}" for i in range(12)]
    for seed in range(6):
        y, *x = normals(13, seed, 100)
        y[:2] = np.nan
        a = dict(zip(names, x, strict=True))
        model = fit(f"y ~ {' + '.join(names)}", a, {"y": y}, rules=rules).model
        shown = np.array([each.std_error**2 for each in model.coefficients()]) / model.scale
        design, pairs = np.c_[np.ones(100), *x], np.transpose(np.triu_indices(100, 1))
        grams = design.T @ design - design[pairs].transpose(0, 2, 1) @ design[pairs]
        misfits = np.log(np.einsum("pii->pi", np.linalg.inv(grams)) / shown) ** 2
        found += misfits.sum(axis=1).argmin() == 0
    assert found in named


def test_the_explained_deviance_does_not_give_the_square_of_the_unused_row():
    misses = []
    for seed in range(8):
        x, noise = normals(2, seed, N)
        model = fit("y ~ x", {"x": x}, {"y": with_blanks(3 * x + noise, seed)}).model
        squares = (model.null_deviance - model.deviance) / model.coefficients()[1].estimate ** 2
        misses.append(squares - (N - 1) * np.delete(x, seed).var())
    assert np.std(misses) > 1


def test_the_intercept_does_not_give_the_response_of_the_unused_row():
    misses = []
    for seed in range(8):
        x, noise = normals(2, seed, N)
        y = 3 * x + noise
        model = fit("y ~ scale(x)", {"x": with_blanks(x, seed)}, {"y": y}).model
        misses.append((model.weights[0] - np.delete(y, seed).mean()) * N / y.std())
    assert np.std(misses) > 0.3


def test_the_null_deviance_keeps_its_price_if_several_rows_are_unused():
    x, y = normals(2, 0, N)
    tables = {"x": x}, {"y": with_blanks(x + y, ROWS[:6])}
    assert not assert_ideal("y ~ x", *tables, within=0.01, relative=0.01, deviance=0.2).warnings


def test_the_noise_that_covers_several_far_rows_stays_small():
    for seed in range(4):
        x, y = normals(2, seed, N)
        x[:5] = 30, -30, 30, -30, 30
        tables = {"x": x}, {"y": with_blanks(y, 0)}
        assert_ideal("y ~ x", *tables, within=0.01, relative=0.15, deviance=15)


@pytest.mark.parametrize("term", ["x", "ns(x, df=4)", "s(x)", "scale(x)"])
def test_ordinary_linked_tables_keep_their_errors_within_a_percent(term):
    x, z, noise = np.random.default_rng(0).uniform(size=(3, 400))
    tables = linked({"x": x}, {"z": z, "y": x + noise})
    within = 0.2 if term == "s(x)" else 0.02  # its centre moves the intercept
    options = {"within": within, "relative": 0.01, "deviance": 0.2, "id": "id"}
    warnings = assert_ideal(f"y ~ {term} + z", *tables, **options).warnings
    assert [each[:18] for each in warnings] == ["The centre of s(x)"] * (term == "s(x)")


def test_the_intercept_does_not_give_the_predictor_of_a_row_left_blank():
    """A curve is centred on its holder's rows, so the intercept lacks just that row's part."""
    misses = []
    for seed in range(16):
        x, noise = normals(2, seed, N)
        y = x + noise / 3
        model = fit("y ~ s(x)", {"x": x}, {"y": with_blanks(y, seed)}).model
        misses.append((model.weights[0] - np.delete(y, seed).mean()) * N - (x[seed] - x.mean()))
    assert np.std(misses) > 0.4


def test_units_that_would_name_an_unused_row_come_from_the_whole_table():
    x, y = normals(2, 0, N)
    x[0], units = 8, []
    for blanks in ROWS[:3], ROWS[1:4]:
        model = fit("y ~ scale(x)", {"x": x}, {"y": with_blanks(y, blanks)}).model
        assert any("all of its holder's rows" in each for each in model.warnings)
        units.append(model.design.matrix({"x": x})[:, 1].std())
    assert units == pytest.approx([1, 1], abs=0.03)


@pytest.mark.parametrize(("blanks", "is_noisy"), [(4, True), (8, False)])
def test_units_that_carry_a_persons_noise_say_so(blanks, is_noisy):
    x, y = normals(2, 0, N)
    model = fit("y ~ scale(x)", {"x": x}, {"y": with_blanks(x + y, ROWS[:blanks])}).model
    assert any("units of scale(x) carry noise" in each for each in model.warnings) == is_noisy
