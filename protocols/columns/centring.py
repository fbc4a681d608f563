"""Centring smooths on the used rows, as mgcv does, even where those are hidden.

The intercept rests on that, and so does the effect of a factor that has a curve for each level.
The means of a smooth's functions are sums on shares, with noise where they could show a row.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.designs import Declaration, functions_of, sample_of
from hushfit.protocols.columns.models import Candidate
from hushfit.protocols.columns.releases import ENCODINGS, EXPOSURE
from hushfit.protocols.columns.site import Rows, Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.unused import TWO_LOOKS
from hushfit.protocols.disclosure.noise import LIGHT, Noise
from hushfit.protocols.linkage.spread import widest_step
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.tensor import Margin

LONGEST, POINT = 2.0**11, 22
UNUSED_A_ROW = 4
"""A row is covered if so many unused ones are expected to lie about where it does."""
FLATTEST = 1e-12

Means = tuple[float, ...]


class Functions(NamedTuple):
    """A smooth's, at its holder."""

    values: Numbers
    """By function and row."""
    sample: Rows | slice
    """Rows that are like the used ones."""
    rough_means: Numbers
    """Over those, with jitter."""


@dataclass(frozen=True)
class Centring:
    slots: Slots
    site: Site
    noise: Noise
    jitter: float
    """As in `means.py`."""

    async def of_curves(self, declared: Declaration) -> Declaration:
        """Their holders have declared means over their own tables, which this corrects."""
        site, encodings = self.site, dict(declared.encodings)
        every = ((v, encodings[v.label]) for v in self._smooths if not isinstance(v.kind, Margin))
        curves = {v: spline for v, spline in every if isinstance(spline, Spline)}
        if not (self.slots.link.hidden and curves):
            return declared
        # Two sets of means that differ by fewer rows than a level has would describe those rows.
        is_due = len(site.table_rows) - self.slots.n >= max(site.rules.level_rows, 1)
        are_due = await EXPOSURE.open(self.slots.me, announcement, is_due, bool)
        for variable, spline in curves.items():
            x, own = variable.expression, None
            if not are_due[holder := site.settings.holder(x)]:
                continue
            if holder == site.index:
                values = functions_of(variable, spline, evaluate(x, site.batch))[1:]
                own = Functions(values, sample_of(x, site), np.zeros(len(values)))
            left = await self._means(variable.label, holder, len(spline.means), own)
            means = tuple(np.add(spline.means, left).tolist())
            encodings[variable.label] = msgspec.structs.replace(spline, means=means)
        return msgspec.structs.replace(declared, encodings=encodings)

    async def of_surfaces(self, model: Candidate) -> Candidate:
        """Once their knots are settled. Their means go to the intercept, so the fit stays."""
        layout, to_model = model.layout, model.own.to_model.copy()
        shifts: dict[str, Means] = {}
        for block in layout.blocks:
            if block.term.repeats_constant and layout.design.parsed.intercept:
                holder = layout.holder(block)
                own = self._of_surface(block) if holder == self.site.index else None
                shifts[block.label] = await self._means(block.label, holder, block.size, own)
                to_model[0] += shifts[block.label] @ to_model[block.span]
        design = msgspec.structs.replace(layout.design, shifts=shifts)
        layout = replace(layout, design=design, blocks=design.blocks)
        return replace(model, layout=layout, own=model.own._replace(to_model=to_model))

    def _of_surface(self, block: Block) -> Functions:
        values = np.array([part.values(self.site.batch) for part in block.parts])
        sample = sample_of(block.parts[0].variable.expression, self.site)
        like = values[:, sample]
        draws = self.noise.fork(block.label).normal(like.shape)
        jittered = like + self.jitter * like.std(axis=1, keepdims=True) * draws
        return Functions(block.at(list(values)), sample, block.at(list(jittered)).mean(axis=1))

    @property
    def _smooths(self) -> list[Variable]:
        every = (v for f in self.site.formulas for v in f.variables if v.kind.is_centred)
        return list(dict.fromkeys(every))

    async def _means(self, label: str, holder: int, size: int, own: Functions | None) -> Means:
        me, slots = self.slots.me, self.slots
        rows, to_means, deviation = await me.compute(self._whitened, own) if own else [None] * 3
        sums = await slots.total(await slots.input(holder, rows, size, bound=LONGEST, point=POINT))
        drawn = self.noise.fork(f"{label} {size}").part(np.ones(size))
        noise = await Shared.input(me, holder, deviation, (), bound=2.0**20, point=POINT).times(
            Shared.sum_of(me, drawn, bound=9, point=POINT)
        )
        found, means = await (await sums.plus(noise)).open(ENCODINGS, to=holder), np.zeros(0)
        if own and rows is not None:
            means = own.rough_means + to_means @ (
                found / slots.n - rows[:, own.sample].mean(axis=1)
            )
        told: Means = (await ENCODINGS.open(me, announcement, tuple(means.tolist()), Means))[holder]
        if len(told) != size or not all(map(math.isfinite, told)):
            raise me.blame("means that do not suit a smooth")
        return told

    def _whitened(self, own: Functions) -> tuple[Numbers, Numbers, float]:
        """The rows, with any that nothing would cover shortened; the way back; and their noise."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(own.values[:, own.sample])))
        spreads = np.sqrt(variances.clip(FLATTEST))
        rows = (axes / spreads).T @ (own.values - own.rough_means[:, None])

        site, person = self.site, self.jitter * math.sqrt(self.slots.n)
        looks = sum(site.holds(each.expression) for each in self._smooths)
        # These are squared lengths. An ordinary row's is the number of functions.
        covered = min(site.doubt.unused, self.slots.n) / UNUSED_A_ROW / math.sqrt(looks)
        if self.jitter > LIGHT:  # another sum may differ from this by one row
            covered = 0
        elif not site.doubt.unused:
            covered = (LONGEST - 1) ** 2
        longest = max(covered, 2 * len(rows))
        rows /= np.sqrt(np.maximum(np.sum(rows**2, axis=0) / longest, 1))
        lacking = TWO_LOOKS * math.sqrt((longest - covered) * looks) * max(person, 1)
        hiding = lacking and lacking / widest_step(0.5, site.rules.exposure)
        return rows, axes * spreads, max(person, hiding)
