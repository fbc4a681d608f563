"""How the audit and recordings alike decode a frame, and take a value apart."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from hushfit.actors.messages import Frame, Malformed, Message, decode

DEEPEST = 12  # objects may refer to each other in a circle


def decoded(frame: Frame, scope: Mapping[str, Any]) -> Message | None:
    """A frame names its type without a module, so the protocol's own `scope` is tried first."""
    for kind in _message_types(frame.kind, scope):
        with suppress(Malformed):
            return decode(frame.payload, kind)
    return None


def _message_types(name: str, scope: Mapping[str, Any]) -> Iterator[type[Message]]:
    if isinstance(kind := scope.get(name), type) and issubclass(kind, Message):
        yield kind
    unseen = [Message]
    while unseen:
        unseen += (kind := unseen.pop()).__subclasses__()
        if kind.__name__ == name:
            yield kind


def declared_parts(value: Any) -> Iterator[tuple[str, Any]] | None:
    """Each with its step in a name. None if the value declares no structure."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            return None
        return ((f"{list(at)}", value[at]) for at in np.ndindex(value.shape))
    if isinstance(value, Mapping):
        return ((f"[{_label(key)}]", part) for key, part in value.items())
    if isinstance(value, msgspec.Struct):
        names = value.__struct_fields__
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = tuple(field.name for field in dataclasses.fields(value))
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        names = value._fields
    elif isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=repr)
        return ((f"[{index}]", part) for index, part in enumerate(items))
    else:
        return None
    return ((f".{name}", getattr(value, name, None)) for name in names)


def _label(key: object) -> str:
    return str(key)[:80].encode(errors="replace").decode()
