"""A finished result gets out, whatever else fails: the disk, the output or the user's patience."""

import errno
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command import hushfit_command
from deployment.stage import finish

import hushfit
from hushfit.actors import owner_only
from hushfit.fitting.result import FitResult
from hushfit.protocols.disclosure.memory import Memory
from hushfit.render import html
from hushfit.sim.recording import format, replay

REHEARSE = ["rehearse", "study.toml", "--party", "alice=alice.csv", "--party", "bob=bob.csv"]


@pytest.fixture(autouse=True)
def study(stage):
    stage.score(rows=20)


def small_disk(monkeypatch, room):
    """Recordings share `room` bytes."""

    class File(io.FileIO):
        def write(self, data):
            free = room - sum(file.stat().st_size for file in Path(self.name).parent.iterdir())
            if free <= 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:free])

    create = owner_only.create
    monkeypatch.setattr(
        owner_only,
        "create",
        lambda path, **how: File(path, "x") if path.suffix == ".view" else create(path, **how),
    )


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_disk_that_fills_at_any_point_leaves_the_result_and_a_readable_recording(monkeypatch):
    expected = hushfit_command(*REHEARSE, "--json", "--record", "whole").json[0]["edges"]
    size = sum(file.stat().st_size for file in Path("whole").iterdir())
    monkeypatch.setattr(format, "MARK_BYTES", 1000)
    errors = set()
    for room in 2000, size // 10, size // 3, 2 * size // 3, size - 2000:
        with monkeypatch.context() as patch:
            small_disk(patch, room)
            outcome = hushfit_command(*REHEARSE, "--json", "--record", room)
        assert (outcome.status, outcome.json[0]["edges"]) == (2, expected)
        assert f"the recording was cut short in {room}: No space left" in outcome.err
        errors |= {view["error"] for view in hushfit.inspect(str(room)).to_dict()["views"].values()}
    assert errors == {"OSError", None}  # late failures leave the real views whole


def test_a_disk_that_is_full_already_is_refused_before_the_run(monkeypatch):
    small_disk(monkeypatch, 0)
    status, out, err = hushfit_command(*REHEARSE, "--record", "views")
    assert (status, out) == (2, "") and "cannot record to views: No space left" in err
    assert not list(Path("views").iterdir())


def test_one_partys_full_disk_stops_nobody(stage, monkeypatch):
    small_disk(monkeypatch, 20_000)
    with pytest.warns(hushfit.Mishap, match="cut short"):
        scores = stage.together(bob={"record": "views"})
    assert scores["alice"].edges == scores["bob"].edges


def test_a_ledger_that_cannot_note_the_end_of_a_run(stage, monkeypatch):
    def fail(*_):
        raise hushfit.BadInput("database or disk is full")

    stage.addresses.clear()
    Path("study.toml").unlink()
    stage.sites()
    monkeypatch.setattr(Memory, "end", fail)
    with pytest.warns(hushfit.Mishap, match="count this run as stopped"):
        assert [result.n for result in stage.together().values()] == [240] * 3


def test_ctrl_c_while_the_recording_closes(stage, monkeypatch):
    monkeypatch.setattr(replay, "simulate", interrupt)
    alice = stage.start(stage.arguments("alice", "--json"))
    for folder, command in ("real", stage.arguments("bob")), ("rehearsed", REHEARSE):
        outcome = hushfit_command(*command, "--json", "--record", folder)
        assert (outcome.status, outcome.json[0]["n"]) == (130, 20)
        assert "is not all simulated" in outcome.err
        assert hushfit.inspect(folder, "bob").to_dict()["views"]["bob"]["error"] is None
    assert finish(alice).json[0]["edges"] == outcome.json[0]["edges"]


def test_ctrl_c_while_the_report_is_drawn(stage, monkeypatch):
    monkeypatch.setattr(html, "page", interrupt)
    with pytest.warns(hushfit.Mishap, match="no report was written: interrupted"):
        assert hushfit.rehearse("study.toml", stage.files(), report="out.html").n == 20
    outcome = hushfit_command(*REHEARSE, "--json", "--report", "out.html")
    assert (outcome.status, outcome.json[0]["n"]) == (130, 20)


def test_ctrl_c_while_predicting(stage, monkeypatch):
    stage.addresses.clear()
    Path("study.toml").unlink()
    stage.sites()
    monkeypatch.setattr(FitResult, "predict", interrupt)
    parties = [f"--party={name}={file}" for name, file in stage.files().items()]
    status, out, _ = hushfit_command("rehearse", "study.toml", *parties, "--predict", "west.csv")
    assert status == 130 and "y ~ x + group" in out


def test_running_out_of_memory_is_said_plainly(monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr("hushfit.simulation.run", fail)
    status, _, err = hushfit_command(*REHEARSE)
    assert status == 2 and "this machine ran out of memory" in err


def with_output(stdout, *arguments, limit="resource.RLIM_INFINITY"):
    """A real process, since Python flushes standard output once more as it exits."""
    code = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}));"
        "from hushfit.cli import main; main()"
    )
    command = [sys.executable, "-B", "-c", code, *arguments]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    return done


@pytest.mark.skipif(os.name != "posix", reason="limits on a file's size")
def test_a_full_standard_output_gives_the_result_on_standard_error():
    with Path("out.txt").open("w") as full:
        done = with_output(full, *REHEARSE, "--json", limit=10)
        *_, result, complaint = done.stderr.splitlines()
        assert (done.returncode, json.loads(result)["n"]) == (2, 20)
        assert "cannot write to standard output" in complaint
        done = with_output(full, "--help", limit=10)
        assert done.returncode == 2 and "cannot write the output" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="limits on a file's size")
def test_a_closed_pipe_does_not_pass_for_a_leak():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        done = with_output(closed, "keygen", "carol")
    assert (done.returncode, done.stderr) == (141, "")
