"""Any input, output or message, taken apart into named arrays."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.sim.transcript import DEEPEST, declared_parts

FEW = 16
_NUMPY = np.ndarray, np.number, np.bool


def leaves(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, NDArray[Any]]]:
    """Arrays of numbers, of Python integers (dtype object), or of byte strings (dtype void)."""
    if value is None:
        return
    if type(value) is int:
        yield name, np.array(value, object)
    elif isinstance(value, _NUMPY) and value.dtype.kind in "buif":
        yield name, np.asarray(value)
    elif isinstance(value, np.ndarray) and value.dtype.kind == "c":
        yield name, np.stack([value.real, value.imag], axis=-1)
    elif (array := _as_array(value)) is not None:
        yield name, array
    elif depth < DEEPEST:
        for suffix, part in _parts(value):
            yield from leaves(part, name + suffix, depth + 1)


def _as_array(value: Any) -> NDArray[Any] | None:
    if isinstance(value, str | Exception):
        value = str(value).encode()
    if isinstance(value, bytearray | memoryview):
        value = bytes(value)
    if isinstance(value, np.ndarray):
        items, shape = value.ravel().tolist(), value.shape
    elif type(value) in (list, tuple):
        items, shape = value, (len(value),)
    elif isinstance(value, float | bytes) or hasattr(type(value), "__index__"):
        items, shape = [value], ()
    else:
        return None
    if all(hasattr(type(item), "__index__") and not isinstance(item, np.ndarray) for item in items):
        return np.array([int(item) for item in items], object).reshape(shape)
    if all(isinstance(item, float) for item in items):
        return np.array(items).reshape(shape)
    if all(isinstance(item, bytes) and len(item) == len(items[0]) > 0 for item in items):
        return np.frombuffer(b"".join(items), f"V{len(items[0])}").reshape(shape)
    return None


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    """A user's plain objects are followed too, but not what a dataclass leaves out of equality."""
    if callable(value):
        return []
    if (parts := declared_parts(value)) is None:
        parts = ((f".{name}", part) for name, part in getattr(value, "__dict__", {}).items())
    ignored = _ignored(value.__class__)
    return [(step, part) for step, part in parts if step not in ignored]


@lru_cache(1024)
def _ignored(kind: type) -> frozenset[str]:
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if not field.compare]
    else:
        names = [name for name, each in vars(kind).items() if isinstance(each, cached_property)]
    return frozenset(f".{name}" for name in names)


def as_integers(array: NDArray[Any], big_endian: bool = False) -> list[int]:
    items = array.ravel().tolist()
    if array.dtype.kind == "V":
        return [int.from_bytes(item, "big" if big_endian else "little") for item in items]
    return [int(item) for item in items] if array.dtype.kind in "Obui" else []


def integers_in(values: Iterable[Any]) -> Iterator[int]:
    """A few from each of the values that are plain data."""
    for value in values:
        if not isinstance(value, ModuleType | CodeType):
            for _, array in itertools.islice(leaves(value, depth=DEEPEST - 3), FEW):
                if array.dtype.kind != "V":
                    yield from as_integers(array.flat[:FEW])


def disagreement(real: Any, ideal: Any, tolerance: float) -> str | None:
    """The first place where two outputs differ, in words."""
    ours, theirs = dict(leaves(real)), dict(leaves(ideal))
    if ours.keys() != theirs.keys() or not (ours or real == ideal):
        return f"the output is {_brief(real)}, and the ideal's is {_brief(ideal)}"
    for name, a in ours.items():
        b = theirs[name]
        kinds = a.dtype.kind + b.dtype.kind
        if a.shape == b.shape and "f" in kinds and "V" not in kinds:
            same = np.allclose(a.astype(float), b.astype(float), tolerance, tolerance, True)
        else:
            same = a.tolist() == b.tolist()
        if not same:
            return f"output{name} is {_brief(a.tolist())}, and the ideal's is {_brief(b.tolist())}"
    return None


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 120 else text[:117] + "..."
