"""Opening a sum of squares and products, blurred."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Amounts, shaped
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.pooling import pooled_unless_withheld, symmetric
from hushfit.protocols.statistics.table import Numbers


class Blur(NamedTuple):
    """A site's draws for one matrix."""

    entries: Numbers
    """Of size about 1. They take the shape of the site's rows."""
    more: Numbers | float = 0.0
    """Noise of a person's size, where that is larger. It is a share of the pooled matrix."""


@dataclass(frozen=True)
class Blurred:
    sizes: Numbers
    axes: Numbers
    """Its eigenvalues, and their vectors."""
    error: Numbers | float = 0.0
    """This site's own part of the noise."""
    blur: Blur | None = None
    """What that was made from."""
    in_cells: Numbers | float = 0.0
    """The part of `error` that hides lone cells."""

    @classmethod
    def of(
        cls, matrix: Numbers, error: Numbers | float = 0.0, blur: Blur | None = None
    ) -> "Blurred":
        """Noise may have turned a weak direction inside out."""
        sizes, axes = np.linalg.eigh(matrix)
        return cls(abs(sizes), axes, error, blur)

    def times(self, shares: Numbers | float) -> Numbers | float:
        return self.root @ shares @ self.root if np.any(shares) else 0.0

    @cached_property
    def pooled(self) -> Numbers:
        return np.asarray((self.axes * self.sizes) @ self.axes.T)

    @cached_property
    def root(self) -> Numbers:
        return np.asarray((self.axes * np.sqrt(self.sizes)) @ self.axes.T)

    @cached_property
    def whitener(self) -> Numbers:
        """The inverse of the root, in the directions that have any size."""
        kept = self.sizes > 1e-14 * self.sizes.max()
        return np.asarray((self.axes[:, kept] / np.sqrt(self.sizes[kept])) @ self.axes[:, kept].T)


def blur_for(own: Numbers, like: Blurred, amounts: Amounts, entries: Numbers) -> Numbers:
    """It has partly the shape of the site's own rows, and partly that of the pooled matrix `like`,
    which covers a direction in which the viewer holds all the rows but a few."""
    share = np.sum(like.whitener @ own * like.whitener) / len(own)
    return shaped(entries * amounts.blur(len(own)), (2 * own + share * like.pooled) / 3)


async def open_blurred(
    me: Party, own: Numbers | None, like: Blurred, amounts: Amounts, blur: Blur
) -> Blurred | None:
    """None if some site gives none."""
    error, in_cells = np.full(like.axes.shape, np.nan), await me.compute(like.times, blur.more)
    if own is not None and np.isfinite(own).all():
        error = await me.compute(blur_for, own, like, amounts, blur.entries) + in_cells
    upper = (error if own is None else own + error)[np.triu_indices(len(error))]
    pooled = await pooled_unless_withheld(me, releases.INFORMATION, upper, like.sizes.max())
    if pooled is None:
        return None
    found = await me.compute(Blurred.of, symmetric(pooled), error, blur)
    return replace(found, in_cells=in_cells)
