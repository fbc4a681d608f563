"""Centring smooths on the used rows, as mgcv does, even where those are hidden.

The intercept rests on that, and so does the effect of a factor that has a curve for each level.
A smooth's holder knows its functions' means over its own table. A sum on shares corrects them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import numpy as np

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.blocks.ring import WORD64
from hushfit.protocols.columns.corrections import Correction
from hushfit.protocols.columns.designs import Declaration, functions_of, sample_of, with_jitter
from hushfit.protocols.columns.models import Candidate
from hushfit.protocols.columns.releases import ENCODINGS, EXPOSURE
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.used_sums import Integers, Partners, Rows, Sizes, used_sums
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.statistics.encodings import Encoding, Spline
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.tensor import Margin

POINT, DRAW_POINT = 24, 10
ROUGH = (
    "The centre of {} is known only to within a few rows. So the intercept may differ from R's, "
    "mostly by hundredths of a standard error and at worst by tenths. So may the effect of any "
    "factor with a curve for each level. That moves no fitted value."
)

Means = tuple[float, ...]
Functions = Callable[[Sequence[Numbers]], Numbers]
"""From the values of a smooth's variables to its functions, one to a row."""


@dataclass(frozen=True)
class Centring:
    slots: Slots
    site: Site
    noise: Noise
    jitter: float
    """As in `means.py`."""
    rough: set[str] = field(default_factory=set)
    """The smooths whose centres may pass the price."""

    async def of_curves(self, declared: Declaration) -> Declaration:
        encodings = dict(declared.encodings)
        for variable in dict.fromkeys(v for f in self.site.formulas for v in f.variables):
            spline, kind = encodings[variable.label], variable.kind
            if isinstance(spline, Spline) and kind.is_centred and not isinstance(kind, Margin):
                functions = partial(_of_a_curve, variable, spline)
                means = await self._means(
                    variable.label, [spline], [variable.expression], functions
                )
                encodings[variable.label] = msgspec.structs.replace(spline, means=means)
        return msgspec.structs.replace(declared, encodings=encodings)

    async def of_surfaces(self, model: Candidate) -> Candidate:
        """Once their knots are settled. Their means go to the intercept, so the fit stays."""
        layout, to_model = model.layout, model.own.to_model.copy()
        shifts: dict[str, Means] = {}
        for block in layout.blocks:
            if block.term.repeats_constant and layout.design.parsed.intercept:
                form = [part.encoding for part in block.parts]
                variables = [part.variable.expression for part in block.parts]
                shifts[block.label] = await self._means(block.label, form, variables, block.at)
                to_model[0] += shifts[block.label] @ to_model[block.span]
        design = msgspec.structs.replace(layout.design, shifts=shifts)
        layout = replace(layout, design=design, blocks=design.blocks)
        return replace(model, layout=layout, own=model.own._replace(to_model=to_model))

    def warned(self, model: Model) -> Model:
        labels = {block.label for block in model.design.blocks} | model.design.encodings.keys()
        if not (rough := " and ".join(sorted(labels & self.rough))):
            return model
        return msgspec.structs.replace(model, warnings=(*model.warnings, ROUGH.format(rough)))

    async def _means(
        self, label: str, form: Sequence[Encoding], xs: Sequence[Expression], functions: Functions
    ) -> Means:
        me, holder = self.slots.me, self.site.settings.holder(xs[0])
        size = len(functions([np.zeros(1)] * len(xs)))
        means, own, flags = np.zeros(size), None, (False, False)
        if me.index == holder:
            means, own = await me.compute(self._in_own_table, xs, functions)
            flags = own.is_worthwhile, own.is_rough
        told = await EXPOSURE.open(me, announcement, flags, tuple[bool, bool])
        is_worthwhile, is_rough = told[holder]
        if is_rough:
            self.rough.add(label)
        if is_worthwhile:
            # One draw in two different sums would cancel.
            draws = self.noise.fork(f"centre {label} {form}").part(np.ones(size))
            means = means + await self._correction(holder, own, draws)
        found: Means = (await ENCODINGS.open(me, announcement, (*means.tolist(),), Means))[holder]
        if len(found) != size or not all(map(math.isfinite, found)):
            raise me.blame("means that do not suit a smooth")
        return found

    def _in_own_table(
        self, xs: Sequence[Expression], functions: Functions
    ) -> tuple[Numbers, Correction]:
        values, sample = [evaluate(x, self.site.batch) for x in xs], sample_of(xs[0], self.site)
        like = zip(xs, (each[sample] for each in values), strict=True)
        noisy = [with_jitter(x, own, self.jitter * own.std(), self.noise) for x, own in like]
        correction = Correction.plan(
            functions(values), sample, self.site, self.slots.n, self.jitter
        )
        return functions(noisy).mean(axis=1), correction

    async def _correction(self, holder: int, own: Correction | None, draws: Numbers) -> Numbers:
        """0 at the holder's partner."""
        me, link = self.slots.me, self.slots.link
        sizes = Sizes(holder, len(draws), link.places(holder))
        if own is None:
            partners = Partners(link.partners, _whole(draws, DRAW_POINT))
            await ENCODINGS.open(me, used_sums, partners, sizes)
            return np.zeros(len(draws))
        deviation = int(_whole(own.deviation, POINT - DRAW_POINT))
        rows = Rows(link.spread(_whole(own.rows, POINT)), deviation)
        words = await ENCODINGS.open(me, used_sums, rows, sizes)
        # Its own draws keep its values from the partner, who will see the means.
        sums = np.ldexp(WORD64.signed(words).astype(np.float64), -POINT)
        return own.of(sums + draws * self.jitter * math.sqrt(link.n))


def _whole(values: Numbers | float, point: int) -> Integers:
    return np.rint(np.ldexp(values, point)).astype(np.int64)


def _of_a_curve(variable: Variable, spline: Spline, values: Sequence[Numbers]) -> Numbers:
    return functions_of(variable, spline, values[0])[1:]
