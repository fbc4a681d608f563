"""A model's basis: the columns that R would span, in a form that is well conditioned.

A variable is centred wherever that leaves the span alone, and `to_user_units` undoes it.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.statistics import layout, penalties, solve
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import Encoding, Factor, Spline
from hushfit.protocols.statistics.expansions import ONE, Expansion, aligned, minus
from hushfit.protocols.statistics.expressions import (
    ColumnKind,
    column_needs,
    evaluate,
    merge_needs,
)
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.needs import Answers, Knots
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.table import Batch, Numbers
from hushfit.protocols.statistics.terms.base import Columns, numbered

MAX_COEFFICIENTS = 1000
INTERCEPT = "(Intercept)"


class Gaps(msgspec.Struct, frozen=True):
    """In an interaction: the cells of its factors that hold no row, and the columns left out."""

    cells: tuple[int, ...] = ()
    columns: tuple[int, ...] = ()


@dataclass(frozen=True)
class Part:
    """One variable's columns within one term."""

    variable: Variable
    encoding: Encoding
    marginal: bool
    """The model spans the term without this variable: drop a reference level, or centre."""

    @cached_property
    def columns(self) -> Columns:
        variable = self.variable
        return variable.kind.columns(
            variable.label, variable.expression, self.encoding, self.marginal
        )

    @property
    def names(self) -> Sequence[str]:
        return self.columns.names

    def values(self, batch: Batch) -> Numbers:
        """The variable's numbers, or the positions of its levels."""
        if not isinstance(self.encoding, Factor):
            return evaluate(self.variable.expression, batch)
        codes = self.encoding.codes(self.variable.expression, batch)
        return np.where(codes < 0, np.nan, codes)

    def at(self, x: Numbers) -> Numbers:
        """The columns, one to a row, at these `values`."""
        return self.columns(x)


@dataclass(frozen=True)
class Block:
    """One term's columns within the basis. The intercept is the term with no parts."""

    term: Term
    parts: tuple[Part, ...]
    span: slice
    shift: tuple[float, ...] = ()
    """What is taken from each column, if anything."""
    gaps: Gaps = field(default_factory=Gaps)

    @property
    def label(self) -> str:
        return self.term.label or INTERCEPT

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)

    @property
    def names(self) -> list[str]:
        if self.term.is_surface:
            return numbered(self.label, self.size)
        combinations = itertools.product(*(part.names for part in reversed(self.parts)))
        names = [":".join(reversed(each)) or INTERCEPT for each in combinations]
        return [*np.array(names, object)[self.kept]]

    @cached_property
    def kept(self) -> slice | NDArray[np.intp]:
        """Which products of its parts' columns it has."""
        spare = self.gaps.columns
        return np.delete(np.arange(self.size + len(spare)), spare) if spare else slice(self.size)

    @property
    def empty(self) -> "Block":
        """The term with a dummy for each cell, in just the cells that are empty."""
        parts = [replace(p, marginal=False) if _is_factor(p) else p for p in self.parts]
        places = np.indices([len(part.names) for part in reversed(parts)])[::-1]
        is_empty = self._is_empty(list(places.reshape(len(parts), -1)))
        others = Gaps(columns=tuple(np.flatnonzero(~is_empty).tolist()))
        return Block(self.term, tuple(parts), slice(0, is_empty.sum()), gaps=others)

    def _is_empty(self, values: Sequence[Numbers]) -> NDArray[np.bool_]:
        cell = np.zeros(len(values[0]))
        for part, x in zip(self.parts[::-1], values[::-1], strict=True):
            if isinstance(part.encoding, Factor):
                cell = cell * len(part.encoding.levels) + x
        return np.isin(cell, self.gaps.cells)

    @property
    def is_factor(self) -> bool:
        """Or the intercept, or an interaction of factors."""
        return all(isinstance(part.encoding, Factor) for part in self.parts)

    def rows(self, batch: Batch) -> Numbers:
        if not self.parts:
            return np.ones((1, row_count(batch)))
        return self.at([part.values(batch) for part in self.parts])

    def at(self, values: Sequence[Numbers]) -> Numbers:
        """The columns, one to a row, at these values of each part."""
        rows = reduce(_interact, map(Part.at, self.parts, values))[self.kept]
        if self.gaps.cells:
            rows[:, self._is_empty(values)] = np.nan
        return rows - np.array(self.shift)[:, None] if self.shift else rows

    def combine(self, batch: Batch, weights: Numbers) -> Numbers:
        if part := self._lone_part:
            return part.columns.combine(part.values(batch), weights)
        return np.asarray(np.dot(weights, self.rows(batch)))

    def project(self, batch: Batch, values: Numbers) -> Numbers:
        if part := self._lone_part:
            return part.columns.project(part.values(batch), values)
        return self.rows(batch) @ values

    @property
    def _lone_part(self) -> Part | None:
        return self.parts[0] if len(self.parts) == 1 and not self.shift else None

    def penalties(self) -> penalties.Penalties:
        kinds = [part.variable.kind for part in self.parts if part.variable.kind.penalised]
        if not kinds:
            return penalties.unpenalised(self.size)
        found = kinds[0].penalties([part.columns for part in self.parts])
        return penalties.Penalties(found.directions[:, : self.size], found.weights)

    def expansion(self, of_parts: Sequence[Numbers] | None = None) -> Expansion:
        """From the expansion of each part, by default of its columns as they are computed."""
        weights: Expansion = {ONE: np.ones(1)}
        matrices = of_parts or [part.columns.expansion() for part in self.parts]
        for part, matrix in zip(self.parts, matrices, strict=True):
            weights = {
                monomial | ({(part.variable.label, index)} if index else set()): np.outer(
                    row, old
                ).ravel()
                for index, row in enumerate(matrix)
                if row.any()
                for monomial, old in weights.items()
            }
        weights = {monomial: row[self.kept] for monomial, row in weights.items()}
        if self.shift and not of_parts:
            weights[ONE] = weights.get(ONE, 0) - np.array(self.shift)
        return weights


_CONSTANT = Block(Term(()), (), slice(0, 1))


def _is_factor(part: Part) -> bool:
    return isinstance(part.encoding, Factor)


def _interact(left: Numbers, right: Numbers) -> Numbers:
    return (right[:, None, :] * left).reshape(len(left) * len(right), left.shape[1])


class Design(msgspec.Struct, frozen=True, dict=True):
    """A formula with each variable's encoding, by label.

    Terms with a variable that has no encoding are left out, so a party that holds only some of the
    columns can describe its own part.
    """

    formula: str
    encodings: dict[str, Encoding]
    shifts: dict[str, tuple[float, ...]] = {}
    """By term: what `centred` takes from its columns."""
    gaps: dict[str, Gaps] = {}

    @property
    def parsed(self) -> Formula:
        return parse(self.formula)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(self._lay_out())

    def _lay_out(self) -> Iterator[Block]:
        formula = self.parsed
        if formula.has_dot:
            raise BadInput(f"list the columns in place of the dot in {formula.text}")
        start = int(formula.intercept)
        if formula.intercept:
            yield _CONSTANT
        has_constant = formula.intercept or self._has_free_constant
        for term, marginal, redundant in layout.codings(formula, self.encodings, has_constant):
            encodings = (self.encodings[variable.label] for variable in term.variables)
            parts = tuple(map(Part, term.variables, encodings, marginal))
            gaps = self.gaps.get(term.label, Gaps())
            end = start + math.prod(len(p.names) for p in parts) - redundant - len(gaps.columns)
            if end > MAX_COEFFICIENTS:
                raise BadInput(
                    f"{term.label} takes the model past {MAX_COEFFICIENTS:,} coefficients"
                )
            yield Block(term, parts, slice(start, end), self.shifts.get(term.label, ()), gaps)
            start = end

    @property
    def _has_free_constant(self) -> bool:
        """One that has no column here, as a Cox model's baseline hazard has none."""
        return self.parsed.response_form == "Surv"

    @property
    def idle_blocks(self) -> tuple[Block, ...]:
        """Columns outside the basis, which could have any weight without changing the fit."""
        empty = (block.empty for block in self.blocks if block.gaps.cells)
        return *empty, *[_CONSTANT] * self._has_free_constant

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def names(self) -> list[str]:
        return [name for block in self.blocks for name in block.names]

    def splines(self) -> Iterator[tuple[str, Knots, Spline]]:
        """Each with its label, and what the formula asks of it."""
        for variable in self.parsed.variables:
            if variable.knots and isinstance(spline := self.encodings[variable.label], Spline):
                yield variable.label, variable.knots, spline

    def with_encoding(self, label: str, encoding: Encoding) -> "Design":
        return msgspec.structs.replace(self, encodings={**self.encodings, label: encoding})

    def block_at(self, column: int) -> Block:
        return next(block for block in self.blocks if column < block.span.stop)

    def column_needs(self) -> dict[str, ColumnKind]:
        """The columns that `matrix` and `offset` read, each as the kind that it was in the fit."""
        needs = [column_needs(offset) for offset in self.parsed.offsets]
        for variable in self.parsed.variables:
            is_factor = isinstance(self.encodings[variable.label], Factor)
            needs.append(column_needs(variable.expression, "text" if is_factor else "number"))
        return merge_needs(needs)

    def matrix(self, batch: Batch, blocks: Iterable[Block] | None = None) -> Numbers:
        """The basis (rows by columns) of all terms or of some. A missing value gives NaN."""
        chosen = self.blocks if blocks is None else blocks
        empty = np.empty((0, row_count(batch)))
        return np.concatenate([empty, *(block.rows(batch) for block in chosen)]).T

    def combine(self, batch: Batch, weights: Numbers) -> Numbers:
        """`matrix(batch) @ weights`, several times faster with splines or factors."""
        shares = (block.combine(batch, weights[block.span]) for block in self.blocks)
        return sum(shares, np.zeros(row_count(batch)))

    def project(self, batch: Batch, values: Numbers) -> Numbers:
        """`values @ matrix(batch)` for complete rows, likewise."""
        return np.concatenate([block.project(batch, values) for block in self.blocks])

    def offset(self, batch: Batch) -> Numbers:
        offsets = (evaluate(offset, batch) for offset in self.parsed.offsets)
        return sum(offsets, np.zeros(row_count(batch)))

    def penalties(self) -> penalties.Penalties:
        return penalties.side_by_side([block.penalties() for block in self.blocks])

    def to_user_units(self) -> Numbers:
        """The matrix that takes coefficients on this basis to those that `names` describes."""
        computed, reported = (
            [b.expansion([part.columns.in_user_units()[side] for part in b.parts]) for b in blocks]
            for side, blocks in enumerate([self.blocks, self.blocks + self.idle_blocks])
        )
        in_reported, in_computed = aligned(reported, computed)
        # The inverse holds small whole numbers. Rounding it keeps huge centres out of other terms.
        inverse = np.linalg.pinv(in_reported)[: self.size]
        whole = np.rint(inverse)
        return np.where(abs(inverse - whole) < 1e-9, whole, inverse) @ in_computed

    def whitener(self, gram: Numbers, floor: float = 0.0) -> tuple[Numbers, Numbers]:
        """An invertible T, and 0s and 1s `seen`, such that T'·gram·T = diag(seen).

        The rows may leave a direction unseen only if a penalty settles it. Any other is refused.
        """
        transform, seen, unsettled = solve.whitener(gram, self.penalties(), floor)
        if not unsettled:
            return transform, seen
        if (block := self.block_at(unsettled[0])).term.repeats_constant:
            raise Refusal(
                f"the term {block.label} has its variables' own effects, so it is collinear with "
                "earlier terms. Remove those, or write ti() for the interaction alone."
            )
        raise solve.collinearity(block.label)

    def cells(self) -> Iterator[tuple[Block, Numbers]]:
        """Each interaction's cells, if the basis spans them, and the weights that make each.

        A penalty makes up for an empty one, and a design with gaps has lost its own already.
        """
        for block in () if self.gaps else self.blocks:
            if sum(map(_is_factor, block.parts)) > 1 and not block.term.is_penalised:
                found = self._coordinates([(cells := _cells_of(block)).expansion()])
                if found is not None and not found[0].any():
                    yield cells, found[1:]

    def centred(self, gram: Numbers, means: Numbers, n: int) -> tuple["Design", Numbers]:
        """The same span in R's own basis, and the matrix that takes this one's columns to it.

        Smooths get the mean 0, and `poly` becomes orthogonal. That takes only what is open anyway:
        B'B, and the means of B's columns.
        """
        moments = np.block([[np.ones((1, 1)), means[None]], [means[:, None], gram / n]])
        encodings = dict(self.encodings)
        for part in {p.variable: p for b in self.blocks for p in b.parts if p.marginal}.values():
            label, kind = part.variable.label, part.variable.kind
            if not kind.is_centred:
                continue
            own = [ONE, *(frozenset([(label, i + 1)]) for i in range(len(part.names)))]
            found = self._coordinates([{monomial: np.ones(1)} for monomial in own])
            if found is not None:
                encodings[label] = kind.centred(part.encoding, found.T @ moments @ found, n)
        surfaces = (block for block in self.blocks if block.term.repeats_constant)
        shifts = {block.label: tuple(means[block.span].tolist()) for block in surfaces}
        design = Design(self.formula, encodings, shifts, self.gaps)
        if design == self:
            return self, np.eye(self.size)
        change = self._coordinates(list(map(minus, design._expansions, self._expansions)))
        assert change is not None
        # Where the constant has no column, a term cannot hand its mean over to one.
        for block in design.blocks:
            if (left := change[0, block.span]).any():
                shifts = shifts | {block.label: tuple((left + (block.shift or 0)).tolist())}
        return msgspec.structs.replace(design, shifts=shifts), np.eye(self.size) + change[1:]

    @cached_property
    def _expansions(self) -> list[Expansion]:
        return [block.expansion() for block in self.blocks]

    def _coordinates(self, columns: Sequence[Expansion]) -> Numbers | None:
        """These columns in terms of 1 and the basis, if they lie in that span.

        The weight on 1 is 0 unless the basis lacks the constant.
        """
        own, wanted = aligned(self._expansions, columns)
        constant = np.eye(len(own), 1) * self._has_free_constant
        spanning = np.hstack([constant, own])
        found = np.linalg.lstsq(spanning, wanted)[0].astype(np.float64)
        found[abs(found) < 1e-13] = 0
        error = abs(spanning @ found - wanted).max()
        return found if error < 1e-8 * max(abs(wanted).max(), 1) else None


def _cells_of(block: Block) -> Block:
    parts = tuple(replace(part, marginal=False) for part in block.parts if _is_factor(part))
    return Block(block.term, parts, slice(0, math.prod(len(part.names) for part in parts)))


def design_from(formula: Formula, answers: Answers) -> Design:
    return Design(formula.text, {each.label: each.encode(answers) for each in formula.variables})
