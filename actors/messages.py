"""Typed messages, and the bytes that carry them.

A payload is a 4-byte length, that many bytes of msgpack, then the data of each array, aligned to
8 bytes. In the msgpack an array is only its element type and shape, so bulk data is copied once.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from hushfit.actors.fields import FieldType

ELEMENT_TYPES = ("|b1", "|u1", "<u2", "<u4", "<u8", "<i4", "<i8", "<f8")
FRAME_HEADER_BYTES = 12
LARGEST_HEAD = 2 << 20  # msgpack can swell 64-fold as it is decoded, so bulk goes in arrays
TYPED = "Give the field a type, as in Annotated[int, Integers(256)] from hushfit.actors"

Layout = tuple[DTypeLike, tuple[int, ...]]
"""The element type and shape that a receiver expects of an array."""


class Message(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Subclass this for each kind of message. Fields are msgspec types or numpy arrays.

    A plain `int` has a length that depends on its value. Give a secret one a type from `fields`.
    """


M = TypeVar("M", bound=Message)


class Malformed(ValueError):
    """A payload is not the message that it claims to be."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One message in transit."""

    path: str
    kind: str
    round: int  # causal depth: one more than that of any message it depends on
    payload: bytes

    @property
    def size(self) -> int:
        return FRAME_HEADER_BYTES + len(self.path) + len(self.kind) + len(self.payload)


class Typed(NamedTuple):
    kind: FieldType
    lists: int  # how many enclose each value


@cache
def typed_fields(kind: type[Message]) -> dict[str, Typed]:
    typed = {}
    for field in msgspec.structs.fields(kind):
        for note in getattr(field.type, "__metadata__", ()):
            if isinstance(note, FieldType):
                inner, lists = get_args(field.type)[0], 0
                while (get_origin(inner) or inner) is list:
                    inner, lists = (*get_args(inner), None)[0], lists + 1
                typed[field.name] = Typed(note, lists)
    return typed


@cache
def _on_the_wire(kind: type[Message]) -> Any:
    """The same message, with an array of bytes for each typed field."""
    if not (typed := typed_fields(kind)):
        return kind
    fields = [
        (f.name, np.ndarray if f.name in typed else f.type) for f in msgspec.structs.fields(kind)
    ]
    return msgspec.defstruct(kind.__name__, fields, array_like=True, forbid_unknown_fields=True)


def _packed(message: Message) -> Message:
    arrays = {}
    for name, typed in typed_fields(type(message)).items():
        try:
            arrays[name] = typed.kind.pack(getattr(message, name))
        except ValueError as error:
            raise ValueError(f"{type(message).__name__}.{name} cannot be sent: {error}") from None
    return msgspec.structs.replace(message, **arrays) if arrays else message


def _unpacked(message: Any, kind: type[M]) -> M:
    values = msgspec.structs.asdict(message)
    for name, typed in typed_fields(kind).items():
        try:
            if values[name].dtype != np.uint8:
                raise ValueError("it holds no bytes")
            inner = values[name] = typed.kind.unpack(values[name])
            lists = 0
            while isinstance(inner, list):
                inner, lists = (inner or [None])[0], lists + 1
            if lists > typed.lists or (lists < typed.lists and inner is not None):
                raise ValueError(f"it is {lists} lists deep, and is declared {typed.lists}")
        except ValueError as error:
            raise Malformed(f"in {name}, {error}") from None
    return kind(**values)


def encode(message: Message) -> bytes:
    if not isinstance(message, Message):
        raise TypeError(f"a {type(message).__name__} cannot be sent: wrap it in a kind of Message")
    data: list[bytes | memoryview] = []

    def set_aside(array: object) -> tuple[str, tuple[int, ...]]:
        if not isinstance(array, np.ndarray) or array.dtype.str not in ELEMENT_TYPES:
            raise TypeError(
                f"{type(message).__name__} holds a {type(array).__name__} that cannot be sent. "
                + TYPED
            )
        data.extend([np.ravel(array).view(np.uint8).data, bytes(-array.nbytes % 8)])
        return array.dtype.str, array.shape

    try:
        head = msgspec.msgpack.encode(_packed(message), enc_hook=set_aside)
    except OverflowError:
        raise TypeError(f"{type(message).__name__} holds an int of over 64 bits. {TYPED}") from None
    return b"".join([len(head).to_bytes(4, "little"), head, bytes(-(4 + len(head)) % 8), *data])


def decode(payload: bytes, kind: type[M]) -> M:
    """Arrays are read-only views of the payload, so no claimed shape can cause an allocation."""
    head_end = 4 + int.from_bytes(payload[:4], "little")
    offset = head_end + -head_end % 8
    if head_end > LARGEST_HEAD:
        raise Malformed(f"it has over {LARGEST_HEAD >> 20} MB outside arrays")

    def take_array(_: type, description: object) -> NDArray[Any]:
        nonlocal offset
        element, shape = msgspec.convert(description, tuple[str, tuple[int, ...]])
        if element not in ELEMENT_TYPES or len(shape) > 8 or min(shape, default=0) < 0:
            raise ValueError("an array has an impossible type or shape")
        array = np.frombuffer(payload, element, math.prod(shape), offset).reshape(shape)
        offset += array.nbytes + -array.nbytes % 8
        return array

    try:
        head = memoryview(payload)[4:head_end]
        message = msgspec.msgpack.decode(head, type=_on_the_wire(kind), dec_hook=take_array)
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise Malformed("it does not decode") from error
    if offset != len(payload):
        raise Malformed("its length is wrong")
    return _unpacked(message, kind) if typed_fields(kind) else cast(M, message)


def check_layouts(message: Message, layouts: dict[str, Layout | int]) -> None:
    for field, layout in layouts.items():
        array = getattr(message, field)
        if isinstance(layout, int):
            if len(array) != layout:
                raise Malformed(f"{field} has {len(array)} items, not {layout}")
            continue
        element, shape = layout
        if array.dtype != np.dtype(element) or array.shape != tuple(shape):
            raise Malformed(
                f"{field} is {array.dtype}{list(array.shape)}, not {np.dtype(element)}{list(shape)}"
            )
