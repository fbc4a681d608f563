"""A column or an expression as it is: a straight line, or a factor if it holds text."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.calls import as_variable, expression_of
from hushfit.protocols.statistics.encodings import Encoding, Factor, Numeric
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.functions import Kind
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.base import Columns, Operand, TermType


@dataclass(frozen=True)
class Plain(TermType):
    reads: ClassVar[Kind] = "either"

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        x = as_variable(expression_of(call))
        return [(x.label, x, cls())]

    def encode(self, label: str, *answers: Any) -> Encoding:
        summary: Numeric | Factor = answers[0]
        return summary

    def admits(self, encoding: Encoding) -> bool:
        return isinstance(encoding, Numeric | Factor)

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        if isinstance(encoding, Numeric):
            return Line(label, encoding, marginal)
        if marginal and len(encoding.levels) < 2:
            raise BadInput(f"{label} has one level, so it is collinear with the intercept")
        return Dummies(label, encoding, marginal)


class Line(Columns):
    """Centred wherever that leaves the model's span alone."""

    def __init__(self, label: str, spread: Numeric, centred: bool) -> None:
        self.names, self.spread = [label], spread
        self.centre = spread.centre if centred else 0.0
        self.scale = (spread.scale if centred else math.hypot(spread.centre, spread.scale)) or 1.0

    def __call__(self, x: Numbers) -> Numbers:
        return ((x - self.centre) / self.scale)[None, :]

    def combine(self, x: Numbers, weights: Numbers) -> Numbers:
        return (x - self.centre) * (float(weights[0]) / self.scale)

    def expansion(self) -> Numbers:
        shift, stretch = self.spread.centre - self.centre, self.spread.scale or 1.0
        return np.array([[shift / self.scale], [stretch / self.scale]])

    def in_user_units(self) -> tuple[Numbers, Numbers]:
        return np.array([[-self.centre], [1.0]]) / self.scale, np.array([[0.0], [1.0]])


class Dummies(Columns):
    def __init__(self, label: str, factor: Factor, contrasts: bool) -> None:
        self.names = [f"{label}[{level}]" for level in factor.levels[contrasts:]]
        self.first, self.sum_to_one = int(contrasts), not contrasts
        self.positions = np.arange(contrasts, len(factor.levels), dtype=np.float64)[:, None]

    def __call__(self, x: Numbers) -> Numbers:
        rows: Numbers = (x == self.positions).astype(np.float64)
        rows[:, np.isnan(x)] = np.nan
        return rows

    def combine(self, x: Numbers, weights: Numbers) -> Numbers:
        by_level = np.concatenate([np.zeros(self.first), weights, [np.nan]])
        return by_level[np.nan_to_num(x, nan=-1).astype(np.intp)]

    def project(self, x: Numbers, values: Numbers) -> Numbers:
        sums = np.bincount(x.astype(np.intp), values, self.first + len(self.names))
        return np.asarray(sums[self.first :], np.float64)
