"""The rules on how few rows a level may have. The used rows of each are counted on shares."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.releases import EMPTY, EQUATIONS, LEVEL_ROWS, WIDTHS, holds
from hushfit.protocols.columns.site import Site, unless_refused
from hushfit.protocols.columns.slots import Codes, Slots
from hushfit.protocols.disclosure.solvable import BITS_A_SUM, fewest_cases
from hushfit.protocols.linkage.history import orthonormal
from hushfit.protocols.shares import Shared, concatenate
from hushfit.protocols.statistics.design import MAX_COEFFICIENTS
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, evaluate, value
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.knots import given_intervals
from hushfit.protocols.statistics.levels import as_text
from hushfit.protocols.statistics.needs import Knots, needs_of
from hushfit.protocols.statistics.table import Numbers, Text

MOST_CELLS = 4 * MAX_COEFFICIENTS
PADDING = 8
FAR = 1000
"""Interquartile ranges from the median."""


class Partition(NamedTuple):
    """Of a party's rows, into cells."""

    label: str
    codes: Codes
    rule: str | None
    """The one that sets its cells' least size, if any."""
    is_discrete: bool
    """The rule on equations counts its cells."""
    may_be_empty: bool = True
    is_dropped: bool = False
    """A cell with no used row is let go, with its rows."""


@dataclass(frozen=True)
class Cells:
    slots: Slots
    site: Site
    partitions: Sequence[Partition]
    counts: Sequence[Shared]
    """Of each party's cells, padded."""

    @classmethod
    async def count(cls, slots: Slots, site: Site) -> "Cells":
        me = slots.me
        partitions = await unless_refused(me, lambda: _partitions(site))
        cells = sum(int(each.codes.max()) + 1 for each in partitions)
        widths = await WIDTHS.open(me, announcement, cells + -cells % PADDING, int)
        if not all(0 <= width <= MOST_CELLS for width in widths):
            raise me.blame("an impossible number of levels")
        members, start = np.zeros((widths[me.index], len(site.table_rows)), np.int8), 0
        for each in partitions:
            members[start + each.codes, np.arange(len(each.codes))] = 1
            start += each.codes.max() + 1
        counts = [
            await slots.total(await slots.input(who, members, width, bound=1, point=0))
            for who, width in enumerate(widths)
        ]
        return cls(slots, site, partitions, counts)

    async def check_rows(self) -> None:
        """A level may have no rows, or else enough. A knot interval must have enough."""
        rules = self.site.rules
        least = [getattr(rules, each.rule) if each.rule else 0 for each in self.partitions]
        if refusal := await self._first_short(
            least, LEVEL_ROWS, lambda short: rules.refusal(str(short.rule), short.label)
        ):
            raise refusal

    async def empty_rows(self) -> NDArray[np.bool_]:
        """This party's rows in a level that has no used row. As in R, it is then no level."""
        me, empty = self.slots.me, np.zeros(len(self.site.table_rows), np.bool_)
        for who, counts in enumerate(self.counts):
            if not self.slots.link.hidden or not counts.size:
                continue
            is_level = self._by_cell(who, [each.is_dropped for each in self.partitions])
            flags, start = await (await (counts < is_level)).open(EMPTY, to=who), 0
            for each in self.partitions if who == me.index else ():
                empty |= flags[start + each.codes] > 0
                start += each.codes.max() + 1
        return empty

    async def check_equations(self, sharp: int, noisy: int = 0) -> Refusal | None:
        """Each column of the partner's is one sharp equation in this party's rare levels."""
        rules = self.site.rules
        rows = max(
            math.ceil((sharp + noisy) / rules.equations),
            fewest_cases(self.slots.n, sharp / rules.equations),
        )
        least = [rows * each.is_discrete for each in self.partitions]
        return await self._first_short(
            least, EQUATIONS, lambda short: rules.refusal("equations", short.label)
        )

    async def check_sums(self, site: Site, bases: Numbers) -> None:
        """Own columns that are 0 outside a cell are equations in the partner's counts there."""

        def needed() -> list[Numbers]:
            if all(site.holds(formula.response) for formula in site.formulas):
                return [np.zeros(1)] * len(self.partitions)
            basis, rows = orthonormal(bases), self.site.table_rows.searchsorted(site.table_rows)
            sums = (_sums_within(basis, p.codes[rows], p.codes.max() + 1) for p in self.partitions)
            return [np.ceil(BITS_A_SUM * each / site.rules.equations) for each in sums]

        least = await self.slots.me.compute(needed)
        if refusal := await self._first_short(least, EQUATIONS, lambda p: too_many_sums(p.label)):
            raise refusal

    async def rarest(self, who: int, most: int, otherwise: int) -> Shared:
        """The used rows of one party's rarest level, up to `most`, or `otherwise` without one."""
        rows = Shared.constant(self.slots.me, [otherwise], point=0)
        if (counts := self.counts[who]).size:
            counts = await (counts * self._by_cell(who, [p.is_discrete for p in self.partitions]))
            capped = await counts.clip(min(self.site.rules.level_rows, most), most)
            rows = concatenate([rows, await (await (counts > 0)).select(capped, otherwise)])
        while (half := len(rows) // 2) > 0:
            left, right = await rows[:half].widen(4), rows[half : 2 * half]
            rows = concatenate([await (await (left < right)).select(left, right), rows[2 * half :]])
        return rows[0].within(otherwise)

    def _by_cell(self, who: int, values: Sequence[float | Numbers]) -> Shared:
        """For each partition, one value for all its cells or one for each."""
        own: Numbers = np.zeros(len(self.counts[who]))
        if who == self.slots.me.index and values:
            pairs = zip(values, self.partitions, strict=True)
            cells = np.concatenate([np.broadcast_to(x, each.codes.max() + 1) for x, each in pairs])
            own[: len(cells)] = np.minimum(cells, self.slots.n + 1)
        return Shared.input(self.slots.me, who, own, own.shape, bound=self.slots.n + 1, point=0)

    async def _first_short(
        self,
        least: Sequence[float | Numbers],
        verdict: Release,
        why: Callable[[Partition], Refusal],
    ) -> Refusal | None:
        me = self.slots.me
        pairs = zip(least, self.partitions, strict=True)
        excused = [np.minimum(rows, 1) * each.may_be_empty for rows, each in pairs]
        for who, counts in enumerate(self.counts):
            short = await (counts < self._by_cell(who, least))
            short -= await (counts < self._by_cell(who, excused))
            if not await holds(await short.any(), verdict):
                continue
            # Only the holder learns in which of its terms, and not in which level.
            places = self._by_cell(who, range(1, len(self.partitions) + 1))
            everyone = np.arange(1, len(counts) + 1)[:, None]
            upto = await (await (await (places < everyone + 1)).dot(short) > 0)
            flags = await upto.open(verdict, to=who)

            def name(flags: Numbers = flags) -> None:
                if not np.isnan(flags).any():
                    raise why(self.partitions[int(flags.argmax())])

            try:
                await unless_refused(me, name)
            except Refusal as refusal:
                return refusal
        return None


def check_own_levels(site: Site) -> None:
    """A level of a few rows would pass only if none were used, and so would show whether one is."""
    for each in _partitions(site) if len(site.table_rows) else ():
        if each.rule:
            sizes, least = np.bincount(each.codes), getattr(site.rules, each.rule)
            if sizes[sizes > 0].min() < min(least, site.rules.level_rows):
                raise site.rules.refusal(each.rule, each.label)


def too_many_sums(label: str) -> Refusal:
    return Refusal(
        f"refused by the rule equations: a level of {label} has under {BITS_A_SUM} rows for each "
        "coefficient of its own, so the fit could be solved for those people's responses. Merge "
        "rare levels, or drop an interaction."
    )


def _sums_within(basis: Numbers, codes: Codes, cells: int) -> Numbers:
    """How many directions lie wholly in each cell. A lone one is left to `level_rows`."""
    sums = np.zeros(cells)
    for cell in np.flatnonzero(np.bincount(codes, np.sum(basis**2, axis=0)) > 1.99):
        inside = basis[:, codes == cell]
        sums[cell] = np.sum(np.linalg.eigvalsh(inside @ inside.T) > 0.999)
    return sums * (sums > 1)


def _partitions(site: Site) -> list[Partition]:
    every = (each for formula in site.formulas for each in _of(formula, site))
    found = [*{(each.label, each.is_dropped): each for each in every}.values(), *_intervals(site)]
    if sum(each.codes.max() + 1 for each in found) > MOST_CELLS - PADDING:
        largest = max(found, key=lambda each: each.codes.max())
        raise site.rules.refusal("level_rows", largest.label)
    return found


def _of(formula: Formula, site: Site) -> Iterator[Partition]:
    """Factors, anything with two values, their interactions, and what stands out in a number."""
    modelled = [*formula.response_parts, *(each.expression for each in formula.variables)]
    for x in filter(site.holds, [*modelled, *formula.offsets]):
        values = value(x, site.batch)
        for raw in () if isinstance(values, Text) else map(Name, columns_of(x)):
            if (
                raw not in modelled
                and (codes := level_codes(raw, site)) is not None
                and codes.max() < 2
            ):
                yield Partition(raw.label, codes, "level_rows", False, is_dropped=True)
        if x in modelled and (codes := level_codes(x, site)) is not None:
            yield Partition(x.label, codes, "level_rows", True, is_dropped=True)
        elif not isinstance(values, Text):
            yield from _of_numbers(x.label, values, site.rules.dominance)
    for term in formula.terms:
        if len(term.variables) > 1 and site.holds(term.variables[0].expression):
            parts = [level_codes(each.expression, site) for each in term.variables]
            if all(part is not None for part in parts):
                cells = np.unique(np.array(parts), axis=1, return_inverse=True)[1]
                yield Partition(term.label, cells.ravel(), "level_rows", False, is_dropped=True)


def _of_numbers(label: str, values: Numbers, dominance: float) -> Iterator[Partition]:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    # A column that is mostly one value is as sparse as a rare level.
    if (others := values != median).mean() < 0.5:
        yield Partition(label, others.astype(np.intp), None, True)
    # A placeholder in a row that is never used would leave the others too few digits.
    elif (far := abs(values - median) > FAR * (high - low)).any():
        # One that stands alone is left to the rules, which do not ask whether it is used.
        squares = ((values - median) / abs(values - median).max()) ** 2
        if squares.max() <= dominance * squares.sum():
            yield Partition(label, far.astype(np.intp), None, False, is_dropped=True)


def _intervals(site: Site) -> Iterator[Partition]:
    needs = needs_of(site.formulas)
    own = [need for need in needs if isinstance(need, Knots) and site.holds(need.expression)]
    for label, x, points, may_be_empty in given_intervals(own):
        intervals = np.searchsorted(points, evaluate(x, site.batch))
        if intervals.max() < len(points) and site.rules.interval_rows and not may_be_empty:
            raise site.rules.refusal("interval_rows", label)
        yield Partition(label, intervals, "interval_rows", False, may_be_empty)


def level_codes(x: Expression, site: Site) -> Codes | None:
    """Each row's level, for a factor or for a column with two values."""
    values = value(x, site.batch)
    if isinstance(values, Text):
        text = as_text(values)
        codes = np.unique([*text.levels, ""], return_inverse=True)[1][text.codes]
        return np.unique(codes, return_inverse=True)[1]
    low, high = values.min(), values.max()
    return (values > low).astype(np.intp) if ((values == low) | (values == high)).all() else None
