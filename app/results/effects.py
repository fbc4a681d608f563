"""Which terms of a model can be drawn from its declared values, and their lines and bands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushfit.protocols.statistics.curves import Curve, curve_of_sum, grid, span_of
from hushfit.protocols.statistics.design import Block, Part
from hushfit.protocols.statistics.encodings import Factor, Numeric
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Numbers

MOST_SLOPES = 12  # a straight line says no more than its coefficient
MOST_SERIES = 8  # in one picture, before they cannot be told apart


class Effect(NamedTuple):
    term: str
    series: Mapping[str, Curve]
    """One curve, or in an interaction one for each value of the variable `by`."""
    by: str = ""
    notes: Sequence[str] = ()


def effects(model: Model) -> list[Effect]:
    """A picture of each term of one or two variables."""
    return [_effect(model, terms) for terms in _pictures(model)]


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
            among = {part.variable.expression for part in terms[0].parts}
            terms += [main for main in mains if main.parts[0].variable.expression in among]
    added = {block.label for terms in pairs for block in terms}
    alone = [main for main in mains if main.label not in added]
    curved = [main for main in alone if not isinstance(main.parts[0].encoding, Numeric)]
    return [
        [main] for main in (curved if len(alone) - len(curved) > MOST_SLOPES else alone)
    ] + pairs


def _effect(model: Model, terms: list[Block]) -> Effect:
    block, notes, by = terms[0], [], ""
    if len(block.parts) == 2:
        along, other = _roles(block)
        by, x = other.variable.expression.label, _positions(model, along)
        series = {
            name: _line(model, terms, along, x, 0 * x + value)
            for name, value in _settings(other).items()
        }
        if not model.joint_covariance:
            notes.append("This term alone: add it to the main effects.")
    elif _levels(along := block.parts[0]):
        series = {"": _against_reference(model, block)}
        if block.size < len(levels := _levels(along)):
            notes.append(f"Against the level {next(iter(levels))}, as in the table.")
    else:
        series = {"": _line(model, terms, along, _positions(model, along))}
    if _is_bare_slope(along):
        notes.append("The column's range was not opened, so this shows only the slope.")
    if any({*block.term.variables} < {*each.term.variables} for each in model.design.blocks):
        notes.append("An interaction modifies it, and is left out here.")
    return Effect(block.label, series, by, notes)


def _line(
    model: Model, terms: list[Block], along: Part, x: Numbers, held: Numbers | None = None
) -> Curve:
    """The terms' sum along one variable, with the other, if there is one, held at some value."""

    def values(part: Part) -> Numbers:
        return x if held is None or part.variable.expression == along.variable.expression else held

    line = curve_of_sum(model, along, x, [(b, [values(p) for p in b.parts]) for b in terms])
    if isinstance(along.encoding, Numeric) and _is_bare_slope(along):
        return replace(line, x=x - along.encoding.centre, axis=f"change in {line.axis}")
    return replace(line, levels=tuple(_levels(along)))


def _against_reference(model: Model, block: Block) -> Curve:
    """The table's own figures, so that a picture and a table never disagree."""
    (part,) = block.parts
    rows = model.coefficients()[block.span]
    levels = _levels(part)
    figures = np.array([(row.estimate, row.std_error) for row in rows])
    if isinstance(part.encoding, Numeric):
        figures *= np.ptp(list(levels.values()))
    effect, error = np.pad(figures, [(len(levels) - len(rows), 0), (0, 0)]).T
    margin, x = model.critical_value(0.95) * error, np.array(list(levels.values()))
    axis = part.variable.expression.label
    return Curve(block.label, axis, x, effect, effect - margin, effect + margin, tuple(levels))


def _positions(model: Model, part: Part) -> Numbers:
    if levels := _levels(part):
        return np.array(list(levels.values()))
    if isinstance(part.encoding, Numeric) and _is_bare_slope(part):
        return part.encoding.centre + (part.encoding.scale or 1.0) * np.linspace(-1, 1, 41)
    return grid(model, part)


def _is_bare_slope(part: Part) -> bool:
    return isinstance(part.encoding, Numeric) and part.encoding.span is None


def _roles(pair: Block) -> tuple[Part, Part]:
    """The more detailed variable runs along the axis, and the other picks the line."""

    def detail(part: Part) -> tuple[bool, bool, int]:
        return part.variable.is_curve, not _levels(part), len(_levels(part))

    along, other = sorted(pair.parts, key=detail, reverse=True)
    return along, other


def _settings(part: Part) -> dict[str, float]:
    """The values at which to hold a variable, by name. There are none if it cannot be drawn."""
    if levels := _levels(part):
        return levels if len(levels) <= MOST_SERIES else {}
    encoding = part.encoding
    if isinstance(encoding, Factor) or not encoding.scale:
        return {}
    values = encoding.centre + encoding.scale * np.array([-1, 0, 1])
    return _named(np.unique(values.clip(*span_of(part) or (None, None))).tolist())


def _levels(part: Part) -> dict[str, float]:
    """The values of a factor or of a two-valued column, by name."""
    match part.encoding:
        case Factor(levels):
            return {level: float(index) for index, level in enumerate(levels)}
        case Numeric(span=(low, high), two_valued=True):
            return {f"{low:.12g}": low, f"{high:.12g}": high}
    return {}


def _named(values: Sequence[float]) -> dict[str, float]:
    """Rounded as far as keeps them apart."""
    apart = (d for d in range(3, 17) if len({f"{v:.{d}g}" for v in values}) == len(values))
    digits = next(apart, 17)
    return {f"{float(text):.15g}": float(text) for text in (f"{v:.{digits}g}" for v in values)}
