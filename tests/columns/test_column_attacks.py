"""Ways to magnify one person until the usual noise no longer covers them."""

import numpy as np
import pytest
from columns.column_runs import N, fit, linked, normals
from scipy import stats

import hushfit
from hushfit.protocols.columns import designs
from hushfit.protocols.disclosure.memory import Memory

X, Z, Y = normals(3)
ONE = 1.0 * (np.arange(N) == 7)


def test_one_heavy_row_is_refused_although_its_leverage_passes():
    with pytest.raises(hushfit.Refusal, match=r"dominance: .* of the weights"):
        fit("y ~ x", {"x": X, "w": 1 + N * ONE}, {"y": Y}, weights="w")


def test_weights_that_change_in_one_row_are_refused():
    memories = Memory(), Memory()
    fit("y ~ x", {"x": X}, {"y": Y}, memories=memories)
    with pytest.raises(hushfit.Refusal, match="rule exposure"):
        fit("y ~ x", {"x": X, "w": 1 + 20 * ONE}, {"y": Y}, weights="w", memories=memories)


def test_an_offset_in_one_row_does_not_show_its_residual_in_the_deviance():
    misses = []
    for seed in range(4):
        memories, [y] = (Memory(), Memory()), normals(1, seed + 1)
        a = {"x": X, "o": 0.9 * Z, "p": 0.9 * Z + np.sqrt(N) * ONE}
        fit("y ~ x + offset(o)", a, {"y": y}, memories=memories)
        later = fit("y ~ x + offset(p)", a, {"y": y}, memories=memories)
        exact = np.linalg.lstsq(np.column_stack([np.ones(N), X]), y - a["p"])[1][0]
        misses.append((later.deviance - exact) / (2 * np.sqrt(N)))
    assert np.sqrt(np.mean(np.square(misses))) > 1 / 3
    assert "do not rely on AIC" in later.model.warnings[0]


def test_a_small_edit_to_a_response_that_is_well_explained_gets_noise():
    memories, y = (Memory(), Memory()), X + 0.11 * Y
    fit("y ~ x", {"x": X}, {"y": y}, memories=memories)
    assert fit("y ~ x", {"x": X}, {"y": y + 0.03 * ONE}, memories=memories).model.noise > 0.01


def test_a_fit_that_is_exact_but_for_one_row_is_refused():
    with pytest.raises(hushfit.Refusal, match=r"explained: .* in most rows"):
        fit("y ~ x", {"x": X}, {"y": X + 1.6 * ONE})


def test_robust_errors_do_not_show_the_residual_of_a_lone_row():
    """Five values of x, and five sums of squares: four covariances and the deviance."""
    x, model = np.where(ONE, 5.0, np.arange(N) % 4), "y ~ poly(x, 2, raw=TRUE)"

    def miss(y, **rules):
        found = fit(model, {"x": x}, {"y": y}, errors="robust", rules=rules).model
        columns, root = found.design.matrix({"x": x}), np.array(found.covariance_root)
        pulls = np.linalg.pinv(columns)[:, np.unique(x, return_index=True)[1]]
        i, j = [0, 1, 1, 2], [0, 1, 2, 2]
        sums = np.linalg.solve(
            [*pulls[i] * pulls[j], np.ones(5)], [*(root @ root.T)[i, j], found.deviance]
        )
        residuals = y - columns @ np.linalg.lstsq(columns, y)[0]
        return np.sqrt(abs(sums[-1])) - abs(residuals @ ONE)

    assert abs(miss(Y, blur=0, exposure=1)) < 1e-3
    assert np.sqrt(np.mean([miss(y) ** 2 for y in normals(5, seed=1)])) > 1 / 3
    with pytest.raises(hushfit.Refusal, match="rule exposure"):
        miss(Y, blur=0)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (4 * X + Y + 60 * ONE, {"errors": "robust"}),
        (
            np.exp(3 * X.clip(-1, 1) + Y / 3 + 4.5 * (abs(X).min() == abs(X))),
            {"family": "Gamma", "link": "log"},
        ),
    ],
)
def test_a_residual_that_would_show_in_the_errors_is_refused(y, options):
    with pytest.raises(hushfit.Refusal, match=r"dominance: .* of the residuals of y"):
        fit("y ~ x", {"x": X}, {"y": y}, **options)


def test_robust_errors_of_results_that_differ_in_one_row_are_refused():
    memories = Memory(), Memory()
    fit("y ~ x", {"x": X}, {"y": Y}, errors="robust", memories=memories)
    with pytest.raises(hushfit.Refusal, match="rule exposure"):
        fit("y ~ x", {"x": X + ONE}, {"y": Y}, errors="robust", memories=memories)


def test_two_models_do_not_share_the_noise_in_their_bins():
    y, noises = Y + 2 * Z, []
    for model in fit(["y ~ x", "y ~ x + z"], {"x": X, "z": Z}, {"y": y}, checks=True).models:
        residuals = y - model.design.matrix({"x": X, "z": Z}) @ model.weights
        bins = model.diagnostics.binned_residuals.bins
        exact = np.bincount(np.searchsorted([each.high for each in bins[:-1]], X), residuals)
        noises.append(([b.rows * b.mean_residual for b in bins] - exact) / np.sqrt(model.scale))
    assert np.std(noises[0] - noises[1]) > 1 / 3


def test_two_responses_do_not_share_the_noise_in_their_likelihoods():
    y, misses = np.rint(3 * abs(Y)), []
    for count in 1, 2, 3, 4, 5:
        b = {"w": Z, "y": np.where(ONE, count, y), "v": y * (1 - ONE), "u": np.rint(3 * abs(Z))}
        models = fit(["y ~ w", "v ~ w", "u ~ x"], {"x": X}, b, family="poisson").models
        sums = {each.design.formula[0]: each.saturated_log_likelihood for each in models}
        misses.append(sums["y"] - sums["v"] - stats.poisson.logpmf(count, count))
    assert np.sqrt(np.mean(np.square(misses))) > 1 / 3


def test_the_noise_in_robust_errors_grows_from_model_to_model():
    """Or else its mean over many spellings of one model would be near 0."""
    g = np.where(np.arange(N) < 5, "rare", "usual")
    spellings = [f"I(y + {k}) ~ g" for k in range(8)]
    models = fit(spellings, {"g": g}, {"y": Y}, errors="robust").models
    errors = {each.design.formula: each.coefficients()[1].std_error for each in models}
    assert np.mean([errors[each] for each in spellings[4:]]) > 1.8 * errors[spellings[0]]


def test_parties_whose_ledgers_differ_agree_on_the_noise():
    memory, (a, b) = Memory(), linked({"x": X}, {"y": Y})
    for k in range(6):
        options = {"memories": (memory, Memory()), "checks": k == 5, "real": k == 5}
        found = fit(f"y ~ I(x + {k})", a, b, id="id", **options)
    assert all(abs(b.mean_residual) < 2 for b in found.model.diagnostics.binned_residuals.bins)


def centres(result):
    """Of each model's `scale()`."""
    found = (next(iter(model.design.encodings.values())) for model in result.models)
    return [each.centre - each.scale * each.weights[0][0] / each.weights[0][1] for each in found]


@pytest.mark.parametrize("strangers", [0, 3 * N])
def test_the_means_of_two_expressions_do_not_differ_by_one_persons_value(strangers):
    """Many rows are left out of the second, but only one of those is used."""
    misses, people = [], np.arange(N + strangers)
    for seed in range(7):
        [x] = normals(1, seed + 1, len(people))
        a = {"id": people, "x": x, "v": x * (people < N - 1)}
        b = {"id": people[:N], "y": Y}
        found = fit(["y ~ scale(x)", "y ~ scale(v)"], a, b, id="id", rules={"equations": 2})
        misses.append(N * np.ptp(centres(found)) - abs(x[N - 1]))
    assert np.sqrt(np.mean(np.square(misses))) > 1 / 3


def test_without_blur_such_means_are_not_opened(monkeypatch):
    monkeypatch.delattr(designs, "agree")
    with pytest.raises(hushfit.Refusal, match="rule exposure"):
        fit("y ~ s(x) + scale(v)", {"x": X, "v": X + ONE}, {"y": Y}, rules={"blur": 0})


def test_the_means_of_a_refused_run_count_against_a_later_fit():
    memories, a = (Memory(), Memory()), {"x": X, "v": X * (1 - ONE)}
    with pytest.raises(hushfit.Refusal, match="collinear"):
        fit("y ~ scale(x) + x", a, {"y": Y}, memories=memories)
    assert fit("v ~ 1 + offset(0 * y)", a, {"y": Y}, memories=memories).model.noise > 0.1


def test_the_means_of_unlike_columns_stay_sharp():
    a, b = linked({"x": X, "z": Z}, {"y": Y})
    used = np.isin(a["id"], b["id"])
    found = centres(fit(["y ~ scale(x)", "y ~ scale(z)"], a, b, id="id"))
    assert sorted(found) == pytest.approx(sorted(np.mean(a[c], where=used) for c in "xz"), abs=1e-3)


@pytest.mark.parametrize(
    "models",
    [
        "y ~ x + I(x + (age == 7))",
        "y ~ I(x + 99 * (age == 7))",
        "y ~ I(x + 1e9 * (age == 7))",
        "I(x + 99 * (age == 7)) ~ y",
        "y ~ ns(x + 99 * (age == 7), df=3)",
        ["y ~ x", "y ~ I(x + (age == 7))"],
    ],
)
def test_a_row_that_stands_out_in_its_own_table_gets_one_verdict_matched_or_not(models):
    def verdict(partners):
        a = {"id": np.arange(N), "x": X, "age": np.arange(N)}
        try:
            found = fit(models, a, {"id": partners, "y": Y[20:]}, id="id").model
        except hushfit.Refusal as refusal:
            return str(refusal)
        return found.noise > 0.01, found.warnings

    assert verdict(np.arange(N - 20)) == verdict(np.arange(20, N))
