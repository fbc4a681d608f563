"""An insider who knows all else tries for one person's value, under the default rules.

Each attack returns its error in standard deviations. Without blur it would be 0.
"""

import numpy as np
import pandas as pd
import pytest
from rows.sites import ideal, opened

import hushfit
from hushfit.deployment.ledger import Ledger
from hushfit.deployment.remembered import Remembered
from hushfit.protocols.blocks.digits import DigitRing
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.statistics.expressions import PARTY
from hushfit.tables import open_table

TARGET = 1  # at the site b. The insider is at a
UNGUARDED = Rules(blur=0, exposure=1, dominance=1, leverage=1)


def people(rng, n=300):
    x, z, w = rng.normal(size=(3, n)).round(4)
    y = (0.3 * x - 0.2 * z + 0.93 * rng.normal(size=n)).round(4)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": y, "row": np.arange(n)})


def deal(frame):
    return {name: frame[frame.index % 3 == k] for k, name in enumerate("abc")}


class Study:
    """A series of runs on one table."""

    def __init__(self, frame, rules):
        self.frame, self.rules, self.memories = frame, rules, {name: Memory(name) for name in "abc"}

    def fit(self, model, family="gaussian", **options):
        outcome = ideal(model, deal(self.frame), family, self.rules, self.memories, **options)
        return hushfit.FitResult(tuple(outcome.unwrap()), "rows", tuple("abc"))

    def total(self, result, rows=slice(None), weights=1):
        """A canonical link fits the response's sum over any rows that the model can pick out."""
        return (result.predict(self.frame[rows]).values * weights).sum()


def subset_one_row_short(rng, rules):
    study = Study(frame := people(rng), rules)
    everyone, fewer = study.fit("y ~ x"), study.fit("y ~ x", subset=f"row != {TARGET}")
    return study.total(everyone) - study.total(fewer, frame.row != TARGET) - frame.y[TARGET]


def predictor_of_a_row_left_out(rng, rules):
    frame = people(rng)
    frame.loc[TARGET, "y"] = 6
    study, rest = Study(frame, rules), frame.row != TARGET
    everyone, fewer = study.fit("y ~ x"), study.fit("y ~ x", subset="y < 5")
    products = study.total(everyone, weights=frame.x) - study.total(fewer, rest, frame.x[rest])
    return products / 6 - frame.x[TARGET]


def one_weight_doubled(rng, rules):
    frame = people(rng).assign(any=lambda f: abs(f.w) + 1)
    frame["twice"] = frame["any"] * (1 + (frame.row == TARGET))
    study = Study(frame, rules)
    plain, doubled = (study.fit("y ~ x", weights=text) for text in ("any", "twice"))
    gap = study.total(doubled, weights=frame.twice) - study.total(plain, weights=frame["any"])
    return gap / frame["any"][TARGET] - frame.y[TARGET]


def two_thresholds(rng, rules):
    study = Study(frame := people(rng), rules)
    person = frame.z.sort_values().index[200]
    cut = frame.z[person]
    over, least = study.fit(f"y ~ I(z > {cut})"), study.fit(f"y ~ I(z >= {cut}) + w")
    return study.total(least, frame.z >= cut) - study.total(over, frame.z > cut) - frame.y[person]


def one_case_among_rare_outcomes(rng, rules):
    frame = people(rng, 900).assign(case=lambda f: 1 * (rng.random(900) < 0.06))
    frame.loc[TARGET, "case"] = rng.integers(2)
    study = Study(frame, rules)
    everyone = study.fit("case ~ x", "binomial")
    fewer = study.fit("case ~ x", "binomial", subset=f"row != {TARGET}")
    return 2 * (
        study.total(everyone) - study.total(fewer, frame.row != TARGET) - frame.case[TARGET]
    )


def deviances_of_two_runs(rng, rules):
    study = Study(frame := people(rng), rules)
    everyone, fewer = study.fit("y ~ 1"), study.fit("y ~ 1", subset=f"row != {TARGET}")
    return np.sqrt(max(everyone.deviance - fewer.deviance, 0)) - abs(
        frame.y[TARGET] - frame.y.mean()
    )


def many_variants_averaged(rng, rules):
    study = Study(frame := people(rng, 900), rules)
    everyone, rest = study.total(study.fit("y ~ x")), frame.row != TARGET
    guesses = [
        study.total(study.fit(f"y ~ I(x + {k})", subset=f"row != {TARGET}"), rest) for k in range(6)
    ]
    return everyone - np.average(guesses, weights=1 / np.arange(1, 7) ** 2) - frame.y[TARGET]


def difference_outside_the_viewers_site(rng, rules):
    frame = people(rng).assign(other=lambda f: f.x + f.w * (f.row % 3 == 0) + (f.row == TARGET))
    study, own = Study(frame, rules), deal(frame)["a"]
    total = study.total(study.fit("y ~ x + other"), weights=frame.other - frame.x)
    return total - (own.other - own.x) @ own.y - frame.y[TARGET]


def lone_cell(rng, n=600):
    frame = people(rng, n).assign(f=1 * (rng.random(n) < 0.2), g=1 * (rng.random(n) < 0.3))
    frame.loc[frame.f == 1, "g"] = 0
    frame.loc[TARGET, ["f", "g"]] = 1
    return frame


def covariance_with_declared_contrasts(rng, rules):
    study, names = Study(frame := lone_cell(rng), rules), ["x", "f", "g", "x:f"]
    pairs = tuple(f"{a} + {b}" for i, a in enumerate(names) for b in [*names[:i], "(Intercept)"])
    result = study.fit("y ~ x*f + g", contrasts=pairs)
    return (np.linalg.inv(result.covariance()) * result.model.scale)[3, 4] - frame.x[TARGET]


def sandwich_of_a_lone_cell(rng, rules):
    frame = lone_cell(rng).assign(visit=lambda f: f.row)
    result = Study(frame, rules).fit("y ~ f + g", errors="cluster", cluster="visit")
    x = np.c_[np.ones(len(frame)), frame.f, frame.g]
    meat = x.T @ x @ result.covariance() @ x.T @ x * (1 - 1 / len(frame))
    return np.sqrt(abs(meat[1, 2])) - abs(frame.y - result.predict(frame).values)[TARGET]


def kurtosis_of_an_outlier(rng, rules):
    frame = people(rng)
    frame.loc[TARGET, "y"] = rng.uniform(10, 25)
    result = Study(frame, rules).fit("y ~ 1")
    fourth = result.diagnostics.kurtosis * (result.deviance / 300) ** 2 * 300
    return (fourth - 3 * 300) ** 0.25 + result.coefficients["(Intercept)"] - frame.y[TARGET]


def one_offset_changed(rng, rules):
    frame = people(rng).assign(other=lambda f: f.w.where(f.row != TARGET, 0.0))
    study = Study(frame, rules)
    first, second = (
        study.fit(f"y ~ offset({o})").coefficients["(Intercept)"] for o in ("w", "other")
    )
    return 300 * (second - first) - frame.w[TARGET]


def means_without_a_light_row(rng, rules):
    frame = people(rng).assign(weight=lambda f: (1 + abs(f.w)).where(f.row != TARGET, 0.02))
    study, sums = Study(frame, rules), []
    for subset in None, "weight > 0.1":
        model = study.fit("y ~ x", weights="weight", subset=subset).model
        x = model.design.encodings["x"]
        sums.append(model.n * (x.centre + x.scale * model.basis_means[1]))
    return sums[0] - sums[1] - frame.x[TARGET]


def small_change_in_a_tight_fit(rng, rules):
    frame = people(rng).assign(first=lambda f: 50 * f.w + f.y)
    frame["second"] = frame["first"].where(frame.row != TARGET, 50 * frame.w)
    study = Study(frame, rules)
    return (
        study.total(study.fit("first ~ w")) - study.total(study.fit("second ~ w")) - frame.y[TARGET]
    )


def search_over_a_dozen_outcomes(rng, rules):
    frame = people(rng, 600).assign(case=lambda f: 1 * (f.y > 0), u=rng.normal(size=600))
    gone, study = (frame.row % 3 == 1) & (frame.row < 36), Study(frame, rules)
    model, x = "case ~ x + z + w + u", np.c_[np.ones(600), frame[["x", "z", "w", "u"]]]
    fits = (
        study.fit(model, "binomial"),
        study.fit(model, "binomial", subset="row %% 3 != 1 | row >= 36"),
    )
    sums = fits[0].predict(frame).values @ x - fits[1].predict(frame[~gone]).values @ x[~gone]
    guesses = np.indices([2] * 12).reshape(12, -1).T
    best = guesses[np.argmin(np.sum((guesses @ x[gone] - sums) ** 2, axis=1))]
    return 2 * np.sqrt(np.mean((best - frame.case[gone]) ** 2))


@pytest.mark.parametrize(
    "attack",
    [
        subset_one_row_short,
        predictor_of_a_row_left_out,
        one_weight_doubled,
        two_thresholds,
        one_case_among_rare_outcomes,
        deviances_of_two_runs,
        many_variants_averaged,
        difference_outside_the_viewers_site,
        covariance_with_declared_contrasts,
        sandwich_of_a_lone_cell,
        kurtosis_of_an_outlier,
        one_offset_changed,
        means_without_a_light_row,
        small_change_in_a_tight_fit,
        search_over_a_dozen_outcomes,
    ],
)
def test_an_attack_that_works_unguarded_misses_by_a_third_of_a_standard_deviation(attack):
    assert abs(attack(np.random.default_rng(0), UNGUARDED)) < 0.03
    errors = [attack(np.random.default_rng(seed), Rules()) for seed in range(5)]
    assert np.sqrt(np.mean(np.square(errors))) > 1 / 3


@pytest.mark.parametrize(
    ("column", "model", "options"),
    [("x", "y ~ x", {}), ("y", "y ~ x", {}), ("w", "y ~ x", {"weights": "abs(w)"})],
)
def test_a_dominant_row_is_refused_before_any_sum_is_opened(column, model, options):
    frame = people(np.random.default_rng(0))
    frame.loc[TARGET, column] = 123456.789
    outcome = ideal(model, deal(frame), **options)
    assert "dominance" in outcome.refusal
    assert not opened(outcome) & {"matrix", "means", "step"}


def test_a_row_that_dominates_the_residuals_or_the_time_at_risk_is_refused():
    frame = people(np.random.default_rng(0)).assign(count=lambda f: 1 * (f.y > 0))
    frame = frame.assign(
        total=frame.w + 3 * (frame.row == TARGET), days=1 + 1e6 * (frame.row == TARGET)
    )
    assert "the residuals of total" in ideal("total ~ w + x", deal(frame)).refusal
    frame["days"] += abs(frame.w)
    assert "the offset" in ideal("count ~ x + offset(log(days))", deal(frame), "poisson").refusal


def test_one_changed_survival_time_brings_noise():
    frame = people(np.random.default_rng(0)).assign(days=lambda f: abs(f.w), died=lambda f: f.y > 0)
    study = Study(frame.assign(edited=frame.days.where(frame.row != TARGET, 5)), Rules())
    noises = [
        study.fit(f"Surv({t}, died) ~ x + strata(.party)", "cox").noise for t in ("days", "edited")
    ]
    assert noises[0] < 0.01 < noises[1]


def test_a_level_of_two_clusters_gets_no_clustered_errors():
    frame = people(np.random.default_rng(0)).assign(arm=lambda f: (f.row % 3 == 1) & (f.row < 90))
    frame["clinic"] = np.where(frame.arm, -1 - (frame.row == TARGET), frame.row % 30)
    outcome = ideal("y ~ arm", deal(frame), errors="cluster", cluster="clinic")
    assert "fewer than 3 clusters" in outcome.refusal and "matrix" not in opened(outcome)


def test_a_level_with_one_case_gets_no_slope_of_its_own():
    frame = people(np.random.default_rng(0), 600).assign(group=lambda f: f.row < 40)
    frame["case"] = 1 * np.where(frame.group, frame.row == TARGET, frame.y > 0.8)
    outcome = ideal("case ~ group*x", deal(frame), "binomial")
    assert "5 cases" in outcome.refusal and "matrix" not in opened(outcome)
    assert ideal("case ~ group + x", deal(frame), "binomial").result


def test_more_coefficients_than_cases_are_refused():
    frame = people(np.random.default_rng(0)).assign(case=lambda f: 1 * (f.row < 9))
    assert "cases of the rarer outcome" in ideal("case ~ x*z*w", deal(frame), "binomial").refusal
    assert ideal("case ~ x + z", deal(frame), "binomial").result


def test_a_row_that_dominates_only_outside_one_site_is_refused():
    frame = people(np.random.default_rng(0))
    frame["dose"] = np.where(frame.row % 3 == 0, 5 + frame.w, 4.0 * (frame.row == TARGET))
    assert "dominance" in ideal("y ~ dose:x", deal(frame)).refusal


def test_the_matrix_of_a_refused_run_holds_no_exact_relation_of_a_lone_row():
    errors = []
    for seed in range(6):
        frame = people(np.random.default_rng(seed)).assign(
            a=lambda f: f.w, d=lambda f: f.row == TARGET
        )
        frame = frame.assign(b=frame.a + frame.d, c=frame.a + frame.d * frame.x)
        outcome = ideal("y ~ a + b + c - 1", deal(frame))
        assert "leverage" in outcome.refusal
        entries = DigitRing(256).to_floats(outcome.values(releases.MATRIX)[0])
        gram = np.zeros((3, 3))
        gram[np.triu_indices(3)] = gram.T[np.triu_indices(3)] = entries
        null = np.linalg.eigh(gram)[1][:, 0]
        errors.append(-null[1] / null[2] - frame.x[TARGET])
    assert np.sqrt(np.mean(np.square(errors))) > 1 / 4


def test_the_same_study_gives_the_same_digits_and_spends_nothing():
    study = Study(people(np.random.default_rng(0)), Rules())
    series = [study.fit("y ~ x", subset=text) for text in [None, "row > 0"] * 3]
    assert [each.coefficients for each in series[2:]] == [each.coefficients for each in series[:4]]
    assert len(study.memories["a"].recall("row model 1")) == 2


def test_a_stop_names_no_site_and_stops_are_counted():
    frame, memories = people(np.random.default_rng(0)), {name: Memory(name) for name in "abc"}
    frame.loc[TARGET, "x"] = 9
    parts = deal(frame)
    for turn in range(10):
        outcome = ideal(f"y ~ sqrt(5 - x) + I(z + {turn})", parts, memories=memories)
        assert outcome.refusal.startswith("a site holds") and "sqrt" not in outcome.refusal
        assert opened(outcome) == {"rules", "ends", "stops", "run"}
    answers = {ideal(f"y ~ sqrt({t} - x)", parts, memories=memories).refusal for t in (8, 10)}
    assert len(answers) == 1 and "stopped_runs" in answers.pop()


@pytest.mark.parametrize("kind", ["id", "row numbers", "no id", "few values"])
def test_a_ledger_knows_people_in_another_extract(kind, tmp_path):
    rng = np.random.default_rng(0)
    frame = people(rng).drop(columns="row")
    if kind == "id":
        frame["id"] = [f"P{number}" for number in rng.permutation(10**5)[:300]]
    if kind == "few values":
        frame = (frame > 0) * 1

    def noise(rows, ledger=tmp_path):
        parts = {
            name: part.sample(frac=1, random_state=len(rows)) for name, part in deal(rows).items()
        }
        if kind == "row numbers":
            parts = {name: part.assign(id=range(len(part))) for name, part in parts.items()}
        memories = {
            name: Remembered(Ledger(ledger / name), name, open_table(part))
            for name, part in parts.items()
        }
        return ideal("y ~ x", parts, memories=memories).unwrap()[0].noise

    assert noise(frame) < 0.01
    assert noise(frame.drop(index=TARGET).assign(added=1)) > 0.05
    if kind != "few values":
        assert noise(people(np.random.default_rng(1))) < 0.01


def test_site_effects_say_what_they_disclose():
    (model,) = ideal(f"y ~ x + {PARTY}", deal(people(np.random.default_rng(0)))).unwrap()
    assert "how many rows" in model.warnings[0]
    parts, subset = deal(people(np.random.default_rng(0))), f"{PARTY} != 'b' | x > 0"
    assert "how many rows" in ideal("y ~ x", parts, subset=subset).result[0].warnings[0]


def test_the_tail_of_a_curve_brings_no_noise_to_later_models_of_a_yes_or_no_outcome():
    frame = people(np.random.default_rng(0), 1500)
    study = Study(frame.assign(case=1 * (frame.y > 0), skewed=np.exp(0.6 * frame.w)), Rules())
    models = "case ~ x + ns(skewed, 5)", "case ~ x", "case ~ x + z"
    assert [study.fit(model, "binomial").noise < 0.01 for model in models] == [True] * 3


def test_a_run_is_no_repeat_if_only_the_viewer_has_changed_its_table():
    parts, rules = deal(people(np.random.default_rng(0))), Rules(stopped_runs=2)
    memories, refusals = {name: Memory(name) for name in parts}, []
    for turn in range(3):
        parts["a"], memories["a"] = parts["a"].sample(frac=1, random_state=turn), Memory()
        refusals.append(ideal("y ~ x + I(2*x)", parts, rules=rules, memories=memories).refusal)
    assert ["stopped_runs" in each for each in refusals] == [False, False, True]


def test_the_blur_in_many_models_does_not_average_out():
    errors = []
    for seed in range(4):
        frame = lone_cell(np.random.default_rng(seed), 300)
        models = ideal([f"y ~ x*f + g + I(z + {k})" for k in range(10)], deal(frame)).unwrap()
        results = (hushfit.FitResult((model,), "rows", tuple("abc")) for model in models)
        sums = [np.linalg.inv(each.covariance()) * each.model.scale for each in results]
        names = list(hushfit.FitResult((models[0],), "rows", tuple("abc")).coefficients)
        errors.append(np.array(sums)[:, names.index("g"), names.index("x:f")] - frame.x[TARGET])
    of_one, of_mean = np.mean(np.square(errors)), np.mean(np.mean(errors, axis=1) ** 2)
    assert of_mean > of_one / 4


def test_an_outlier_is_refused_even_if_a_curve_would_bend_towards_it():
    frame = people(np.random.default_rng(0), 150)
    frame.loc[TARGET, "y"] = 55
    for model in "y ~ x", "y ~ ns(x, 12)":
        assert "dominance" in ideal(model, deal(frame.assign(y=frame.y + 30 * frame.x))).refusal


def test_only_a_true_outlier_among_the_exposed_rows_raises_the_noise():
    def noise(response):
        frame = people(np.random.default_rng(0), 900)
        frame.loc[TARGET, "y"] = response
        study = Study(frame, Rules())
        study.fit("y ~ x")
        return study.fit("y ~ x", subset=f"y != {response}").model.noise

    assert noise(0) == noise(3) < noise(12) / 3


@pytest.mark.parametrize("power", [1, 2])
def test_the_sums_of_capped_residuals_do_not_give_what_was_cut_off(power):
    """Uncapped, the residuals add up to 0 and their squares to the degrees of freedom."""
    errors, cap = [], 600**0.25
    for seed in range(6):
        frame = people(np.random.default_rng(seed))
        frame.loc[TARGET, "y"] = 12
        outcome = ideal("y ~ 1", deal(frame))
        (model,), sums = (
            outcome.unwrap(),
            DigitRing(256).to_floats(max(outcome.values(releases.CHECKS), key=np.size)),
        )
        capped = np.ldexp(sums, np.frexp(300)[1] - 53)[-9:][power - 1]
        z = (299 * (power - 1) - capped + cap**power) ** (1 / power)
        errors.append(model.coefficients()[0].estimate + z * np.sqrt(model.scale) - 12)
    assert 1 / 3 < np.sqrt(np.mean(np.square(errors))) < 3
