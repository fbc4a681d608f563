"""A party's table as the search for strata sees it, and where its rows lie on the list."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.linkage.link import Link
from hushfit.protocols.statistics.table import Numbers

T = TypeVar("T", bound=np.generic)
Integers = NDArray[np.intp]


class Column(NamedTuple):
    values: Numbers
    """For each complete row, in the table's order."""
    distinct: Numbers
    codes: Integers
    """For each row, the place of its value among the distinct ones, which rise."""
    counts: Integers
    is_text: bool
    is_gap: bool = False
    """It is the difference of two others, so its likeness to them means nothing."""

    @classmethod
    def of(cls, values: Numbers, is_text: bool = False) -> "Column":
        return cls(values, *np.unique(values, return_inverse=True, return_counts=True), is_text)

    def among(self, rows: Integers) -> "Column":
        return self.of(self.values[rows], self.is_text)._replace(is_gap=self.is_gap)


class Seating(NamedTuple):
    """The list is in a new order each time. A repeat must agree, so it is brought in last."""

    rows: Integers
    """The complete ones, rising."""
    places: Integers
    length: int

    @classmethod
    def of(cls, link: Link) -> "Seating":
        [places] = np.nonzero(link.present)
        places = places[np.argsort(link.rows[places])]
        return cls(link.rows[places], places, len(link.rows))

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.laid(np.ones(len(self.rows), np.bool_))

    @property
    def scattered(self) -> Numbers:
        """A number from 0 to 1 for each row, which does not follow their order."""
        return np.asarray(self.rows * (5**0.5 - 1) / 2 % 1)

    def laid(self, values: NDArray[T], blank: int = 0) -> NDArray[T]:
        """From a last axis over the rows, to one over the places."""
        found = np.full(self.length, len(self.rows))
        found[self.places] = np.arange(len(self.rows))
        blanks = np.full((*values.shape[:-1], 1), blank, values.dtype)
        return np.concatenate([values, blanks], axis=-1).take(found, axis=-1)
