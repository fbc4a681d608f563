"""One row that a result lacks must not show, beside another result or beside a party's table."""

import numpy as np
import pytest
from columns.column_runs import fit, normals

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
    assert "went unused" in model.warnings[0]


def test_a_model_of_a_partys_own_columns_does_not_name_that_row():
    x, z, y = normals(3, 0, N)
    a, b = {"x": np.where(ROWS == 7, np.nan, x)}, {"y": y, "z": z}
    assert fit(["y ~ z", "y ~ x"], a, b).model.noise > 0.05
    assert fit(["y ~ z", "y ~ x"], {"x": x}, b).model.noise == pytest.approx(0, abs=0.01)
