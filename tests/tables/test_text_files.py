import csv
import io
import math
import tempfile

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tables.plain import as_list, read, refusal

from hushfit.actors.errors import BadInput
from hushfit.tables import batches, delimited, open_table

TOWNS = {"town": ["Zürich", "St. Gallen", None, "Genève"], "x": [1.5, None, -2000.25, 4.0]}
CLEAN = "town,x\nZürich,1.5\nSt. Gallen,\n,-2000.25\nGenève,4\n"
GERMAN = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
R_CSV = '"","town","x"\n"1","Zürich",1.5\n"2","St. Gallen",NA\n"3",NA,-2000.25\n"4","Genève",4\n'
R_TABLE = R_CSV[3:].replace(",", " ")


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "table [1].csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


SAVED = {
    "clean": CLEAN,
    "no last newline": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "pipes": CLEAN.replace(",", "|"),
    "padded quotes": R_CSV.replace(",", " , "),
    "padded": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("x,", "x"),
    "trailing separator in the header": CLEAN.replace("x", "x,"),
    "title": "Survey 2026\n\n" + CLEAN,
    "padded title": "Survey 2026,\n,\n" + CLEAN,
    "title with a comma": "Survey, 2026\n" + CLEAN,
    "title like a header": "Survey, spring\n" + CLEAN,
    "titles with commas": "Survey, spring\nBy Alice, Bob\n" + GERMAN,
    "preamble": "Year,2026\nAuthor,Alice\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\nSt", "\n\n,\n  \nSt") + "\n\n,\n",
    "blank rows as separators": CLEAN.replace("\nSt", '\n,\n"",""\nSt'),
    "Excel UTF-8": ("\ufeff" + GERMAN).encode(),
    "Excel Windows-1252": GERMAN.encode("cp1252"),
    "Excel Unicode text": GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "sep line": "sep=;\n" + GERMAN,
    "thousands": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "German thousands": GERMAN.replace("2000", "2.000"),
    "French thousands": GERMAN.replace("2000", "2\u202f000"),
    "Swiss thousands": CLEAN.replace("-2000", "−2’000"),
    "write.csv": R_CSV,
    "write.csv2": R_CSV.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "write.table": R_TABLE,
    "write.table with decimal commas": R_TABLE.replace(".5", ",5").replace(".25", ",25"),
    "write.table with tabs": R_CSV[3:].replace(",", "\t"),
    "write.table with commas": R_CSV[3:],
    "write.table without quotes": R_CSV[3:].replace(",", "\t").replace('"', ""),
    "pandas": pd.DataFrame(TOWNS).to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_saved_form_reads_alike(save, form):
    assert read(save(SAVED[form]), town="either", x="either") == TOWNS


@pytest.mark.parametrize("word", ["é", "Größe", "ÅÄÖ", "café €5", "“naïve”", "ñ", "Œuvre", "µg"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_short_files_are_not_garbled(save, word, encoding):
    assert read(save(f"a,b\n{word},1\n".encode(encoding)), a="text") == {"a": [word]}


def test_an_encoding_can_be_named(save):
    path = save("a,b\nŁódź,1\n".encode("cp1250"))
    assert open_table(path, encoding="cp1250").read({"a": "text"})["a"].levels == ("Łódź",)
    for encoding in ("utf-8", "nonsense"):
        with pytest.raises(BadInput, match=encoding):
            open_table(path, encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("sample", range(200, 208, 2))
def test_the_encoding_sample_may_end_inside_a_character(save, monkeypatch, encoding, sample):
    monkeypatch.setattr(delimited, "ENCODING_SAMPLE", sample)
    path = save(("a,b\n" + "€😀é,1\n" * 50).encode(encoding))
    assert read(path, a="text") == {"a": ["€😀é"] * 50}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n\n3\n\n", [1, None, 3]),
        ("x\n\n2\n3\n", [None, 2, 3]),
        ('x\n1\n""\n3\n""\n', [1, None, 3, None]),
        ('"x"\n1\nNA\n3\nNA\n', [1, None, 3, None]),
        ("x\r\r\n1\r\r\n2\r\r\n3\r\r\n", [1, 2, 3]),
        ("x\n1\n\n2\n\n3\n", [1, None, 2, None, 3]),
        ("x\n1,5\n2,25\n3,5\n", [1.5, 2.25, 3.5]),
        ("Tests, 2026\n\nx\n1,5\n2\n", [1.5, 2]),
        ("Engine tests\nx\n1.500\n2.250\n", [1.5, 2.25]),
        ("x\n1 500\n2 250\n", [1500, 2250]),
        ('"x"\n"1",5\n"2",6\n', [5, 6]),
        (",x\n0,5\n1,\n2,6\n", [5, None, 6]),
        ("x\n", []),
    ],
)
def test_one_column_keeps_its_rows_in_place(save, content, expected):
    assert read(save(content), x="number") == {"x": expected}


@pytest.mark.parametrize("name", ["id", "patient id"])
def test_one_column_may_hold_spaces(save, name):
    ids = ["AB 12", "CD 34", "EF 56"]
    assert read(save("\n".join([name, *ids])), **{name: "text"}) == {name: ids}


def test_a_blank_row_kept_as_missing_is_noted(save):
    table = open_table(save("x\n1\n\n3\n"))
    table.read({"x": "number"})
    assert "line 3" in table.note


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n1.234,1\n", [1.234]),
        ("x;y\n1.234;0,5\n", [1234]),
        ("x;y\n1,234;0,5\n", [1.234]),
        ("x;y\n1.234;0.5\n", [1.234]),
        ('x,y\n"1,234",0.5\n', [1234]),
        ("x;y\n1.234;1\n1.234.567;1\n", [1234, 1234567]),
        ('x,y\n"12,34,567.5",1\n', [1234567.5]),
        ("x,y\nTRUE,1\nFalse,1\nNaN,1\n", [1, 0, None]),
    ],
)
def test_other_numbers_settle_a_doubtful_mark(save, content, expected):
    assert read(save(content), x="number") == {"x": expected}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x;y\n1.234;1\n", ["1.234", "line 2", "ambiguous"]),
        ("x\n1,234\n5,678\n", ["1,234", "ambiguous"]),
        ("x\n1.234\n987\n12.500\n", ["1.234", "ambiguous"]),
        ('x,y\n"1,234",1\n', ["1,234", "ambiguous"]),
        ("x;y\n1.5;1\n2.5;1\n2,5;1\n", ["2,5", "line 4", "decimal mark"]),
        ("x,y\n1,1\n\n2,1\nfast,1\n", ["'x'", "line 5", "fast", "C("]),
        ("x,y\n1,1\n2,1\n" + "n/a,1\n" * 9, ["n/a", "line 4"]),
        ('y,x\n"a\nb",1\nc,2\nd,-Inf\n', ["line 5", "-Inf", "infinite"]),
        ("x,y\n1,1\n1e999,1\n", ["1e999", "infinite"]),
        ("x,y\n1,1\n2,2\n3\n4,4\n", ["line 4", "fields"]),
        ("x,y\n1,1\n2,2\n3,5,3\n4,4\n", ["line 4", "3 fields"]),
        ("x,y\n1,5,2\n7,5,3\n9,5,3\n", ["line 2", "3 fields"]),
        ('x,y\n1,1\n2,"open\n3,3\n', ["line 3", "quote"]),
        ("y,x\na,1\nb,2\nTotal,3\n,\n", ["line 4", "totals"]),
        ("x,y\n$1.50,1\n$2.50,2\n", ["$1.50", "unit"]),
        ("x;y\n1,5 %;1\n2 %;2\n", ["1,5 %", "unit"]),
        ("x,x\n1,2\n", ["duplicate"]),
        ("xx,y\n1,2\n", ["Did you mean 'xx'"]),
        ("a,b\nx,2\n", ["no column 'x'", "'a', 'b'"]),
        ("", ["empty"]),
        ("\n \n", ["empty"]),
        (b"\xd0\xcf\x11\xe0", ["xls"]),
        (b"\x89PNG\0\0", ["not delimited text"]),
        (b"PK\x03\x04 cut short", ["xlsx"]),
        (b"PAR1\0 cut short", ["cannot be read"]),
        pytest.param("x" * 2**22, ["limit"], id="long line"),
    ],
)
def test_a_refusal_names_its_cause(save, content, words):
    message = refusal(save(content), x="either")
    assert all(word in message for word in words), message


def test_paths_that_hold_no_table(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.csv", x="number")
    assert "folder" in refusal(tmp_path, x="number")
    assert "cannot be read" in refusal(tmp_path / ("x" * 5000), x="number")


def test_messages_are_short_and_harmless(save):
    with pytest.raises(BadInput, match=r"^bob .*\\x1b") as caught:
        open_table(save("x,y\n\x1b[2J\u202e" + "a" * 9000 + ",1\n"), label="bob").read(
            {"x": "number"}
        )
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 400


def test_text_stays_as_written(save):
    path = save('id,note,ok\n007,5" pipe,True\n 7 ,"a, ""b""",False\n7.0,#1,NA\n')
    assert read(path, id="id", note="either", ok="either") == {
        "id": ["007", "7", "7.0"],
        "note": ['5" pipe', 'a, "b"', "#1"],
        "ok": ["TRUE", "FALSE", None],
    }


def test_a_file_must_not_change_while_in_use(save):
    table = open_table(save(CLEAN))
    save(CLEAN + "Bern,1\n")
    with pytest.raises(BadInput, match="changed"):
        table.select({"x": "number"})


def test_a_large_file_is_parsed_once_and_leaves_nothing_readable(save, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "KEEP_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: (tmp_path / "spill").open("w+b"))
    rows = open_table(save(CLEAN)).select({"town": "text"})
    save("")
    assert list(rows.map(lambda batch: as_list(batch["town"]))) == [TOWNS["town"]]
    assert b"Gallen" not in (tmp_path / "spill").read_bytes()


def test_a_large_file_is_read_again_if_nothing_can_be_written(save, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "KEEP_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    rows = open_table(save(CLEAN)).select({"x": "number"})
    assert list(rows.map(lambda batch: as_list(batch["x"]))) == [TOWNS["x"]]


numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
words = st.text('ab é,;\t|"\n\\1.', max_size=6).map(lambda text: f"w{text}w")


@given(
    rows=st.lists(st.tuples(words, numbers, numbers), max_size=30),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Results\r\n", "Results, 2026\r\n\r\n"]),
    block=st.sampled_from([1, 50, 2**20]),
)
def test_round_trip(save, rows, separator, mark, quoting, encoding, title, block):
    rows = [("first", 0.5, 0.25), *rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["w", "x", "y"])
    for word, *values in rows:
        writer.writerow([word, *("" if v is None else repr(v).replace(".", mark) for v in values)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        found = read(
            save((title + text.getvalue()).encode(encoding)), w="text", x="either", y="number"
        )
    assert list(zip(*found.values(), strict=True)) == rows


@given(st.from_regex(r"-?[0-9]{1,30}\.[0-9]{4,40}(e-?[0-9]{1,2})?", fullmatch=True))
@example("9007199254740993.00000000000000000001")
@example("2.2250738585072011e-308")
def test_numbers_are_correctly_rounded(save, numeral):
    assert read(save(f"x\n{numeral}\n"), x="number") == {"x": [float(numeral)]}


PIECES = [*'xy12.,;\t| "\n\n\n\r\\é\0\ufeff-^]', "x,y\n", "NA", "sep=", "inf", "1,234", "PAR1"]


@given(
    st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
    st.sampled_from(["", "x\n", "x,y\n", "x;y\n1;2\n"]),
    st.sampled_from(["number", "text", "either"]),
)
def test_any_bytes_are_read_or_refused(save, content, header, kind):
    content = header.encode() + (content if isinstance(content, bytes) else content.encode())
    try:
        values = read(save(content), x=kind)["x"]
    except BadInput as error:
        assert str(error).isprintable()
    else:
        assert not any(isinstance(value, float) and math.isinf(value) for value in values)


@given(st.lists(st.lists(st.sampled_from(["", "a", '"', '""', '"a"', ",", " ", "1"]), max_size=5)))
def test_the_fast_path_agrees_with_the_careful_one(save, lines):
    path = save("sep=,\nx,y\n" + "1,2\n" * 250 + "".join("".join(line) + "\n" for line in lines))

    def outcome():
        try:
            return read(path, x="text", y="text")
        except BadInput as error:
            return str(error)

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_read_regular", lambda *_: None)
        assert outcome() == fast
