import pandas as pd
import polars as pl
import pytest
from tables.plain import as_list, read, refusal

from hushfit.tables import batches, open_table


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["MALE", "Male", " Male", "male"], ["Male"] * 4),
        (["New  York", "new\u00a0york", "New York", "New York"], ["New York"] * 4),
        (["ｍａｌｅ", "male.", "male\u200b", "male"], ["male"] * 4),
        (["18–39", "18-39", "18-39"], ["18-39"] * 3),
        (["m", "M", "M", "f"], ["M", "M", "M", "f"]),
        (["true", "False", "TRUE", "0", "WAHR"], ["TRUE", "FALSE", "TRUE", "FALSE", "TRUE"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["A", "B", "AB", "I", "II"], ["A", "B", "AB", "I", "II"]),
    ],
)
def test_a_level_takes_its_commonest_spelling(typed, meant):
    assert read({"g": typed}, g="either") == read({"g": typed}, g="text") == {"g": meant}


def test_later_batches_keep_the_first_ones_spelling(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    assert read({"g": ["Yes", "Yes", "yes", "no"]}, g="either") == {"g": ["Yes"] * 3 + ["no"]}


def test_ids_stay_as_written():
    assert read({"id": ["aB", "Ab", "true"]}, id="id") == {"id": ["aB", "Ab", "true"]}


@pytest.mark.parametrize(
    ("typed", "words"),
    [(["male", "female", "M"], "'M' may mean 'male'"), (["A", "A", "a"], "one level or two")],
)
def test_spellings_that_may_be_one_level_are_refused(typed, words):
    assert words in refusal({"g": typed}, g="either")


ILL = pd.DataFrame({"ill": pd.Categorical(["case", None, "control"], ["control", "lost", "case"])})
ENUM = pl.DataFrame({"ill": ["case", None, "control"]}).cast(pl.Enum(["control", "lost", "case"]))


def saved(path, write):
    write(path)
    return path


@pytest.mark.parametrize("keep", [0, 2**20])
@pytest.mark.parametrize(
    "source",
    [
        lambda _: ILL,
        lambda _: ENUM,
        lambda _: ENUM.lazy(),
        lambda path: saved(path, ILL.to_parquet),
        lambda path: saved(path, lambda to: ILL.to_parquet(to, row_group_size=1)),
        lambda path: saved(path, ENUM.write_parquet),
    ],
)
def test_a_declared_order_is_kept(tmp_path, monkeypatch, source, keep):
    monkeypatch.setattr(batches, "KEEP_BYTES", keep)
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    table = open_table(source(tmp_path / "table"))
    whole = table.read({"ill": "either"})["ill"]
    assert as_list(whole) == ["case", None, "control"]
    for column in [whole, *table.select({"ill": "either"}).map(lambda batch: batch["ill"])]:
        assert (column.declared, column.levels) == (True, ("control", "lost", "case"))


def test_polars_categoricals_declare_no_order(tmp_path):
    frame = pl.DataFrame({"g": ["z", "a"]}).cast(pl.Categorical)
    for source in frame, saved(tmp_path / "table", frame.write_parquet):
        assert not open_table(source).read({"g": "either"})["g"].declared


def test_numbers_stored_as_categories_are_levels(tmp_path):
    path = saved(tmp_path / "table", pd.DataFrame({"g": pd.Categorical([3, 1, 2])}).to_parquet)
    assert read(path, g="either") == {"g": ["3", "1", "2"]}
    assert read(path, g="number") == {"g": [3, 1, 2]}


MEASURED = [n / 7 for n in range(40)]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (["EU", "NA", None, "", "#N/A"], ["EU", "NA", None, None, None]),
        (["1", "2", "3"], ["1", "2", "3"]),
        (["01", "02", "NA"], ["01", "02", "NA"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1.5", "NA", "2"], [1.5, None, 2]),
        (list(map(str, MEASURED)), MEASURED),
    ],
)
def test_stored_text_is_text_unless_it_is_plainly_measured(tmp_path, text, meant):
    frame = pl.DataFrame({"g": text})
    for source in frame, pd.DataFrame({"g": text}), saved(tmp_path / "t", frame.write_parquet):
        assert read(source, g="either") == {"g": meant}


def test_stored_numerals_beside_a_missing_marker_must_be_explained():
    frame = pl.DataFrame({"g": ["1", "2", "3", "NA"]})
    assert "codes or numbers" in refusal(frame, g="either")
    assert read(frame, g="number") == {"g": [1, 2, 3, None]}
