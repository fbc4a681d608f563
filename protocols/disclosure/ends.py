"""The rule end_questions: a column's extremes may be compared with only a few numbers.

The count of rows with `cost < 9000`, or a stop over `sqrt(9000 - cost)`, says whether anyone's cost
is higher. A search over such numbers would find the highest. Noise cannot prevent that, since
counts and stops are exact, so each party's ledger counts the questions, whatever their answers.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from hushfit.protocols.disclosure.gates import Gates, Passage
from hushfit.protocols.disclosure.influence import outcome
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Constant,
    Expression,
    columns_of,
    is_mixed,
    steps_of,
)
from hushfit.protocols.statistics.functions import ORDERS
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Text

END_ROWS = 3
"""So many of a party's rows on each side are a column's extremes."""

_KIND = "end questions 1"
_WRAPPERS = {"I", "!", "as.numeric", "factor", "factor of truth", "relevel", "position of level"}
_SMOOTH = {"+", "-", "negate", "sin", "cos"}


@dataclass(frozen=True)
class Ends:
    """It holds no rows, so it can be sent to where the data are."""

    gates: Gates
    terms: Sequence[Expression]
    responses: Sequence[Expression]

    @cached_property
    def questions(self) -> list[Apply]:
        free = (each for x in (*self.gates.clauses, *self.terms) for each in questions_in(x))
        # A run may stop over the sign of a response or a weight, so there even a shift asks.
        signed = *self.responses, *self.gates.weights
        bounded = (each for x in signed for each in questions_in(x, is_free=False))
        return list(dict.fromkeys([*free, *bounded]))

    @cached_property
    def columns(self) -> list[str]:
        return sorted({name for x in self.questions for name in columns_of(x)} - {PARTY})

    def count(self, batch: Batch) -> list[np.ndarray]:
        """The rows of text in each column, and then on each side of each question's cuts."""
        passage = Passage(self.gates, batch)
        found = [np.array([isinstance(batch[name], Text) for name in self.columns], int)]
        for x in self.questions:
            rows = passage.used(columns_of(x)[0])
            sides = [outcome(cut, batch)[rows] == side for cut in cuts_of(x) for side in (0, 1)]
            found.append(np.array([np.count_nonzero(side) for side in sides]))
        return found

    def overspent(self, counts: Sequence[np.ndarray], memory: Memory, most: int) -> list[bool]:
        """For each column, from a whole table's `count`. If none is, the questions are noted."""
        if not counts:
            return [False] * len(self.columns)
        # A mixed condition could let in known rows, to fill up a side.
        is_simple = not any(map(is_mixed, self.gates.every))
        asked = defaultdict[str, set[str]](set)
        for x, sides in zip(self.questions, counts[1:], strict=True):
            if not (is_simple and len(sides) and sides.min() >= END_ROWS):
                for name in columns_of(x):
                    asked[name].add(f"{x.function} {''.join(x.label.split())}")
        numeric = [name for name, texts in zip(self.columns, counts[0], strict=True) if not texts]
        over = _spend(memory, {level_key(name): asked[name] for name in numeric}, most)
        return [level_key(name) in over for name in self.columns]


def _spend(memory: Memory, asked: Mapping[str, set[str]], most: int) -> set[str]:
    """Questions that are asked at once cut a range into one more part than their number."""
    notes = [msgspec.msgpack.decode(n, type=dict[str, set[str]]) for n in memory.recall(_KIND)]
    new, over = {}, set()
    for name, questions in asked.items():
        earlier = [note[name] for note in notes if name in note]
        if fresh := questions.difference(*earlier):
            new[name] = sorted(fresh)
            if sum(math.log2(1 + len(each)) for each in (*earlier, fresh)) > most:
                over.add(name)
    if new and not over:
        memory.keep(_KIND, msgspec.msgpack.encode(new))
    return over


def _is_pointed(x: Expression) -> bool:
    """Whether it holds a number that its author chose, or is long enough to make one."""
    steps = [each for each in steps_of(x) if each.function not in _WRAPPERS]
    return bool(columns_of(x)) and (len(steps) > 2 or any(map(_holds_number, steps)))


def _holds_number(step: Apply) -> bool:
    if step.function in ("cut", "findInterval", "%in%"):
        return any(isinstance(each, float) for each in step.options[0])
    numbers = (each for each in step.arguments if not columns_of(each))
    return not _is_low_power(step) and any(not _is_text(each) for each in numbers)


def _is_text(x: Expression) -> bool:
    return isinstance(x, Constant) and isinstance(x.value, str)


def _is_low_power(step: Apply) -> bool:
    return step.function == "^" and step.arguments[1] in (Constant(2.0, ""), Constant(3.0, ""))


def questions_in(x: Expression, is_free: bool = True) -> list[Apply]:
    """Its pointed parts, without what only rewraps them. A free term may be shifted and scaled."""
    if not isinstance(x, Apply):
        return []
    if x.function in _WRAPPERS or (is_free and _is_smooth(x)):
        return [each for argument in x.arguments for each in questions_in(argument, is_free)]
    return [x] * _is_pointed(x)


def _is_smooth(step: Apply) -> bool:
    scalers = {"*": step.arguments, "/": step.arguments[1:]}.get(step.function, ())
    return step.function in _SMOOTH or _is_low_power(step) or not all(map(columns_of, scalers))


def cuts_of(x: Expression) -> list[Expression]:
    """The comparisons of a plain value with a number that it consists of, if it does."""
    if not isinstance(x, Apply) or any(map(_is_pointed, x.arguments)):
        return []
    if x.function in ("cut", "findInterval"):
        sign = ">" if x.function == "cut" and x.options[1] else ">="
        breaks = (Constant(each, "") for each in x.options[0] if math.isfinite(each))
        return [Apply(sign, (*x.arguments, each), x.label) for each in breaks]
    return [x] if x.function in (*ORDERS, "==", "!=") else []
