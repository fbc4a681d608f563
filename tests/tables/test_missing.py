import json

import numpy as np
import pytest
from tables.plain import as_list, read, refusal

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.deployment.study import load_study
from hushfit.tables import open_table


@pytest.mark.parametrize("marker", ["#N/A", "NULL", ".", "NaN", "\\N", "<NA>", " #NULL! "])
def test_what_programs_write_is_missing_among_text_and_numbers(tmp_path, marker):
    (path := tmp_path / "t.csv").write_text(f"g,x\na,{marker}\n{marker},1.5\nb,2\n")
    assert read(path, g="either", x="either") == {"g": ["a", None, "b"], "x": [None, 1.5, 2]}


def test_a_code_matches_by_value():
    table = open_table({"x": ["-99.0", "?", "1"], "y": [-99, 2, 3]}, missing=["?", -99])
    columns = table.read({"x": "either", "y": "number"})
    assert [as_list(column) for column in columns.values()] == [[None, None, 1], [None, 2, 3]]


@pytest.mark.parametrize("missing", [[["a"]], None, ["9,9"]])
def test_other_things_are_no_spellings(missing):
    with pytest.raises(BadInput, match="missing"):
        open_table({"x": [1]}, missing=missing)


def test_a_party_adds_its_spellings_to_those_of_the_study(tmp_path):
    rng = np.random.default_rng(0)
    f, y = rng.normal(size=(2, 30)).tolist()
    f[3], y[7] = -99, "?"
    study = hushfit.study(
        tmp_path / "study.toml",
        {"a": "127.0.0.1:7001", "b": None},
        task="score",
        predicted="f",
        observed="y",
        missing=[-99],
    )
    assert json.loads(load_study(study).terms({})["missing"]) == ["-99"]
    tables = {"a": {"f": f}, "b": {"y": y}}
    assert hushfit.rehearse(study, tables, missing="?").n == 28
    assert hushfit.score("f", "y", parties=tables, missing=["?", "-99"]).n == 28
    assert hushfit.check(study, "a", tables["a"], ledger=tmp_path / "ledger").rows == 29


@pytest.mark.parametrize("word", ["n/a", "N/A", "null", "?", "-", "#DIV/0!", ".a"])
def test_a_word_that_may_mean_missing_must_be_explained(word):
    source = {"g": ["a", "b", word]}
    assert f"row 3: '{word}' may be a missing value. If it means missing, add --missing" in refusal(
        source, g="either"
    )
    assert read(source, g="text") == source
    column = open_table(source, missing=word.upper()).read({"g": "either"})["g"]
    assert as_list(column) == ["a", "b", None]


def test_words_that_are_levels_stay_levels():
    source = {"g": ["None", "unknown", "Na", "-", "+"]}
    assert read(source, g="either") == source


def test_a_code_blanks_a_level_but_no_id_or_date():
    source = {"g": ["1", "9999.0"], "id": ["1", "9999"], "day": ["1997-05-18", "9999-12-31"]}
    table = open_table(source, missing=[9999, "9999-12-31"])
    columns = table.read({"g": "text", "id": "id", "day": "either"}).values()
    assert list(map(as_list, columns)) == [["1", None], ["1", "9999"], [9999, None]]
