"""What every format hands to the table: names, and chunks of cells not yet interpreted."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from numpy.typing import NDArray

from hushfit.wording import plain

if TYPE_CHECKING:
    import polars as pl


class Frame(Protocol):
    """A pandas, Polars or Dask frame."""

    @property
    def columns(self) -> Any: ...


class Opened(Protocol):
    """A table that is open already."""

    def select(self, kinds: Any, /) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | Frame | Mapping[str, Any] | NDArray[Any] | Opened
Kind: TypeAlias = Literal["number", "text", "either", "id"]
"""How to read a column. "text" is a factor, whose spellings are merged. "id" stays as written."""
Mark: TypeAlias = Literal[".", ","]
Cells: TypeAlias = "NDArray[Any] | pl.Series | StoredText | Labelled"

CHUNK_ROWS = 2**18


class BadCell(Exception):
    """Its arguments are the cell's position in its chunk, and what is wrong with it."""


@dataclass(frozen=True)
class StoredText:
    """Text in a source that could have stored a number or a missing value instead."""

    cells: "pl.Series"

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice) -> "StoredText":
        return StoredText(self.cells[rows])


@dataclass(frozen=True)
class Labelled:
    """Codes with their value labels, as Stata and SPSS store a factor."""

    cells: Cells
    labels: Mapping[Any, str]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice) -> "Labelled":
        return Labelled(self.cells[rows], self.labels)


@dataclass(frozen=True)
class Chunk:
    """Some rows of the chosen columns, with the line or row number of each."""

    columns: Sequence[Cells]
    places: Sequence[int] | NDArray[Any]
    empty: Sequence[int] | NDArray[Any] = ()
    """The places of skipped rows of empty cells, which may be spacers or wholly missing records."""


def point_only(cell: str) -> Mark | None:
    return "." if "." in cell else None


@dataclass(frozen=True)
class Grid:
    """An opened source. `chunks` takes column positions, and yields at least one chunk."""

    names: Sequence[str]
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    is_text: bool = False
    is_slow: bool = False
    """Whether to parse it only once, however large it is."""
    assume_mark: Callable[[str], Mark | None] = point_only
    """The decimal mark of a cell such as 1.234, or None if nothing in the source tells."""
    in_memory: bool = False
    lone_header: int | None = None
    """The header's line or row, in a file of one column, where blank rows need care."""

    @property
    def unit(self) -> str:
        return "line" if self.is_text else "row"


def printable(text: object, limit: int = 60) -> str:
    """Users' text, made short and harmless for a terminal."""
    whole = str(text)
    return plain(whole if len(whole) <= limit else f"{whole[: limit // 2]}…{whole[-limit // 2 :]}")


def quoted(text: object) -> str:
    return f"'{printable(text)}'"
