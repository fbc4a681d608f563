"""How a party turns its own terms into columns that are well conditioned and free of units.

Its units stay in a private matrix, which takes a fit on these columns back to the model's own.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from hushfit.actors.errors import BadInput
from hushfit.protocols.columns.gram import Diagonal
from hushfit.protocols.statistics.design import Block, Design
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.penalties import Penalties
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Batch, Numbers

COLLINEAR = 1e-7  # of a column's length, left after the earlier ones; as in R
MANY_LEVELS = 12  # from here on, a factor's pivots are cheaper all at once


class Smooth(NamedTuple):
    """The columns on which a penalty acts, or a surface's several, among those of both parties."""

    holder: int
    columns: slice
    covers: NDArray[np.intp]
    """The model's own coefficients that make up the curve."""
    penalties: int
    is_random: bool
    """Nothing of its term is left free."""

    @property
    def size(self) -> int:
        return int(self.columns.stop - self.columns.start)


@dataclass(frozen=True)
class Layout:
    """Public: the place of each party's columns. The lead's come first.

    Among a party's, penalised ones come last, but for a random intercept of many levels.
    """

    design: Design
    blocks: Sequence[Block]
    holders: Mapping[str, int]

    def holder(self, block: Block) -> int:
        return self.holders[block.term.columns[0]] if block.parts else self.lead

    @cached_property
    def wide_factor(self) -> Block | None:
        """Its levels are disjoint, so they are orthogonal under any weights."""
        factors = [
            block
            for block in self.blocks
            if [type(part.encoding) for part in block.parts] == [Factor]
            and block.size >= MANY_LEVELS
        ]
        has_constant = self.design.parsed.intercept
        return max(factors, key=lambda block: block.size) if factors and has_constant else None

    @property
    def wide_random(self) -> Block | None:
        """Its columns stay those of its levels, and are not made to lie across any others."""
        return self.wide_factor if self.wide_factor and self.wide_factor.term.is_penalised else None

    @cached_property
    def lead(self) -> int:
        """It holds the intercept. The more columns it has, the fewer pivots are left."""
        if self.wide_factor:
            return self.holder(self.wide_factor)
        sizes = [
            sum(b.size for b in self.blocks if b.parts and self.holder(b) == i) for i in (0, 1)
        ]
        return int(sizes[1] > sizes[0])

    def width(self, party: int) -> int:
        return sum(block.size for block in self.blocks if self.holder(block) == party)

    def columns_of(self, party: int) -> slice:
        split = self.width(self.lead)
        return slice(0, split) if party == self.lead else slice(split, split + self.width(party))

    def holds_predictors(self, party: int) -> bool:
        return any(block.parts and self.holder(block) == party for block in self.blocks)

    @cached_property
    def smooths(self) -> list[Smooth]:
        found, end = [], 0
        if wide := self.wide_random:
            found.append(Smooth(self.lead, slice(0, wide.size), np.array(_places(wide)), 1, True))
        for party in self.lead, 1 - self.lead:
            own = [b for b in self.blocks if self.holder(b) == party and b is not wide]
            groups = [(block, group) for block in own for group in _groups(block)]
            end += self.width(party)
            start = end - sum(len(group.directions) for _, group in groups)
            for block, group in groups:
                covers = block.span.start + np.flatnonzero(group.directions.any(axis=0))
                columns = slice(start, start := start + len(group.directions))
                is_random = len(group.directions) == block.size
                found.append(Smooth(party, columns, covers, len(group), is_random))
        return found

    def unpenalised(self, party: int) -> slice:
        """Among that party's own columns."""
        first = self.wide_random.size if self.wide_random and party == self.lead else 0
        penalised = sum(each.size for each in self.smooths if each.holder == party)
        return slice(first, first + self.width(party) - penalised)

    @property
    def diagonal(self) -> Diagonal:
        """The lead's first smooth lies across its free columns. Many levels make that too dear."""
        free, smooths = self.unpenalised(self.lead), self.smooths
        if self.wide_random:
            return Diagonal(free.start, free.start, 0)
        if self.wide_factor:
            return Diagonal(self.wide_factor.size + 1, free.stop, free.stop)
        is_next = smooths and smooths[0].holder == self.lead and smooths[0].penalties == 1
        return Diagonal(0, smooths[0].columns.stop if is_next else free.stop, free.stop)


def _groups(block: Block) -> list[Penalties]:
    """A block's penalties, one by one unless they act on the same directions."""
    whole = block.penalties()
    if (np.count_nonzero(whole.weights, axis=0) > 1).any():
        return [whole]
    return [Penalties(root, np.ones((1, len(root)))) for root in whole]


class OwnBasis(NamedTuple):
    columns: Numbers
    """One to a row. Each has a mean square of at most 1/n."""
    to_model: Numbers
    """What a weight on each adds to each of the model's coefficients."""
    stiffness: list[Numbers]
    """For each own smooth, each penalty on each of its columns. They have no cross terms."""


def own_basis(layout: Layout, party: int, batch: Batch, n: int) -> OwnBasis:
    if not (wide := layout.wide_random) or party != layout.lead:
        return _orthogonalised(layout, layout.blocks, party, batch, n)
    rest = _orthogonalised(layout, [b for b in layout.blocks if b is not wide], party, batch, n)
    counts = (dummies := wide.rows(batch)).sum(axis=1)
    scales = np.sqrt(dummies.shape[1] / n / counts)
    return OwnBasis(
        np.vstack([dummies * scales[:, None], rest.columns]),
        np.hstack([np.eye(layout.design.size)[:, wide.span] * scales, rest.to_model]),
        [counts.min() / counts[None], *rest.stiffness],
    )


def _orthogonalised(
    layout: Layout, every: Sequence[Block], party: int, batch: Batch, n: int
) -> OwnBasis:
    """Both parties centre their columns on an intercept, and only the lead keeps it."""
    blocks = [b for b in every if layout.holder(b) == party or not b.parts]
    raw = layout.design.matrix(batch, blocks)
    to_model = np.eye(layout.design.size)[:, [i for b in blocks for i in _places(b)]]
    ends = np.cumsum([0, *(block.size for block in blocks)])
    for block, start, stop in zip(blocks, ends, ends[1:], strict=False):
        check_size(raw[:, start:stop], block.label)
    rounding = COLLINEAR * np.linalg.norm(raw, axis=0)
    for _ in range(2 * layout.design.parsed.intercept):  # the second takes out the first's rounding
        means = np.r_[0, raw[:, 1:].mean(axis=0)]
        raw, to_model[0] = raw - means, to_model[0] - means
    sizes = np.linalg.norm(raw, axis=0) + rounding

    free, labels, penalised = [np.empty((len(raw.T), 0))], [], []
    for block, start, stop in zip(blocks, ends, ends[1:], strict=False):
        own, groups = np.eye(len(raw.T))[:, start:stop], _groups(block)
        roots = [group.directions for group in groups]
        free.append(own @ _unpenalised(roots) if roots else own)
        labels += [block.label] * free[-1].shape[1]
        penalised += [(own @ np.linalg.pinv(each.directions), each.weights) for each in groups]
    change = np.hstack(free)
    q, r = np.linalg.qr(raw @ change)
    for label, left, size in zip(labels, np.diag(r), sizes @ abs(change), strict=True):
        if not abs(left) > COLLINEAR * size:
            raise collinearity(label)
    change = change @ np.linalg.inv(r)
    if (factor := layout.wide_factor) and not layout.wide_random and party == layout.lead:
        start = int(ends[blocks.index(factor)])
        turn = _levels_first(q, raw[:, start : start + factor.size] > 0)
        q, change = q @ turn, change @ turn

    columns, changes, stiffness = [q], [change], []
    for each, weights in penalised:
        overlap = q.T @ (curves := raw @ each)
        axes, lengths, turn = _axes(curves - q @ overlap, may_turn=len(weights) == 1)
        seen = lengths > COLLINEAR * np.linalg.norm(curves)
        # A direction that the rows cannot show keeps its penalty, and so its part in the errors.
        lengths = np.where(seen, lengths, lengths[seen].min(initial=np.linalg.norm(curves) or 1))
        columns.append(axes * seen)
        changes.append((each - change @ overlap) @ turn.T / lengths)
        stiffness.append(weights / lengths**2 / np.max(weights / lengths**2, axis=1)[:, None])
    borrowed, scale = (
        int(layout.design.parsed.intercept and party != layout.lead),
        math.sqrt(len(raw) / n),
    )
    kept = np.hstack(columns).T[borrowed:], (to_model @ np.hstack(changes))[:, borrowed:]
    return OwnBasis(np.ascontiguousarray(kept[0]) * scale, kept[1] * scale, stiffness)


def _axes(curves: Numbers, may_turn: bool) -> tuple[Numbers, Numbers, Numbers]:
    """Orthonormal ones, unless a turn would give a surface's penalties cross terms."""
    if may_turn:
        return np.linalg.svd(curves, full_matrices=False)
    lengths = np.linalg.norm(curves, axis=0)
    return curves / np.where(lengths > 0, lengths, 1), lengths, np.eye(len(lengths))


def _places(block: Block) -> range:
    return range(block.span.start, block.span.stop)


def _unpenalised(roots: Sequence[Numbers]) -> Numbers:
    stacked = np.vstack(roots)
    return np.asarray(linalg.qr(stacked.T)[0][:, len(stacked) :])


def _levels_first(q: Numbers, dummies: np.ndarray) -> Numbers:
    """A rotation after which the first columns are those of the levels, the reference's too."""
    levels = np.column_stack([~dummies.any(axis=1), dummies])
    first = q.T @ (levels / np.sqrt(levels.sum(axis=0)))
    return np.hstack([first, linalg.qr(first)[0][:, len(first.T) :]])


def check_size(values: Numbers, label: str) -> None:
    if (largest := np.abs(values).max(initial=0)) and not 1e-100 <= largest <= 1e100:
        raise BadInput(f"{label} is beyond 1e100 or 1e-100, too extreme to square. Rescale it")
