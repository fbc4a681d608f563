"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hushfit.protocols.statistics.encodings import Encoding, Factor, Spline
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.functions import Kind
from hushfit.protocols.statistics.needs import Need, Summary
from hushfit.protocols.statistics.penalties import Penalties, of_product
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers

Operand = tuple[str, Expression, "TermType"]
"""One variable of a term: its label, its values and its kind."""


class Columns(ABC):
    """One variable's columns within one term. For a factor, x is the position of a level."""

    names: Sequence[str]
    roughness: Numbers | None = None
    """A matrix R such that |Rβ|² is the penalty, with independent rows."""
    sum_to_one = False

    @abstractmethod
    def __call__(self, x: Numbers) -> Numbers:
        """One row for each column, and one column for each x. NaN gives NaN."""

    def combine(self, x: Numbers, weights: Numbers) -> Numbers:
        return np.asarray(np.dot(weights, self(x)))

    def project(self, x: Numbers, values: Numbers) -> Numbers:
        return self(x) @ values

    def expansion(self) -> Numbers:
        """Each column in terms of 1 and functions that the variable has in every term."""
        size = len(self.names)
        if not self.sum_to_one:
            return np.eye(size + 1, size, k=-1)
        shares = np.eye(size)
        shares[1:, 0] = -1
        return shares

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        """Like `expansion`, for the columns as they are computed and as they are reported."""
        return self.expansion(), self.expansion()


@dataclass(frozen=True)
class TermType(ABC):
    """A kind of variable with its options: it states its needs, and is encoded from the answers."""

    reads: ClassVar[Kind] = "number"
    is_read_whole: ClassVar[bool] = False
    """One of its coefficients alone means little."""
    repeats_constant: ClassVar[bool] = False
    """Its term's columns add up to 1, so one is left out and the rest are centred."""

    @classmethod
    def suits(cls, call: Node) -> bool:
        return True

    @classmethod
    @abstractmethod
    def read(cls, call: Node) -> list[Operand]:
        """The variables whose product is the term that this call asks for."""

    def needs(self, x: Expression, label: str) -> list[Need]:
        return [Summary(x)]

    @abstractmethod
    def encode(self, label: str, *answers: Any) -> Encoding:
        """From one answer for each need."""

    @abstractmethod
    def admits(self, encoding: Encoding) -> bool:
        """Whether `encode` and `centred` could have made it."""

    @abstractmethod
    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        """If `marginal`, the model spans the term without this variable."""

    @property
    def penalised(self) -> bool:
        return False

    def penalties(self, parts: Sequence[Columns]) -> Penalties:
        """Of a whole term that it is `penalised` in. By default, each curve has its own."""
        return of_product([len(p.names) for p in parts], [p.roughness for p in parts], shared=False)

    @property
    def stands_alone(self) -> bool:
        """It joins no variables but those of its own call."""
        return False

    def needs_margin(self, beside_factor: bool) -> bool:
        """Without the rest of its term in the model, the fit would not be R's."""
        return False

    @property
    def is_centred(self) -> bool:
        """R's own basis depends on the column's moments, and `centred` finds it."""
        return False

    @property
    def needs_main_effect(self) -> bool:
        """Without its own term, those moments are not opened and its coefficients are not R's."""
        return False

    def centred(self, encoding: Encoding, moments: Numbers, n: int) -> Encoding:
        """Given the mean products of 1 and the functions of `Columns.expansion`."""
        return encoding

    def extent(self, encoding: Encoding) -> tuple[float, ...]:
        """Two values beyond which a prediction extrapolates, if there are any."""
        if isinstance(encoding, Spline):
            return encoding.extent
        return () if isinstance(encoding, Factor) else encoding.span or ()

    def larger(self) -> "TermType | None":
        """The same with room for a more flexible fit, unless the formula fixed its size."""
        return None


def numbered(label: str, count: int) -> list[str]:
    return [f"{label}[{index + 1}]" for index in range(count)]
