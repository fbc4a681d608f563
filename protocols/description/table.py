"""What a Table 1 asks for and what it holds, and how a site's rows fall into its cells. No I/O."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import Refusal
from hushfit.protocols.description.hiding import Flags, in_whole_rows
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import Factor, as_levels
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    ColumnKind,
    Expression,
    column_needs,
    columns_of,
    evaluate,
    is_mixed,
    keeps_gaps,
    kind_of,
    merge_needs,
    split,
    unchecked,
)
from hushfit.protocols.statistics.functions import is_missing
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.levels import level_name
from hushfit.protocols.statistics.outline import rough_windows
from hushfit.protocols.statistics.parser import parse_expression, parse_variable
from hushfit.protocols.statistics.quantiles import Search
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Numbers

ALL, OTHER = "all", "(other)"
MOST_GROUPS = 50
MOST_CELLS = 1500
"""The shields take memory by the square of this, and time by the cube."""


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

    @property
    def may_be_discrete(self) -> list[Expression]:
        """Whether a mixture of columns takes a third number could be made to turn on one row."""
        return [x for x in self.every if not (is_mixed(x) and kind_of(x) == "number")]

    @property
    def deciding(self) -> list[str]:
        """The columns that the groups and the subset read."""
        each = filter(None, [self.grouping, self.condition])
        return sorted({name for x in each for name in columns_of(x)} - {PARTY})

    @cached_property
    def _clause_columns(self) -> list[set[str]]:
        return [{*columns_of(x)} - {PARTY} for x in split(self.condition, "&")]

    def has_clause_without(self, name: str) -> bool:
        return any(name not in read for read in self._clause_columns)

    def decides_alone(self, name: str) -> bool:
        """Whether this column gives the same cell to every row that the others let in."""
        by = {*columns_of(self.grouping)} - {PARTY} if self.grouping else set()
        return by <= {name} and all(read == {name} for read in self._clause_columns if name in read)

    def passing(self, batch: Batch, counts: Callable[[set[str]], bool] = lambda _: True) -> Flags:
        """The rows that meet each part of the subset that `counts`, by the columns it reads."""
        rows = np.ones(row_count(batch), np.bool_)
        for clause in split(self.condition, "&"):
            if counts({*columns_of(clause)} - {PARTY}):
                rows &= abs(outcome(clause, batch)) > 0
        return rows

    def possible(self, x: Expression, batch: Batch) -> Numbers:
        """Its values in the rows that could be in the subset, going by its own columns alone."""
        rows = self.passing(batch, {*columns_of(x)}.issuperset)
        return np.where(rows, evaluate(unchecked(x), batch), np.nan)

    def gaps(self, batch: Batch) -> list[bool]:
        """For each column: may it have a missing value? A mixture could be made to ask that of
        one row, so it is judged by its inputs."""
        return [
            not keeps_gaps(x) or any(is_missing(batch[name]).any() for name in columns_of(x))
            if is_mixed(x)
            else bool(np.isnan(outcome(x, batch)).any())
            for x in self.expressions
        ]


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


class Moments(NamedTuple):
    """None is a figure that the shields would swamp."""

    mean: float | None
    sd: float | None
    in_mean: float = 0.0
    in_sd: float = 0.0
    """The standard deviations of the shields: in standard errors, and as a share of the sd."""


class Shielded(msgspec.Struct, frozen=True):
    """The most noise that a column has in any group, to hide rows that stand out."""

    in_mean: float
    in_sd: float
    """As in `Moments`."""
    is_swamped: bool


class Description(msgspec.Struct, frozen=True):
    sizes: dict[str, int | None]
    groups: dict[str, dict[str, Summary]]
    """By group and column. ALL comes last."""
    dominated: tuple[str, ...]
    """The columns of which a mean is hidden, since one row would decide it."""
    rules: Rules
    noise: float = 0.0
    """A bound on the noise in any mean, in standard errors."""
    shielded: dict[str, Shielded] = {}
    in_counts: float = 0.0
    """The most that the shields add to the standard deviation of a count."""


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
    has_gaps: Sequence[bool]
    """For each column."""

    @cached_property
    def groups(self) -> tuple[str, ...]:
        by = self.request.grouping
        return self.factors[by].levels if by in self.factors and by else ()

    def checked(self, is_blurred: bool) -> "Layout":
        if len(self.groups) > MOST_GROUPS:
            raise Refusal(
                f"{self.request.by} makes over {MOST_GROUPS} groups. Merge some, or cut() it."
            )
        if is_blurred and self.request.deciding and sum(self.widths) > MOST_CELLS:
            raise Refusal(
                f"the columns have over {MOST_CELLS:,} levels in all, too many to check that they "
                "hide each row's group. Merge levels, or describe fewer columns."
            )
        return self

    def levels(self, x: Expression) -> tuple[str, ...] | None:
        if x in self.pairs:
            return tuple(map(level_name, sorted(self.pairs[x])))
        return self.factors[x].levels if x in self.factors else None

    @cached_property
    def widths(self) -> list[int]:
        """The cells of each column: its named levels, other values, and the missing."""
        return [len(self.levels(x) or ()) + 2 for x in self.request.expressions]

    def cells(self, batch: Batch) -> NDArray[np.intp]:
        """For rows of a whole table: each one's group, or one past the last outside the subset."""
        return np.where(self.request.passing(batch), self._groups_of(batch), len(self.groups) + 1)

    def indicators(self, batch: Batch) -> Numbers:
        """For each cell of each column, 1 in the rows that are in it."""
        found, start = np.zeros((sum(self.widths), rows := row_count(batch))), 0
        for x, width in zip(self.request.expressions, self.widths, strict=True):
            found[start + self._cells_of(x, batch), np.arange(rows)] = 1
            start += width
        return found

    def counts(self, batch: Batch) -> list[Numbers]:
        """For each column, by group and cell."""
        groups, tables = self._groups_of(batch), []
        for x, width in zip(self.request.expressions, self.widths, strict=True):
            cells, shape = self._cells_of(x, batch), (len(self.groups) + 1, width)
            counts = np.bincount(groups * width + cells, minlength=math.prod(shape))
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

    def possible(self, places: Sequence[Place], batch: Batch) -> dict[Place, Numbers]:
        """For rows of a whole table: NaN where a column's own value rules a row out of a place."""
        request, groups, found = self.request, self._groups_of(batch), {}
        by = {*columns_of(request.grouping)} - {PARTY} if request.grouping else set()
        for column in dict.fromkeys(at.column for at in places):
            values = request.possible(x := request.expressions[column], batch)
            for at in (at for at in places if at.column == column):
                is_known = at.group <= len(self.groups) and by <= {*columns_of(x)}
                found[at] = np.where(groups == at.group, values, np.nan) if is_known else values
        return found

    def places(
        self, tables: Sequence[Numbers], rules: Rules, margins: Sequence[float]
    ) -> dict[Place, int]:
        """Those with rows enough for a mean and quartiles, and their numbers as they are shown.

        A column's margin keeps noise from making a few rows pass for enough.
        """
        least = max(rules.level_rows, rules.interval_rows, 2)
        return {
            Place(column, group): round(n)
            for column, (x, table) in enumerate(zip(self.request.expressions, tables, strict=True))
            for group in self._names
            if self.levels(x) is None
            and not math.isnan(table[group, 0])
            and (n := present(table[group], table[group])) >= least + margins[column] - 0.5
        }

    def description(
        self,
        tables: Sequence[Numbers],
        moments: Mapping[Place, Moments],
        quartiles: Mapping[Place, Search],
        rules: Rules,
    ) -> Description:
        """`tables` come from `Hiding.apply`, with NaN for what is hidden."""
        groups: dict[str, dict[str, Summary]] = {name: {} for name in self._names.values()}
        for column, (x, table) in enumerate(zip(self.request.expressions, tables, strict=True)):
            whole = in_whole_rows(table)
            for group, name in self._names.items():
                summary = self._counted(x, whole[group], self.has_gaps[column])
                if (place := Place(column, group)) in quartiles:
                    mean, sd, *_ = moments.get(place, Moments(None, None))
                    found = tuple(sorted(cell.value for cell in quartiles[place].cells[:3]))
                    summary = msgspec.structs.replace(summary, mean=mean, sd=sd, quartiles=found)
                groups[name][self.request.columns[column]] = summary
        first = in_whole_rows(tables[0])
        sizes = {name: _whole(first[group, -1]) for group, name in self._names.items()}
        dominated = (self.request.columns[p.column] for p in quartiles if p not in moments)
        shielded = {}
        for column, text in enumerate(self.request.columns):
            own = [each for place, each in moments.items() if place.column == column]
            if any(each.in_mean or each.sd is None for each in own):
                most = max(each.in_mean for each in own), max(each.in_sd for each in own)
                shielded[text] = Shielded(*most, any(each.sd is None for each in own))
        return Description(sizes, groups, tuple(dict.fromkeys(dominated)), rules, 0.0, shielded)

    @property
    def _names(self) -> dict[int, str]:
        names = [f"{self.request.by} = {ALL}" if name == ALL else name for name in self.groups]
        return dict(enumerate(names)) | {len(names) + 1: ALL}

    def _groups_of(self, batch: Batch) -> NDArray[np.intp]:
        if self.request.grouping is None:
            return np.zeros(row_count(batch), np.intp)
        return np.minimum(_codes(self.request.grouping, self.groups, batch), len(self.groups))

    def _cells_of(self, x: Expression, batch: Batch) -> NDArray[np.intp]:
        if (levels := self.levels(x)) is None:
            return np.isnan(evaluate(unchecked(x), batch)).astype(np.intp)
        return _codes(x, levels, batch)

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
    text = as_levels(unchecked(x), batch)
    places = {level_key(name): at for at, name in enumerate(levels)}
    codes = [places.get(level_key(name), len(levels)) for name in text.levels]
    return np.array([*codes, len(levels) + 1], np.intp)[text.codes]


def _whole(count: float) -> int | None:
    return None if math.isnan(count) else max(round(count), 0)
