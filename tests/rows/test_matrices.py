"""The blur must hide each person in a matrix, and yet leave the standard errors within 1%."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from rows.sites import ideal
from rows.test_attacks import TARGET, UNGUARDED, Study, deal, people

import hushfit
from hushfit.protocols.disclosure.exposure import BUCKETS
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import cover
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld


def small_levels(rng):
    """Each site has three rows with f and three with g. Only the target has both."""
    frame = people(rng).assign(f=lambda t: 1 * (t.row < 9), g=lambda t: 1 * t.row.between(9, 17))
    frame.loc[[TARGET, TARGET + 9], "g"] = 1, 0
    return frame


def predictor(rng, rules):
    frame = small_levels(rng)
    result = Study(frame, rules).fit("y ~ x*f + g")
    return (np.linalg.inv(result.covariance()) * result.model.scale)[3, 4] - frame.x[TARGET]


def declared_contrast(rng, rules):
    frame = small_levels(rng)
    result = Study(frame, rules).fit("y ~ x*f + g", contrasts=("g + x:f",))
    centred = np.linalg.inv(result.covariance()[1:, 1:]) * result.model.scale
    return centred[2, 3] + (frame.x * frame.f).sum() * frame.g.mean() - frame.x[TARGET]


def fitted_count(rng, rules):
    """At nine sites, where more of the blur averages out."""
    frame = small_levels(rng).assign(y=lambda t: rng.poisson(np.exp(1 + t.x / 4)))
    parts = {f"site{k}": frame[k::9] for k in range(9)}
    models = ideal("y ~ x + f + g", parts, "poisson", rules).unwrap()
    result = hushfit.FitResult(tuple(models), "rows", tuple(parts))
    counts = result.predict(frame).values
    return (np.linalg.inv(result.covariance())[2, 3] - counts[TARGET]) / counts.mean()


def squared_residual(rng, rules):
    frame = small_levels(rng)
    result = Study(frame, rules).fit("y ~ f + g", errors="robust")
    x = np.c_[np.ones(len(frame)), frame.f, frame.g]
    meat = x.T @ x @ result.covariance() @ x.T @ x
    return meat[1, 2] - (frame.y - result.predict(frame).values)[TARGET] ** 2


@pytest.mark.parametrize(
    ("attack", "least"),
    [
        (predictor, 1 / 3),
        (declared_contrast, 0.3),
        (fitted_count, 0.3),
        (squared_residual, 2 / 3),
    ],
)
def test_the_one_person_in_two_small_levels_stays_hidden(attack, least):
    assert abs(attack(np.random.default_rng(0), UNGUARDED)) < 0.03
    errors = [attack(np.random.default_rng(seed), Rules()) for seed in range(12)]
    assert np.sqrt(np.mean(np.square(errors))) > least


def test_noise_in_lone_cells_does_not_hide_a_collinear_term():
    frame = small_levels(np.random.default_rng(0)).assign(rest=lambda t: 1 - t.g)
    assert "collinear" in ideal("y ~ f + g + rest", deal(frame), errors="robust").refusal


def gaps_in_errors(model, frame, family="gaussian", errors="model"):
    result = hushfit.fit(model, deal(frame), split="rows", family=family, errors=errors)
    kind = sm.families.Poisson() if family == "poisson" else None
    pooled = smf.glm(model.replace("factor", "C"), frame, family=kind).fit(
        cov_type="HC0" if errors == "robust" else "nonrobust"
    )
    return np.array([*result.std_errors.values()]) / pooled.bse.to_numpy() - 1


def test_robust_errors_of_two_dozen_predictors_are_sharp():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 24))).add_prefix("x")
    model = "y ~ " + " + ".join(frame.columns)
    frame["y"] = rng.normal(size=1500) * np.exp(frame.x0 / 3)
    # The noise is drawn from the table's digits, and the last of `exp` differ between machines.
    assert abs(gaps_in_errors(model, frame.round(6), errors="robust")).max() < 0.01


def test_errors_are_sharp_if_many_small_levels_cross_and_the_sites_list_them_alike():
    """Sites that drew the same lasting noise for the same row numbers would add it up."""
    rng = np.random.default_rng(0)
    frame = people(rng, 360).assign(f=lambda t: [f"f{row // 12:02}" for row in t.row])
    frame["g"] = frame.groupby(frame.row % 3).f.transform(rng.permutation)
    frame["y"] = rng.poisson(np.exp(2 + frame.x / 2))
    gaps = gaps_in_errors("y ~ f + g + x", frame, "poisson")
    assert abs(gaps).max() < 0.01 and abs(gaps.mean()) < 0.002


def many_lone_cells(seed):
    """Ten levels of f cross ten of g in single rows. Only 13 rows tell the two factors apart."""
    frame = people(np.random.default_rng(seed), 900)
    row, is_small = frame.row, frame.row < 90
    frame["f"] = np.where(is_small, row // 9, -1)
    frame["g"] = np.where(is_small, (row // 9 + row % 9) % 10, np.where(row < 103, 0, -1))
    return frame


def test_the_noise_in_lone_cells_spares_a_direction_that_few_rows_hold():
    for seed in range(3):
        gaps = gaps_in_errors(
            "y ~ factor(f) + factor(g) + x", many_lone_cells(seed), errors="robust"
        )
        assert abs(gaps).max() < 0.015


def test_slopes_in_levels_with_many_lone_cells_are_refused():
    parts = deal(many_lone_cells(0))
    assert "Where those cross" in ideal("y ~ x*factor(f) + factor(g)", parts).refusal


def test_two_sizes_of_the_lasting_blur_cannot_be_extrapolated_to_none():
    rows = np.random.default_rng(0).normal(size=(12, BUCKETS)) / BUCKETS**0.5
    large, small = (Memory().lasting_noise("blur").products(rows, size) for size in (0.033, 0.019))
    assert np.allclose([large.std(), small.std()], [0.033, 0.019], rtol=0.25)
    assert np.std((0.033 * small - 0.019 * large) / (0.033 - 0.019)) > 0.015


def test_errors_are_sharp_if_each_site_has_levels_of_its_own():
    """The slope is nearly collinear with them, which magnifies rounding errors."""
    for seed in range(4):
        frame = people(np.random.default_rng(seed), 234).assign(f=lambda t: t.row % 9)
        frame["x"] = frame.f / 4 + frame.z / 100
        assert abs(gaps_in_errors("y ~ factor(f) + x", frame)).max() < 0.006


def levels_of_unequal_spread(seed, spread):
    frame = people(np.random.default_rng(seed), 900).assign(f=lambda t: t.row // 150)
    return frame.assign(y=frame.y * np.where(frame.f == 5, spread, 1))


def test_robust_errors_are_sharp_beside_a_level_whose_residuals_are_far_larger():
    for seed in range(3):
        frame = levels_of_unequal_spread(seed, 4)
        assert abs(gaps_in_errors("y ~ factor(f)", frame, errors="robust")).max() < 0.012


def test_robust_errors_that_the_blur_leaves_in_doubt_say_so_and_are_not_too_small():
    for seed in range(4):
        frame = levels_of_unequal_spread(seed, 40)
        assert gaps_in_errors("y ~ factor(f)", frame, errors="robust").min() > -0.03
    result = Study(frame, Rules()).fit("y ~ factor(f)", errors="robust")
    assert any("smallest robust errors" in each for each in result.warnings)


def test_noise_for_a_row_that_makes_up_a_robust_error_is_reported():
    frame = people(np.random.default_rng(0))
    assert not Study(frame, Rules()).fit("y ~ x", errors="robust").model.warnings
    frame.loc[TARGET, ["x", "y"]] = 5, 12
    (warning,) = Study(frame, Rules()).fit("y ~ x", errors="robust").model.warnings
    assert "make up much of a robust error" in warning


def test_the_products_that_weigh_exposure_keep_their_blur_from_run_to_run(monkeypatch):
    """Every later run opens them again, so blur that was all fresh would average out."""
    opened, pool = [], cover.pooled_symmetric

    async def spy(me, what, own, unit):
        if me.name == "b":
            opened.append(own)
        return await pool(me, what, own, unit)

    monkeypatch.setattr(cover, "pooled_symmetric", spy)
    rows, lone = np.random.default_rng(0).normal(size=(12, BUCKETS)), np.zeros(BUCKETS, bool)

    async def party(me, turn):
        noise = Noise(me.tape.fork(str(turn)), 3)
        return await cover.uncovered(me, rows, lone, 1.0, 0.9, noise, Memory(me.name))

    for turn in range(8):
        run(party, dict.fromkeys("abc", turn), world=HybridWorld())
    errors = np.array(opened) - rows @ rows.T
    assert np.mean(errors.mean(axis=0) ** 2) > np.mean(errors**2) / 3
