"""Telling when a smooth has used up its knots."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushfit.protocols.statistics.design import Block, Design, Part
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.table import Numbers

NEGLIGIBLE = 1e-4
"""A share of the residual variance. With a million rows, a plain curve uses up any number of knots
on detail that small."""
_ROOM = 0.75
_FEW_ROWS = 10  # for each coefficient
_RIPPLE_SHARE, _RIPPLE_DEVIATIONS = 0.1, 4


class Evidence(NamedTuple):
    """A fit, in its design's own basis."""

    design: Design
    n: int
    influence: Numbers
    weights: Numbers | None = None
    """If they are not open yet, the influence matrix alone decides."""
    covariance_root: Numbers | None = None
    rippled: Collection[str] = ()
    """The smooths along which the residuals have waves that are finer than the knots."""

    def freedom(self, block: Block) -> float:
        return float(np.trace(self.influence[block.span, block.span]))


def may_change(formula: Formula) -> bool:
    """Whether a fit has a say in the number of any variable's knots."""
    curves = (variable for variable in formula.variables if variable.knots)
    return any(each.kind.larger() or (each.knots and each.knots.prunable) for each in curves)


def grown(formula: Formula, fit: Evidence) -> Formula | None:
    """The formula with more knots for each smooth that needs and may have them, if any does."""
    return enlarged(formula, (variable for _, variable in _cramped(formula, fit)))


def enlarged(formula: Formula, variables: Iterable[Variable]) -> Formula | None:
    """The formula with more knots for each of these that may have them, if any may."""
    larger = {each: replace(each, kind=kind) for each in variables if (kind := each.kind.larger())}
    return renewed(formula, larger) if larger else None


def renewed(formula: Formula, larger: Mapping[Variable, Variable]) -> Formula:
    def swapped(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        return tuple(larger.get(variable, variable) for variable in variables)

    terms = tuple(Term(swapped(term.variables), term.call) for term in formula.terms)
    return replace(formula, terms=terms, variables=swapped(formula.variables))


def warnings(formula: Formula, fit: Evidence) -> list[str]:
    """For the smooths of a finished fit that would have used more knots."""
    remedy = "There are too few rows for more knots." if _is_small(fit) else "Give it a larger k."
    found = {}
    for block, variable in _cramped(formula, fit):
        sign = f"uses {fit.freedom(block):.1f} of its {block.size} degrees of freedom"
        if variable.label in fit.rippled:
            sign = "leaves waves in the residuals that are finer than its knots"
        found[block.label] = f"{block.label} {sign}, so the curve may be too stiff. {remedy}"
    return list(found.values())


def smooths(design: Design) -> list[Part]:
    """The penalised splines that bend, outside surfaces."""
    parts = (part for b in design.blocks if not b.term.is_surface for part in b.parts)
    curves = {each.variable: each for each in parts if each.variable.kind.penalised}
    return [each for each in curves.values() if knots_of(each)]


def knots_of(part: Part) -> tuple[float, ...]:
    return part.encoding.knots if isinstance(part.encoding, Spline) else ()


def ripple_bins(rows: int) -> int:
    """With at least four rows in each, and at most two to a knot at the largest k."""
    return max(1, min(rows // 4, 160))


def ripple_limit(rows: int, deviation: float) -> float:
    """For the sum of squares that those bins explain, in residual variances."""
    return max(_RIPPLE_SHARE * rows, _RIPPLE_DEVIATIONS * deviation)


def is_nearly_full(used: float, size: int) -> bool:
    """Up to here it is the penalty, and not the knots, that limits a curve."""
    return used > max(0.8 * size, 0.9 * size - 1)


def _cramped(formula: Formula, fit: Evidence) -> Iterator[tuple[Block, Variable]]:
    """One that got far fewer knots than it asked for, with rows to spare, has few values to fit."""
    asked = {variable.label: variable for variable in formula.variables}
    for block in fit.design.blocks:
        is_used_up = any(_is_used_up(fit, block.span, root) for root in block.penalties())
        for part in block.parts:
            variable, knots = asked[part.variable.label], knots_of(part)[1:-1]
            if not (variable.knots and variable.kind.penalised):
                continue
            has_room = len(knots) >= _ROOM * variable.knots.count or _is_small(fit)
            if has_room and (is_used_up or variable.label in fit.rippled):
                yield block, variable


def _is_small(fit: Evidence) -> bool:
    return fit.n < _FEW_ROWS * fit.design.size


def _is_used_up(fit: Evidence, span: slice, penalty: Numbers) -> bool:
    freedom = np.diag(fit.influence)[span][penalty.any(axis=0)]
    if not is_nearly_full(freedom.sum(), len(freedom)):
        return False
    if fit.weights is None or fit.covariance_root is None:
        return True
    # More knots would find at most about as much as the finest third of the curve's waves hold.
    axes, sizes, _ = np.linalg.svd(penalty @ fit.covariance_root[span], full_matrices=False)
    finest = slice(0, len(sizes) // 3 + 1)
    amplitudes = penalty @ fit.weights[span] @ axes[:, finest]
    return bool(sizes.all() and np.sum((amplitudes / sizes[finest]) ** 2) > NEGLIGIBLE * fit.n)
