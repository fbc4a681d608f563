"""`s(g, bs="re")`: a random intercept for each level. `s(x, g, bs="re")` is a random slope."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.encodings import Encoding, Factor
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.functions import Kind
from hushfit.protocols.statistics.penalties import Penalties
from hushfit.protocols.statistics.syntax import Node
from hushfit.protocols.statistics.terms.base import Columns, Operand, TermType
from hushfit.protocols.statistics.terms.plain import Dummies, Plain


@dataclass(frozen=True)
class RandomEffect(TermType):
    times: tuple[Expression, ...] = ()

    reads: ClassVar[Kind] = "either"
    is_read_whole: ClassVar[bool] = True

    @classmethod
    def read(cls, call: Node) -> list[Operand]:
        call.named("bs")
        if not call.positional:
            raise call.error('write s(g, bs="re")')
        *others, (_, group, _) = (Plain.read(node)[0] for node in call.positional)
        return [(call.label, group, cls(tuple(x for _, x, _ in others))), *others]

    def encode(self, label: str, *answers: Any) -> Encoding:
        if not isinstance(factor := answers[0], Factor):
            raise BadInput(
                f"the last variable of {label} names the groups, and it holds numbers. If they "
                'are codes, write s(factor(g), bs="re")'
            )
        return factor

    def admits(self, encoding: Encoding) -> bool:
        return isinstance(encoding, Factor)

    def columns(self, label: str, x: Expression, encoding: Any, marginal: bool) -> Columns:
        """Every level has a column. The penalty settles what they share with other terms."""
        dummies = Dummies(label, encoding, contrasts=False)
        dummies.sum_to_one = False
        return dummies

    @property
    def penalised(self) -> bool:
        return True

    def penalties(self, parts: Sequence[Columns]) -> Penalties:
        size = math.prod(len(part.names) for part in parts)
        return Penalties(np.eye(size), np.ones((1, size)))

    @property
    def stands_alone(self) -> bool:
        return True
