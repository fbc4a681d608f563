"""Typed message fields. A field is annotated with its type, and holds plain Python values.

    class Share(Message, frozen=True):
        masked: Annotated[int, Integers(128)]
        points: Annotated[list[int], PrimeField(2**61 - 1)]

Each value travels in a fixed number of bytes and is checked on receipt. The type also tells the
audit which algebra to look for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


class FieldType(ABC):
    """Turns a field's value into an array of bytes and back. Both raise ValueError if it is bad."""

    @property
    def algebra(self) -> int | None:
        """The modulus of the arithmetic on its values, if they have one."""
        return None

    @abstractmethod
    def pack(self, value: Any) -> Bytes: ...

    @abstractmethod
    def unpack(self, data: Bytes) -> Any: ...


class Numbers(FieldType):
    """An integer or nested lists of them, each as one row of little-endian bytes."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def __contains__(self, value: int) -> bool: ...

    @property
    def _signed(self) -> bool:
        return False

    def pack(self, value: Any) -> Bytes:
        values = np.array(value, object)
        if not all(hasattr(each, "__index__") and int(each) in self for each in values.flat):
            raise ValueError(f"it holds something outside {self}")
        rows = (int(x).to_bytes(self.width, "little", signed=self._signed) for x in values.flat)
        return np.frombuffer(b"".join(rows), np.uint8).reshape(*values.shape, self.width)

    def unpack(self, data: Bytes) -> Any:
        if data.shape[-1:] != (self.width,) or (not data.size and data.shape[0]):
            raise ValueError(f"its numbers do not have {self.width} bytes")
        rows = data.reshape(-1, self.width)
        values = [int.from_bytes(row.tobytes(), "little", signed=self._signed) for row in rows]
        if not all(each in self for each in values):
            raise ValueError(f"it holds something outside {self}")
        return np.array(values, object).reshape(data.shape[:-1]).tolist()


@dataclass(frozen=True)
class Integers(Numbers):
    """In [0, 2^bits), or in [-2^(bits-1), 2^(bits-1)) if they are signed."""

    bits: int
    signed: bool = False

    @property
    def width(self) -> int:
        return (self.bits + 7) // 8

    @property
    def _signed(self) -> bool:
        return self.signed

    def __contains__(self, value: int) -> bool:
        return 0 <= value + (self.signed << self.bits - 1) < 1 << self.bits


@dataclass(frozen=True)
class Modulo(Numbers):
    """Residues, in [0, modulus)."""

    modulus: int

    @property
    def algebra(self) -> int:
        return self.modulus

    @property
    def width(self) -> int:
        return max(1, ((self.modulus - 1).bit_length() + 7) // 8)

    def __contains__(self, value: int) -> bool:
        return 0 <= value < self.modulus
