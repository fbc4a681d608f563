"""The single values in a party's input, and copies of it with some of them changed."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from hushfit.sim.audit.source import is_library_code

SCALARS = (bool, int, float, str, bytes)
MOST_SLOTS = 400  # of one sequence

Path = tuple[Any, ...]


class Slot(NamedTuple):
    path: Path  # from the list of everyone's inputs
    group: Path  # the same for all the items of a list
    value: Any

    def __str__(self) -> str:
        return "".join(f"[{step!r}]" for step in self.path[1:])


def parts(value: Any) -> dict[Any, Any]:
    """hushfit's own objects, such as keys, have rules of their own and stay whole."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "buifO":
        return dict(enumerate(value if value.ndim > 1 else value.tolist())) if value.ndim else {}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | set | frozenset):
        unordered = isinstance(value, set | frozenset)
        return dict(enumerate(sorted(value, key=repr) if unordered else value))
    home = getattr(sys.modules.get(type(value).__module__), "__file__", None) or ""
    if dataclasses.is_dataclass(value) and not is_library_code(home):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return {}


def is_sequence(value: Any) -> bool:
    """A short tuple is more often a record."""
    if type(value) is tuple:
        return len(value) > 2 and len(set(map(type, value))) == 1
    return isinstance(value, list | set | frozenset) or np.ndim(getattr(value, "shape", 0)) > 0


def rebuilt(value: Any, new: Mapping[Any, Any]) -> Any:
    if isinstance(value, np.ndarray):
        return np.array(list(new.values()), value.dtype)
    if isinstance(value, Mapping):
        return dict(new)
    if isinstance(value, list | tuple | set | frozenset):
        return getattr(type(value), "_make", type(value))(new.values())
    return dataclasses.replace(value, **new)


def slots(value: Any, path: Path = (), group: Path = ()) -> Iterator[Slot]:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, SCALARS):
        yield Slot(path, group, value)
    listed = bool(path) and is_sequence(value)
    for step, part in list(parts(value).items())[:MOST_SLOTS]:
        yield from slots(part, (*path, step), group if listed else (*group, step))


def changed(value: Any, changes: Mapping[Path, Any]) -> Any:
    if () in changes:
        return (
            type(value)(changes[()]) if isinstance(value, (*SCALARS, np.generic)) else changes[()]
        )
    new = parts(value)
    for step in {path[0] for path in changes}:
        new[step] = changed(new[step], {p[1:]: v for p, v in changes.items() if p[0] == step})
    return rebuilt(value, new)


def sequences(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, str | bytes) or (path and is_sequence(value)):
        yield path, value
    for step, part in list(parts(value).items())[:MOST_SLOTS]:
        yield from sequences(part, (*path, step))


def resized(value: Any, old: int, new: int, another: Callable[[Any], Any]) -> Any:
    """Each sequence of the old length at the new one. `another` makes an item like a given one."""
    if isinstance(value, str | bytes):
        return (value * new)[:new] if len(value) == old else value
    inner = {step: resized(part, old, new, another) for step, part in parts(value).items()}
    if is_sequence(value) and len(inner) == old:
        inner = {i: inner[i] if i < old else another(inner[i % old]) for i in range(new)}
    return rebuilt(value, inner) if inner or is_sequence(value) else value
