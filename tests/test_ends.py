"""Which expressions could probe a column's extremes, and how a ledger counts them."""

import numpy as np
import pytest

import hushfit
from hushfit.protocols.disclosure.ends import Ends
from hushfit.protocols.disclosure.gates import Gates
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.statistics.expressions import split
from hushfit.protocols.statistics.parser import parse, parse_expression
from hushfit.protocols.statistics.table import Text

AGES = np.arange(20.0, 80)
TABLE = {"age": AGES, "y": np.sin(AGES), "arm": Text(np.arange(60, dtype=np.int32) % 2, ("a", "b"))}


def is_refused(memory, model, subset=None, most=4):
    formula, clauses = parse(model), split(subset and parse_expression(subset), "&")
    ends = Ends(Gates(clauses, formula.expressions), formula.expressions, formula.response_parts)
    return any(ends.overspent(ends.count(TABLE), memory, most))


@pytest.mark.parametrize(
    ("model", "subset"),
    [
        ("y ~ log(age) + I(age^2) + I((age - 50)^3 / 100) + sin(2*pi*age/24)", None),
        ("y ~ I(age > 65) + cut(age, c(-Inf, 40, 60, Inf))", "age >= 30"),
        ("log(age) ~ y", "arm == 'a' | arm == 'b'"),
    ],
)
def test_smooth_terms_and_cuts_among_many_rows_are_free(model, subset):
    assert not is_refused(Memory(), model, subset, most=0)


@pytest.mark.parametrize(
    ("model", "subset"),
    [
        ("y ~ age", "age < 78"),
        ("y ~ age", "age < 500"),
        ("y ~ age", "xor(age > 50, age > 78)"),
        ("y ~ age", "(age - 50) * (age - 78) < 0"),
        ("y ~ age", "age < 60 | y > 0"),
        ("y ~ age", "age < 76 & arm == 'a'"),
        ("y ~ age", "age %in% c(30, 31, 32, 79)"),
        ("y ~ cut(age, c(0, 50, 79))", None),
        ("y ~ I(2 * pmin(age, 70))", None),
        ("y ~ sqrt(age/age + age/age - log(log(age)))", None),
        ("I(90 - age) ~ y", None),
    ],
)
def test_any_other_use_of_a_number_is_a_question(model, subset):
    assert is_refused(Memory(), model, subset, most=0)


def test_a_question_counts_once_and_by_its_column():
    memory = Memory()
    asked = [is_refused(memory, "y ~ age", f"age < {limit}") for limit in (90, 91, 92, 93, 94, 90)]
    assert asked == [False] * 4 + [True, False]
    assert not is_refused(memory, "y ~ age", "age<91 & y < 9")


@pytest.mark.parametrize(("terms", "expected"), [(15, False), (16, True)])
def test_questions_in_one_run_count_by_the_parts_that_they_make(terms, expected):
    model = "y ~ " + " + ".join(f"pmin(age, {70 + k})" for k in range(terms))
    assert is_refused(Memory(), model) == expected


def test_a_column_split_counts_them_too(tmp_path):
    parties = {"a": {"age": AGES}, "b": {"y": TABLE["y"]}}
    options = {"split": "columns", "ledger": tmp_path, "rules": {"end_questions": 1}}
    assert hushfit.fit("y ~ age", parties, subset="age < 90", **options).n == 60
    with pytest.raises(hushfit.Refusal, match=r"end_questions: .* tried on age"):
        hushfit.fit("y ~ age", parties, subset="age < 85", **options)
