"""What a protocol sees of its party's table: typed columns, one batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Numbers = NDArray[np.float64]
"""A numeric column. NaN marks a missing value, and there is no infinity.

A date is its number of days since 1970-01-01.
"""


@dataclass(frozen=True)
class Text:
    """A text column: row i holds `levels[codes[i]]`, or is missing if its code is -1.

    Levels are distinct, may be unused, and belong to this batch alone. Two batches, like two
    sites, may spell one level differently: compare them by `spelling.level_key`.
    """

    codes: NDArray[np.int32]
    levels: tuple[str, ...]
    declared: bool = False
    """Whether the table stores an order of its categories. If so, `levels` is in that order."""


Column = Numbers | Text
Batch = Mapping[str, Column]
Sense = Literal["dates", "numbers", "other"]


class Rows(Protocol):
    """A table that may be too large for memory, and that can be read many times."""

    def map(self, function: Callable[[Batch], T]) -> Iterator[T]:
        """Apply a pure function to each batch, perhaps elsewhere. Results come in row order."""


@runtime_checkable
class ReadRows(Rows, Protocol):
    """Rows as they come from the table reader."""

    @property
    def senses(self) -> Mapping[str, Sense]:
        """What each column held, since a batch shows no difference between dates and numbers."""

    @property
    def is_in_memory(self) -> bool: ...
