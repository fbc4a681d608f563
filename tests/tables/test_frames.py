import subprocess
import sys
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables.plain import as_list, read, refusal

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.table import Text
from hushfit.tables import batches, delimited, open_table, parquet

DATA = {
    "x": [None, None, None, 0.1, 2.0, 3.0],
    "group": [None, None, None, "b", "a", "b"],
    "id": [2**60 + 1, 2, 3, 4, 5, 6],
    "flag": [True, False, None, True, True, False],
}
KINDS = {"x": "either", "group": "either", "id": "text", "flag": "either"}
EXPECTED = DATA | {
    "id": [str(i) for i in DATA["id"]],
    "flag": ["TRUE", "FALSE", None, "TRUE", "TRUE", "FALSE"],
}


def saved(path, write):
    write(path)
    return path


def folder(path):
    path.mkdir()
    for row in range(6):
        pl.DataFrame(DATA)[row].write_parquet(path / f"part.{row + 7}.parquet")
    (path / "_SUCCESS").touch()


SOURCES = {
    "lists": lambda _: DATA,
    "arrays": lambda _: {name: np.array(values) for name, values in DATA.items()},
    "series": lambda _: {name: pd.Series(values) for name, values in DATA.items()},
    "records": lambda _: pd.DataFrame(DATA).to_records(index=False),
    "pandas": lambda _: pd.DataFrame(DATA).set_index("id"),
    "nullable pandas": lambda _: pd.DataFrame(DATA).convert_dtypes(),
    "polars": lambda _: pl.DataFrame(DATA),
    "lazy": lambda _: pl.LazyFrame(DATA),
    "csv": lambda path: saved(path, pl.DataFrame(DATA).write_csv),
    "parquet": lambda path: saved(path, pd.DataFrame(DATA).to_parquet),
    "folder": lambda path: saved(path, folder),
}


def gather(rows):
    parts = list(rows.map(lambda batch: batch))
    for name in parts[0]:
        assert len({isinstance(part[name], Text) for part in parts}) == 1
    return {name: [v for part in parts for v in as_list(part[name])] for name in parts[0]}


@pytest.mark.parametrize("keep", [0, 2**20])
@pytest.mark.parametrize("form", SOURCES)
def test_every_source_gives_the_same_batches(tmp_path, monkeypatch, form, keep):
    monkeypatch.setattr(batches, "KEEP_BYTES", keep)
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    monkeypatch.setattr(parquet, "PARQUET_ROWS", 4)
    monkeypatch.setattr(delimited, "BLOCK", 40)
    source = SOURCES[form](tmp_path / "table[1]")
    rows = open_table(source).select(KINDS)
    assert gather(rows) == gather(rows) == read(source, **KINDS) == EXPECTED


def test_dask_partitions_are_read_on_the_cluster():
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    frame = dd.from_pandas(pd.DataFrame(DATA), npartitions=3)
    with (
        distributed.LocalCluster(
            processes=False,
            n_workers=1,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster),
    ):
        rows = open_table(frame).select(KINDS)
        assert gather(rows) == EXPECTED
        assert len(list(rows.map(lambda _: distributed.get_worker().address))) == 3
        assert threading.get_ident() not in rows.map(lambda _: threading.get_ident())
        assert read(frame[frame.x > 1], group="either") == {"group": ["a", "b"]}
        with pytest.raises(BadInput, match=r"'group', partition ., row .: '[ab]' is text"):
            read(frame, group="number")


def test_kinds():
    assert read({"x": [7.0, -0.0, 0.5, np.nan]}, x="text") == {"x": ["7", "0", "0.5", None]}
    assert read({"x": np.array([True, False])}, x="number") == {"x": [1, 0]}
    assert read({"x": np.ma.array([1, 2], mask=[0, 1])}, x="number") == {"x": [1, None]}
    assert read({"x": np.ones((2, 1))}, x="number") == {"x": [1, 1]}
    assert read({"x": [1, pd.NA]}, x="either") == {"x": [1, None]}
    assert read(pl.DataFrame({"x": [Decimal("70.00")]}), x="text") == {"x": ["70"]}
    assert read({"x": []}, x="either") == {"x": []}
    assert read(pd.DataFrame({"x": pd.Categorical([1, 2])}), x="either") == {"x": ["1", "2"]}
    assert read(pl.DataFrame({"x": ["1", "2"]}).cast(pl.Categorical), x="either") == {
        "x": ["1", "2"]
    }


def test_names():
    table = open_table({" Age ": [1], "x": [2], "X": [3], "Größe": [4], "bmi": [5], "BMI": [6]})
    assert table.names[0] == "Age"
    assert [table.has(name) for name in ("age", "GRÖSSE", "height")] == [True, True, False]
    assert read({"x": [2], "X": [3]}, x="number", X="number") == {"x": [2], "X": [3]}
    with pytest.raises(BadInput, match="ambiguous"):
        table.has("Bmi")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"x": [1.0, -np.inf], "y": [1, 2]}, "row 2: -inf"),
        ({"x": [1, 2, "?"], "y": [1, 2, 3]}, "row 3: '?'"),
        ({"x": [1], "y": [1, 2]}, "unequal"),
        ({"x": np.ones((2, 2)), "y": [1, 2]}, "shape"),
        ({"x": [1], "y": ["\ud800"]}, "not valid"),
        ({"x": 1, "y": 2}, "shape"),
        ({"x": [1], "y": [2.0**60]}, "lost digits"),
        (pl.DataFrame({"x": [[1]], "y": [1]}), "neither"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "duplicate"),
        (np.ones(3), "no named columns"),
        (None, "no named columns"),
    ],
)
def test_refusals(source, words):
    assert words in refusal(source, x="either", y="text")


def test_arrays_need_no_frame_library():
    code = (
        "import sys, numpy; from hushfit.tables import open_table;"
        "open_table({'x': numpy.ones(3), 'y': [1, 2, 3]}).read({'x': 'either', 'y': 'text'});"
        "assert not {'polars', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
