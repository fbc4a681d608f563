"""Keeping a fit from showing which group a known far row is in.

A standard error rests on the sum of a column's squares, and a row can make up that sum long before
it dominates the column. A condition or an interaction splits the sum by another column, whose
value for that row would then show. So there the rule dominance holds for the squares too. It counts
every row that the condition could let in, or the verdict itself would tell.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.gates import Gates, Passage
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.disclosure.mixtures import Mixture
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.basis import Outlier
from hushfit.protocols.rows.dominance import Variation, dominated, few_rows
from hushfit.protocols.rows.sample import Sample
from hushfit.protocols.rows.site import Sums
from hushfit.protocols.rows.start import Run
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.encodings import (
    Encoding,
    Numeric,
    Polynomial,
    Spline,
    is_discrete,
)
from hushfit.protocols.statistics.expressions import (
    Expression,
    columns_of,
    is_mixed,
    split,
    steps_of,
)
from hushfit.protocols.statistics.model import Errors
from hushfit.protocols.statistics.table import Batch, Numbers

_UNEVEN = 0.8
"""Weights that vary by this much of their mean split a sum as a condition does."""


class FarRow(Outlier):
    """It lies at the end of one of the term's variables."""


class _Reach(NamedTuple):
    """How much a row weighs in the variation of some squares, as a power of its distance."""

    origin: float
    unit: float
    power: int
    """4 for a line. The others match the simulated exposure of a curve's last row."""
    limits: tuple[float, float] = (-math.inf, math.inf)

    def weights(self, x: Numbers) -> Numbers:
        weights: Numbers = np.fmax(np.square((x.clip(*self.limits) - self.origin) / self.unit), 0)
        for _ in range(self.power.bit_length() - 2):  # far quicker than a general power
            weights *= weights
        return weights


class _Split(NamedTuple):
    x: Expression
    reach: _Reach
    condition: str
    """The column that lets rows in or keeps them out. Groups and weights split the rows used."""


async def check_far_rows(
    me: Party, run: Run, sample: Sample, agreed: Agreed, errors: Errors
) -> None:
    rules, blocks = sample.site.rules, _splits(run.gates, sample, agreed, errors)
    if not (blocks and rules.blur and rules.dominance < 1):
        return
    splits = list(blocks)
    own = await me.compute(_variation, run, splits, few_rows(rules))
    if any(verdicts := await dominated(me, own, rules.dominance, releases.FAR_ROWS)):
        far = splits[verdicts.index(1)]
        raise FarRow(_reason(far), blocks[far])


def _variation(run: Run, splits: list[_Split], few: int) -> Variation:
    gates = run.gates

    def sums(batch: Batch) -> Sums:
        passage = Passage(gates, batch)
        rows = {name: passage.used(name) for name in ("", *gates.columns)}
        weights = [s.reach.weights(_values(s, gates, batch)[rows[s.condition]]) for s in splits]
        return [Variation.of(weights, few)]

    (own,) = run.whole.total(sums)
    # A row within half a unit is not far, however few others there are.
    near = [0.5**each.reach.power for each in splits]
    # A term such as `cut` is a condition only if it could leave a row without a value.
    deciding = {"", *run.aim.deciding, *(name for x in gates.clauses for name in columns_of(x))}
    return Variation(own.largest * [[s.condition in deciding] for s in splits], own.total + near)


def _values(far: _Split, gates: Gates, batch: Batch) -> Numbers:
    """A row that a condition on the term's own columns keeps out counts as it would if let in."""
    if is_mixed(far.x) and gates.clauses_on(far.x):
        return Mixture(far.x, gates.clauses, batch).possible(far.reach.origin, batch)
    return outcome(far.x, batch)


def _splits(
    gates: Gates, sample: Sample, agreed: Agreed, errors: Errors
) -> dict[_Split, Block | None]:
    """Each with the first term that has it."""
    found: dict[_Split, Block | None] = {}
    weights = agreed.encodings[sample.response.weights] if sample.response.weights else None
    is_uneven = isinstance(weights, Numeric) and weights.scale > _UNEVEN * weights.centre

    def add(x: Expression, encoding: Encoding, block: Block | None, is_grouped: bool) -> None:
        names = [name for name in gates.columns if not _is_chosen(x, name, gates)]
        for name in names + [""] * (is_grouped or is_uneven):
            for reach in _reaches(encoding):
                found.setdefault(_Split(x, reach, name), block)

    parts = [(part, block) for block in sample.design.blocks for part in block.parts]
    for part, block in parts:
        if part.variable.kind.extent(part.encoding):  # a cyclic curve has no ends
            add(part.variable.expression, part.encoding, block, len(block.parts) > 1)
    # Robust errors sum the squared residuals of each level, in any family.
    is_grouped = errors != "model" and any(is_discrete(part.encoding) for part, _ in parts)
    formula = sample.design.parsed
    if formula.response_form == "single" and (is_grouped or sample.likelihood.estimates_scale):
        add(formula.response, agreed.encodings[formula.response], None, is_grouped)
    return found


def _reaches(encoding: Encoding) -> Iterator[_Reach]:
    match encoding:
        case Spline(natural=natural, extent=(low, high), scale=scale) if encoding.interior_knots:
            # Each end has coefficients of its own, and curves up from its outermost knot.
            first, last = encoding.interior_knots[0], encoding.interior_knots[-1]
            bottom, top = encoding.limits or (-math.inf, math.inf)
            power = 8 if natural else 16
            yield _Reach(first, max(first - low, scale / 2), power, (bottom, first))
            yield _Reach(last, max(high - last, scale / 2), power, (last, top))
        case Numeric(two_valued=False) | Polynomial() | Spline() if encoding.scale:
            yield _Reach(encoding.centre, encoding.scale, 4)


def _is_chosen(x: Expression, name: str, gates: Gates) -> bool:
    """Whoever knows a far value knows whether it meets a condition on that value."""
    read = {*columns_of(x)}
    own = [g for g in gates.every if name in columns_of(g) and read.issuperset(columns_of(g))]
    return read == {name} or any(split(x, "I")[0] in [*steps_of(gate)] for gate in own)


def _reason(far: _Split) -> str:
    shown = f"whether {far.condition} lets it in" if far.condition else "its group or weight"
    return (
        f"refused by the rule dominance: one row lies so far out in {far.x.label}, or a few do (in "
        f"all or outside one site), that the standard errors would show {shown}. Check for a "
        "mistyped value, take logarithms, cap it with pmin() or pmax(), or leave it out by a "
        f"condition on {far.x.label}."
    )
