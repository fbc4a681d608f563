"""`bs`, `ns` and `truncated_power`: splines whose flexibility the formula sets."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import msgspec
import numpy as np

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.calls import expression_of
from hushfit.protocols.statistics.encodings import MAX_KNOTS, Encoding, Spline
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.needs import Knots, Need, Summary
from hushfit.protocols.statistics.splines import SplineBasis
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns, Operand, TermType, numbered

AUTO_KNOTS = 7
_FAR = 10  # times the distance between the outer knots


@dataclass(frozen=True)
class CubicSpline(TermType):
    count: int = 0
    given: tuple[float, ...] = ()
    boundary: tuple[float, ...] = ()
    prunable: bool = False

    natural: ClassVar[bool] = False
    is_read_whole: ClassVar[bool] = True

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        given = cls._arguments(call)
        if constants.flag(given.get("intercept"), False):
            raise call.error("leave intercept= out, and keep the model's own intercept")
        if "knots" in given and "df" in given:
            raise call.error("give knots or df, not both")
        knots = sorted(constants.numbers(given["knots"])) if "knots" in given else []
        if len(set(knots)) < len(knots) or len(knots) > MAX_KNOTS or math.inf in map(abs, knots):
            raise call.error(f"give at most {MAX_KNOTS} knots, all finite and different")
        boundary = read_boundary(given.get("boundary") or given.get("Boundary.knots"), knots)
        df, least = given.get("df"), 1 if cls.natural else 3
        if df and df.kind in ("name", "text") and df.head == "auto":
            kind = cls(AUTO_KNOTS, (), boundary, prunable=True)
        else:
            count = constants.whole_number(df, "df", least, MAX_KNOTS) - least if df else 0
            kind = cls(count, tuple(knots), boundary)
        return [(call.label, expression_of(given["x"], "number"), kind)]

    @classmethod
    def _arguments(cls, call: Node) -> dict[str, Node]:
        given = call.match("x", "df", "knots", "degree", "intercept", "Boundary.knots")
        if "degree" in given and constants.number(given["degree"]) != 3:
            raise call.error(
                "the degree is always 3. For a broken line, write x + pmax(x - knot, 0)"
            )
        if "Boundary.knots" in given:
            raise call.error("leave Boundary.knots out. On given knots, it does not change the fit")
        return given

    def needs(self, x: Expression, label: str) -> list[Need]:
        options = self.given, self.boundary, self.natural, self.penalised, self.prunable
        return [Summary(x), Knots(x, label, self.count, *options)]

    def encode(self, label: str, *answers: Any) -> Encoding:
        spline: Spline = answers[1]
        if self.natural:
            return spline if len(spline.knots) > 2 else spline.on(())
        return msgspec.structs.replace(spline, anchors=_far_ends(spline))

    def admits(self, encoding: Encoding) -> bool:
        return (
            isinstance(encoding, Spline)
            and encoding.natural == self.natural
            and len(encoding.means) in (0, self.basis(encoding).size)
        )

    def basis(self, spline: Spline) -> SplineBasis:
        return spline.basis

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        return Curve(label, self.basis(encoding), encoding.means, self.penalised)

    def needs_margin(self, beside_factor: bool) -> bool:
        return True


@dataclass(frozen=True)
class NaturalSpline(CubicSpline):
    natural: ClassVar[bool] = True

    @classmethod
    def _arguments(cls, call: Node) -> dict[str, Node]:
        return call.match("x", "df", "knots", "intercept", "Boundary.knots", "boundary")


@dataclass(frozen=True)
class TruncatedPower(CubicSpline):
    is_read_whole: ClassVar[bool] = False

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        return _InTruncatedPowers(x.label, encoding)


def _far_ends(spline: Spline) -> tuple[float, ...]:
    """As a placeholder such as 9999 makes."""
    if not spline.knots:
        return ()
    first, last = spline.knots[0], spline.knots[-1]
    reach = _FAR * (last - first or spline.scale)
    return tuple(end for end in spline.extent if not first - reach <= end <= last + reach)


def read_boundary(node: Node | None, knots: list[float]) -> tuple[float, ...]:
    if node is None:
        return ()
    ends = constants.numbers(node)
    inner = [ends[0], *knots, ends[-1]]
    if len(ends) != 2 or not (np.isfinite(ends).all() and (np.diff(inner) > 0).all()):
        raise node.error("boundary takes two rising numbers that enclose the knots")
    return tuple(ends)


class Curve(Columns):
    """A spline without the constant, less each function's mean if it is centred."""

    def __init__(
        self, label: str, basis: SplineBasis, means: tuple[float, ...] = (), penalised: bool = False
    ) -> None:
        self.names, self.basis = numbered(label, basis.size), basis
        self.means = np.array(means or np.zeros(basis.size))
        self.roughness = basis.roughness if penalised else None

    def __call__(self, x: Numbers) -> Numbers:
        rows = self.basis(x)
        if self.means.any():
            rows -= self.means[:, None]
        return rows

    def combine(self, x: Numbers, weights: Numbers) -> Numbers:
        return self.basis.combine(x, weights) - float(self.means @ weights)

    def project(self, x: Numbers, values: Numbers) -> Numbers:
        return np.asarray(self.basis.project(x, values) - self.means * float(values.sum()))

    def expansion(self) -> Numbers:
        return np.vstack([-self.means, np.eye(self.basis.size)])

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        return super().expansion(), super().expansion()


class _InTruncatedPowers(Curve):
    def __init__(self, x: str, spline: Spline) -> None:
        super().__init__(x, spline.basis)
        self.names = [x, f"{x}^2", f"{x}^3", *(f"({x} - {knot:.15g})^3+" for knot in spline.knots)]

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        return self.basis.in_truncated_powers(), self.expansion()
