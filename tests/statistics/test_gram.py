"""The quick ways to sums of products agree with the slow ones."""

import numpy as np
import pytest

from hushfit.protocols.statistics.gram import gram_of, ridge_whitener


def test_the_products_of_many_levels_are_those_of_the_dense_matrix():
    rng = np.random.default_rng(0)
    dummies = rng.integers(150, size=2000) == np.arange(150)[:, None]
    columns = np.vstack([dummies, rng.normal(size=(2, 2000))]) * rng.random(2000)
    np.testing.assert_allclose(gram_of(columns), columns @ columns.T, atol=1e-12)


@pytest.mark.parametrize("sharpness", [1, 1e3, 1e5, 1e7, 1e9])
def test_a_row_that_only_a_difference_of_columns_isolates_is_found(sharpness):
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    columns = np.array([sharpness * x, sharpness * x + 3 * np.eye(200)[7], z])
    axes, sizes, _ = np.linalg.svd(columns.T, full_matrices=False)
    found = np.sum((ridge_whitener(columns).T @ columns) ** 2, axis=0)
    np.testing.assert_allclose(found, axes**2 @ (sizes**2 / (1 + sizes**2)), atol=1e-5)
    assert found[7] > 0.8
