"""`te(x, z)`: the product of a smooth in each variable, with one penalty for each (Wood 2006).

`ti(x, z)` is the same without the main effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.calls import expression_of
from hushfit.protocols.statistics.encodings import Spline
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.penalties import Penalties, of_product
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns, Operand
from hushfit.protocols.statistics.terms.smooth import AtKnots, Smooth

DEFAULT_K = 5


@dataclass(frozen=True)
class Margin(Smooth):
    among: tuple[Expression, ...] = ()
    """All the variables of its tensor, so that it is no margin of another."""

    repeats_constant: ClassVar[bool] = True

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        given = cls._options(call)
        among = tuple(expression_of(node, "number") for node in call.positional)
        if len(set(among)) < max(len(among), 1):
            raise call.error(f"{call.head}() takes variables that all differ")
        if "k" in given and len(constants.values(given["k"])) not in (1, len(among)):
            raise given["k"].error("give one k, or one for each variable")
        if len(among) == 1:
            return [(call.label, among[0], Smooth.sized(given, DEFAULT_K))]
        return [
            (f"{x.label} in {call.label}", x, replace(cls._margin(given, place), among=among))
            for place, x in enumerate(among)
        ]

    @classmethod
    def _options(cls, call: Node) -> dict[str, Node]:
        if "by" in call.names:
            raise call.error("a surface takes no by=. Fit each level with --subset")
        return call.named("k", "fx", "bs", "xt")

    @classmethod
    def _margin(cls, given: dict[str, Node], place: int) -> "Margin":
        return replace(cls.sized(given, DEFAULT_K, place), may_grow=False)

    def penalties(self, parts: Sequence[Columns]) -> Penalties:
        return of_product([len(p.names) for p in parts], [p.roughness for p in parts], shared=True)

    @property
    def stands_alone(self) -> bool:
        return True

    def needs_margin(self, beside_factor: bool) -> bool:
        return False


@dataclass(frozen=True)
class InteractionMargin(Margin):
    repeats_constant: ClassVar[bool] = False

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        return _WithMeanZero(AtKnots(label, encoding.basis, self.penalised), encoding)


class _WithMeanZero(Columns):
    """The curves that average 0. No means are open yet, so the knots stand in for the rows."""

    def __init__(self, curves: AtKnots, spline: Spline) -> None:
        low, high = spline.extent or (-np.inf, np.inf)
        cuts = np.clip(spline.knots or [spline.centre] * 2, low, high)
        rows = np.linspace(cuts[:-1], cuts[1:], 17)[1::2].ravel()
        self.curves, self.names = curves, curves.names[:-1]
        self.kept = np.linalg.qr(curves(rows).mean(axis=1)[:, None], mode="complete").Q[:, 1:]
        self.roughness = None if curves.roughness is None else curves.roughness @ self.kept

    def __call__(self, x: Numbers) -> Numbers:
        return np.asarray(self.kept.T @ self.curves(x))
