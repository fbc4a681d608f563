"""Contrasts within a term, against least squares on the joined table."""

import numpy as np
import pytest
from columns.column_runs import N, fit, normals

from hushfit import Refusal

X, Z, ERROR = normals(3)
AGE, ARM = 60 + 10 * X, np.resize(list("abc"), N)
Y = X**2 / 2 + Z + (ARM == "b") + ERROR
TABLES = {"age": AGE, "arm": ARM}, {"z": 100 + 5 * Z, "y": Y}


def test_contrasts_within_a_term_match_the_joined_fit():
    wanted = {
        "arm[b] - arm[c]": [0, 0, 0, 1, -1, 0],
        "age = 70 vs age = 50": [0, 20, 70**2 - 50**2, 0, 0, 0],
        "z = 103 vs z = 101": [0, 0, 0, 0, 0, 2],
    }
    result = fit("y ~ poly(age, 2) + arm + z", *TABLES, contrast=tuple(wanted))
    basis = np.c_[np.ones(N), AGE, AGE**2, ARM == "b", ARM == "c", TABLES[1]["z"]]
    beta, (squares,), *_ = np.linalg.lstsq(basis, Y)
    covariance = np.linalg.inv(basis.T @ basis) * squares / (N - 6)
    found = result.as_json()[0]["contrasts"]
    for text, weights in wanted.items():
        error = np.sqrt(weights @ covariance @ weights)
        assert found[text]["estimate"] == pytest.approx(weights @ beta, abs=error / 100)
        assert found[text]["std_error"] == pytest.approx(error, rel=0.01)
    assert fit(result.model.formula, *TABLES).coefficients == result.coefficients


@pytest.mark.parametrize(
    ("contrast", "message"),
    [
        ("age - z", "spans the terms age and z"),
        ("age = 70 vs age = 50", r"spans the terms age and I\(age"),
        ("agee", "names no coefficient"),
    ],
)
def test_other_contrasts_are_refused(contrast, message):
    with pytest.raises(Refusal, match=message):
        fit("y ~ age + I(age^2) + z", *TABLES, contrast=(contrast,))
