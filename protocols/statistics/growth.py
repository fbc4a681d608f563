"""Telling when a smooth has used up its knots, from the influence matrix of its fit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from hushfit.protocols.statistics.design import Block, Design
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.table import Numbers

USED_UP = 0.8
"""The share of its degrees of freedom past which the knots, and not the penalty, limit a curve."""
_ROOM = 0.75


def may_change(formula: Formula) -> bool:
    """Whether a fit has a say in the number of any variable's knots."""
    curves = (variable for variable in formula.variables if variable.knots)
    return any(each.kind.larger() or (each.knots and each.knots.prunable) for each in curves)


def grown(formula: Formula, design: Design, influence: Numbers) -> Formula | None:
    """The formula with more knots for each smooth that needs and may have them, if any does."""
    larger = {
        variable: replace(variable, kind=kind)
        for _, variable in _cramped(formula, design, influence)
        if (kind := variable.kind.larger())
    }
    return renewed(formula, larger) if larger else None


def renewed(formula: Formula, larger: Mapping[Variable, Variable]) -> Formula:
    def swapped(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
        return tuple(larger.get(variable, variable) for variable in variables)

    terms = tuple(Term(swapped(term.variables), term.call) for term in formula.terms)
    return replace(formula, terms=terms, variables=swapped(formula.variables))


def warnings(formula: Formula, design: Design, influence: Numbers) -> list[str]:
    """For the smooths of a finished fit that would have used more knots."""
    cramped = {block.label: block for block, _ in _cramped(formula, design, influence)}
    return [
        f"{label} uses {np.trace(influence[block.span, block.span]):.1f} of its {block.size} "
        "degrees of freedom, so the curve may be too stiff. Give it a larger k."
        for label, block in cramped.items()
    ]


def _cramped(
    formula: Formula, design: Design, influence: Numbers
) -> Iterator[tuple[Block, Variable]]:
    """One that got far fewer knots than it asked for has met the data's limit, and not its own."""
    asked = {variable.label: variable for variable in formula.variables}
    for block in design.blocks:
        freedom = np.diag(influence)[block.span]
        if not any(freedom[root.any(axis=0)].mean() > USED_UP for root in block.penalties()):
            continue
        for part in block.parts:
            variable, spline = asked[part.variable.label], part.encoding
            if not (isinstance(spline, Spline) and variable.knots and variable.kind.penalised):
                continue
            if len(spline.interior_knots) >= _ROOM * variable.knots.count:
                yield block, variable
