"""`poly(x, 3)` and `scale(x)`: polynomials whose meaning depends on the pooled column."""

import math
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.polynomial import hermite_e, polynomial

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.calls import expression_of
from hushfit.protocols.statistics.encodings import Encoding, Numeric, Polynomial
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.solve import collinearity, orthonormaliser
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns, Operand, TermType, numbered

MAX_POWER = 10


@dataclass(frozen=True)
class Poly(TermType):
    degree: int
    raw: bool = False

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        named = call.named("x", "degree", "raw")
        if len(call.positional) + len(named.keys() - {"raw"}) > 2:
            raise call.error("poly() takes one variable. For two, write poly(x, 2)*poly(z, 2)")
        given = call.match("x", "degree", "raw")
        degree = (
            constants.whole_number(given["degree"], "degree", 1, MAX_POWER)
            if "degree" in given
            else 1
        )
        kind = cls(degree, constants.flag(given.get("raw"), False))
        return [(call.label, expression_of(given["x"], "number"), kind)]

    def encode(self, label: str, *answers: Any) -> Encoding:
        return _standard(label, answers[0], _hermite(self.degree)[1:])

    def admits(self, encoding: Encoding) -> bool:
        return isinstance(encoding, Polynomial) and len(encoding.weights) == self.degree

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        names = numbered(label, self.degree)
        return RawPowers(names, encoding, marginal) if self.raw else Powers(names, encoding)

    def needs_margin(self, beside_factor: bool) -> bool:
        return not self.raw

    @property
    def is_centred(self) -> bool:
        return not self.raw

    @property
    def needs_main_effect(self) -> bool:
        return not self.raw

    def centred(self, encoding: Any, moments: Numbers, n: int) -> Encoding:
        """R's columns are orthogonal to 1 and to each other, and their squares add up to 1."""
        transform, collinear = orthonormaliser(moments)
        weights = transform.T[1:] @ _hermite(self.degree)
        found: Polynomial = encoding
        if collinear:
            return found
        return msgspec.structs.replace(found, weights=_as_tuples(weights), unit=n**-0.5)


@dataclass(frozen=True)
class Scale(TermType):
    divides: bool = True

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        given = call.match("x", "center", "scale")
        center, scale = (
            constants.values(given[k]) if k in given else [True] for k in ("center", "scale")
        )
        if len(center + scale) != 2 or center[0] is not True or not isinstance(scale[0], bool):
            raise call.error("for a centre or scale of your own, write I((x - 50)/10)")
        return [(call.label, expression_of(given["x"], "number"), cls(scale[0]))]

    def encode(self, label: str, *answers: Any) -> Encoding:
        found = _standard(label, answers[0], np.array([[0.0, 1.0]]))
        return found if self.divides else msgspec.structs.replace(found, unit=found.scale)

    def admits(self, encoding: Encoding) -> bool:
        return isinstance(encoding, Polynomial) and len(encoding.weights) == 1

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        return Powers([label], encoding)

    def needs_margin(self, beside_factor: bool) -> bool:
        return True

    @property
    def is_centred(self) -> bool:
        return True

    @property
    def needs_main_effect(self) -> bool:
        return True

    def centred(self, encoding: Any, moments: Numbers, n: int) -> Encoding:
        """The centre and scale that were answered may be rough."""
        rough: Polynomial = encoding
        mean = float(moments[0, 1])
        variance = float(moments[1, 1] - mean**2) * n / max(n - 1, 1)
        if not variance > 0:
            return rough
        spread = math.sqrt(variance)
        weights, unit = ((-mean / spread, 1 / spread),), 1 if self.divides else spread * rough.scale
        return msgspec.structs.replace(rough, weights=weights, unit=float(unit))


def _standard(label: str, spread: Numeric, weights: Numbers) -> Polynomial:
    if not spread.scale:
        raise collinearity(label)
    return Polynomial(spread.centre, spread.scale, _as_tuples(weights), span=spread.span)


def _as_tuples(weights: Numbers) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, weights.tolist()))


def _hermite(degree: int) -> Numbers:
    """Polynomials (rows) that are orthonormal on a normal column, and so nearly on most."""
    weights = np.zeros((degree + 1, degree + 1))
    for power, unit in enumerate(np.eye(degree + 1)):
        weights[power, : power + 1] = hermite_e.herme2poly(unit) / math.sqrt(math.factorial(power))
    return weights


def _substitution(degree: int, start: float, slope: float) -> Numbers:
    """Row j holds (start + slope·t)^j in powers of t."""
    weights = np.zeros((degree + 1, degree + 1))
    for power in range(degree + 1):
        weights[power, : power + 1] = polynomial.polypow([start, slope], power)
    return weights


class Powers(Columns):
    def __init__(self, names: list[str], encoding: Polynomial) -> None:
        self.names, self.encoding, self.weights = names, encoding, np.array(encoding.weights)

    def __call__(self, x: Numbers) -> Numbers:
        z = (x - self.encoding.centre) / self.encoding.scale
        return np.asarray(self.weights @ polynomial.polyvander(z, len(self.names)).T)

    def expansion(self) -> Numbers:
        return np.asarray(np.linalg.solve(_hermite(len(self.names)).T, self.weights.T), np.float64)

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        own = np.eye(len(self.names) + 1, len(self.names), k=-1)
        return own / self.encoding.unit, own


class RawPowers(Powers):
    """Reported as x, x² and so on. Without a margin they are computed so too, up to a factor."""

    def __init__(self, names: list[str], encoding: Polynomial, marginal: bool) -> None:
        super().__init__(names, encoding)
        centre, scale, degree = encoding.centre, encoding.scale, len(names)
        if marginal:
            self.in_powers = self.weights @ _substitution(degree, -centre / scale, 1 / scale)
        else:
            size = math.hypot(centre, scale)
            self.weights = _substitution(degree, centre / size, scale / size)[1:]
            self.in_powers = _substitution(degree, 0, 1 / size)[1:]

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        return self.in_powers.T, super().in_user_units()[1]
