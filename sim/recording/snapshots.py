"""Any input, output or message, flattened to named leaves of plain data."""

import enum
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors.messages import Frame
from hushfit.sim.recording.format import Field
from hushfit.sim.transcript import DEEPEST, declared_parts, decoded


class Allowance(NamedTuple):
    leaves: int
    bytes: int  # of each array or string


WHOLE = Allowance(1_000_000, 1 << 30)
GLIMPSE = Allowance(48, 256)
OPENING_ROWS = Allowance(48, 4096)  # enough for a few ciphertexts


def snapshot(
    values: Mapping[str, object], allowance: Allowance, payload: bytes = b""
) -> list[Field]:
    """An array that lies in `payload` is pointed at, not copied."""
    fields = []
    for name, value in values.items():
        found = _leaves(name, value, ())
        for leaf in islice(found, allowance.leaves):
            fields.append(_field(*leaf, allowance.bytes, payload))
        if next(found, None):
            fields.append(Field(f"{name}…", "object", (), b"more, not kept"))
    return fields


def message_parts(frame: Frame, scope: Mapping[str, Any]) -> dict[str, object]:
    if (message := decoded(frame, scope)) is None:
        return {"undecoded": np.frombuffer(frame.payload, np.uint8)}
    return msgspec.structs.asdict(message)


def _leaves(name: str, value: Any, above: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    parts = None if len(above) > DEEPEST or id(value) in above else _parts(value)
    empty = True
    for step, part in parts or ():
        empty = False
        yield from _leaves(name + step, part, (*above, id(value)))
    if empty:
        yield name, value


def _parts(value: Any) -> Iterator[tuple[str, Any]] | None:
    """Only declared structure is followed, so a streamed table is named and never read."""
    return None if _is_paillier_key(value) else declared_parts(value)


def _is_paillier_key(value: object) -> bool:
    paillier = sys.modules.get("hushfit.protocols.crypto.paillier")  # slow to import for nothing
    return paillier is not None and isinstance(value, paillier.PrivateKey)


def _field(name: str, value: Any, most: int, payload: bytes) -> Field:
    if _is_paillier_key(value):
        width = (max(value.p, value.q).bit_length() + 7) // 8
        primes = b"".join(int(prime).to_bytes(width, "little") for prime in (value.p, value.q))
        return Field(name, "paillier-key", (), primes)
    if isinstance(value, enum.Enum):
        value = value.name
    if isinstance(value, str):
        data = value.encode(errors="replace")
        return Field(name, "text", (len(data),), data[:most])
    if isinstance(value, bytes | bytearray):
        return Field(name, "bytes", (len(value),), bytes(value[:most]))
    if isinstance(value, bool | float | np.bool | np.floating):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return _array(name, value, most, payload)
    if hasattr(type(value), "__index__") and not isinstance(value, np.ndarray):
        with suppress(TypeError):
            number = int(value.__index__())
            data = number.to_bytes(number.bit_length() // 8 + 1, "little", signed=True)
            return Field(name, "int", (), data)
    if value is None:
        return Field(name, "none", (), b"")
    empty = isinstance(value, list | tuple | set | dict) and not value
    return Field(name, "object", (), f"{'empty ' * empty}{type(value).__name__}".encode())


def _array(name: str, array: NDArray[Any], most: int, payload: bytes) -> Field:
    if array.itemsize > 8:
        array = array.astype(np.float64)
    if payload and array.size:
        offset = array.ctypes.data - np.frombuffer(payload, np.uint8).ctypes.data
        if 0 <= offset < len(payload):
            return Field(name, array.dtype.str, array.shape, b"", offset)
    count = most // array.itemsize
    kept = array if array.size <= count else array.flat[:count]
    return Field(name, array.dtype.str, array.shape, kept.tobytes())
