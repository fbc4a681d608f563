"""Watching protocol code as it runs: the values it computes, and the branches it takes."""

import dis
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType
from typing import Any

from hushfit.sim.audit.source import is_library_code, is_protocol_code
from hushfit.sim.network import current_party

MOST_CALLS = 24  # of one function that are followed
MOST_REPEATS = 24  # of one line in one call
MOST_LINES = 400  # of one call


class Endless(Exception):
    """Code ran far longer than it should, as it may on an input that it was not written for."""


@contextmanager
def _tracing(tracer: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(before)


class _Call:
    """One call of a function, whose variables are named by where and when they were assigned."""

    def __init__(self, code: CodeType, calls: Counter[str], party: str = "") -> None:
        anonymous = code.co_name.startswith("<")
        name = party + (code.co_qualname.replace("<locals>.", "") if anonymous else code.co_name)
        calls[name] += 1
        self.followed = calls[name] <= MOST_CALLS
        self.name = name + _ordinal(calls[name])
        self.stored = _stored_by_line(code)
        self._repeats = Counter[int]()
        self._last_line = 0

    def assigned(self, frame: FrameType, event: str) -> dict[str, str]:
        """The variables that the line just ended has set, by their names in a finding."""
        line, self._last_line = self._last_line, frame.f_lineno * (event == "line")
        if line not in self.stored or not (repeat := self.again(line)):
            return {}
        frame.f_trace_lines = self._repeats.total() < MOST_LINES
        where = f"{self.name}, line {line}{_ordinal(repeat)}"
        return {f"{variable}<{where}>": variable for variable in self.stored[line]}

    def again(self, line: int) -> int:
        """How often it has been at this line now, or 0 if that is too often."""
        self._repeats[line] += 1
        return self._repeats[line] * (self._repeats[line] <= MOST_REPEATS)


def _ordinal(count: int) -> str:
    return f"#{count}" * (count > 1)


@contextmanager
def computed_values(note: Callable[[str, Any], bool]) -> Iterator[None]:
    """Tell `note` of each value assigned or returned, by name, until it answers False.

    hushfit's own functions give only their last values, since they are many and long.
    """
    calls = Counter[str]()
    wanted = True

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if frame.f_trace or not (wanted and is_protocol_code(code.co_filename)):
            return frame.f_trace  # a generator goes on under its first name
        call = _Call(code, calls)
        frame.f_trace_lines = not is_library_code(code.co_filename)

        def on_step(frame: FrameType, event: str, result: Any) -> Any:
            nonlocal wanted
            variables = call.assigned(frame, event)
            found = {}
            if event == "return" and code.co_flags & CO_GENERATOR:
                found = {f"{call.name}()[{n - 1}]": result} if (n := call.again(0)) else {}
            elif event == "return":
                last = (name for names in call.stored.values() for name in names)
                variables |= {f"{name}<{call.name}>": name for name in last}
                found = {f"{call.name}()": result}
            values = frame.f_locals if variables else {}
            found |= {name: values.get(variable) for name, variable in variables.items()}
            for name, value in found.items():
                wanted = wanted and (value is None or note(name, value))
            return on_step

        return on_step if call.followed else None

    with _tracing(on_call):
        yield


@contextmanager
def assignments(parties: Collection[str], visit: Callable[[str, Any], Any]) -> Iterator[None]:
    """In a run, what these parties assign in a user's code becomes what `visit` gives."""
    calls = Counter[str]()

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        file = frame.f_code.co_filename
        if frame.f_trace or is_library_code(file) or not is_protocol_code(file):
            return frame.f_trace
        if (party := current_party.get("")) not in parties:
            return None
        call = _Call(frame.f_code, calls, f"{party}'s ")

        def on_step(frame: FrameType, event: str, _: Any) -> Any:
            if event != "return" or not frame.f_code.co_flags & (CO_COROUTINE | CO_GENERATOR):
                variables = call.assigned(frame, event)
                values = frame.f_locals if variables else {}
                for name, variable in variables.items():
                    if variable in values:
                        values[variable] = visit(name, values[variable])
            return on_step

        return on_step if call.followed else None

    with _tracing(on_call):
        yield


@cache
def _stored_by_line(code: CodeType) -> dict[int, list[str]]:
    stored: dict[int, list[str]] = {}
    for each in dis.get_instructions(code):
        if each.opname.startswith(("STORE_FAST", "STORE_DEREF")) and each.positions:
            names = each.argval if isinstance(each.argval, tuple) else [each.argval]
            stored.setdefault(each.positions.lineno or 0, []).extend(names)
    stored.pop(0, None)
    return stored


@cache
def _waits(code: CodeType) -> frozenset[int]:
    """Whether a party has to wait is the scheduler's chance, and no branch of the protocol."""
    waiting = "SEND", "YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT"
    return frozenset(each.offset for each in dis.get_instructions(code) if each.opname in waiting)


class Coverage:
    """The instructions of protocol code that have run. hushfit's own count by the line."""

    def __init__(self) -> None:
        self.reached: set[tuple[CodeType, int]] = set()
        self.steps = 0

    @contextmanager
    def measured(self, most_steps: float) -> Iterator[None]:
        self.steps = 0

        def on_call(frame: FrameType, event: str, _: Any) -> Any:
            if not is_protocol_code(frame.f_code.co_filename):
                return None
            frame.f_trace_opcodes = not is_library_code(frame.f_code.co_filename)
            waits = _waits(frame.f_code)

            def on_step(frame: FrameType, event: str, _: Any) -> Any:
                if frame.f_lasti not in waits:
                    self.steps += 1
                    if self.steps > most_steps:
                        raise Endless
                    self.reached.add((frame.f_code, frame.f_lasti))
                return on_step

            return on_step

        with _tracing(on_call):
            yield
