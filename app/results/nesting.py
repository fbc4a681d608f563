"""Likelihood-ratio and F tests between models of which one contains the other."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hushfit.protocols.statistics.design import Block, Part
from hushfit.protocols.statistics.encodings import Factor, Numeric
from hushfit.protocols.statistics.model import Model
from hushfit.results.document import Row, Table
from hushfit.results.numbers import fixed, p_text
from hushfit.results.ranking import comparable


class NestedTest(NamedTuple):
    smaller: str
    larger: str
    test: str  # "F" or "likelihood ratio"
    df: float
    statistic: float
    p_value: float


def nested_tests(models: Sequence[Model]) -> list[NestedTest]:
    """Each model against those that it contains, unless a third model lies between them."""
    if any(model.errors != "model" for model in models):
        return []  # these tests trust the family's variance, which robust errors are chosen not to
    places = range(len(models))
    pairs = {
        (small, large)
        for small, large in itertools.permutations(places, 2)
        if _freedom(models[large]) - _freedom(models[small]) > 0.5
        and _contains(models[large], models[small])
    }
    return [
        _test(models[small], models[large])
        for small, large in sorted(pairs)
        if not any((small, between) in pairs and (between, large) in pairs for between in places)
    ]


def table(models: Sequence[Model]) -> Table:
    tests = nested_tests(models)
    rows = [
        Row(t.larger, [f"{t.df:g}", fixed(t.statistic), p_text(t.p_value)], f"against {t.smaller}")
        for t in tests
    ]
    is_f = models[0].likelihood.estimates_scale
    note = "A small p-value says that the larger model fits better than chance would make it."
    if any(test.df != test.edf for model in models for test in model.tests):
        note += " With a penalised term, it is approximate."
    title = f"{'F' if is_f else 'Likelihood-ratio'} tests of nested models"
    return Table(title, ["Model", "df", "F" if is_f else "χ²", "p-value"], rows, note)


def _test(small: Model, large: Model) -> NestedTest:
    df, names = round(_freedom(large) - _freedom(small), 2), (small.formula, large.formula)
    if large.likelihood.estimates_scale:
        with np.errstate(divide="ignore", invalid="ignore"):
            f = float(np.divide(max(small.deviance - large.deviance, 0) / df, large.scale))
        return NestedTest(*names, "F", df, f, float(special.fdtrc(df, large.residual_df, f)))
    # Deviances would not do: those of two negative binomial fits have different thetas.
    gain = max(small.aic - 2 * small.edf - (large.aic - 2 * large.edf), 0)
    return NestedTest(*names, "likelihood ratio", df, gain, float(special.chdtrc(df, gain)))


def _freedom(model: Model) -> float:
    """A penalised term counts as in its own test, which allows for its smoothness being chosen."""
    return model.edf + sum(test.df - test.edf for test in model.tests)


def _contains(large: Model, small: Model) -> bool:
    """Whether each term of the smaller model lies within one of the larger."""
    one, other = large.design.parsed, small.design.parsed
    is_alike = set(one.offsets) == set(other.offsets) and set(one.strata) == set(other.strata)
    if not (is_alike and comparable(large, small)):
        return False
    return all(
        any(_term_contains(outer, inner) for outer in large.design.blocks)
        for inner in small.design.blocks
    )


def _term_contains(outer: Block, inner: Block) -> bool:
    if outer.term.is_surface and inner.term.is_surface and outer.size < inner.size:
        return False  # ti() lacks the main effects that te() has
    return len(outer.parts) == len(inner.parts) and any(
        all(map(_part_contains, parts, inner.parts))
        for parts in itertools.permutations(outer.parts)
    )


def _part_contains(outer: Part, inner: Part) -> bool:
    """As a spline contains a straight line, or a cubic a quadratic."""
    if outer.variable.expression != inner.variable.expression:
        return False
    if isinstance(outer.encoding, Factor) or isinstance(inner.encoding, Factor):
        is_shrunk = outer.variable.kind.penalised and not inner.variable.kind.penalised
        return type(outer.encoding) is type(inner.encoding) and not is_shrunk
    if outer.encoding == inner.encoding or isinstance(outer.encoding, Numeric):
        return outer.encoding == inner.encoding
    around = outer.encoding.centre + outer.encoding.scale * np.array([-2, 2])
    knots = [*getattr(outer.encoding, "knots", ()), *getattr(inner.encoding, "knots", ())]
    corners = np.union1d(around, knots)
    x = np.linspace(corners[:-1], corners[1:], 8).ravel()
    basis, wanted = np.column_stack([np.ones_like(x), outer.at(x).T]), inner.at(x).T
    basis /= np.linalg.norm(basis, axis=0).clip(min=1e-300)
    left = wanted - basis @ np.linalg.lstsq(basis, wanted)[0]
    return bool(np.linalg.norm(left) <= 1e-7 * np.linalg.norm(wanted - wanted.mean(axis=0)))
