"""What the audit reads in a protocol's code: which files are its own, and the numbers in it."""

import dataclasses
import dis
import inspect
import sysconfig
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType
from typing import Any

import hushfit.actors
import hushfit.protocols
import hushfit.sim
from hushfit.sim.audit.leaves import integers_in

MOST_FUNCTIONS = 200

_LIBRARY = str(Path(hushfit.protocols.__file__).parent)
_FOREIGN = (
    "<frozen",
    "<attrs generated",  # as trio's methods are
    *(str(Path(inspect.getfile(layer)).parent) for layer in (hushfit.actors, hushfit.sim)),
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
)


def is_library_code(filename: str) -> bool:
    return filename.startswith(_LIBRARY)


@cache
def is_protocol_code(filename: str) -> bool:
    """The user's files and hushfit's protocols, but not the runtime or other packages."""
    return is_library_code(filename) or not filename.startswith(_FOREIGN)


class Source:
    """Some functions, with all the protocol code that they name."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.constants: set[int] = set()
        self.named: set[int] = set()  # those of them that are not just part of a named object
        self.compared: set[Any] = set()  # the constants that a branch tests for
        self.names: set[str] = set()
        functions = list(_functions(roots))
        for function in functions:
            scope = scope_of(function)
            defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
            self.constants.update(integers_in(defaults))
            for code in _nested(function.__code__):
                named = [
                    scope[name] for name in (*code.co_names, *code.co_freevars) if name in scope
                ]
                self.constants.update(integers_in([*code.co_consts, *named]))
                self.named.update(integers_in([*code.co_consts, *_read(named, code)]))
                if not is_library_code(code.co_filename):
                    self.compared.update(_compared(code, scope))
                    self.names.update(code.co_names, (i.opname for i in dis.get_instructions(code)))
                if len(functions) < MOST_FUNCTIONS:
                    functions += [each for each in _functions(named) if each not in functions]

    @property
    def raises(self) -> bool:
        return "RAISE_VARARGS" in self.names


def _read(values: Iterable[Any], code: CodeType) -> Iterator[Any]:
    """Code that uses `KEY.public` does not hold the whole key."""
    for value in values:
        if dataclasses.is_dataclass(value) or hasattr(value, "__dict__"):
            attributes = getattr(value, "__dict__", {})
            yield from (attributes[name] for name in code.co_names if name in attributes)
        else:
            yield value


def _functions(values: Iterable[Any]) -> Iterator[FunctionType]:
    for value in values:
        value = value.func if isinstance(value, partial) else value
        value = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, FunctionType) and is_protocol_code(value.__code__.co_filename):
            yield value


def scope_of(function: Any) -> Mapping[str, Any]:
    """The names that a function can read."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    empty = CellType()
    return ChainMap(
        {name: c.cell_contents for name, c in cells if c != empty}, function.__globals__
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _compared(code: CodeType, scope: Mapping[str, Any]) -> Iterator[Any]:
    """The constants on each line that compares."""
    lines: dict[int | None, list[dis.Instruction]] = {}
    for instruction in dis.get_instructions(code):
        lines.setdefault(instruction.positions and instruction.positions.lineno, []).append(
            instruction
        )
    for line in lines.values():
        if any(each.opname in ("COMPARE_OP", "CONTAINS_OP") for each in line):
            for each in line:
                named = each.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
                literal = each.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
                value = scope.get(each.argval) if named else each.argval if literal else None
                values = value if isinstance(value, tuple | frozenset | set) else [value]
                yield from (v for v in values if type(v) in (int, float, str, bytes))
