"""What a condition could tell through the terms beside it.

Under `hiv == 1`, every result is a sum over the rows that have that value. If a term picks out a
known person, then the result, or a refusal, says whether they have it. So a condition's column is
guarded as a response would be: no term may pick out a row that the column could let in. Those
rows do not depend on its values, and so neither does the verdict.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.ends import cuts_of, questions_in
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.disclosure.gates import Gates, Passage
from hushfit.protocols.disclosure.influence import LARGEST, outcome
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.contents import Group, contents_of
from hushfit.protocols.rows.doubts import SURE, first_thin
from hushfit.protocols.statistics.batches import row_count, take
from hushfit.protocols.statistics.expressions import (
    PARTY,
    Apply,
    Expression,
    columns_of,
    kind_of,
    split,
    unchecked,
    value,
)
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.needs import Knots
from hushfit.protocols.statistics.table import Batch, Numbers, Text

VALUE = 1
"""The row of `ways_of` that holds the values. That row of `influence` holds a plain count."""

_INTERACTION = ":"


@dataclass(frozen=True)
class Beside:
    """Each column of a condition, with each term that does not read it."""

    columns: Sequence[str]
    terms: Sequence[Group]

    @classmethod
    def of_fit(cls, gates: Gates, formulas: Sequence[Formula]) -> "Beside":
        terms = [tuple(v.expression for v in t.variables) for f in formulas for t in f.terms]
        singles = [x for term in terms for x in term]
        singles += [
            _intervals(v.knots) for f in formulas for v in f.variables if v.knots and v.knots.given
        ]
        singles += [x for f in formulas for x in (*f.offsets, *f.response_parts)]
        return cls(gates.columns, [*zip(singles), *terms, *zip(gates.weights)])

    @classmethod
    def of_table(
        cls, gates: Gates, columns: Sequence[Expression], by: Expression | None
    ) -> "Beside":
        """A table hides its rare levels and its outliers, so only what is computed can be aimed."""
        deciding = sorted({*gates.columns, *(columns_of(by) if by else ())} - {PARTY})
        return cls(deciding, [(x,) for x in columns if questions_in(x) and kind_of(x) == "number"])

    @cached_property
    def _pairs(self) -> list[tuple[str, Group]]:
        pairs = [(c, each) for c in self.columns for term in self.terms for each in _apart(term, c)]
        return list(dict.fromkeys(pairs))

    @cached_property
    def values(self) -> list[tuple[str, Expression]]:
        """A `cut` stands for its comparisons, which can be set beside those of other runs."""
        whole = [(name, reduce(_product, term)) for name, term in self._pairs]
        return [(name, each) for name, x in whole for each in _comparisons(x) or [x]]

    @cached_property
    def factors(self) -> list[tuple[str, Group]]:
        return [pair for pair in self._pairs if all(kind_of(x) != "number" for x in pair[1])]

    def levels(
        self, batch: Batch, decided_by: Callable[[str], Flags], used: Flags
    ) -> list[Counter[str]]:
        """Of each factor, in the rows that its column decides on."""
        found = [Counter[str]() for _ in self.factors]
        for tally, (name, term) in zip(found, self.factors, strict=True):
            group = tuple(map(unchecked, term))
            read = {each: batch[each] for x in group for each in columns_of(x)}
            if (decided := decided_by(name)).any() and _are_levels(group, take(read, slice(1))):
                tally += _tally(group, take(read, decided))
                # A level with many rows that are sure to be used is in no doubt.
                sure = _tally(group, take(read, used & ~decided)).items()
                tally.update({level: rows for level, rows in sure if rows > SURE})
        return found

    async def thin_level(
        self, me: Party, levels: Sequence[Counter[str]], salt: bytes, rules: Rules
    ) -> Refusal | None:
        """If a level has too few such rows, in all or outside one site."""
        terms = [term for _, term in self.factors]
        term = await first_thin(me, terms, levels, salt, rules)
        return self.refusal("level_rows", reduce(_product, term)) if term else None

    def refusal(self, rule: str, x: Expression) -> Refusal:
        names = " or ".join(name for name in self.columns if name not in columns_of(x))
        return Refusal(
            f"refused by the rule {rule}: {x.label} picks out one row or a few (in all or outside "
            f"one site) among those that are chosen or left out by {names}. Used or not, they "
            "count, or the result would tell which. Leave them out by a condition on the term's "
            "own column, merge rare levels, or take logarithms."
        )


def ways_of(
    x: Expression, batch: Batch, rows: Flags, passage: Passage
) -> tuple[Flags, list[Numbers]]:
    """Those of the rows that have its inputs. Then where it is undefined, and its value."""
    values = reduce(mul, (outcome(part, batch) for part in split(x, _INTERACTION)))
    undefined = np.zeros(1)  # one entry stands for all rows
    if (gaps := np.isnan(values)).any():
        rows = rows & (passage.having(columns_of(x)) | ~gaps)
        values, undefined = np.where(gaps, 0, values), gaps * 1.0
    return rows, [undefined, values.clip(-LARGEST, LARGEST)]


def _tally(group: Group, batch: Batch) -> Counter[str]:
    return (row_count(batch) and contents_of([group], batch)[0].tally) or Counter()


def _are_levels(group: Group, batch: Batch) -> bool:
    """A two-valued number needs no tally, since its own values would show a lone row."""
    kinds = ["text" if isinstance(value(x, batch), Text) else kind_of(x) for x in group]
    return "text" in kinds and {*kinds} <= {"text", "logical"}


def _apart(term: Group, name: str) -> list[Group]:
    """The term, or else the largest parts of it that do not read this column."""
    read = [each for x in term for each in columns_of(x)]
    if name not in read:
        return [term] * bool(read)
    parts = [each for x in term if isinstance(x, Apply) for each in x.arguments]
    return [each for part in parts for each in _apart((part,), name)]


def _intervals(knots: Knots) -> Expression:
    breaks = -np.inf, *knots.given, np.inf
    names = tuple(map(str, breaks[1:]))
    return Apply("cut", (knots.expression,), knots.label, (breaks, False, True, names))


def _product(left: Expression, right: Expression) -> Expression:
    return Apply(_INTERACTION, (left, right), f"{left.label}:{right.label}")


def _comparisons(x: Expression) -> list[Expression]:
    return cuts_of(x) if kind_of(x) == "text" else []
