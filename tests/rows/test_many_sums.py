"""No one sum shows a person here, but many together, or one that a rare row makes up, would."""

import numpy as np
import pandas as pd
import pytest
from rows.sites import ideal
from rows.test_attacks import TARGET, UNGUARDED, Study, deal, people

from hushfit.protocols.disclosure.rules import Rules


def wide(rows, predictors, prevalence, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    model = "y ~ " + " + ".join(frame.columns)
    return frame.assign(y=1 * (rng.random(rows) < prevalence)), model


def noise_in_bins(result, frame):
    """For each predictor's look, in cases."""
    checks, residuals = result.diagnostics, frame.y - result.predict(frame).values
    for look in [checks.binned_residuals, *checks.other_bins][:-1]:
        ends = [
            (-np.inf if b.low is None else b.low, np.inf if b.high is None else b.high)
            for b in look.bins
        ]
        true = [residuals[frame[look.column].between(*each, "right")].sum() for each in ends]
        yield np.subtract([b.rows * b.mean_residual for b in look.bins], true)


def test_all_the_bins_of_a_study_together_leave_each_outcome_in_doubt():
    """With the noise of one person in each, those of this first model gave every outcome."""
    frame, model = wide(360, 12, 0.3)
    study, precisions = Study(frame, Rules()), []
    for each in model, f"{model} - x0":
        first, *later = noise_in_bins(study.fit(each, "binomial"), frame)
        precisions.append(1 / np.mean(first**2) + len(later) / np.mean(np.concatenate(later) ** 2))
    assert 2 < precisions[0] < 12 and precisions[1] < precisions[0] / 2


def test_robust_errors_need_a_case_for_about_each_pair_of_coefficients():
    frame, model = wide(300, 12, 0.2)
    assert not ideal(model, deal(frame), "binomial").refusal
    assert "coefficient_share" in ideal(model, deal(frame), "binomial", errors="robust").refusal
    assert not ideal("y ~ x0 + x1 + x2 + x3", deal(frame), "binomial", errors="robust").refusal


def test_a_subset_leaves_room_for_half_as_many_coefficients():
    frame, model = wide(300, 20, 0.5)
    chosen = frame[frame.x0 > 0].reset_index(drop=True)
    assert not ideal(model, deal(chosen)).refusal
    assert "more than 0.1 coefficients" in ideal(model, deal(frame), subset="x0 > 0").refusal


def left_out_by_a_subset(rng, rules):
    frame = people(rng)
    frame.loc[TARGET, "w"] = 9
    model = Study(frame, rules).fit("y ~ x", subset="w < 5").model
    column = model.design.matrix({"x": frame.x.to_numpy()})[:, 1]
    return (column.sum() - 299 * model.basis_means[1] - column[TARGET]) / column.std()


def robust_error_of_a_level(rng, rules):
    """The insider knows what the other rows add to the variance."""
    frame = people(rng).assign(g=lambda f: np.where(f.row < 12, "rare", "common"))
    frame.loc[frame.g == "rare", "y"] -= 6
    frame.loc[TARGET, "y"] = 6
    result = Study(frame, rules).fit("y ~ g", errors="robust")
    fitted, rare = result.predict(frame).values, frame.g == "rare"
    parts = ((frame.y - fitted) / np.where(rare, 12, 288)) ** 2
    own = result.std_errors["g[rare]"] ** 2 - parts.drop(TARGET).sum()
    return fitted[TARGET] + 12 * np.sqrt(own) - 6


def dispersion_of_an_early_event(rng, rules):
    """It gives one over that person's expected count, here as a share of its true value."""
    frame = people(rng, 600).assign(time=rng.uniform(200, 900, 600))
    frame["y"] = rng.poisson(frame.time / 2000)
    frame.loc[TARGET, ["time", "y"]] = 1, 1
    result = Study(frame, rules).fit("y ~ x + offset(log(time))", "poisson")
    means = result.predict(frame).values
    terms = (frame.y - means) ** 2 / means
    return (598 * result.diagnostics.dispersion - terms.drop(TARGET).sum()) / terms[TARGET] - 1


@pytest.mark.parametrize(
    "attack", [left_out_by_a_subset, robust_error_of_a_level, dispersion_of_an_early_event]
)
def test_an_attack_that_works_unguarded_misses(attack):
    assert abs(attack(np.random.default_rng(0), UNGUARDED)) < 0.03
    errors = [attack(np.random.default_rng(seed), Rules()) for seed in range(5)]
    assert np.sqrt(np.mean(np.square(errors))) > 1 / 3


def test_a_small_table_has_no_more_bits_in_its_coefficients_than_in_its_outcomes():
    frame, model = wide(60, 6, 0.35)
    assert "coefficient_share" in ideal(model, deal(frame), "binomial").refusal
    assert not ideal("y ~ x0 + x1", deal(frame), "binomial").refusal


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_weights_of_a_survey_do_not_shrink_the_noise_in_the_bins(family):
    frame, _ = wide(600, 2, 0.15)
    frame["weight"] = np.random.default_rng(0).uniform(1999, 2001, 600)
    result = Study(frame, Rules()).fit("y ~ x0 + x1", family, weights="weight", errors="robust")
    assert np.concatenate([*noise_in_bins(result, frame)]).std() > 0.4


def test_the_gap_between_dispersion_and_deviance_does_not_measure_an_outlier():
    errors = []
    for seed in range(5):
        frame = people(rng := np.random.default_rng(seed)).assign(y=rng.poisson(100, 300))
        frame.loc[TARGET, "y"] = 250
        result = Study(frame, Rules()).fit("y ~ x", "poisson")
        means = result.predict(frame).values
        exact = np.sum((frame.y - means) ** 2 / means)
        errors.append((298 * result.diagnostics.dispersion - exact) / (2 * 15))
    assert np.sqrt(np.mean(np.square(errors))) > 1 / 3


def test_the_matrix_of_robust_errors_says_little_about_who_the_cases_are():
    """Its 300 entries are sums over the cases, and with a light blur they named a third of them."""
    frame, model = wide(600, 24, 0.45)
    frame["y"] = 1 * (np.random.default_rng(1).logistic(size=600) < frame.x0)
    x, pairs = np.c_[np.ones(600), frame.drop(columns="y")], np.triu_indices(25, 1)
    study, likenesses = Study(frame, Rules()), []
    for shift in range(3):
        result = study.fit(
            model.replace("x0", f"I(x0 * 1{'0' * shift})"), "binomial", errors="robust"
        )
        chances, scaled = result.predict(frame).values, x * np.r_[1, 10**shift, np.ones(23)]
        bread = scaled.T * (chances * (1 - chances)) @ scaled
        true = scaled.T * (frame.y.to_numpy() - chances) ** 2 @ scaled
        whiten = np.linalg.inv(np.linalg.cholesky(bread))
        seen = bread @ result.covariance() @ bread
        entries = [(whiten @ each @ whiten.T)[pairs] for each in (true, seen)]
        likenesses.append(np.corrcoef(entries)[0, 1])
    assert likenesses[0] < 0.6 and likenesses[2] < 0.35


def test_a_robust_error_does_not_give_the_size_of_a_far_rows_residual():
    def error(seed, rules):
        frame = people(rng := np.random.default_rng(seed), 900)
        frame.loc[TARGET, "x"] = 20
        frame["y"] = rng.normal(size=900)
        result = Study(frame, rules).fit("y ~ x", errors="robust")
        x, residuals = np.c_[np.ones(900), frame.x], frame.y - result.predict(frame).values
        weights = np.linalg.pinv(x)[1] ** 2
        own = result.std_errors["x"] ** 2 - (weights * residuals**2).drop(TARGET).sum()
        return np.sqrt(abs(own) / weights[TARGET]) - abs(residuals[TARGET])

    assert abs(error(0, UNGUARDED)) < 0.03
    assert np.std([error(seed, Rules()) for seed in range(12)]) > 0.25
