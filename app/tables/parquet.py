"""Parquet files, and folders of them."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from hushfit.actors.errors import BadInput
from hushfit.tables.frames import stored
from hushfit.tables.levels import MOST_LEVELS
from hushfit.tables.source import Cells, Chunk, Grid

PARQUET_ROWS = 2**19


def open_parquet(path: Path) -> Grid:
    files = _parts_of(path) if path.is_dir() else [path]
    whole = pl.scan_parquet(files, glob=False, hive_partitioning=path.is_dir())
    schema = whole.collect_schema()
    names, categorical = schema.names(), _pandas_categoricals(files[0])

    @cache
    def order_of(name: str) -> list[str] | None:
        """None if the column does not hold categories. Empty if they have no order."""
        if schema[name] != pl.Categorical and name not in categorical:
            return None
        return _dictionary(files[0], name) if schema[name] in (pl.Categorical, pl.String) else []

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        # Slices, because Polars' own streaming reads far ahead of a slow consumer.
        chosen = whole.select(pl.nth(p).alias(str(i)) for i, p in enumerate(positions))
        orders = [order_of(names[position]) for position in positions]
        for start in range(0, whole.select(pl.len()).collect().item() or 1, PARQUET_ROWS):
            part = chosen.slice(start, PARQUET_ROWS).collect()
            columns = list(map(_cells, part.get_columns(), orders))
            yield Chunk(columns, range(start + 1, start + 1 + part.height))

    return Grid(names, chunks)


def _cells(column: pl.Series, order: list[str] | None) -> Cells:
    if order is None:
        return stored(column)
    if not order:
        return column.cast(pl.String).cast(pl.Categorical)
    found = column.drop_nulls().unique().cast(pl.String).sort()
    return column.cast(pl.Enum(list(dict.fromkeys([*order, *found]))))


def _pandas_categoricals(file: Path) -> set[str]:
    """Categories that are numbers are stored as plain numbers, and only this note tells."""
    try:
        columns = json.loads(pl.read_parquet_metadata(file)["pandas"])["columns"]
        return {column["name"] for column in columns if column["pandas_type"] == "categorical"}
    except (KeyError, TypeError, ValueError):
        return set()


def _dictionary(file: Path, name: str) -> list[str]:
    """R and pandas store the order of categories as that of the dictionary. Polars drops it."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file, read_dictionary=[name]) as parquet:
            if (parquet.metadata.created_by or "").startswith("Polars"):
                return []  # which writes categories as they come
            first = next(parquet.iter_batches(1, columns=[name]), None)
    except (pyarrow.ArrowException, KeyError):  # a folder's name may hold the column
        return []
    if not first or not first.num_columns or len(first[0].dictionary) > MOST_LEVELS:
        return []
    return list(first[0].dictionary.to_pylist())


def _parts_of(folder: Path) -> list[Path]:
    """In the order of writing, where part.10 follows part.9."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise BadInput("it is a folder (directory) with no Parquet files in it. Name a file")
    return sorted(files, key=lambda f: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(f)))
