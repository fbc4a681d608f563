"""Tables that already have types: arrays, and pandas and Polars frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.tables.columns import spell
from hushfit.tables.source import CHUNK_ROWS, Cells, Chunk, Grid, StoredText, quoted

if TYPE_CHECKING:
    import polars as pl


def library_of(value: object) -> str:
    """The package that defines a value's type or a base of it, found without importing any."""
    packages = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next((p for p in packages if p in ("pandas", "polars", "dask", "dask_expr")), "")


def open_object(source: Any) -> Grid:
    library = library_of(source)
    if library == "polars" and hasattr(source, "collect"):
        return open_lazy(source)
    if library == "polars" and hasattr(source, "columns"):
        return open_arrays(list(source.to_dict().items()))
    if library == "pandas" and hasattr(source, "columns"):
        index = [n for n in source.index.names if n is not None and n not in source.columns]
        return open_arrays(
            [*source.items(), *((n, source.index.get_level_values(n)) for n in index)]
        )
    if isinstance(source, Mapping):
        return open_arrays(list(source.items()))
    if isinstance(source, np.ndarray) and source.dtype.names:
        return open_arrays([(name, source[name]) for name in source.dtype.names])
    raise BadInput(
        f"a value of type {type(source).__name__} has no named columns. "
        "Pass a path, a data frame, or a dict of names and arrays"
    )


def open_arrays(named: Sequence[tuple[object, Any]]) -> Grid:
    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        columns = [as_cells(*named[position]) for position in positions]
        lengths = [len(cells) for cells in columns]
        if len(set(lengths)) > 1:
            sizes = (
                f"{quoted(named[p][0])} has {n}" for p, n in zip(positions, lengths, strict=True)
            )
            raise BadInput(f"the columns have unequal numbers of rows: {', '.join(sizes)}")
        for start in range(0, lengths[0] or 1, CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, lengths[0])
            yield Chunk([cells[start:stop] for cells in columns], range(start + 1, stop + 1))

    return Grid([str(name) for name, _ in named], chunks, in_memory=True)


def as_cells(name: object, values: Any) -> Cells:
    """A numeric numpy array where there is one, so that Polars need not be imported."""
    library = library_of(values)
    if library == "polars" and len(values.shape) == 1:
        return stored(values)
    if library == "pandas" and values.ndim == 1:
        if values.dtype == "category":
            return _categories(values)
        if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm"):
            return from_objects(values.astype(object).to_numpy(na_value=None).tolist(), stored=True)
    elif np.ma.is_masked(values):
        values = values.tolist()
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise BadInput(f"column {quoted(name)} must hold one value a row, not shape {array.shape}")
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "Mm":
        import polars as pl

        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    return from_objects(array.tolist())


def stored(column: "pl.Series") -> Cells:
    import polars as pl

    return StoredText(column) if column.dtype == pl.String else column


def from_objects(values: list[Any], stored: bool = False) -> Cells:
    """`stored` says that the source has types, so that its text is meant as text."""
    types = set(map(type, values))
    if types <= {float, np.float64, type(None)}:
        return np.array(values, np.float64)
    if types == {int} and (whole := np.array(values)).dtype.kind == "i":
        return whole
    import polars as pl

    if types <= {str, type(None)}:
        text = pl.Series(values, dtype=pl.String)
        return StoredText(text) if stored else text
    return pl.Series(map(spell, values), dtype=pl.String)


def _categories(values: Any) -> "pl.Series":
    """A pandas categorical, whose categories are in their declared order."""
    import polars as pl

    categorical = getattr(values, "array", values)
    names = [spell(category) for category in categorical.categories]
    levels = pl.Series([*names, None], dtype=pl.Enum(list(dict.fromkeys(names))))
    return levels.gather(categorical.codes.astype(np.int64) % len(levels))


def open_lazy(frame: "pl.LazyFrame") -> Grid:
    import polars as pl

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        chosen = frame.select(pl.nth(p).alias(str(i)) for i, p in enumerate(positions))
        start = 1
        for part in chosen.collect_batches(chunk_size=CHUNK_ROWS):
            yield Chunk(list(map(stored, part.get_columns())), range(start, start + part.height))
            start += part.height
        if start == 1:
            yield Chunk(chosen.clear().collect().get_columns(), ())

    return Grid(frame.collect_schema().names(), chunks)
