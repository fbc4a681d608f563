"""`s(x)` and `s(x, by=f)`: a natural spline penalised by ∫f″², which is mgcv's `bs="cr"`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import msgspec
import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.calls import expression_of
from hushfit.protocols.statistics.encodings import MAX_KNOTS, Encoding, Spline
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.needs import Knots, Need
from hushfit.protocols.statistics.splines import SplineBasis
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns, Operand, TermType, numbered
from hushfit.protocols.statistics.terms.plain import Plain
from hushfit.protocols.statistics.terms.regression_spline import NaturalSpline, read_boundary

DEFAULT_K = 10
LARGEST_CHOSEN_K = 80


@dataclass(frozen=True)
class Smooth(NaturalSpline):
    """mgcv's k counts the boundary knots too, so it is `count` + 2."""

    may_grow: bool = False
    is_fixed: bool = False
    """`fx=TRUE`: there is no penalty."""
    by: Expression | None = None

    if_straight: ClassVar[str] = ""
    """Why it is refused, if it cannot do without a knot."""

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        if "sp" in call.names:
            raise call.error("leave sp= out. For a curve of fixed flexibility, write ns(x, df=4)")
        given = call.named("k", "fx", "bs", "m", "by", "boundary", "xt")
        if len(call.positional) != 1:
            raise call.error(
                "give the options of s() by name. For several variables, write te(x, z)"
            )
        if "m" in given and constants.values(given["m"]) not in ([2], [None]):
            raise call.error("leave m= out. The penalty is always on the second derivative")
        kind = cls.sized(given, DEFAULT_K)
        kind = replace(kind, boundary=read_boundary(given.get("boundary"), []))
        x = expression_of(call.positional[0], "number")
        if "by" not in given or given["by"].is_word("NA"):
            return [(call.label, x, kind)]
        (by,) = Plain.read(given["by"])
        return [(call.label, x, replace(kind, by=by[1])), by]

    @classmethod
    def sized(cls, given: dict[str, Node], default: int, margin: int = 0) -> Self:
        """From one k, or from a tensor's vector of them. As in mgcv, -1 or NA asks for none."""
        k, is_fixed = given.get("k"), constants.flag(given.get("fx"), False)
        sizes = constants.values(k) if k else [None]
        match sizes[margin if len(sizes) > 1 else 0 :]:
            case [None | -1, *_]:
                return cls(default - 2, may_grow=not is_fixed, is_fixed=is_fixed)
            case [float(size), *_] if size.is_integer() and 3 <= size <= MAX_KNOTS:
                return cls(int(size) - 2, is_fixed=is_fixed)
        assert k
        raise k.error(f"k must be a whole number from 3 to {MAX_KNOTS}")

    def needs(self, x: Expression, label: str) -> list[Need]:
        needs = super().needs(x, label)
        return [replace(n, elastic=self.may_grow) if isinstance(n, Knots) else n for n in needs]

    @property
    def penalised(self) -> bool:
        return not self.is_fixed

    def encode(self, label: str, *answers: Any) -> Encoding:
        spline = super().encode(label, *answers)
        if self.if_straight and not self.admits(spline):
            raise Refusal(f"{label} {self.if_straight}")
        return spline

    def admits(self, encoding: Encoding) -> bool:
        bends = isinstance(encoding, Spline) and len(encoding.knots) > 2
        return (bends or not self.if_straight) and super().admits(encoding)

    @property
    def stands_alone(self) -> bool:
        return self.by is not None

    def needs_margin(self, beside_factor: bool) -> bool:
        """mgcv leaves the constant in a smooth that multiplies a number."""
        return self.by is None or beside_factor

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        if marginal:
            return super().columns(label, x, encoding, marginal)
        return AtKnots(label, self.basis(encoding), self.penalised)

    @property
    def is_centred(self) -> bool:
        return True

    def centred(self, encoding: Any, moments: Numbers, n: int) -> Encoding:
        """Over all the rows, even for the curve of one level of a factor, as in mgcv."""
        spline: Spline = encoding
        return msgspec.structs.replace(spline, means=tuple(moments[0, 1:].tolist()))

    def larger(self) -> TermType | None:
        k = 2 * (self.count + 2)
        return replace(self, count=k - 2) if self.may_grow and k <= LARGEST_CHOSEN_K else None


class AtKnots(Columns):
    """A natural spline with the constant, whose coefficients are its values at the knots."""

    sum_to_one = True

    def __init__(self, label: str, basis: SplineBasis, penalised: bool) -> None:
        self.names, self.basis = numbered(label, basis.size + 1), basis
        if penalised:
            self.roughness = np.c_[-basis.roughness.sum(axis=1), basis.roughness]

    def __call__(self, x: Numbers) -> Numbers:
        rows = self.basis(x)
        return np.vstack([1 - rows.sum(axis=0), rows])
