"""A matrix X'WX on shares, and its inverse root."""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.columns.refinement import refined
from hushfit.protocols.shares import Shared, concatenate, inverse_root, whitener
from hushfit.protocols.shares.linear import is_singular

STRETCH = 2.0**16
"""Columns count as collinear once an entry of the inverse root reaches this."""


@dataclass(frozen=True)
class Whitening:
    """A matrix W with W'GW = I. Its first columns are diagonal."""

    roots: Shared
    rest: Shared

    @property
    def bound(self) -> float:
        """On how much W lengthens a vector."""
        return STRETCH * math.sqrt(self.rest.size + 1)

    def on(self, me: Party) -> "Whitening":
        return Whitening(self.roots.on(me), self.rest.on(me))

    async def round(self, point: int) -> "Whitening":
        me, parts = self.rest.me, [self.roots, self.rest]
        return Whitening(*await me.each(lambda me, part: part.on(me).round(point), parts)).on(me)

    def rows(self, rows: slice) -> Shared:
        """Without the diagonal columns that are 0 in all of them."""
        return concatenate([self.whole()[rows, : len(self.roots)][:, rows], self.rest[rows]], 1)

    async def variances(self, rows: slice, point: int) -> Shared:
        """Part of the diagonal of WW'. The rows are all diagonal ones, or none is."""
        entries = self.rest[rows]
        if rows.start < len(self.roots):
            entries = concatenate([entries, self.roots[rows, None]], 1)
        entries = await entries.round(point - 10)
        return (await entries[:, None].gram(point=point))[:, 0, 0]

    async def solve(self, x: Shared, bound: float) -> Shared:
        """WW'x."""
        return await self.colour(await self.whiten(x, bound), bound)

    def whole(self) -> Shared:
        return concatenate([_as_columns(self.roots, len(self.rest)), self.rest], 1)

    async def whiten(self, x: Shared, bound: float) -> Shared:
        """W'x, along the last axis."""
        parts = await x.me.together(
            lambda me: x[..., : len(self.roots)].on(me).times(self.roots, bound=bound),
            lambda me: x.on(me).dot(self.rest, bound=bound),
        )
        return concatenate(parts, -1).on(x.me)

    async def colour(self, x: Shared, bound: float) -> Shared:
        """Wx."""
        first = len(self.roots)
        scaled, rest = await x.me.together(
            lambda me: x[:first].on(me).times(self.roots, bound=bound),
            lambda me: self.rest.on(me).dot(x[first:], bound=bound),
        )
        return concatenate([rest[:first] + scaled, rest[first:]]).within(bound).on(x.me)

    async def is_singular(self) -> Shared:
        return await is_singular(concatenate([self.rest.reshape(-1), self.roots]))


@dataclass(frozen=True)
class Gram:
    """G, whose first block is diagonal."""

    diagonal: Shared
    rest: Shared
    """The later columns, whole."""
    is_unit: bool = False
    """The diagonal is all ones."""

    def plus(self, extra: Shared) -> "Gram":
        """With a vector added along the diagonal. It is 0 where that is known to be 1."""
        first = len(self.diagonal)
        diagonal = self.diagonal if self.is_unit else self.diagonal + extra[:first]
        return Gram(diagonal, self.rest + extra.rearranged(np.diag)[:, first:], self.is_unit)

    async def round(self, me: Party, point: int) -> "Gram":
        diagonal, rest = [await each.on(me).round(point) for each in (self.diagonal, self.rest)]
        return Gram(diagonal, rest, self.is_unit)

    def whole(self) -> Shared:
        first = len(self.diagonal)
        left = concatenate([_as_columns(self.diagonal, first), self.rest[:first].T])
        return concatenate([left, self.rest], 1)

    async def whitening(
        self, guess: Whitening | None = None, error: float = 0, bits: int = 50
    ) -> Whitening:
        """Upper triangular, unless a `guess` is near enough to be refined to this `error`.

        Each pivot keeps so many leading bits.
        """
        first, point, longest = len(self.diagonal), self.rest.point, math.sqrt(self.rest.bound)
        roots = self.diagonal
        if first and not self.is_unit:
            roots = await inverse_root(self.diagonal, (2 * STRETCH) ** -2, bits=bits)
        overlap = await self.rest[:first].times(roots[:, None], point=point, bound=2 * longest)
        schur = self.rest[first:] - await overlap.T.gram(bound=2 * self.rest.bound)
        schur, lower = schur.within(self.rest.bound), None
        if guess is not None:
            lower = await refined(schur, guess.whole()[first:, first:], error)
        if lower is None:
            lower = await whitener(schur, STRETCH**-2, bits)
        upper = await overlap.dot(lower, bound=2 * longest * STRETCH * math.sqrt(len(lower) + 1))
        upper = await (await upper.times(roots[:, None], point=point)).widen(2**8 * STRETCH)
        rest = concatenate([-upper.within(STRETCH), lower.within(STRETCH)])
        return Whitening(roots.within(min(STRETCH, roots.bound)), rest)


def _as_columns(diagonal: Shared, height: int) -> Shared:
    return diagonal.rearranged(lambda x: np.pad(np.diag(x), [(0, height - len(x)), (0, 0)]))
