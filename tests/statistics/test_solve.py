import numpy as np
import pytest

from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.solve import LeastSquares, orthonormaliser


def problem(known_scale):
    rng, smooth = np.random.default_rng(1), Spline(0.5, 0.3, tuple(np.linspace(0, 1, 8)), True)
    batch = {"a": rng.random(300), "b": rng.random(300)}
    y = np.sin(7 * batch["a"]) + 8 * (batch["b"] - 0.5) ** 2 + rng.normal(size=300)
    design = Design("y ~ s(a) + s(b)", {"s(a)": smooth, "s(b)": smooth})
    basis = design.matrix(batch)
    unexplained = None if known_scale else np.linalg.lstsq(basis, y)[1][0]
    return (
        basis,
        y,
        LeastSquares(basis.T @ basis, basis.T @ y, design.penalties(), 300, unexplained),
    )


@pytest.mark.parametrize("known_scale", [False, True])
@pytest.mark.parametrize("smoothing", ["reml", "gcv"])
def test_the_chosen_penalties_minimise_the_textbook_criterion(smoothing, known_scale):
    basis, y, pooled = problem(known_scale)

    def criterion(logs):
        penalty = sum(np.exp(w) * r.T @ r for w, r in zip(logs, pooled.penalties, strict=True))
        beta = np.linalg.solve(pooled.gram + penalty, basis.T @ y)
        rss = np.sum((y - basis @ beta) ** 2)
        if smoothing == "gcv":
            edf = np.trace(np.linalg.solve(pooled.gram + penalty, pooled.gram))
            return rss + 2 * edf if known_scale else rss / (300 - edf) ** 2
        loss = rss + beta @ penalty @ beta
        sizes = np.linalg.slogdet(pooled.gram + penalty)[1] - 6 * logs.sum()
        return (loss if known_scale else 297 * np.log(loss)) + sizes

    best = pooled.solve(smoothing).log_penalties
    for nudge in 0.01 * np.vstack([np.eye(2), -np.eye(2)]):
        assert criterion(best) < criterion(best + nudge)


def test_the_orthonormaliser_skips_and_names_collinear_columns():
    basis = np.random.default_rng(2).normal(size=(50, 5))
    basis[:, 3] = 12 * basis[:, 0] - basis[:, 2]
    transform, collinear = orthonormaliser(basis.T @ basis)
    assert collinear == [3]
    whitened = basis @ transform
    np.testing.assert_allclose(whitened.T @ whitened, np.diag([1, 1, 1, 0, 1]), atol=1e-12)


def test_the_strictest_rule_wins():
    proposals = [Rules().changed({"sites": "2", "leverage": "0.5"}), Rules(level_rows=9)]
    assert strictest(proposals) == Rules(level_rows=9, leverage=0.5)


@pytest.mark.parametrize("change", [{"site": 3}, {"sites": "x"}, {"leverage": "nan"}])
def test_a_bad_rule_is_refused(change):
    with pytest.raises(BadInput):
        Rules().changed(change)
