"""Writing views as a run goes.

The simulated view is made as soon as the run ends, while the inputs are live objects and the code
is the code that ran. So a recording can be compared for ever, whatever becomes of its protocols.
"""

import inspect
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

from hushfit.actors import owner_only
from hushfit.actors.errors import BadInput, Mishap, PeerError, Refusal
from hushfit.actors.messages import Frame
from hushfit.actors.party import Observer, Party
from hushfit.actors.protocol import Call
from hushfit.sim.recording import replay
from hushfit.sim.recording.format import (
    Began,
    Ended,
    Entered,
    Event,
    Field,
    Header,
    Passed,
    Returned,
    Writer,
    file_name,
)
from hushfit.sim.recording.snapshots import GLIMPSE, OPENING_ROWS, WHOLE, message_parts, snapshot

LONGEST_SIMULATED = 1 << 14  # bytes of a simulated message that is still kept whole
LONGEST_REASON = 2000
CUT_SHORT = "the recording was cut short"


class ViewWriter(Observer):
    """Writes one party's real view, and then its simulated one."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self.name = name
        self.unfinished: dict[str, replay.Step] = {}  # outermost calls
        self._steps: list[replay.Step] = []
        self.failure: OSError | None = None
        self._is_cut = False
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self._writer = Writer(file, Header(name, version("hushfit"), now))
        self._start = time.perf_counter()
        self._tape_key: bytes | None = None
        self._real = True
        self._scopes: dict[str, Mapping[str, Any]] = {}

    @property
    def begun(self) -> bool:
        return self._tape_key is not None

    def entered(self, me: Party, call: Call) -> None:
        self.begin(me.session.tape.key)
        self.enter(me.path, me.names, call, me.level == 1, self._now())

    def returned(self, me: Party, call: Call, output: object) -> None:
        self.leave(me.path, call, output, me.level == 1, self._now())

    def sent(self, me: Party, receiver: str, frame: Frame) -> None:
        self.begin(me.session.tape.key)
        self.message(self.name, receiver, frame, self._now())

    def received(self, me: Party, sender: str, frame: Frame) -> None:
        self.begin(me.session.tape.key)
        self.message(sender, self.name, frame, self._now())

    def begin(self, tape_key: bytes) -> None:
        if self._tape_key is None:
            self._tape_key = tape_key
            self._write(Began(tape_key))

    def enter(
        self, path: str, names: tuple[str, ...], call: Call, outermost: bool, seconds: float
    ) -> None:
        self._scopes[path] = getattr(call.body, "__globals__", {})
        if outermost and self._real:
            self.unfinished[path] = replay.Step(path, names, call, None)
        fields = snapshot(_arguments(call), WHOLE if outermost and self._real else GLIMPSE)
        event = Entered(
            path, call.protocol.name, names, call.role, outermost, _blind(call), seconds
        )
        self._write(event, fields)

    def leave(self, path: str, call: Call, output: object, outermost: bool, seconds: float) -> None:
        self._scopes.pop(path, None)
        if outermost and self._real:
            self.settle(path, output)
        # Shares and pads outweigh the traffic, and follow from the input, tape and messages.
        allowance = WHOLE if outermost or not _blind(call) else GLIMPSE
        self._write(Returned(path, seconds), snapshot({"output": output}, allowance))

    def settle(self, path: str, output: object) -> None:
        self._steps.append(replace(self.unfinished.pop(path), output=output))

    def message(self, sender: str, receiver: str, frame: Frame, seconds: float) -> None:
        fingerprint = zlib.crc32(frame.payload[:4096])
        event = Passed(
            frame.path, frame.kind, sender, receiver, frame.round, frame.size, fingerprint, seconds
        )
        parts = message_parts(frame, self._scope_of(frame.path))
        if self._real or len(frame.payload) <= LONGEST_SIMULATED:
            self._write(event, snapshot(parts, WHOLE, frame.payload), frame.payload)
        else:
            self._write(event, snapshot(parts, OPENING_ROWS))

    def end(self, error: BaseException | None, own: bool = True) -> None:
        """Close the current view. Another party's error may quote data that is not ours to see."""
        self._real, self._start = False, time.perf_counter()
        if error is None:
            self._write(Ended())
        else:
            reason = str(error) if own or isinstance(error, Refusal | PeerError) else ""
            text = reason[:LONGEST_REASON].encode(errors="replace").decode()
            self._write(Ended(type(error).__name__, text))

    def simulate(self) -> None:
        if self._tape_key is None or not self._steps:
            return
        self._start = time.perf_counter()
        try:
            replay.simulate(self.name, self._tape_key, self._steps, self)
        except BaseException as error:
            self.end(error)
            # A missing or wrong simulator is something to inspect. It must not cost the result.
            if not isinstance(error, Exception):
                raise
        else:
            self.end(None)

    def finish(self) -> None:
        self._try(self._writer.finish)
        self._cut_short()  # another party's view may have given up room since

    def _write(self, event: Event, fields: list[Field] | None = None, payload: bytes = b"") -> None:
        self._try(partial(self._writer.write, event, fields, payload))

    def _try(self, write: Callable[[], None]) -> None:
        """A full disk ends the recording, and not the run."""
        if self.failure is None:
            try:
                write()
            except OSError as error:
                self.failure = error
                self._cut_short()

    def _cut_short(self) -> None:
        if self.failure and not self._is_cut:
            with suppress(OSError):
                self._writer.cut_short(Ended("OSError", f"{CUT_SHORT}: {self.failure.strerror}"))
                self._is_cut = True

    def _now(self) -> float:
        return time.perf_counter() - self._start

    def _scope_of(self, path: str) -> Mapping[str, Any]:
        while path and path not in self._scopes:
            path = path.rpartition("/")[0]
        return self._scopes.get(path, {})


class Recorder(Observer):
    """Hands each party's events to its own writer."""

    def __init__(self, views: Sequence[ViewWriter]) -> None:
        self._views: Mapping[str, Observer] = {view.name: view for view in views}

    def entered(self, me: Party, call: Call) -> None:
        self._of(me).entered(me, call)

    def returned(self, me: Party, call: Call, output: object) -> None:
        self._of(me).returned(me, call, output)

    def sent(self, me: Party, receiver: str, frame: Frame) -> None:
        self._of(me).sent(me, receiver, frame)

    def received(self, me: Party, sender: str, frame: Frame) -> None:
        self._of(me).received(me, sender, frame)

    def _of(self, me: Party) -> Observer:
        return self._views.get(me.name) or Observer()


@contextmanager
def record_to(
    folder: str | os.PathLike[str], names: Sequence[str], *, simulate: bool = True
) -> Iterator[Observer]:
    """An observer for one run, which writes the view of each of `names` to FOLDER/NAME.view.

    Leaving the block adds each party's simulated view, which takes about as long as the run did.
    A full disk, or Ctrl-C during that simulation, gives a `Mishap` warning and no error.
    """
    place = Path(folder).expanduser()
    with ExitStack() as stack:
        views = _create(place, names, stack)
        try:
            yield Recorder(views)
        except BaseException as error:
            _close(views, error, simulate)
            raise
        try:
            _close(views, None, simulate)
        except KeyboardInterrupt as interrupt:
            Mishap.warn(f"interrupted, so the recording in {place} is not all simulated", interrupt)
    for failure in [view.failure for view in views if view.failure][:1]:
        Mishap.warn(f"{CUT_SHORT} in {place}: {failure.strerror}", failure)


def _close(views: Sequence[ViewWriter], error: BaseException | None, simulate: bool) -> None:
    for view in views:
        view.end(error, own=len(views) == 1)
    if isinstance(error, Refusal):
        # It is a declared output, so it is the output of a call that nobody came out of.
        for path in set.intersection(*(set(view.unfinished) for view in views)):
            for view in views:
                view.settle(path, Refusal(*error.args))
    for view in views:
        if simulate and isinstance(error, Refusal | None) and not any(v.failure for v in views):
            view.simulate()


def _create(folder: Path, names: Sequence[str], stack: ExitStack) -> list[ViewWriter]:
    """Every file or none. Each is new, and its owner's alone from the first moment."""
    views: list[ViewWriter] = []

    def remove_if_empty(paths: list[Path]) -> None:
        """A run that never began would only stand in the way of the next try."""
        if not any(view.begun for view in views):
            for path in paths:
                path.unlink(missing_ok=True)

    stack.callback(remove_if_empty, made := list[Path]())
    try:
        if folder.exists() and not folder.is_dir():
            raise BadInput(f"cannot record to {folder}: it is a file, and a folder is needed")
        owner_only.make_folder(folder)
        for name in names:
            file = owner_only.create(folder / file_name(name), buffering=0)
            made.append(folder / file_name(name))
            stack.callback(_close_quietly, file)
            views.append(ViewWriter(name, file))
            stack.callback(views[-1].finish)
    except FileExistsError as error:
        raise BadInput(
            f"{error.filename} is already there, and a recording is never overwritten: "
            "record to another folder, or remove it"
        ) from None
    except OSError as error:
        raise BadInput(f"cannot record to {folder}: {error.strerror}") from None
    return views


def _close_quietly(file: BinaryIO) -> None:
    with suppress(OSError):  # a reader will find the file cut short
        file.close()


def _blind(call: Call) -> bool:
    return call.protocol.side(call.role).sampler is not None


def _arguments(call: Call) -> dict[str, object]:
    """By the names that the protocol's code gives them. The first is the private input."""
    code = getattr(inspect.unwrap(call.body), "__code__", None)
    names = code.co_varnames[1 : code.co_argcount] if code else ()
    values = (call.private, *call.args)
    named = {names[i] if i < len(names) else f"argument {i}": v for i, v in enumerate(values)}
    return named | dict(call.kwargs)
