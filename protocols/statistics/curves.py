"""Each main effect as a curve with its band, drawn from a model's declared values alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushfit.protocols.statistics.design import Block, Part
from hushfit.protocols.statistics.encodings import Factor, Numeric, Spline
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Curve:
    """A term's share of the linear predictor, centred on its mean over the fitted rows."""

    term: str
    axis: str
    """What x measures: the column, or the expression such as log(dose)."""
    x: Numbers
    """For a factor, the positions 0, 1, ... of its levels."""
    effect: Numbers
    lower: Numbers
    upper: Numbers
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()


def curves(model: Model, level: float = 0.95, points: int = 200) -> list[Curve]:
    """One curve for each term of a single variable, unless its range is undisclosed."""
    parts = [(block, block.parts[0]) for block in model.design.blocks if len(block.parts) == 1]
    return [
        curve(model, block, grid(model, part, points), level)
        for block, part in parts
        if not is_undisclosed(part)
    ]


def is_undisclosed(part: Part) -> bool:
    """As in older saved models of a column split, whose straight lines have no range."""
    return part.encoding == Numeric(0.0, 0.0)


def curve(model: Model, block: Block, x: Numbers, level: float = 0.95) -> Curve:
    return curve_of_sum(model, block.parts[0], x, [(block, [x])], level)


def curve_of_sum(
    model: Model,
    along: Part,
    x: Numbers,
    terms: Sequence[tuple[Block, Sequence[Numbers]]],
    level: float = 0.95,
) -> Curve:
    """Some terms, each at given values of its variables, drawn along one of those.

    The band includes the error of the overall mean, so it covers a nearly straight curve too.
    See Marra and Wood (2012), Scandinavian Journal of Statistics 39. A Cox model has no such mean.
    """
    means, root = np.array(model.basis_means), np.array(model.covariance_root)
    centred = np.zeros((len(x), len(means)))
    for block, values in terms:
        centred[:, block.span] = block.at(values).T - means[block.span]
    effect = centred @ np.array(model.weights)
    has_mean = model.joint_covariance and not model.likelihood.compares_rows
    spread = (centred + means * has_mean) @ root
    margin = model.critical_value(level) * np.linalg.norm(spread, axis=1)
    encoding = along.encoding
    return Curve(
        terms[0][0].label,
        along.variable.expression.label,
        x,
        effect,
        effect - margin,
        effect + margin,
        levels=encoding.levels if isinstance(encoding, Factor) else (),
        knots=_knots_among_data(encoding, model.n) if isinstance(encoding, Spline) else (),
    )


def span_of(part: Part) -> tuple[float, float] | None:
    """Two declared values among the data, if the fit opened any."""
    ends = getattr(part.encoding, "span", None) or getattr(part.encoding, "extent", None)
    return (ends[0], ends[1]) if ends and ends[0] < ends[1] else None


def _knots_among_data(spline: Spline, n: int) -> tuple[float, ...]:
    low, high = Numeric(spline.centre, spline.scale).bounds(n)
    return tuple(knot for knot in spline.knots if low < knot < high)


def grid(model: Model, part: Part, points: int = 200) -> Numbers:
    """Where the data are, as far as declared values show: the range itself is never opened."""
    encoding = part.encoding
    if isinstance(encoding, Factor):
        return np.arange(len(encoding.levels), dtype=np.float64)
    if span := span_of(part):
        return np.linspace(*span, points)
    low, high = encoding.centre - 2 * encoding.scale, encoding.centre + 2 * encoding.scale
    if not isinstance(encoding, Spline):
        return np.linspace(low, high, points)
    knots = _knots_among_data(encoding, model.n) or (encoding.centre,)
    block = next((each for each in model.design.blocks if each.parts == (part,)), None)
    if block is None or (encoding.natural and knots == encoding.knots):
        return np.linspace(*(knots[0], knots[-1]) if len(knots) > 1 else (low, high), points)
    # A cubic's band flares where the data end.
    x = np.union1d(np.linspace(min(low, knots[0]), max(high, knots[-1]), 400), knots)
    trial = curve(model, block, x)
    width = trial.upper - trial.lower
    supported = x[width <= 3 * width[np.isin(x, knots)].max()]
    return np.linspace(supported[0], supported[-1], points)
