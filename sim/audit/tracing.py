"""Watching protocol code as it runs: the values it computes, and the branches it takes."""

import dis
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType
from typing import Any

from hushfit.sim.audit.source import is_library_code, is_protocol_code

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


@contextmanager
def computed_values(note: Callable[[str, Any], bool]) -> Iterator[None]:
    """Tell `note` of each value assigned or returned, by name, until it answers False.

    hushfit's own functions give only their last values, since they are many and long.
    """
    calls: Counter[str] = Counter()
    wanted = True

    def on_call(frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if frame.f_trace or not (wanted and is_protocol_code(code.co_filename)):
            return frame.f_trace  # a generator goes on under its first name
        function = (
            code.co_qualname.replace("<locals>.", "") if "<" in code.co_name else code.co_name
        )
        calls[function] += 1
        if (count := calls[function]) > MOST_CALLS:
            return None
        function += f"#{count}" * (count > 1)
        frame.f_trace_lines = not is_library_code(code.co_filename)
        stored, repeats, last_line = _stored_by_line(code), Counter[int](), 0

        def on_step(frame: FrameType, event: str, result: Any) -> Any:
            nonlocal last_line, wanted
            found, variables = {}, frame.f_locals
            if last_line in stored:
                repeats[last_line] += 1
                if (repeat := repeats[last_line]) <= MOST_REPEATS:
                    where = f"line {last_line}" + f"#{repeat}" * (repeat > 1)
                    found = {
                        f"{n}<{function}, {where}>": variables.get(n) for n in stored[last_line]
                    }
                frame.f_trace_lines = repeats.total() < MOST_LINES
            last_line = frame.f_lineno if event == "line" else last_line * (event != "return")
            if event == "return" and code.co_flags & CO_GENERATOR:
                repeats[0] += 1
                found |= (
                    {f"{function}()[{repeats[0]}]": result} if repeats[0] <= MOST_REPEATS else {}
                )
            elif event == "return":
                assigned = (name for names in stored.values() for name in names)
                found |= {f"{name}<{function}>": variables.get(name) for name in assigned}
                if not code.co_flags & CO_COROUTINE or result is not None:
                    found[f"{function}()"] = result
            for name, value in found.items():
                wanted = wanted and (value is None or note(name, value))
            return on_step

        return on_step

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
            return on_step

        def on_step(frame: FrameType, event: str, _: Any) -> Any:
            self.steps += 1
            if self.steps > most_steps:
                raise Endless
            self.reached.add((frame.f_code, frame.f_lasti))
            return on_step

        with _tracing(on_call):
            yield
