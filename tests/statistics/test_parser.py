import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pooled_fit import fit

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.statistics.expressions import column_needs, evaluate, holds
from hushfit.protocols.statistics.parser import parse, parse_expression, spell_out
from hushfit.protocols.statistics.table import Text


@pytest.mark.parametrize(
    ("text", "terms", "intercept"),
    [
        ("y ~ a*b", "a b a:b", True),
        ("y ~ b:a + a + b + a:b", "a b b:a", True),
        ("y ~ (a + b):c - 1", "a:c b:c", False),
        ("y ~ 0 + a*b*c - a:b:c - c", "a b a:b a:c b:c", False),
        ("y ~ -1 + a + a:a", "a", False),
        ("y ~ 1", "", True),
        ("y ~ a/b/c", "a a:b a:b:c", True),
        (
            "y ~ pi + splines::ns(x, 3) + offset(t) + (0 + s(z, by=a))",
            "pi splines::ns(x, 3) s(z, by=a)",
            False,
        ),
        ("Surv(t, event=d == 2) ~ a + strata(.party, b)", "a", False),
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


def test_a_smooth_by_a_condition_is_one_by_a_factor():
    names = fit(parse("y ~ I(z > 0.5) + s(x, k=3, by=I(z > 0.5))")).design.names
    assert len(names) == 6 and sum(name.endswith("[FALSE]") for name in names) == 2


def test_spline_options():
    bs, ns, s = parse("y ~ bs(a, knots=c(4, -2)) + ns(log(b), df=4) + s(c)").variables
    assert (bs.knots.given, ns.knots.count, s.knots.count) == ((-2, 4), 3, 8)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("y ~ I(x + __import__('os').getpid())", "__import__"),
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
        ("y ~ x + (1 | g)", 'bs="re"'),
        ("y ~ s(x, z, w)", "te(x, z)"),
        ("y ~ t2(x, z)", "te(x, z)"),
        ("y ~ te(x, z):f", "interaction"),
        ('y ~ s(x, bs="ps")', 'bs="cr"'),
        ('y ~ s(x, bs="cc")', "boundary=c("),
        ("y ~ poly(x, z, degree=2)", "poly(x, 2)*poly(z, 2)"),
        ("y ~ I(x - mean(x))", "scale(x)"),
        ("y ~ cut(x, 3)", "breaks=c("),
        ("y ~ ns(x, knots=quantile(x, 0.5))", "write the values out"),
        ("y ~ d$x", "column alone"),
        ("y ~ ordered(f)", "factor(x)"),
        ("y ~ factor(f, ordered=TRUE)", "factor(x)"),
        ("y ~ as.numeric(factor(f))", "levels=c("),
        ("y ~ log(factor(f))", "text or a factor"),
        ("y ~ I(40 < x < 70)", "40 < x & x < 70"),
        ('y ~ case_when(x > 1 ~ "a")', "ifelse"),
        ("y ~ addNA(f)", "is.na(f)"),
        ("y ~ C(f, contr.sum)", "relevel"),
        ("Surv(t, d) ~ x:strata(f)", "x*strata(f)"),
        ("y ~ I(x == NA)", "is.na"),
        ("y ~ I(f = 1)", "takes x"),
        ('y ~ I(f > "b")', "%in%"),
        ("y ~ I(x %in% 1:1e9)", "values"),
        ("y ~ I(x %in% c(" + "1:999," * 999 + "1))", "values"),
        ("y ~ ns(x, knots=" + "1+" * 3000 + "1)", "operations"),
        ("y ~ I(" + "x^" * 3000 + "x)", "operations"),
        ("Surv(a, b, c) ~ x", "right-censored"),
        ("y ~ x ~ z", "only one"),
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


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("log(y) ~ . - a", "log(y) ~ a + `b c` + `pi` - a"),
        ("y ~ .^2", "y ~ (a + `b c` + `pi`)^2"),
        ("cbind(y, a) ~ z - .", "cbind(y, a) ~ z - (`b c` + `pi`)"),
    ],
)
def test_the_dot_is_every_column_outside_the_response(text, spelled):
    assert spell_out(text, ["a", "y", "b c", "pi"]) == spelled


def test_a_constant_that_is_a_column_too_is_refused():
    assert spell_out("y ~ pi + I(x*`pi`)", ["pi"]) == "y ~ pi + I(x*`pi`)"
    with pytest.raises(BadInput, match="`pi` in backticks"):
        spell_out("y ~ I(x*pi)", ["pi"])


@pytest.mark.parametrize(("word", "value"), [("male", '"male"'), ("T", "TRUE")])
def test_a_value_that_lost_its_quotes_is_explained(word, value):
    assert spell_out(f"y ~ I(x == {word})", ["y", "x", word.lower()])
    with pytest.raises(BadInput, match=f"If it is a value, write {value}"):
        spell_out(f"y ~ I(x == {word})", ["y", "x"])


def test_a_formula_says_how_to_read_each_column():
    text = 'cbind(k, m - k) ~ a + factor(b) + I(c == "x" & d) + ifelse(is.na(e), 0, e) + .party'
    kinds = "number number either text text either number text"
    assert list(parse(text).needs("binomial").values()) == kinds.split()


def test_a_condition_matches_levels_however_they_are_spelled_and_is_false_where_missing():
    sex = Text(np.array([0, 1, -1, 0], np.int32), ("Female ", "male"))
    ill = Text(np.array([0, 0, 0, 1], np.int32), ("TRUE", "false"))
    batch = {"sex": sex, "ill": ill, "day": np.array([18262, 18261, 18263, np.nan])}
    for text, rows in [
        ('sex == "female"', [0, 3]),
        ('sex != "female"', [1]),
        ('!sex %in% "female"', [1, 2]),
        ("ill", [0, 1, 2]),
        ("ill == FALSE", [3]),
        ('day >= "2020-01-01"', [0, 2]),
        ('between(day, "2019-12-31", "2020-01-01")', [0, 1]),
        ('day == as.Date("2020-01-01") | !ill', [0, 3]),
    ]:
        assert np.flatnonzero(holds(parse_expression(text, "logical"), batch)).tolist() == rows
    assert column_needs(parse_expression('day >= "2020-01-01"')) == {"day": "number"}
    with pytest.raises(BadInput, match="not TRUE or FALSE"):
        holds(parse_expression("day"), batch)


PIECES = "x z `a` 0 1 2.5 1e999 + - * ** ^ / : ( ) [ ] , = ~ . | & ! > == %in% 'a' NA T Inf "
PIECES += "I( log( C( s( bs( ns( te( poly( cut( seq( ifelse( offset( df= k= by= bs= knots= c("


@settings(max_examples=400)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES.split()), max_size=14).map("".join))
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(BadInput):
        formula = parse("y ~ " + text)
        assert parse(formula.text) == formula
        assert formula.terms or formula.intercept or formula.has_dot


FORMS = """({}+{}) ({}-{}) {}*{} {}/{} {}:{} {}^{} ({}>{}) ({}=={}) ({}&{}) I({}|{}) ({}%in%{})
I(-{}) I(!{}) I({}) c({},{}) is.na({}) ifelse({},{},{}) pmin({},{}) round({},{}) log({}) factor({})
factor({},{}) relevel({},{}) cut({},{}) poly({},{}) scale({}) ns({},{}) bs({},knots={}) s({})
s({},k={}) s({},by={}) s({},bs='re') s({},{},bs='re') te({},{}) ti({},{}) s({},{})
te({},{},k={}) seq({},{},{}) as.numeric({}) findInterval({},{}) xor({},{}) between({},{},{})
complete.cases({},{}) cut({},{},labels=FALSE)"""
LEAVES = "x x x age gap f g 0 1 3 0.5 c(0,0.5,1) c() 'a' '(' NA Inf TRUE"


@st.composite
def well_formed(draw, depth=3):
    if not draw(st.integers(0, depth)):
        return draw(st.sampled_from(LEAVES.split()))
    form = draw(st.sampled_from(FORMS.split()))
    return form.format(*(draw(well_formed(depth - 1)) for _ in range(form.count("{}"))))


@settings(max_examples=200)
@given(well_formed())
def test_any_well_formed_term_is_fitted_or_refused(term):
    with contextlib.suppress(BadInput, Refusal):
        assert np.isfinite(fit(parse(f"y ~ f + {term}")).weights).all()
