import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.parser import parse


@pytest.mark.parametrize(
    ("text", "terms", "intercept"),
    [
        ("y ~ a*b", "a b a:b", True),
        ("y ~ b:a + a + b + a:b", "a b b:a", True),
        ("y ~ (a + b):c - 1", "a:c b:c", False),
        ("y ~ 0 + a*b*c - a:b:c - c", "a b a:b a:c b:c", False),
        ("y ~ -1 + a + a:a", "a", False),
        ("y ~ 1", "", True),
        ("y ~ `a b` + Sepal.Length + größe + s + c", "a b Sepal.Length größe s c", True),
        ("y ~ log(x) + log( x ) + offset(log(t))", "log(x)", True),
    ],
)
def test_terms_expand_as_in_r(text, terms, intercept):
    formula = parse(text)
    assert " ".join(term.label for term in formula.terms) == terms
    assert formula.intercept == intercept


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1/2**x", 1 / 8),
        ("-x^2", -9),
        ("2**-x", 1 / 8),
        ("2**x**2", 512),
        ("x - 1 - 1", 1),
        ("12/x/2", 2),
        ("sqrt(x + 1)*exp(log(x))", 6),
        ("1e-1*x + .7", 1),
    ],
)
def test_arithmetic_has_the_usual_precedence(text, value):
    (variable,) = parse(f"y ~ I({text})").variables
    assert evaluate(variable.expression, {"x": np.array([3.0])}) == pytest.approx([value])


def test_spline_options():
    bs, ns, s = parse("y ~ bs(a, knots=c(4, -2)) + ns(log(b), df=4) + s(c)").variables
    assert (bs.knots.given, ns.knots.count, s.knots.count) == ((-2, 4), 3, 8)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("y ~ I(x + __import__('os'))", "__import__"),
        ("y ~ x^2", "I("),
        ("y ~ x +", "its end"),
        ("y + x", "no ~"),
        ("y ~ x > 1", "I("),
        ("y ~ bs(x, degree=2)", "degree"),
        ("y ~ bs(x, df=2)", "df"),
        ("y ~ bs(x, df=5, knots=[1])", "not both"),
        ("y ~ s(x, k=1e9)", "k must"),
        ("y ~ log(s(x))", "whole term"),
        ("y ~ I(2)", "no column"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ x:offset(t)", "offset"),
        ("y ~ `\x1b[2J`", "control"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nest"),
        ("y ~ I(" + "-" * 5000 + "x)", "operations"),
        ("y ~ I(" + "x+" * 3000 + "x)", "operations"),
        ("y ~ " + "*".join(f"(a{i}+b{i}+c{i})" for i in range(30)), "terms"),
        ("y ~ " + "x+" * 10**5, "characters"),
    ],
    ids=lambda value: value[:24],
)
def test_a_formula_outside_the_language_is_refused_by_name(text, named):
    with pytest.raises(BadInput) as caught:
        parse(text)
    assert named in str(caught.value)


def test_an_undefined_value_is_refused_and_a_missing_one_is_not():
    (variable,) = parse("y ~ I(1/log(x))").variables
    assert np.isnan(evaluate(variable.expression, {"x": np.array([2, np.nan])})[1])
    with pytest.raises(BadInput, match="log needs positive values, and x takes the value 0"):
        evaluate(variable.expression, {"x": np.array([2.0, 0.0])})


PIECES = "x z `a` 0 1 2.5 1e999 + - * ** ^ / : ( ) [ ] , = ~ "
PIECES += "I( log( C( s( bs( ns( offset( df= k= knots= c("


@settings(max_examples=400)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES.split()), max_size=14).map("".join))
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(BadInput):
        formula = parse("y ~ " + text)
        assert parse(formula.text) == formula
        assert formula.terms or formula.intercept
