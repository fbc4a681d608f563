"""A term that picks out a known person must not tell whether they meet a condition."""

import numpy as np
import pytest
from rows.sites import ideal, opened
from rows.test_aim import with_secret
from rows.test_attacks import TARGET, Study, deal

import hushfit
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases

SECRET = {"subset": "w > 0"}


def known_person(secret):
    frame = with_secret(0, secret)
    is_target = frame.row == TARGET
    frame["job"] = np.where(is_target, "judge", np.where(frame.row % 2, "clerk", "nurse"))
    return frame.assign(cost=np.where(is_target, 1e4, abs(frame.x)))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ cost", SECRET),
        ("cost ~ x", SECRET),
        ("y ~ s(cost)", SECRET),
        ("y ~ job", SECRET),
        ("y ~ log(abs(row - 1))", SECRET),
        ("y ~ I(1 / (row - 1.0001) + 0*w)", SECRET),
        ("y ~ sin(x / (row - 1.0001))", SECRET),
        ("y ~ I(z > 0) + I(z >= 0)", SECRET),
        ("y ~ I(z > 0):I(z >= 0)", SECRET),
        ("y ~ cut(row, c(-1, 5, 400))", {"subset": "w > 0 | row %in% c(0, 2, 3, 4, 5)"}),
        ("y ~ I(row < 9)", {"subset": "w > 0 | row > 2"}),
        ("y ~ cut(row, c(-1, 8, 400))", {"subset": "w > 0 | row > 2"}),
        ("y ~ bs(row, knots=14.5)", {"subset": "w > 0 | row < 15 & row != 1"}),
        ("y ~ cost", {"weights": "as.numeric(w > 0)"}),
        ("y ~ cost + ifelse(w > 0, x, NA)", {}),
    ],
)
def test_the_refusal_is_the_same_whether_or_not_the_person_is_used(model, options):
    no, yes = (ideal(model, deal(known_person(secret)), **options) for secret in (0, 1))
    assert "one row" in no.refusal and no.refusal == yes.refusal
    assert no.values(releases.AIM) == yes.values(releases.AIM)
    assert opened(no) == opened(yes) <= {"rules", "run", "ends", "aim", "terms"}


@pytest.mark.parametrize(
    ("model", "remedy"), [("y ~ cost", "cost < 100"), ("y ~ job", "job != 'judge'")]
)
def test_the_remedy_that_it_names_works(model, remedy):
    frame = known_person(1)
    result = Study(frame, Rules()).fit(model, subset=f"w > 0 & {remedy}")
    assert (result.n, result.warnings) == ((frame.w > 0).sum() - 1, [])


@pytest.mark.parametrize(
    "terms",
    [
        ("I(z > 0)", "I(z >= 0)"),
        ("cut(z, c(-Inf, 0, 1, Inf))", "cut(z, c(-Inf, -1, 0, Inf), right=FALSE)"),
    ],
)
def test_two_runs_that_differ_in_that_person_get_noise_either_way(terms):
    for secret in 0, 1:
        study = Study(frame := known_person(secret), Rules())
        first, second = (study.fit(f"y ~ {term}", **SECRET) for term in terms)
        assert first.noise < 0.01 and second.noise > 0.1
        assert second.n == (frame.w > 0).sum()


@pytest.mark.parametrize("options", [SECRET, {"by": "w > 0"}])
def test_a_table_does_not_place_the_person_that_a_column_picks_out(options):
    for secret in 0, 1:
        with pytest.raises(hushfit.Refusal, match="picks out one row"):
            hushfit.describe(["pmax(0.5 - abs(row - 1), 0)"], deal(known_person(secret)), **options)


def test_a_value_that_is_undefined_for_many_rows_outside_the_subset_is_no_fault():
    frame = known_person(0).assign(dose=lambda f: np.exp(f.x) * (f.w > 0))
    assert Study(frame, Rules()).fit("y ~ log(dose)", **SECRET).noise < 0.01


def searched(ask, rules):
    """How narrowly a bisection brackets the highest cost before it is stopped."""
    frame = with_secret(0, 0).assign(cost=lambda f: np.where(f.row == TARGET, 21.7, abs(f.x) * 4))
    memories, (low, high) = {name: Memory() for name in "abc"}, (16.0, 48.0)
    for _ in range(7):
        model, options, is_under = ask(middle := (low + high) / 2)
        outcome = ideal(model, deal(frame), rules=rules, memories=memories, **options)
        if "rule end_questions" in (outcome.refusal or ""):
            assert opened(outcome) == {"rules", "run", "ends"}
            break
        low, high = (low, middle) if is_under(outcome) else (middle, high)
    assert low < 21.7 < high
    return high - low


def by_a_count(limit):
    return "y ~ x", {"subset": f"cost < {limit}"}, lambda outcome: outcome.result[0].n == 300


def by_a_stop(limit):
    return f"y ~ sqrt({limit} - cost)", {}, lambda outcome: not outcome.refusal


def by_a_weight(limit):
    return "y ~ x", {"weights": f"{limit} - cost"}, lambda outcome: not outcome.refusal


def by_a_level(limit):
    return f"y ~ cut(cost, c(-Inf, 2, {limit}, Inf))", {}, lambda outcome: not outcome.refusal


@pytest.mark.parametrize("ask", [by_a_count, by_a_stop, by_a_weight, by_a_level])
def test_a_search_for_the_highest_value_ends_after_four_questions(ask):
    assert searched(ask, Rules()) == 32 / 2**4


def test_without_that_rule_it_goes_on():
    assert searched(by_a_stop, Rules(end_questions=100)) == 32 / 2**7


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ cut(weight / height^2, c(10, 25, 30, 50)) + sex", {}),
        ("y ~ x + pmin(cost, 1e4)", {"subset": "sex == 'f'"}),
    ],
)
def test_ordinary_terms_beside_a_condition_are_not_refused(model, options):
    for seed in range(3):
        rng, frame = np.random.default_rng(seed), with_secret(seed, 0)
        frame["height"], frame["weight"] = rng.normal([[1.7], [78]], [[0.09], [14]], (2, 300))
        frame["cost"], frame["sex"] = rng.lognormal(7, 1, 300), rng.choice(["f", "m"], 300)
        assert not ideal(model, deal(frame), **options).refusal
