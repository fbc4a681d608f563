"""Files that are old, new, cut short, foreign or hostile."""

import io
import pickle
import re
import shutil
import subprocess
import sys
import unicodedata
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from command import hushfit_command
from hypothesis import given, settings
from hypothesis import strategies as st
from recording.toys import SECRET, record

import hushfit
from hushfit.inspection.api import Inspection
from hushfit.sim.recording import format
from hushfit.sim.recording.reader import Recording

VERSION_1 = Path(__file__).with_name("version1")  # never regenerate these files
WHOLE = (VERSION_1 / "bob.view").read_bytes()
MANY = settings(max_examples=10 * settings().max_examples)


def use_everything(data):
    seen = Inspection([Recording.from_bytes(data)])
    printed = [seen, seen.tree(fold=False), seen.messages(), seen.compare(), seen.decrypt()]
    printed += [seen.diagram(), *(seen.show(message.number) for message in seen.messages())]
    kinds = set(
        map(unicodedata.category, re.sub("[\n\u200c\u200d]", "", "".join(map(str, printed))))
    )
    assert not kinds & {"Cc", "Cf", "Zl", "Zp"}  # nothing that steers a terminal
    msgspec.json.encode(seen.to_dict(secrets=True))


def resealed(body):
    return body + format.CLOSING.pack(format.END, zlib.crc32(body))


def test_version_1_opens_whole():
    seen = hushfit.inspect(VERSION_1)
    assert [(m.path, m.type, m.sender, m.size) for m in seen.messages()] == [
        ("total/deal", "Masked", "alice", 60),
        ("total/deal#2", "Masked", "alice", 62),
        ("total", "Masked", "alice", 55),
        ("total", "Masked", "bob", 55),
        ("sealed", "Modulus", "bob", 73),
        ("sealed", "Sealed", "alice", 232),
    ]
    assert seen.compare("alice").alike
    assert seen.compare("bob").alike
    opened = {(item.what, item.path): item.values[0].data for item in seen.decrypt("bob")}
    assert opened["output", "total"].tolist() == [SECRET + 10, 22]
    assert opened["Sealed", "sealed"] == [7, -3, 2**100]
    use_everything(WHOLE)


def test_opening_and_comparing_load_no_protocol():
    script = (
        "import sys, hushfit\n"
        "assert hushfit.inspect(sys.argv[1]).compare('bob').alike\n"
        "print([m for m in sys.modules if m.startswith(('hushfit.protocols', 'recording'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, VERSION_1]).strip() == b"[]"


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is truncated"),
        (WHOLE[:5], "is truncated"),
        (WHOLE[:1000], "is truncated"),
        (WHOLE[:-1], "is truncated"),
        (b"a,b\n1,2\n", "is not a hushfit recording"),
        (pickle.dumps(print), "is not a hushfit recording"),
        (format.OPENING.pack(format.MAGIC, 2) + bytes(99), "version 2.*upgrade hushfit"),
        (WHOLE[:900] + bytes([WHOLE[900] ^ 1]) + WHOLE[901:], "checksum is wrong"),
        (resealed(WHOLE[: format.OPENING.size]), "has no header"),
        (resealed(WHOLE[: format.OPENING.size] + b"\xff" * 30), "impossible length"),
    ],
    ids=range(10),
)
def test_a_bad_file_gets_a_clear_error(tmp_path, data, complaint):
    (tmp_path / "bob.view").write_bytes(data)
    with pytest.raises(hushfit.BadInput, match=rf"bob\.view .*{complaint}"):
        hushfit.inspect(tmp_path)
    assert hushfit_command("inspect", tmp_path / "bob.view")[:2] == (2, "")


def test_a_folder_must_hold_one_run(tmp_path):
    with pytest.raises(hushfit.BadInput, match="No such file"):
        hushfit.inspect(tmp_path / "nowhere")
    with pytest.raises(hushfit.BadInput, match="holds no recording"):
        hushfit.inspect(tmp_path)
    record(tmp_path, seed="another")
    opened_before = hushfit.inspect(tmp_path)
    (tmp_path / "bob.view").write_bytes(WHOLE)
    with pytest.raises(hushfit.BadInput, match="from different runs"):
        hushfit.inspect(tmp_path)
    assert hushfit.inspect(tmp_path, "bob").compare().alike
    with pytest.raises(hushfit.BadInput, match="has changed since"):
        opened_before.decrypt("bob")
    with pytest.raises(hushfit.BadInput, match="no view of 'carol' here"):
        hushfit.inspect(VERSION_1, "carol")
    shutil.copy(tmp_path / "bob.view", tmp_path / "copy.view")
    with pytest.raises(hushfit.BadInput, match="repeat a party's view"):
        hushfit.inspect(tmp_path)


@MANY
@given(
    st.lists(st.tuples(st.integers(0, len(WHOLE)), st.binary(min_size=1, max_size=3)), max_size=3)
)
def test_fuzzed_bytes_under_a_right_checksum(edits):
    body = bytearray(WHOLE[: -format.CLOSING.size])
    for at, junk in edits:
        body[at : at + len(junk)] = junk
    with suppress(hushfit.BadInput):
        use_everything(resealed(bytes(body)))


words = st.sampled_from(["bob", "alice", "", "part", "a/b#2", "/", "\x1b[2J", "ciphertexts"])
counts = st.sampled_from([0, 1, 2, 8, 64, 2**53])
types = st.sampled_from(["int", "text", "bytes", "object", "paillier-key", "|u1", "<f8", "|O8"])
fields = st.builds(
    format.Field,
    words,
    types,
    st.lists(counts, max_size=3).map(tuple),
    st.binary(max_size=16),
    st.none() | counts,
)
events = st.one_of(
    st.builds(
        format.Entered,
        *(words, words, st.lists(words).map(tuple), counts, st.booleans(), st.booleans()),
        st.just(1.0),
    ),
    st.builds(format.Returned, words, st.just(0.0)),
    st.builds(
        format.Passed, words, words, words, st.just("bob"), counts, counts, counts, st.just(0.0)
    ),
    st.builds(format.Ended, words, words),
)


@MANY
@given(
    st.lists(st.tuples(events, st.lists(fields, max_size=2), st.binary(max_size=16)), max_size=6)
)
def test_fuzzed_records(records):
    writer = format.Writer(file := io.BytesIO(), format.Header("bob", "", ""))
    for parts in [*records, (format.Ended(),)]:
        writer.write(*parts)
    writer.finish()
    with suppress(hushfit.BadInput):
        use_everything(file.getvalue())
