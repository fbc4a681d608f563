"""Making a spline's ends stiffer, so that a far row does not have a piece of it to itself."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np

from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Term
from hushfit.protocols.statistics.knots import stiff_tail
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.needs import Knots

_OUTER_FREEDOM, _OUTER_ROWS = 1.2, 15
"""About what the piece beyond a smooth's outermost knot can use, and the rows that it holds."""
_NOTABLE = 0.03  # of the deviance
_LEVEL = 0.01


class Stiffening:
    """Ever stiffer forms of a design, to try while a row stands out."""

    def __init__(
        self, design: Design, shoulders: Mapping[Expression, Sequence[float]] | None = None
    ) -> None:
        self.design, self._shoulders = design, shoulders or {}
        self._forms: dict[str, Iterator[Spline]] = {}

    def step(self, term: Term, is_at_an_end: bool = False) -> bool:
        """Whether any of the term's curves had a next form. Given knots never move."""
        before = self.design
        forms = _alone if is_at_an_end or len(term.variables) == 1 else _in_a_product
        for label, need, spline in before.splines():
            if need.count and any(label == each.label for each in term.variables):
                shoulders = self._shoulders.get(need.expression, ())
                left = self._forms.setdefault(label, forms(need, spline, shoulders))
                self.design = self.design.with_encoding(label, next(left, spline))
        return self.design != before


def _alone(need: Knots, spline: Spline, shoulders: Sequence[float]) -> Iterator[Spline]:
    if not need.boundary:
        if (straight := _straight(spline, *spline.extent)) != spline:
            yield (spline := straight)
        if need.penalised:
            yield from _shorter(spline)
        elif shoulders and (straight := _straight(spline, *shoulders)) != spline:
            yield straight
        level = _level(spline, shoulders)
        yield from level
        spline = [spline, *level][-1]
    yield from _wider(need, spline)


def _in_a_product(need: Knots, spline: Spline, shoulders: Sequence[float]) -> Iterator[Spline]:
    """In a smooth by a factor or in a surface, the fault is more often a bare corner."""
    wider = list(_wider(need, spline))
    yield from wider
    yield from _alone(need, [spline, *wider][-1], shoulders)


def _straight(spline: Spline, low: float, high: float) -> Spline:
    """A natural spline that is a line beyond these, if its knots lie within them."""
    inner = spline.interior_knots
    if not (spline.natural and inner and low < inner[0] and inner[-1] < high):
        return spline
    return spline.on((max(low, spline.knots[0]), *inner, min(high, spline.knots[-1])))


def _shorter(spline: Spline) -> Iterator[Spline]:
    """Straight from a knot further in. The far row is most likely in the longer tail."""
    knots = spline.knots
    is_high = bool(knots) and knots[0] + knots[-1] > 2 * np.median(knots)
    for long, short in (1, 0), (0, 1), (2, 0), (3, 0):
        below, above = (short, long) if is_high else (long, short)
        if len(knots) - long - short > 3:
            yield spline.on(knots[below : len(knots) - above])


def _level(spline: Spline, shoulders: Sequence[float]) -> list[Spline]:
    """Beyond the ends, and then beyond the shoulders. Several rows then share each end."""
    limits = dict.fromkeys((each[0], each[1]) for each in (spline.extent, shoulders) if each)
    return [
        msgspec.structs.replace(
            spline, limits=(low, high), anchors=tuple(x for x in spline.anchors if low <= x <= high)
        )
        for low, high in limits
        if all(low < point < high for point in spline.interior_knots or [(low + high) / 2])
    ]


def _wider(need: Knots, spline: Spline) -> Iterator[Spline]:
    """A smooth with ever wider end intervals."""
    while need.penalised and len(spline.interior_knots) > 1:
        first, *inner, last = spline.knots
        yield (spline := spline.on((first, *(inner[1:-1] or [sum(inner) / 2]), last)))


def held_level(design: Design, shoulders: Mapping[Expression, Sequence[float]]) -> Design:
    """With each spline on automatic knots as level as it can be."""
    for label, need, full in design.splines():
        spline, (low, high) = full, shoulders[need.expression]
        if need.count and not need.boundary:
            if need.penalised and (inner := [k for k in full.interior_knots if low < k < high]):
                spline = full.on((low, *inner, high))
            design = design.with_encoding(label, [spline, *_level(spline, (low, high))][-1])
    return design


def with_warnings(model: Model) -> Model:
    """Of the ends at which a curve could not follow the rows."""
    design = model.design
    found = *model.warnings, *_level_ends(design), *_thin_surfaces(design), *_coarse_ends(model)
    return msgspec.structs.replace(model, warnings=tuple(dict.fromkeys(found)))


def _coarse_ends(model: Model) -> Iterator[str]:
    """Where a strong curve's last piece could not bend as the rest does.

    Rows that it misses there have large residuals, which pass for unequal variance.
    """
    if (model.diagnostics.breusch_pagan_p_value or 0) > _LEVEL:
        return
    tests = {test.term: test for test in model.tests}
    for block in model.design.blocks:
        if not (block.term.is_penalised and (test := tests[block.label]).statistic):
            continue
        explained = test.statistic * (test.df if model.likelihood.estimates_scale else 1)
        if block.term.is_surface or _OUTER_ROWS * explained / model.n < _NOTABLE * model.n:
            continue
        for part in block.parts:
            spline = part.encoding
            if isinstance(spline, Spline) and spline.extent and not spline.limits:
                (low, high), inner = spline.extent, spline.interior_knots or spline.extent
                for side, gap in ("low", inner[0] - low), ("high", high - inner[-1]):
                    if gap * test.edf > _OUTER_FREEDOM * (high - low):
                        yield stiff_tail(part.variable.label, side)


def _thin_surfaces(design: Design) -> Iterator[str]:
    for block in (each for each in design.blocks if each.term.is_surface):
        splines = ((part.variable.knots, part.encoding) for part in block.parts)
        if any(
            need and isinstance(spline, Spline) and len(spline.interior_knots) < need.count
            for need, spline in splines
        ):
            yield (
                f"{block.label} has fewer knots than it asks for, and so may be too stiff. Its "
                "variables have few values, or few rows lie in one of its corners."
            )


def _level_ends(design: Design) -> list[str]:
    return [
        f"{label} is held level outside {spline.limits[0]:g} to {spline.limits[1]:g}. Few rows lie "
        "there, and a free curve would have given one away. If they matter, look for mistyped "
        f"values of {need.expression.label}, or take its logarithm."
        for label, need, spline in design.splines()
        if spline.limits
    ]
