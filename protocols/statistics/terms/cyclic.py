"""`s(x, bs="cc", boundary=c(a, b))`: a smooth that repeats with the period b - a."""

from dataclasses import dataclass
from typing import ClassVar

from hushfit.protocols.statistics.encodings import Encoding, Spline
from hushfit.protocols.statistics.splines import CyclicBasis, SplineBasis
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms.base import Operand
from hushfit.protocols.statistics.terms.smooth import Smooth


@dataclass(frozen=True)
class Cyclic(Smooth):
    if_straight: ClassVar[str] = "has too few rows inside its boundary for a knot. Check it"

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        operands = super().read(call)
        if not getattr(operands[0][2], "boundary", ()):
            raise call.error("a cyclic smooth needs its period. Add it, as in boundary=c(0, 24)")
        return operands

    def basis(self, spline: Spline) -> SplineBasis:
        return CyclicBasis(spline.knots, spline.scale)

    def extent(self, encoding: Encoding) -> tuple[float, ...]:
        return ()
