"""What a Table 1 asks for and what it holds, and how a site's rows fall into its cells. No I/O."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import Refusal
from hushfit.protocols.description.hiding import in_whole_rows
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import Factor, as_levels
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    ColumnKind,
    Expression,
    column_needs,
    evaluate,
    kind_of,
    merge_needs,
)
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.levels import level_name
from hushfit.protocols.statistics.outline import rough_windows
from hushfit.protocols.statistics.parser import parse_expression, parse_variable
from hushfit.protocols.statistics.quantiles import Search
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Numbers

ALL, OTHER = "all", "(other)"
MOST_GROUPS = 50


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    by: str | None = None
    subset: str | None = None

    @cached_property
    def expressions(self) -> list[Expression]:
        return [parse_variable(text) for text in self.columns]

    @cached_property
    def grouping(self) -> Expression | None:
        if self.by is None:
            return None
        by = parse_variable(self.by)
        return by if kind_of(by) == "text" else Apply("factor", (by,), by.label)

    @cached_property
    def condition(self) -> Expression | None:
        return None if self.subset is None else parse_expression(self.subset)

    def needs(self) -> dict[str, ColumnKind]:
        """The columns of a site's table that are read, and what each must hold."""
        needs = [column_needs(x, "either") for x in self.every]
        needs += [column_needs(self.condition, "logical")] if self.condition else []
        return {name: kind for name, kind in merge_needs(needs).items() if name != PARTY}

    @property
    def every(self) -> list[Expression]:
        return list(dict.fromkeys([*self.expressions, *filter(None, [self.grouping])]))


class Summary(msgspec.Struct, frozen=True):
    """One column in one group. None is a figure that is hidden."""

    n: int | None
    missing: int | None
    levels: dict[str, int | None] | None = None
    """Of a factor, or of numbers with two values."""
    is_numeric: bool = False
    mean: float | None = None
    sd: float | None = None
    quartiles: tuple[float, ...] = ()


class Description(msgspec.Struct, frozen=True):
    sizes: dict[str, int | None]
    groups: dict[str, dict[str, Summary]]
    """By group and column. ALL comes last."""
    dominated: tuple[str, ...]
    """The columns of which a mean is hidden, since one row would decide it."""
    rules: Rules
    noise: float = 0.0
    """A bound on the noise in any mean, in standard errors, unless some row lies far out."""


class Place(NamedTuple):
    """A continuous column in a group. The group after the last is that of all rows."""

    column: int
    group: int


@dataclass(frozen=True)
class Layout:
    """The groups and cells. A last group takes the rows of no named one, and is never shown."""

    request: Request
    factors: Mapping[Expression, Factor]
    pairs: Mapping[Expression, set[float]]

    @cached_property
    def groups(self) -> tuple[str, ...]:
        by = self.request.grouping
        levels = self.factors[by].levels if by in self.factors and by else ()
        if len(levels) > MOST_GROUPS:
            raise Refusal(
                f"{self.request.by} makes over {MOST_GROUPS} groups. Merge some, or cut() it."
            )
        return levels

    def levels(self, x: Expression) -> tuple[str, ...] | None:
        if x in self.pairs:
            return tuple(map(level_name, sorted(self.pairs[x])))
        return self.factors[x].levels if x in self.factors else None

    def counts(self, batch: Batch) -> list[Numbers]:
        """For each column, by group and cell: its named levels, other values, and the missing."""
        groups, tables = self._groups_of(batch), []
        for x in self.request.expressions:
            if (levels := self.levels(x)) is None:
                cells = np.isnan(evaluate(x, batch)).astype(np.intp)
            else:
                cells = _codes(x, levels, batch)
            shape = len(self.groups) + 1, len(levels or ()) + 2
            counts = np.bincount(groups * shape[1] + cells, minlength=math.prod(shape))
            tables.append(counts.reshape(shape).astype(np.float64))
        return tables

    def values(self, places: Sequence[Place], batch: Batch) -> dict[Place, Numbers]:
        """Sorted, and without the missing."""
        groups, found = self._groups_of(batch), {}
        for place in dict.fromkeys(places):
            x = evaluate(self.request.expressions[place.column], batch)
            in_group = groups == place.group if place.group <= len(self.groups) else True
            found[place] = np.sort(x[~np.isnan(x) & in_group])
        return found

    def places(self, tables: Sequence[Numbers], rules: Rules) -> dict[Place, int]:
        """Those with rows enough for a mean and quartiles, and their numbers as they are shown."""
        least = max(rules.level_rows, rules.interval_rows, 2)
        return {
            Place(column, group): round(n)
            for column, (x, table) in enumerate(zip(self.request.expressions, tables, strict=True))
            for group in self._names
            if self.levels(x) is None
            and not math.isnan(table[group, 0])
            and (n := present(table[group], table[group])) >= least - 0.5
        }

    def description(
        self,
        tables: Sequence[Numbers],
        any_missing: Sequence[bool],
        moments: Mapping[Place, tuple[float, float]],
        quartiles: Mapping[Place, Search],
        rules: Rules,
    ) -> Description:
        """`tables` come from `Hiding.apply`, with NaN for what is hidden."""
        groups: dict[str, dict[str, Summary]] = {name: {} for name in self._names.values()}
        for column, (x, table) in enumerate(zip(self.request.expressions, tables, strict=True)):
            whole = in_whole_rows(table)
            for group, name in self._names.items():
                summary = self._counted(x, whole[group], any_missing[column])
                if (place := Place(column, group)) in quartiles:
                    mean, sd = moments.get(place, (None, None))
                    found = tuple(cell.value for cell in quartiles[place].cells[:3])
                    summary = msgspec.structs.replace(summary, mean=mean, sd=sd, quartiles=found)
                groups[name][self.request.columns[column]] = summary
        first = in_whole_rows(tables[0])
        sizes = {name: _whole(first[group, -1]) for group, name in self._names.items()}
        dominated = (self.request.columns[p.column] for p in quartiles if p not in moments)
        return Description(sizes, groups, tuple(dict.fromkeys(dominated)), rules)

    @property
    def _names(self) -> dict[int, str]:
        names = [f"{self.request.by} = {ALL}" if name == ALL else name for name in self.groups]
        return dict(enumerate(names)) | {len(names) + 1: ALL}

    def _groups_of(self, batch: Batch) -> NDArray[np.intp]:
        if self.request.grouping is None:
            return np.zeros(row_count(batch), np.intp)
        return np.minimum(_codes(self.request.grouping, self.groups, batch), len(self.groups))

    def _counted(self, x: Expression, row: Numbers, any_missing: bool) -> Summary:
        *named, other, missing, size = map(_whole, row.tolist())
        n = None
        if size is not None and (missing is None or np.isfinite(row[:-2]).any()):
            n = max(size - (missing or 0) * any_missing, 0)
        missing = missing if any_missing else 0
        if (names := self.levels(x)) is None:
            return Summary(n, missing, is_numeric=True)
        levels = dict(zip(names, named, strict=True)) | ({OTHER: other} if other else {})
        counts = [count for count in named if count is not None]
        if x not in self.pairs or len(counts) < len(named) or sum(counts) < 2 or other:
            return Summary(n, missing, levels, x in self.pairs)
        values = sorted(self.pairs[x])
        mean = float(np.average(values, weights=counts))
        squares = float(np.dot(counts, (np.array(values) - mean) ** 2))
        return Summary(n, missing, levels, True, mean, math.sqrt(squares / (sum(counts) - 1)))


def thresholds(rules: Rules) -> tuple[float, float]:
    """Under which a noisy count is hidden, and under which hidden counts add up to too few."""
    least = rules.level_rows
    return (least - 0.5, 1.5 * least + 0.25) if least else (-1000.0, -1000.0)


def quantile_search(room: Room) -> Search:
    """The three quartiles, and then the `rough_windows`. The true number of rows stays secret."""
    quartiles = [room.around(rank, 0) for rank in room.ladder(3)]
    return Search([window.in_parts(room.n) for window in quartiles + rough_windows(room)])


def present(row: Numbers, shown: Numbers) -> float:
    """A group's values that are not missing, from its row of counts or a site's part of that."""
    return float(row[-1] - (0 if math.isnan(shown[-2]) else row[-2]))


def _codes(x: Expression, levels: Sequence[str], batch: Batch) -> NDArray[np.intp]:
    """Each row's place among the levels; one more for any other, and two more if it is missing."""
    text, places = as_levels(x, batch), {level_key(name): at for at, name in enumerate(levels)}
    codes = [places.get(level_key(name), len(levels)) for name in text.levels]
    return np.array([*codes, len(levels) + 1], np.intp)[text.codes]


def _whole(count: float) -> int | None:
    return None if math.isnan(count) else max(round(count), 0)
