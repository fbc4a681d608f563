import bz2
import gzip
import lzma

import pandas as pd
import pyreadstat
import pytest
from tables.plain import as_list, read, refusal

from hushfit.tables import batches, open_table, packages

DATA = {"town": ["Bern", None, "NA", "Chur"], "x": [1.5, -2.25, None, 4.0]}
WRITERS = {
    "stata": pyreadstat.write_dta,
    "old stata": lambda frame, path: frame.fillna({"town": ""}).to_stata(path, version=114),
    "spss": pyreadstat.write_sav,
    "compressed spss": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "sas": pyreadstat.write_xport,
}


@pytest.mark.parametrize("rows", [2, 3, 100])
@pytest.mark.parametrize("package", WRITERS)
def test_a_package_file_is_known_by_its_content(tmp_path, monkeypatch, package, rows):
    monkeypatch.setattr(packages, "PACKAGE_ROWS", rows)
    WRITERS[package](pd.DataFrame(DATA), path := tmp_path / "table")
    assert read(path, x="either", town="either") == DATA
    path.write_bytes(path.read_bytes()[:150])
    assert "cannot be read" in refusal(path, x="number")


@pytest.fixture(params=[pyreadstat.write_dta, pyreadstat.write_sav])
def labelled(request, tmp_path):
    def save(codes, labels):
        path = tmp_path / "table"
        request.param(pd.DataFrame({"g": codes}), path, variable_value_labels={"g": labels})
        return path

    return save


def test_value_labels_are_levels_in_the_order_of_their_codes(labelled, monkeypatch):
    monkeypatch.setattr(batches, "KEEP_BYTES", 0)
    path = labelled([10, 2, None], {10: "case", 2: "control"})
    [column] = open_table(path).select({"g": "either"}).map(lambda batch: batch["g"])
    assert (column.declared, column.levels) == (True, ("control", "case"))
    assert as_list(column) == ["case", "control", None]
    assert read(path, g="number") == {"g": [10, 2, None]}
    assert read(path, g="id") == {"g": ["10", "2", None]}


def test_a_scale_with_labelled_ends_is_numbers(labelled):
    assert read(labelled([1, 3, 5], {1: "poor", 5: "good"}), g="either") == {"g": [1, 3, 5]}


@pytest.mark.parametrize("missing", ["refused", 99])
def test_a_code_for_no_answer_is_never_fitted_as_a_number(labelled, missing):
    path = labelled([30, 99, 40], {99: "Refused"})
    assert "--missing 'Refused'" in refusal(path, g="either")
    assert as_list(open_table(path, missing=missing).read({"g": "either"})["g"]) == [30, None, 40]


def test_an_id_in_single_precision_may_have_lost_digits(tmp_path):
    pd.DataFrame({"id": [1, 20_000_001]}, dtype="float32").to_stata(path := tmp_path / "table")
    assert "lost digits" in refusal(path, id="id")


def test_codes_that_spss_declares_missing_are_missing(tmp_path):
    path = tmp_path / "table"
    pyreadstat.write_sav(pd.DataFrame({"x": [1, 99, 3]}), path, missing_ranges={"x": [99]})
    assert read(path, x="either") == {"x": [1, None, 3]}


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_compressed_text_is_read_as_it_is(tmp_path, packer):
    packed = packer.compress("town;x\nGenève;1,5\n".encode("cp1252"))
    (path := tmp_path / "table").write_bytes(packed)
    assert read(path, town="either", x="either") == {"town": ["Genève"], "x": [1.5]}
    path.write_bytes(packed[:-12])
    assert "cut short" in refusal(path, x="number")
    path.write_bytes(packer.compress(b"<stata_dta>"))
    assert "Unpack it" in refusal(path, x="number")
