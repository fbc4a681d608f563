"""Studies whose formulas are written to ask about one known person."""

import numpy as np
import pytest
from rows.sites import ideal, opened
from rows.test_attacks import TARGET, UNGUARDED, Study, deal, lone_cell, people

import hushfit
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases


def with_secret(seed, secret):
    frame = people(np.random.default_rng(seed))
    frame.loc[TARGET, ["w", "z"]] = 2 * secret - 1, 0
    return frame


def by_arithmetic(study):
    return study.fit("y ~ x", subset=f"w + 1e6*abs(row - {TARGET}) > 0").n - 299


def by_a_narrow_window(study):
    over, least = (study.fit("y ~ x", subset=f"z {s} 0 & abs(w + 1) > 1e-6") for s in (">", ">="))
    return least.n - over.n


def by_thresholds_one_row_apart(study):
    over, least = (study.fit("y ~ x", subset=f"z {sign} 0 & w > 0") for sign in (">", ">="))
    return least.n - over.n


def by_three_subgroups(study):
    parts = (f"{part}w > 0" for part in ("", "z > 0 & ", "z < 0 & "))
    whole, high, low = (study.fit("y ~ x", subset=text).n for text in parts)
    return whole - high - low


def by_a_row_made_incomplete(study):
    return study.fit("y ~ ifelse(z == 0, NA, z)", subset="w > 0").dropped


def by_the_only_incomplete_row(study):
    study.frame.loc[TARGET, "x"] = np.nan
    return study.fit("y ~ x", subset="w > 0").dropped


def by_a_weight_of_zero(study):
    every, fewer = (
        study.fit("y ~ x", weights="(w > 0) * (1 + abs(w))", subset=text)
        for text in (None, f"row != {TARGET}")
    )
    return every.n - fewer.n


@pytest.mark.parametrize(
    "ask",
    [
        by_arithmetic,
        by_a_narrow_window,
        by_thresholds_one_row_apart,
        by_three_subgroups,
        by_a_row_made_incomplete,
        by_the_only_incomplete_row,
        by_a_weight_of_zero,
    ],
)
def test_counts_of_rows_do_not_answer_a_question_about_one_person(ask):
    assert [ask(Study(with_secret(0, secret), UNGUARDED)) for secret in (0, 1)] == [0, 1]
    errors = [ask(Study(with_secret(seed, seed % 2), Rules())) - seed % 2 for seed in range(6)]
    assert np.sqrt(np.mean(np.square(errors))) > 1 / 3


@pytest.mark.parametrize(
    "subsets", [["row > 2 | w > 0"], ["w > 0", "w > 0 & row > 7"], ["w > 0 | row > 11"]]
)
def test_nor_a_question_about_a_few_listed_people(subsets):
    study = Study(with_secret(0, 1), Rules())
    *_, last = (study.fit("y ~ x", subset=each) for each in subsets)
    assert last.noise > 0.1 and "used and dropped carry noise" in last.warnings[-1]


def test_a_few_missing_values_in_a_subgroup_keep_its_counts_exact():
    frame = people(np.random.default_rng(0), 900)
    frame.loc[frame.row < 12, "z"] = np.nan
    study, chosen = Study(frame, Rules()), frame[frame.w > 0]
    _, adjusted = (study.fit(model, subset="w > 0") for model in ("y ~ x", "y ~ x + z"))
    assert (adjusted.n, adjusted.dropped) == (chosen.z.count(), chosen.z.isna().sum())


@pytest.mark.parametrize(
    "subsets", [["(w > 0 | row >= 24) & row < 200"], ["w > 0", "w > 0 & row >= 24"]]
)
def test_the_means_cannot_be_solved_for_which_of_some_known_rows_meet_a_condition(subsets):
    def error(seed):
        study = Study(frame := with_secret(seed, 1), Rules())
        *_, last = (study.fit("y ~ x + z", subset=each).model for each in subsets)
        used = frame.query(subsets[-1].replace("w > 0 | row >= 24", "(w > 0) | (row >= 24)"))
        means = last.design.matrix({name: used[name].to_numpy() for name in "xz"}).mean(axis=0)
        return (last.basis_means - means)[1:] * len(used)

    assert np.std([error(seed) for seed in range(4)]) > 1 / 3  # of one row's part in a sum


def test_nor_do_the_noise_and_the_verdicts():
    def shown(secret):
        parts = deal(with_secret(0, secret))
        memories = {name: Memory() for name in parts}
        ideal("y ~ x", parts, memories=memories)
        outcome = ideal("y ~ x", parts, subset="w + 1e6*abs(row - 1) > 0", memories=memories)
        assert "used and dropped carry noise of about 1" in outcome.unwrap()[0].warnings[-1]
        verdicts = outcome.values(releases.AIM), outcome.values(releases.EXPOSURE)
        return verdicts, np.reshape(outcome.values(releases.NOISE)[0].values, (3, -1)).sum(axis=1)

    (no, rungs_if_no), (yes, rungs_if_yes) = shown(0), shown(1)
    assert no == yes
    assert abs(rungs_if_no - rungs_if_yes).max() <= 1  # as the blur moves the largest leverage


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("I(x + (row == 1) * w)", {}),
        ("I(row == 1 & w > 0 | row > 290)", {}),
        ("pmax(w, 1e6 * (0.1 - abs(row - 1)) - 1e5)", {}),
        ("I(z > 0 & w > 0) + I(z >= 0 & w > 0)", {}),
        ("sqrt(ifelse(row == 1, -w, 1 + abs(x)))", {}),
        ("ifelse(row == 1 & w > 0, NA, x)", {}),
        ("I(x + (row == 1 & w > 0 & z > 100))", {}),
        ("ifelse(row == 1, w + 0*z, sin(row) + (w < z - 2))", {}),
        ("I(w / (0.1 + abs(row - 31)))", {}),
        ("I(w / (row - 1.1))", {}),
        ("I(w / (row + 0.1))", {}),
        ("I(row %in% c(1, 2) & w > 0 | row > 2 & row < 9)", {}),
        ("ifelse(row < 3, ifelse(w > 0, 'a', 'b'), ifelse(w > 0, 'c', 'b'))", {}),
        ("cut(w + 10*row, c(-Inf, 10, Inf))", {}),
        ("bs(I(w + 10*row), knots=160)", {}),
        ("I(row < 9):I(w > 0 | row > 2 & row < 9)", {}),
        ("x", {"subset": "row != 1 | w > 0"}),
        ("x", {"subset": "row == 1 | w < -0.6"}),
        ("x + offset((row == 1) * w)", {}),
        ("x", {"weights": "1 + abs(x) + (row == 1 & w > 0)"}),
    ],
)
def test_an_aimed_term_is_refused_alike_whatever_the_answer(terms, options):
    no, yes = (ideal(f"y ~ {terms}", deal(with_secret(0, secret)), **options) for secret in (0, 1))
    assert "one row alone" in no.refusal and no.refusal == yes.refusal
    assert opened(no) == opened(yes) <= {"rules", "run", "ends", "aim", "terms"}


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("model", ["I(y * (z > 0)) ~ x", "x ~ y:as.numeric(z > 0)"])
def test_a_product_is_weighed_against_the_models_of_its_factor(model, is_first):
    study = Study(with_secret(0, 1), Rules())
    models = ["y ~ I(z >= 0)", model][:: -1 if is_first else 1]
    assert [study.fit(each).noise < 0.01 for each in [*models, "y ~ x"]] == [True, False, True]


def test_the_edge_of_a_quantile_does_not_compare_a_chosen_person_with_a_number():
    def answers(rules):
        frame, terms = (
            with_secret(0, 1),
            [f"I(w + 1000*((row + 1) %% 300 - 2) - {t})" for t in cuts],
        )
        models = ideal([f"x ~ {term}" for term in terms], deal(frame), rules=rules).unwrap()
        return [m.design.encodings[t].span[0] == 0 for m, t in zip(models, terms, strict=True)]

    cuts = np.arange(-2.5, 5)
    assert answers(UNGUARDED) == list(cuts > 1) != answers(Rules())


def test_a_table_of_an_aimed_column_is_refused():
    with pytest.raises(hushfit.Refusal, match="one row alone"):
        hushfit.describe(["I(row == 1 & w > 0 | row > 290)"], deal(with_secret(0, 1)))


def test_ordinary_conditions_and_terms_keep_exact_counts_and_light_noise():
    frame = people(np.random.default_rng(0), 900)
    frame["sex"] = np.where(frame.row % 2, "f", "m")
    frame.loc[frame.row < 90, "z"] = np.nan
    for model, subset, rows in [
        ("y ~ I(exp(w / 2) / (9 + x)^2) + I(x + w)", None, frame.row >= 0),
        ("y ~ pmin(x, w) + I(sex == 'f' & x > 0)", "x > -1", frame.x > -1),
        ("y ~ ifelse(is.na(z), w, z)", "x > -1 & sex == 'f'", (frame.x > -1) & (frame.sex == "f")),
        ("y ~ x", "row >= 300 & row < 899", frame.row.between(300, 898)),
        ("y ~ z + log(x - w)", "x > w", (frame.x > frame.w) & frame.z.notna()),
    ]:
        result = Study(frame, Rules()).fit(model, subset=subset)
        assert (result.n, result.warnings) == (rows.sum(), []) and result.noise < 0.01


def test_a_steady_product_in_a_small_table_is_not_taken_for_an_aimed_one():
    for seed in range(6):
        frame = people(np.random.default_rng(seed), 45)
        assert not ideal("y ~ I((x + 6)^3 * (z + 6))", deal(frame)).refusal


def test_a_model_too_large_for_its_table_is_refused_for_that_and_not_as_aimed():
    parties, aimed = deal(people(np.random.default_rng(0), 33)), "I(w / (row - 1.1))"
    assert "one row alone" in ideal(f"y ~ x + {aimed}", parties).refusal
    powers = " + ".join(f"I(x^{power})" for power in range(1, 6))
    assert "rule coefficient_share" in ideal(f"y ~ {powers} + {aimed}", parties).refusal


def test_a_part_with_few_values_that_hardly_moves_a_far_row_is_no_switch():
    frame = people(np.random.default_rng(0)).assign(year=lambda t: 2003 + t.row % 4)
    frame.loc[TARGET, "x"] = 14
    assert not ideal("y ~ I(x * year)", deal(frame)).refusal


def test_the_size_of_the_noise_does_not_measure_an_ordinary_person():
    def rungs(x, y):
        frame, memories = people(np.random.default_rng(0)), {name: Memory() for name in "abc"}
        frame.loc[TARGET, ["x", "y"]] = x, y
        ideal("y ~ x", deal(frame), memories=memories)
        outcome = ideal("y ~ x", deal(frame), subset=f"row != {TARGET}", memories=memories)
        return outcome.values(releases.NOISE)

    assert rungs(0, 0.2) == rungs(0.7, 0.2) == rungs(0, -1.1)


def test_the_number_of_models_is_limited_since_blur_averages_out():
    study = Study(lone_cell(np.random.default_rng(0)), Rules(most_models=3))
    first, *_ = (study.fit(f"y ~ I(x + {k})*f + g") for k in range(3))
    outcome = ideal("y ~ x", deal(study.frame), rules=study.rules, memories=study.memories)
    assert "rule most_models" in outcome.refusal and "matrix" not in opened(outcome)
    assert study.fit("y ~ I(x + 0)*f + g").coefficients == first.coefficients
    assert "rule most_models" in ideal(["y ~ x"] * 4, deal(study.frame), rules=study.rules).refusal
