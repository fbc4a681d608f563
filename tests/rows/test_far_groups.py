"""A row that lies far out, without dominating, must not show which group it is in."""

import numpy as np
import pytest
from rows.sites import ideal, opened
from rows.test_aim import with_secret
from rows.test_attacks import TARGET, Study, deal

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases

SECRET = {"subset": "w > 0"}
UNGUARDED = Rules(dominance=1, leverage=1)


def far_person(secret, seed=0, distance=12):
    frame = with_secret(seed, secret)
    frame["cost"] = np.where(frame.row == TARGET, distance, frame.x)
    return frame.assign(group=np.where(frame.w > 0, "yes", "no"))


def last_error(model, frame, rules, **options):
    (fitted,) = ideal(model, deal(frame), rules=rules, **options).unwrap()
    return fitted.coefficients()[-1].std_error


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ cost", SECRET),
        ("cost ~ z", SECRET),
        ("y ~ group + group:cost", {}),
        ("y ~ cost", {"weights": "0.01 + (w > 0)"}),
        ("y ~ I(cost/2)", {"subset": "w > 0 | is.na(cost/2)"}),
    ],
)
def test_errors_that_would_tell_are_refused_either_way(model, options):
    no, yes = (
        [last_error(model, far_person(secret, seed), UNGUARDED, **options) for seed in range(3)]
        for secret in (0, 1)
    )
    assert min(no) > max(yes) or max(no) < min(yes)
    no, yes = (ideal(model, deal(far_person(secret)), **options) for secret in (0, 1))
    assert "lies so far out" in no.refusal and no.refusal == yes.refusal
    assert "matrix" not in opened(no) | opened(yes)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ bs(cost, df=5)", SECRET),
        ("y ~ s(cost)", SECRET),
        ("y ~ group + s(cost, by=group)", {}),
    ],
)
def test_a_curve_is_held_level_short_of_the_row_either_way(model, options):
    for secret in 0, 1:
        (fitted,) = ideal(model, deal(far_person(secret, distance=7)), **options).unwrap()
        ((*_, spline),) = fitted.design.splines()
        assert spline.limits[1] < 3 and any("held level" in each for each in fitted.warnings)


def test_a_curve_on_given_knots_is_refused_instead():
    frame = far_person(0, distance=7)
    assert not ideal("y ~ cost", deal(frame), **SECRET).refusal
    assert "lies so far out" in ideal("y ~ bs(cost, knots=0)", deal(frame), **SECRET).refusal


@pytest.mark.parametrize(
    ("model", "subset"),
    [
        ("y ~ cost + group", None),
        ("y ~ cost + cut(w, c(-9, 0, 9))", None),
        ("y ~ cost", "cost > 0"),
        ("y ~ cost", "w > 0 & cost < 5"),
        ("y ~ pmin(cost, 3)*group", None),
    ],
)
def test_the_remedies_work_and_a_sum_that_nothing_splits_needs_none(model, subset):
    result = Study(far_person(1), Rules()).fit(model, subset=subset)
    assert result.noise < 0.01 and not result.warnings


def test_a_far_ratio_can_be_left_out_by_a_condition_on_that_ratio():
    subset = "w > 0 & cost / (19 + z) < 0.25"
    assert not ideal("y ~ I(cost / (19 + z))", deal(far_person(1)), subset=subset).refusal


@pytest.mark.parametrize(
    "term",
    ["I(cost * (w > 0))", "I(cost * (w == 1) * (z == 0))", "ifelse(group == 'yes', cost, NA)"],
)
def test_a_switch_inside_a_term_is_a_split_too(term):
    no, yes = (ideal(f"y ~ {term}", deal(far_person(secret, distance=20))) for secret in (0, 1))
    assert "one row alone" in no.refusal and no.refusal == yes.refusal
    assert no.values(releases.AIM) == yes.values(releases.AIM)


def test_the_verdict_does_not_tell_whether_the_far_rows_site_has_a_row_that_is_kept_out():
    def refusal(secret):
        frame = with_secret(0, secret).assign(cost=lambda t: np.where(t.row == 151, 15, t.x))
        listed = [TARGET, *range(30, 120, 3), *range(32, 122, 3)]
        return ideal("y ~ cost", deal(frame), subset=f"w > 0 | !row %in% c{(*listed,)}").refusal

    assert "lies so far out" in refusal(0) and refusal(0) == refusal(1)


def test_a_rate_is_not_refused_for_the_impossible_rows_that_other_values_would_make():
    for seed in range(6):
        rng, frame = np.random.default_rng(seed), with_secret(seed, 0)
        frame["start"], frame["cost"] = rng.uniform(0, 1000, 300), rng.lognormal(5, 0.5, 300)
        frame["end"] = frame.start + rng.uniform(100, 400, 300)
        assert Study(frame, Rules()).fit("y ~ I(cost / (end - start + 1))").noise < 0.01


def test_robust_errors_do_not_show_the_level_of_a_far_response():
    def ratio(secret):
        frame, name = far_person(secret, distance=16), "cost ~ group"
        assert "lies so far out" in ideal(name, deal(frame), errors="robust").refusal
        (fitted,) = ideal(name, deal(frame), rules=UNGUARDED, errors="robust").unwrap()
        in_first, in_difference = (row.std_error for row in fitted.coefficients())
        return in_difference / in_first

    assert ratio(0) < 1.25 < 1.75 < ratio(1)


def far_people(secret, rows, seed=0):
    frame = far_person(secret, seed, 0)
    frame.loc[rows, ["cost", "w"]] = 15, 2 * secret - 1
    return frame


@pytest.mark.parametrize("rows", [[1, 4], [1, 2], [0, 1, 2], [1, 4, 7, 10], [0, 1, 2, 4]])
def test_a_few_equally_far_rows_are_no_cover_for_each_other(rows):
    no, yes = (last_error("y ~ cost", far_people(s, rows), UNGUARDED, **SECRET) for s in (0, 1))
    assert no > 1.5 * yes
    for model, options in ("y ~ cost", SECRET), ("y ~ I(cost * (w > 0))", {}):
        no, yes = (ideal(model, deal(far_people(secret, rows)), **options) for secret in (0, 1))
        assert "dominance" in no.refusal and no.refusal == yes.refusal


@pytest.mark.parametrize("rows", [[1, 4, 7, 10, 13], [*range(12)]])
def test_a_group_of_far_rows_is_its_own_cover(rows):
    assert not ideal("y ~ cost", deal(far_people(1, rows)), **SECRET).refusal


def far_cost(value, seed=0):
    rng = np.random.default_rng(seed)
    frame = with_secret(seed, 0).assign(cost=rng.uniform(0.5, 1.5, 300), w=rng.uniform(0, 1, 300))
    frame.loc[TARGET, ["cost", "w"]] = 10, value
    return frame.assign(days=1 / frame.cost)


@pytest.mark.parametrize(
    "model", ["y ~ I(w * cost)", "y ~ I(w / days)", "y ~ I(w / (days + 0.01))"]
)
def test_a_far_value_does_not_magnify_another_column_for_its_row(model):
    values = np.linspace(0.2, 1, 8)
    errors = [last_error(model, far_cost(w, seed), UNGUARDED) for seed, w in enumerate(values)]
    assert np.corrcoef(values, errors)[0, 1] ** 2 > 0.9
    (refusal,) = {ideal(model, deal(far_cost(value))).refusal for value in (0.01, 0.5, 1)}
    assert "one row alone" in refusal


@pytest.mark.parametrize(
    ("model", "subset"),
    [
        ("y ~ log(w * cost)", None),
        ("y ~ I(w * cost)", "cost < 5"),
        ("y ~ I(w * pmin(cost, 2))", None),
    ],
)
def test_the_remedies_for_a_magnified_column_work(model, subset):
    assert not ideal(model, deal(far_cost(1)), subset=subset).refusal


def test_a_rate_whose_parts_go_together_is_not_refused_for_its_shortest_time():
    frame = far_cost(1)
    frame["bill"] = frame.days * (1 + frame.w)
    assert not ideal("y ~ I(bill / days)", deal(frame)).refusal


@pytest.mark.parametrize(
    "model",
    ["y ~ I((w * cost + 100) / 2)", "y ~ I((w * cost + row) / 2)", "y ~ w + I(w * (cost + 100))"],
)
def test_a_constant_does_not_disguise_a_magnified_column(model):
    (refusal,) = {ideal(model, deal(far_cost(value))).refusal for value in (0.01, 1)}
    assert "one row alone" in refusal


@pytest.mark.parametrize("term", ["I(w * cost)", "I(cost * (x > 0))"])
@pytest.mark.parametrize("cost", [2.2, 2.6, 3, 4, 5, 6])
def test_the_verdict_on_a_mixed_term_does_not_tell_whether_its_far_row_is_in_a_subset(term, cost):
    def verdicts(secret):
        frame = far_cost(0.5)
        frame.loc[TARGET, ["cost", "z"]] = cost, 2 * secret
        return ideal(f"y ~ {term}", deal(frame), subset="z > 0.8").values(releases.AIM)

    assert verdicts(0) == verdicts(1)


@pytest.mark.parametrize("model", ["y ~ I(exp(w / income))", "y ~ I(w^(1 / income))"])
def test_nor_does_a_flat_function(model):
    frame = far_cost(0.5).assign(income=lambda t: 3e4 * t.days)
    assert "one row alone" in ideal(model, deal(frame)).refusal


def test_two_magnified_rows_are_no_cover_for_each_other():
    frame = far_cost(0.5)
    frame.loc[[TARGET, TARGET + 3], "cost"] = 48, 30
    assert "one row alone" in ideal("y ~ I(w * cost)", deal(frame)).refusal


def test_a_condition_on_a_terms_other_column_is_a_split_too():
    def refusal(secret):
        frame = far_person(secret, distance=22)
        return ideal("y ~ I((cost + 100) * (1 + w / 1e6))", deal(frame), **SECRET).refusal

    assert "dominance" in refusal(0) and refusal(0) == refusal(1)
