import dataclasses
import io
import os
import stat
import tracemalloc
from typing import NamedTuple

import msgspec
import numpy as np
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from recording import toys
from recording.toys import INPUTS, SECRET, record

import hushfit
from hushfit.actors import functionality
from hushfit.sim import run
from hushfit.sim.recording import format, record_to
from hushfit.sim.recording.snapshots import GLIMPSE, WHOLE, snapshot
from hushfit.sim.recording.values import value_of


def kept(value, allowance=WHOLE):
    return {f.name: value_of(f, f.data) for f in snapshot({"x": value}, allowance)}


def test_a_recording_holds_each_view_byte_for_byte(toy):
    folder, done = toy
    for name, view in done.views.items():
        [recording] = hushfit.inspect(folder, name).recordings.values()
        assert recording.tape_key == view.tape_key
        assert list(recording.real.calls) == list(view.calls)
        assert [
            (event.sender, event.path, event.kind, event.round, content.payload())
            for event, content in recording.real.messages
        ] == [(p.sender, *dataclasses.astuple(p.frame)) for p in view.passages]


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_files_are_private_from_the_start(tmp_path):
    old = os.umask(0)
    try:
        with record_to(tmp_path / "new", ["alice", "bob"]):
            modes = {p.name: stat.S_IMODE(p.stat().st_mode) for p in tmp_path.rglob("*")}
    finally:
        os.umask(old)
    assert modes == {"new": 0o700, "alice.view": 0o600, "bob.view": 0o600}


def test_nothing_is_overwritten_or_left_behind(tmp_path):
    (tmp_path / "bob.view").write_text("precious")
    with pytest.raises(hushfit.BadInput, match="never overwritten"):
        record(tmp_path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("bob.view", "precious")]
    with pytest.raises(hushfit.BadInput, match="a folder is needed"):
        record(tmp_path / "bob.view")


def test_a_name_cannot_leave_the_folder(tmp_path):
    record(tmp_path / "in", toys.total, {"../up": INPUTS["alice"], "Zoë": INPUTS["bob"]})
    assert [p.name for p in tmp_path.iterdir()] == ["in"]
    assert list(hushfit.inspect(tmp_path / "in", "../up").recordings) == ["../up"]


def test_one_party_can_record_alone_and_finish_inside_trio(tmp_path):
    async def deployed():
        with record_to(tmp_path, ["bob"]) as recorder:
            await trio.to_thread.run_sync(lambda: run(toys.total, INPUTS, observers=[recorder]))

    trio.run(deployed)
    assert [p.name for p in tmp_path.iterdir()] == ["bob.view"]
    assert hushfit.inspect(tmp_path).compare().alike


def test_a_refused_run_is_readable_and_simulated_up_to_the_refusal(tmp_path):
    async def program(me, own):
        await toys.total.play(me, own)
        await toys.clumsy.play(me, "refuse")

    with pytest.raises(hushfit.Refusal):
        record(tmp_path, program)
    seen = hushfit.inspect(tmp_path, "alice")
    assert "stopped early with Refusal: too few rows" in seen.summary()
    assert [call.path for call in seen.calls() if not call.finished] == ["clumsy"]
    verdicts = [pair.verdict for pair in seen.compare("alice").pairs]
    assert verdicts.count("alike") >= 3
    assert not seen.compare("alice").differences


def test_one_partys_error_is_not_copied_into_anothers_view(tmp_path):
    with pytest.raises(hushfit.BadInput):
        record(tmp_path, toys.clumsy, {"alice": "fail", "bob": None})
    assert "stopped early with BadInput" in hushfit.inspect(tmp_path, "bob").summary()
    assert str(SECRET).encode() not in (tmp_path / "bob.view").read_bytes()


def test_an_interrupted_write_leaves_a_whole_file():
    class Interrupted(io.BytesIO):
        def write(self, data):
            if data == b"payload":
                raise KeyboardInterrupt
            return super().write(data)

    writer = format.Writer(file := Interrupted(), header := format.Header("bob", "", ""))
    with pytest.raises(KeyboardInterrupt):
        writer.write(format.Began(b"key"), payload=b"payload")
    writer.write(format.Ended("KeyboardInterrupt"))
    writer.finish()
    events = [event for event, _ in format.records(file)]
    assert events == [header, format.Ended("KeyboardInterrupt")]


def test_a_broken_simulator_does_not_cost_the_result(tmp_path):
    done = record(tmp_path, toys.clumsy, {"alice": "hello", "bob": None})
    assert done.outputs == {"alice": None, "bob": None}
    comparison = hushfit.inspect(tmp_path).compare("alice")
    assert not comparison.alike
    assert "clumsy has no simulator for alice" in comparison.verdict()


def test_the_simulation_can_be_left_out(tmp_path):
    record(tmp_path, simulate=False)
    comparison = hushfit.inspect(tmp_path).compare("bob")
    assert {pair.verdict for pair in comparison.pairs} == {"not simulated"}
    assert not comparison.alike


def test_memory_does_not_grow_with_the_traffic(tmp_path):
    @functionality
    def flood(a, b):
        return None, None

    @flood.both
    async def pour(me, _):
        for _ in range(60):
            await toys.total.play(me, np.zeros(1 << 14, np.uint64), 1)

    @flood.simulator
    async def fake_pour(sim, _, output):
        for _ in range(60):
            await sim.answer(toys.total, np.zeros(1 << 14, np.uint64))

    hushfit.inspect  # noqa: B018  (imports are not what is measured)
    tracemalloc.start()
    try:
        with record_to(tmp_path, ["alice"]) as recorder:
            traffic = run(flood, {"alice": 0, "bob": 0}, observers=[recorder]).cost.bytes
        assert hushfit.inspect(tmp_path).to_dict(secrets=True)["views"]["alice"]["alike"]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < traffic / 4 < (tmp_path / "alice.view").stat().st_size


numbers = arrays.arrays(
    st.sampled_from(["?", "u1", "<i2", ">u4", "<u8", "<f4", "<f8"]),
    arrays.array_shapes(min_side=0, max_side=4),
)


scalars = st.tuples(
    st.integers(-(2**9000), 2**9000), st.text(), st.binary(), st.floats(allow_nan=False)
)


@given(numbers, scalars)
def test_values_come_back_as_they_were(array, plain):
    first, *rest = kept([array.T, *plain, None, True]).values()
    np.testing.assert_array_equal(first.data, array.T, strict=True)
    assert [(type(v.data), v.data) for v in rest] == [(type(x), x) for x in (*plain, None, True)]


def test_structure_is_followed_and_anything_else_is_only_named():
    class Pair(NamedTuple):
        left: object
        right: object

    class Settings(msgspec.Struct):
        table: object

    @dataclasses.dataclass
    class Box:
        items: object

    stream, loop = iter([1, 2]), []
    loop.append(loop)
    values = kept(Pair(Box({"big": np.array([2**200], object)}), Settings((stream, loop, []))))
    assert {name: value.data for name, value in values.items()} == {
        "x.left.items[big][0]": 2**200,
        "x.right.table[0]": "list_iterator",
        "x.right.table[1][0]": "list",
        "x.right.table[2]": "empty list",
    }
    assert list(stream) == [1, 2]


def test_a_glimpse_says_that_it_is_one():
    [start] = kept(np.arange(1000).reshape(10, 100), GLIMPSE).values()
    assert (start.whole, start.shape, start.data.tolist()) == (False, (10, 100), list(range(32)))
    assert list(kept(list(range(1000)), GLIMPSE))[-2:] == ["x[47]", "x…"]
