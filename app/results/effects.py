"""Which terms of a model can be drawn from its declared values, and their lines and bands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushfit.protocols.statistics.curves import Curve, curve, curves, is_undisclosed
from hushfit.protocols.statistics.design import Block, Part
from hushfit.protocols.statistics.encodings import Factor, Numeric, Spline
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Numbers

MOST_SLOPES = 12  # a straight line says no more than its coefficient
MOST_SERIES = 8  # in one picture, before they cannot be told apart
CHANGES = np.linspace(-1, 1, 3)


class Effect(NamedTuple):
    term: str
    series: Mapping[str, Curve]
    """One curve, or in an interaction one for each value of the variable `by`."""
    by: str = ""
    notes: Sequence[str] = ()


def effects(model: Model) -> list[Effect]:
    """A picture of each term of one or two variables."""
    mains = {each.term: each for each in curves(model)}
    return [_effect(model, terms, mains) for terms in _pictures(model)]


def undrawn(model: Model) -> list[str]:
    drawn = {block.label for terms in _pictures(model) for block in terms}
    return [each.label for each in model.design.blocks if each.parts and each.label not in drawn]


def _pictures(model: Model) -> list[list[Block]]:
    """For each picture, its term and then the main effects that are added to it."""
    blocks = model.design.blocks
    mains = [block for block in blocks if len(block.parts) == 1]
    pairs = [[block] for block in blocks if len(block.parts) == 2 and _settings(_roles(block)[1])]
    if model.joint_covariance:  # or a sum of terms has no band
        for terms in pairs:
            terms += [main for main in mains if main.term.variables[0] in terms[0].term.variables]
    added = {block.label for terms in pairs for block in terms}
    alone = [main for main in mains if main.label not in added]
    curved = [main for main in alone if not isinstance(main.parts[0].encoding, Numeric)]
    return [
        [main] for main in (curved if len(alone) - len(curved) > MOST_SLOPES else alone)
    ] + pairs


def _effect(model: Model, terms: list[Block], mains: Mapping[str, Curve]) -> Effect:
    block, notes = terms[0], []
    if len(block.parts) == 1:
        along, by = block.parts[0], ""
        undisclosed = is_undisclosed(along)
        series = {"": curve(model, block, CHANGES) if undisclosed else mains[block.label]}
    else:
        along, other = _roles(block)
        by, x = other.variable.expression.label, _extent(along, mains)
        series = {
            name: _sum(model, terms, along, {along.variable: x, other.variable: 0 * x + value})
            for name, value in _settings(other).items()
        }
        if not model.joint_covariance:
            notes.append("This term alone: add it to the main effects.")
    if is_undisclosed(along):
        series = {name: replace(c, axis=f"change in {c.axis}") for name, c in series.items()}
        notes.append("Only the slope was opened, and not the column's range.")
    if any({*block.term.variables} < {*each.term.variables} for each in model.design.blocks):
        notes.append("An interaction modifies it, and is left out here.")
    return Effect(block.label, series, by, notes)


def _sum(model: Model, terms: list[Block], along: Part, at: Mapping[Variable, Numbers]) -> Curve:
    """As `curve`, for several terms and with their variables at these values."""
    x, root = at[along.variable], np.array(model.covariance_root)
    means = np.array(model.basis_means)
    centred = np.zeros((len(x), len(means)))
    for block in terms:
        basis = np.ones((len(x), 1))
        for part in block.parts:
            columns = _columns(part, at[part.variable])
            basis = (columns[:, :, None] * basis[:, None, :]).reshape(len(x), -1)
        centred[:, block.span] = basis[:, : block.size] - means[block.span]
    effect = centred @ np.array(model.weights)
    spread = (centred + means * model.joint_covariance) @ root
    margin = model.critical_value(0.95) * np.linalg.norm(spread, axis=1)
    return Curve(
        terms[0].label,
        along.variable.expression.label,
        x,
        effect,
        effect - margin,
        effect + margin,
        levels=_levels(along),
        knots=along.encoding.knots if isinstance(along.encoding, Spline) else (),
    )


def _columns(part: Part, values: Numbers) -> Numbers:
    if levels := _levels(part):
        return np.eye(len(levels))[values.astype(int), int(part.marginal) :]
    return part.at(values).T


def _extent(part: Part, mains: Mapping[str, Curve]) -> Numbers:
    encoding = part.encoding
    if isinstance(encoding, Factor):
        return np.arange(len(encoding.levels), dtype=np.float64)
    if is_undisclosed(part):
        return CHANGES
    if isinstance(encoding, Spline) and part.variable.label in mains:
        return mains[part.variable.label].x
    if isinstance(encoding, Spline) and len(encoding.knots) > 1:
        return np.linspace(encoding.knots[0], encoding.knots[-1], 200)
    return encoding.centre + encoding.scale * np.linspace(-2, 2, 200)


def _roles(pair: Block) -> tuple[Part, Part]:
    """The more detailed variable runs along the axis, and the other picks the line."""

    def detail(part: Part) -> tuple[bool, bool, int]:
        return isinstance(part.encoding, Spline), not _levels(part), len(_levels(part))

    along, other = sorted(pair.parts, key=detail, reverse=True)
    return along, other


def _settings(part: Part) -> dict[str, float]:
    """The values at which to hold a variable, by name. There are none if it cannot be drawn."""
    encoding = part.encoding
    if isinstance(encoding, Factor):
        levels = encoding.levels if len(encoding.levels) <= MOST_SERIES else ()
        return {level: float(index) for index, level in enumerate(levels)}
    if is_undisclosed(part):
        return {}
    values = [encoding.centre + step * encoding.scale for step in (-1, 0, 1)]
    digits = next((d for d in range(3, 17) if len({f"{v:.{d}g}" for v in values}) == 3), 17)
    return {f"{float(text):.15g}": float(text) for text in (f"{v:.{digits}g}" for v in values)}


def _levels(part: Part) -> tuple[str, ...]:
    return part.encoding.levels if isinstance(part.encoding, Factor) else ()
