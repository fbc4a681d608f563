"""`te(x, z)`: the product of a smooth in each variable, with one penalty for each (Wood 2006)."""

from dataclasses import dataclass, replace

from hushfit.protocols.statistics import constants
from hushfit.protocols.statistics.calls import expression_of
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms.base import Operand, TermType
from hushfit.protocols.statistics.terms.smooth import Smooth

DEFAULT_K = 5


@dataclass(frozen=True)
class Margin(Smooth):
    among: tuple[Expression, ...] = ()
    """All the variables of its tensor, so that it is no margin of another."""

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        if "by" in call.names:
            raise call.error("te() takes no by=. Fit each level with --subset, or write s(x, by=f)")
        given = call.named("k", "fx", "bs")
        among = tuple(expression_of(node, "number") for node in call.positional)
        if len(set(among)) < max(len(among), 2):
            raise call.error("te() takes two or more different variables. For one, write s(x)")
        if "k" in given and len(constants.values(given["k"])) not in (1, len(among)):
            raise given["k"].error("give one k, or one for each variable")
        kinds = (cls.sized(given.get("k"), DEFAULT_K, place, given) for place in range(len(among)))
        return [
            (f"{x.label} in {call.label}", x, replace(kind, among=among))
            for x, kind in zip(among, kinds, strict=True)
        ]

    @property
    def shares_penalty(self) -> bool:
        return True

    @property
    def stands_alone(self) -> bool:
        return True

    def needs_margin(self, beside_factor: bool) -> bool:
        return False

    def larger(self) -> TermType | None:
        return None
