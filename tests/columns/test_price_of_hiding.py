"""Hiding which rows are used must cost an honest study no more than it has to."""

import numpy as np
import pytest
from columns.column_runs import assert_ideal, fit, ideal, normals

N = 200
ROWS = np.arange(N)
X, Z, E = normals(3, 1, N).clip(-2.2, 2.2)
PRICE = {"within": 0.01, "relative": 0.01, "deviance": 0.2}


def without(rows, column):
    return np.where(np.isin(ROWS, rows), np.nan, column)


def test_the_noise_in_a_counts_deviances_is_of_one_rows_size():
    x = np.r_[3.2, X[1:]]
    y = np.random.default_rng(0).poisson(np.exp(x))
    tables = {"x": x}, {"y": without(ROWS[1:9], y)}
    found, [exact] = (
        fit("y ~ x", *tables, family="poisson"),
        ideal("y ~ x", *tables, family="poisson"),
    )
    assert any("one row explains in the deviances" in each for each in found.warnings)
    assert found.model.null_deviance == pytest.approx(exact.null_deviance, abs=75)


def test_a_few_gaps_in_a_wide_table_are_not_taken_for_a_stratum():
    others = {f"c{index}": each for index, each in enumerate(normals(70, 2, N))}
    y = np.where(E > 0, 1, -1) + Z / 8
    assert_ideal("y ~ x", {"x": without([3, 50, 90], X)}, {"y": y, **others}, **PRICE)


@pytest.mark.parametrize("oldest_is_used", [True, False])
def test_a_stratum_needs_noise_only_if_some_of_it_is_unused(oldest_is_used):
    age = np.r_[99, 55 + ROWS[1:] % 20]
    used = (age >= 65) & ((age < 99) | oldest_is_used)
    a, b = {"id": ROWS, "age": age, "y": X + E}, {"id": ROWS[used], "x": X[used]}
    assert (fit("y ~ x", a, b, id="id").model.noise < 0.01) == oldest_is_used


def test_two_errors_are_too_few_to_name_four_rows_and_so_stay_sharp():
    a = {"x": np.sin(ROWS), "z": np.cos(3 * ROWS)}
    assert not assert_ideal("y ~ x + z", a, {"y": without(ROWS[:4], E)}, **PRICE).warnings


def test_rows_that_scatter_as_widely_cover_an_outliers_pull():
    z = np.where(ROWS < 30, 1, 0)
    y = np.r_[27, np.where(z, 7, 0.5)[1:] * E[1:]]
    assert fit("y ~ z + x", {"x": without(ROWS[1::5], X)}, {"y": y, "z": z}).model.noise < 0.01


def test_noise_in_the_dispersion_alone_is_not_said_to_be_in_the_deviances():
    z = np.r_[-2.2, Z[1:]]
    b = {"y": np.r_[3, np.random.default_rng(0).poisson(np.exp(z))[1:]], "z": z}
    found = fit("y ~ x + z", {"x": without(ROWS[1::3], X)}, b, family="poisson")
    [warning] = [each for each in found.warnings if "went unused" in each]
    assert "dispersion" in warning and "deviances" not in warning


def test_a_whole_stratum_is_found_though_another_has_as_many_rows():
    ids = np.arange(400)
    age = 20.0 + ids // 10  # so every range of 15 years has 150 rows, and the last is used
    used = np.flatnonzero(age >= 45)
    y = age[used] / 3 + np.random.default_rng(0).normal(size=len(used))
    model = fit("y ~ age", {"id": ids, "age": age}, {"id": used, "y": y}, id="id").model
    assert not model.warnings
