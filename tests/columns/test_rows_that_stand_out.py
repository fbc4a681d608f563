"""Attacks by a party that knows its own table, and asks whether one row of it was used."""

import numpy as np
import pytest
from columns.column_runs import assert_ideal, fit, ideal, normals

import hushfit

N, TRIALS = 200, 8
ROWS = np.arange(N)
X, Z, E = normals(3, 1, N).clip(-2.6, 2.6)
WIDEST = 5
"""The guards aim at a gap of 3.5 standard deviations, and few trials may find half as much again.

Without them, each attack here finds 7 or more.
"""


def first(value, column):
    return np.r_[value, column[1:]]


def gaps(figures, unused=20):
    """Between the figures if the first row is used and if not, in their standard deviations."""
    found = []
    for is_used in False, True:
        for seed in range(TRIALS):
            random = np.random.default_rng([seed, is_used])
            others = 1 + random.permutation(N - 1)[: unused - 1 + is_used]
            blanks = np.where(np.isin(ROWS, others) | (1 - is_used > ROWS), np.nan, 0)
            found.append(figures(blanks, random))
    without, among = np.reshape(found, (2, TRIALS, -1))
    spread = np.sqrt((without.var(axis=0, ddof=1) + among.var(axis=0, ddof=1)) / 2)
    return abs(without.mean(axis=0) - among.mean(axis=0)) / spread


def test_a_predictor_just_short_of_far():
    def sums_of_squares(blanks, random):
        x = first(5, X)
        model = fit("y ~ x", {"x": x}, {"y": x + random.normal(size=N) + blanks}).model
        explained, slope = model.null_deviance - model.deviance, model.coefficients()[1]
        return explained / slope.estimate**2, model.scale / slope.std_error**2

    assert gaps(sums_of_squares, 6).max() < WIDEST


@pytest.mark.parametrize(
    ("model", "y"), [("y ~ x", first(6, E)), ("y ~ z + x", 5 * Z + first(9, E))]
)
def test_a_response_or_a_residual_that_lies_out(model, y):
    def figures(blanks, random):
        a = {"x": random.normal(size=N) + blanks}
        found = fit(model, a, {"y": y, "z": Z}, checks=True).model
        errors = [each.std_error for each in found.coefficients()]
        return found.deviance, found.null_deviance, found.diagnostics.jarque_bera, *errors

    assert gaps(figures).max() < WIDEST


def test_one_that_the_partners_column_explains():
    x = first(6.5, X)

    def null_from_the_slope(blanks, random):
        used = np.flatnonzero(blanks == 0)
        y = x + random.normal(size=N) / 8
        a, b = {"id": used, "x": x[used]}, {"id": ROWS, "y": y}
        model = fit("y ~ x", a, b, id="id").model
        return (model.deviance + model.scale * model.coefficients()[1].statistic ** 2) / (y @ y)

    assert gaps(null_from_the_slope, 8) < WIDEST


def test_a_second_model_neither_averages_the_noise_out_nor_undoes_it():
    x, y = first(5.5, X), first(6.5, E)

    def of_predictor(blanks, random):
        b = {"y": 2 * x + random.normal(size=N) + blanks}
        empty, model = fit(["y ~ 1", "y ~ x"], {"x": x}, b).models
        return (empty.deviance - model.deviance) / model.weights[1] ** 2

    assert gaps(of_predictor, 8) < WIDEST
    a = {"x": np.where(ROWS % 20 == 1, np.nan, X), "z": Z}
    shown = [each.deviance for each in fit(["y ~ x", "y ~ z"], a, {"y": y}).models]
    exact = [each.deviance for each in ideal(["y ~ x", "y ~ z"], a, {"y": y})]
    first_miss, second_miss = np.subtract(shown, exact)
    assert abs(first_miss) > 1 and second_miss == pytest.approx(first_miss, abs=0.3)


@pytest.mark.parametrize("unused", [[0, 7, 8, 9, 10, 11], [6, 7, 8, 9, 10, 11]])
def test_a_fit_too_close_for_that_noise_is_refused_whether_or_not_the_row_is_used(unused):
    x = first(5.5, X)
    b = {"y": np.where(np.isin(ROWS, unused), np.nan, 7 * x + E)}
    with pytest.raises(hushfit.Refusal, match="fits so closely"):
        fit("y ~ x", {"x": x}, b)
    assert fit("y ~ x", {"x": X}, {"y": b["y"] + 7 * (X - x)}).model.n == N - len(unused)


def test_the_noise_does_not_turn_on_the_unit():
    a = {"x": np.where(ROWS == 7, np.nan, X)}
    for unit in 1e-90, 1e90:
        given = a, {"y": unit * (X + E)}
        assert_ideal("y ~ x", *given, within=0.5, relative=0.1, deviance=20)


def test_a_large_fitted_count():
    x = first(3.2, X)

    def beside_the_whole_table(blanks, random):
        y = random.poisson(np.exp(x)) + blanks
        model = fit("y ~ x", {"x": x}, {"y": y}, family="poisson").model
        means = np.exp(model.weights[0] + model.weights[1] * x)
        information = means @ (x - means @ x / means.sum()) ** 2
        explained = (model.null_deviance - model.deviance) / (means @ np.log(means / means.mean()))
        return model.coefficients()[1].std_error ** -2 / information, explained

    assert gaps(beside_the_whole_table).max() < WIDEST


def test_an_outliers_pull_on_its_holders_own_coefficient():
    z = first(2.6, Z)

    def slope(blanks, random):
        a = {"x": random.normal(size=N) + blanks}
        return fit("y ~ z + x", a, {"y": 3 * z + first(8, E), "z": z}).model.weights[1]

    assert gaps(slope, 8) < WIDEST


@pytest.mark.parametrize("options", [{"errors": "robust"}, {"family": "poisson"}])
def test_the_warning_of_an_outlier_is_the_same_either_way(options):
    y = first(13, np.random.default_rng(0).poisson(2, N))
    found = [
        fit("y ~ x", {"x": np.where(np.isin(ROWS, rows), np.nan, X)}, {"y": y}, **options)
        for rows in (ROWS[:100:5], ROWS[5:105:5])
    ]
    assert found[0].model.warnings == found[1].model.warnings != ()


def test_a_registry_cannot_tell_that_its_farthest_row_has_a_partner():
    y, misses = first(9, normals(1, 0, 1000)[0]), []
    for seed in range(TRIALS):
        random = np.random.default_rng(seed)
        ids = np.r_[seed % 2, 2 + random.permutation(998)[:99]]
        cohort, registry = {"id": ids, "x": random.normal(size=100)}, {"id": range(1000), "y": y}
        null = fit("y ~ x", cohort, registry, id="id").model.null_deviance
        misses.append(null - 100 * y[ids].var())
    assert np.sqrt(np.mean(np.square(misses))) > y[0] ** 2 / 10


def test_the_errors_of_many_factors_do_not_name_a_lone_unused_row():
    """Each suggests its level, which is a group. Together they must not narrow that to a row."""
    named = 0
    for seed in range(6):
        random = np.random.default_rng(seed)
        levels = random.integers(0, 3, (18, N))
        a = {
            f"g{index}": each.astype(str).astype(object) + "th" for index, each in enumerate(levels)
        }
        y = np.where(seed == ROWS, np.nan, random.normal(size=N))
        model = fit(f"y ~ {' + '.join(a)}", a, {"y": y}).model
        x, root = (
            np.c_[np.ones(N), *(g == k for g in levels for k in (1, 2))],
            model.covariance_root,
        )
        shown, misfits = np.array(root) @ np.transpose(root) / model.scale, np.zeros(N)
        expected = np.linalg.inv(x.T @ x - x[:, :, None] * x[:, None])
        for block in model.design.blocks[1:]:
            span = block.span
            ratios = np.linalg.eigvals(np.linalg.solve(expected[:, span, span], shown[span, span]))
            misfits += np.sum(np.log(ratios.real) ** 2, axis=1)
        named += misfits.argmin() == seed
    assert named <= 3


AGE, SEX = np.random.default_rng(0).integers(30, 95, 400), np.arange(400) % 2
AGE[:3] = 12
REGION, IDS = np.arange(400) // 2 % 3, np.random.default_rng(1).permutation(400)
STRATA = {
    "adults": AGE >= 18,
    "old": AGE >= 65,
    "middle-aged": abs(AGE - 55) < 15,
    "old women": (AGE >= 65) & (SEX > 0),
    "middle-aged women in two regions": (abs(AGE - 55) < 20) & (SEX > 0) & (REGION % 2 == 0),
}


def in_stratum(model, own, partners, used):
    """The criteria are in the first party's table, and not in the model."""
    a = {"id": IDS, "age": AGE, "sex": SEX, "region": REGION, **own}
    b = {"id": IDS[used], **{name: x[used] for name, x in partners.items()}}
    return fit(model, a, b, id="id").model


@pytest.mark.parametrize("stratum", STRATA)
def test_a_party_that_knows_the_partners_criteria_cannot_name_the_last_row(stratum):
    inside, misses = STRATA[stratum], []
    for seed in range(3):
        x, noise = normals(2, seed, 400)
        used = inside & (np.arange(400) != np.argmax(abs(x) * inside))
        null = in_stratum("x ~ w", {"x": x}, {"w": noise}, used).null_deviance
        model = in_stratum("y ~ x", {"x": x}, {"y": x + noise}, used)
        explained = (model.null_deviance - model.deviance) / model.weights[1] ** 2
        misses.append(np.array([null, explained]) - used.sum() * x[used].var())
    assert np.sqrt(np.mean(np.square(misses), axis=0)).min() > 0.5


def test_a_stratum_with_many_unused_rows_keeps_the_price():
    x, noise = normals(2, 0, 400).clip(-2.6, 2.6)
    used = STRATA["old"] & (np.arange(400) % 5 > 0)
    a = {"id": range(400), "age": AGE, "x": x, "notes": ["1", "see file"] * 200}
    b = {"id": np.flatnonzero(used), "y": (x + noise)[used]}
    options = {"within": 0.01, "relative": 0.01, "deviance": 0.2, "id": "id"}
    assert not assert_ideal("y ~ x", a, b, **options).warnings


@pytest.mark.parametrize(("outlier", "level_rows"), [(30, 100), (14, 10)])
def test_an_outlier_that_would_show_its_level_is_refused_whatever_that_is(outlier, level_rows):
    for level in 0, 1:
        x = first(level, N - level_rows <= ROWS)
        with pytest.raises(hushfit.Refusal, match="would show that person's level"):
            fit("y ~ x", {"x": x}, {"y": first(outlier, E)})
    with pytest.raises(hushfit.Refusal, match="would show that person's level"):
        ideal("y ~ x", {"x": first(0, x)}, {"y": first(outlier, E)})


@pytest.mark.parametrize("blanks", [ROWS[:20], ROWS[1:21]])
def test_it_is_refused_whether_or_not_it_is_used(blanks):
    x = np.where(np.isin(ROWS, blanks), np.nan, ROWS >= N - 5)
    with pytest.raises(hushfit.Refusal, match="would show that person's level"):
        fit("y ~ z + x", {"x": x}, {"z": Z, "y": 2 * Z + first(9, E)})


def test_so_is_one_that_only_the_partners_columns_bring_out():
    a = {"z": Z, "x": 1.0 * (ROWS >= N - 10)}
    with pytest.raises(hushfit.Refusal, match="would show that person's level"):
        fit("y ~ z + x", a, {"y": 8 * Z + first(16, E)})


def test_the_largest_outlier_that_passes_leaves_its_level_in_doubt():
    slopes = []
    for seed in range(2 * TRIALS):
        x, noise = first(seed % 2, ROWS >= N - 10), normals(1, seed, N)[0]
        y = first(9.5, noise / noise.std())
        slopes.append(fit("y ~ x", {"x": x}, {"y": y}).model.weights[1])
    without, among = np.reshape(slopes, (TRIALS, 2)).T
    assert among.mean() - without.mean() < 3.7 * np.sqrt(1 / 10 + 1 / 190)
