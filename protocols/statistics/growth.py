"""Telling when a smooth has used up its knots."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushfit.protocols.statistics.design import Block, Design
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.table import Numbers

NEGLIGIBLE = 1e-4
"""A share of the residual variance. With a million rows, a plain curve uses up any number of knots
on detail that small."""
_ROOM = 0.75


class Evidence(NamedTuple):
    """A fit, in its design's own basis."""

    design: Design
    influence: Numbers
    weights: Numbers | None = None
    """If they are not open yet, the influence matrix alone decides."""
    covariance_root: Numbers | None = None
    n: int = 0


def may_change(formula: Formula) -> bool:
    """Whether a fit has a say in the number of any variable's knots."""
    curves = (variable for variable in formula.variables if variable.knots)
    return any(each.kind.larger() or (each.knots and each.knots.prunable) for each in curves)


def grown(formula: Formula, fit: Evidence) -> Formula | None:
    """The formula with more knots for each smooth that needs and may have them, if any does."""
    larger = {
        variable: replace(variable, kind=kind)
        for _, variable in _cramped(formula, fit)
        if (kind := variable.kind.larger())
    }
    return renewed(formula, larger) if larger else None


def renewed(formula: Formula, larger: Mapping[Variable, Variable]) -> Formula:
    def swapped(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        return tuple(larger.get(variable, variable) for variable in variables)

    terms = tuple(Term(swapped(term.variables), term.call) for term in formula.terms)
    return replace(formula, terms=terms, variables=swapped(formula.variables))


def warnings(formula: Formula, fit: Evidence) -> list[str]:
    """For the smooths of a finished fit that would have used more knots."""
    cramped = {block.label: block for block, _ in _cramped(formula, fit)}
    return [
        f"{label} uses {np.trace(fit.influence[block.span, block.span]):.1f} of its {block.size} "
        "degrees of freedom, so the curve may be too stiff. Give it a larger k."
        for label, block in cramped.items()
    ]


def _cramped(formula: Formula, fit: Evidence) -> Iterator[tuple[Block, Variable]]:
    """One that got far fewer knots than it asked for has met the data's limit, and not its own."""
    asked = {variable.label: variable for variable in formula.variables}
    for block in fit.design.blocks:
        if not any(_is_used_up(fit, block.span, root) for root in block.penalties()):
            continue
        for part in block.parts:
            variable, spline = asked[part.variable.label], part.encoding
            if not (isinstance(spline, Spline) and variable.knots and variable.kind.penalised):
                continue
            if len(spline.interior_knots) >= _ROOM * variable.knots.count:
                yield block, variable


def _is_used_up(fit: Evidence, span: slice, penalty: Numbers) -> bool:
    freedom = np.diag(fit.influence)[span][penalty.any(axis=0)]
    # Up to here it is the penalty, and not the knots, that limits the curve.
    if not freedom.sum() > max(0.8 * len(freedom), 0.9 * len(freedom) - 1):
        return False
    if fit.weights is None or fit.covariance_root is None:
        return True
    # More knots would find at most about as much as the finest third of the curve's waves hold.
    axes, sizes, _ = np.linalg.svd(penalty @ fit.covariance_root[span], full_matrices=False)
    finest = slice(0, len(sizes) // 3 + 1)
    amplitudes = penalty @ fit.weights[span] @ axes[:, finest]
    return bool(sizes.all() and np.sum((amplitudes / sizes[finest]) ** 2) > NEGLIGIBLE * fit.n)
