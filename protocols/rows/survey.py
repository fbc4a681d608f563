"""The first pass: counting the rows, and agreeing on what each column holds."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import levels, releases
from hushfit.protocols.rows.levels import Tally
from hushfit.protocols.rows.moments import length, pooled_spreads
from hushfit.protocols.rows.pooling import at_any_site, pooled_integers
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import complete_rows, row_count
from hushfit.protocols.statistics.encodings import Factor, Numeric, as_levels, factor_of
from hushfit.protocols.statistics.expressions import (
    Apply,
    Expression,
    Name,
    columns_of,
    evaluate,
    kind_of,
)
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.table import Batch, Numbers, Text

Operand = tuple[Expression, bool]
"""A column or an expression, and whether C() makes it a factor."""


def operand(variable: Variable) -> Operand:
    return variable.expression, kind_of(variable.expression) == "text"


def net_response(formula: Formula) -> Expression:
    """The response less the offsets, which is what a Gaussian model explains."""
    net = formula.response
    for offset in formula.offsets:
        net = Apply("-", (net, offset), f"{net.label} - {offset.label}")
    return net


@dataclass(frozen=True)
class Survey:
    """What all the sites know before any basis is built."""

    n: int
    dropped: int
    factors: dict[Operand, dict[str, int]]
    """The pooled count of each level."""
    spreads: dict[Expression, Numeric]
    two_valued: set[Operand]

    def factor(self, key: Operand) -> Factor:
        return factor_of(key[0], self.factors[key])

    def encoding(self, key: Operand) -> Factor | Numeric:
        return self.factor(key) if key in self.factors else self.spreads[key[0]]

    def is_discrete(self, term: Term) -> bool:
        return all(
            operand(v) in self.factors or operand(v) in self.two_valued for v in term.variables
        )


@dataclass
class _Column:
    """What a site alone knows of one operand."""

    has_text: bool = False
    has_numbers: bool = False
    length: float = 0.0
    tally: Counter[str] | None = field(default_factory=Counter)

    def __add__(self, other: "_Column") -> "_Column":
        has_text = self.has_text or other.has_text
        tally = None if self.tally is None or other.tally is None else self.tally + other.tally
        if tally and len(tally) > (levels.CAPACITIES[-1] if has_text else 2):
            tally = None
        has_numbers = self.has_numbers or other.has_numbers
        return _Column(has_text, has_numbers, math.hypot(self.length, other.length), tally)


class _Scan(NamedTuple):
    kept: int
    dropped: int
    columns: dict[Operand, _Column]


async def survey(
    me: Party,
    site: Site,
    formulas: Sequence[Formula],
    family: str,
    order_by: str | None,
    rules: Rules,
) -> Survey:
    operands = _operands(formulas, family, order_by)
    responses = [formula.response for formula in formulas]
    own = await me.compute(_scan, site, operands, responses, family)
    columns = own.columns

    too_few = [own.kept < max(1, rules.party_rows)]
    if any(await at_any_site(me, releases.PARTY_ROWS, too_few)):
        raise rules.changed({"party_rows": max(1, rules.party_rows)}).refusal("party_rows")
    counts = [own.kept, own.dropped, Tape(site.coins).integer(128)]
    n, dropped, coins = await pooled_integers(me, releases.ROWS, counts, 128)
    salt = (coins % (1 << 128)).to_bytes(16)

    flags = [flag for k in operands for flag in (columns[k].has_text, columns[k].has_numbers)]
    kinds = await at_any_site(me, releases.KINDS, flags)
    text = [key for key, has_text in zip(operands, kinds[::2], strict=True) if has_text]
    numeric = [key for key, has_numbers in zip(operands, kinds[1::2], strict=True) if has_numbers]
    if mixed := [key for key in text if key in numeric]:
        name = mixed[0][0].label
        raise Refusal(
            f"column {name!r} holds numbers at some sites and text at others. Correct the text, "
            f"or write C({name}) if the column is a factor."
        )

    def tallies(keys: Sequence[Operand]) -> list[Tally]:
        return [columns[key].tally for key in keys]

    def labels(keys: Sequence[Operand]) -> list[str]:
        return [expression.label for expression, _ in keys]

    # The mean of a two-valued column gives its counts away, so its rule comes first.
    few = await levels.two_valued(me, tallies(numeric), len(numeric), salt)
    pairs = [key for key, is_pair in zip(numeric, few, strict=True) if is_pair]
    await levels.check_level_rows(me, tallies(pairs), labels(pairs), salt, rules)
    found = Survey(n, dropped, {key: {} for key in text}, {}, set(pairs))
    await _check_cells(me, site, formulas, found, salt, rules)
    if text:
        agreed = await levels.level_agreement(me, tallies(text), labels(text), salt, rules)
        found.factors.update(zip(text, agreed, strict=True))
    if numeric:
        expressions = [expression for expression, _ in numeric]
        lengths = [columns[key].length for key in numeric]
        spreads = await pooled_spreads(me, site, expressions, lengths, n)
        found.spreads.update(zip(expressions, spreads, strict=True))
    return found


def _operands(formulas: Sequence[Formula], family: str, order_by: str | None) -> list[Operand]:
    found: list[Operand] = []
    for formula in formulas:
        found += [(formula.response, False), *map(operand, formula.variables)]
        numeric = [v.expression for v in formula.variables if not operand(v)[1]] + [
            *formula.offsets
        ]
        found += [(Name(name), False) for each in numeric for name in columns_of(each)]
        found += [(net_response(formula), False)] * (family == "gaussian")
    found += [(Name(order_by), False)] if order_by and order_by != "rows" else []
    return list(dict.fromkeys(found))


def _scan(site: Site, operands: list[Operand], responses: list[Expression], family: str) -> _Scan:
    kept = dropped = 0
    columns = [_Column() for _ in operands]
    for rows, all_rows, found in site.rows.map(partial(_scan_batch, operands, responses, family)):
        kept, dropped = kept + rows, dropped + all_rows - rows
        columns = [a + b for a, b in zip(columns, found, strict=True)]
    return _Scan(kept, dropped, dict(zip(operands, columns, strict=True)))


def _scan_batch(
    operands: list[Operand], responses: list[Expression], family: str, whole: Batch
) -> tuple[int, int, list[_Column]]:
    batch = complete_rows(whole)
    if not row_count(batch):
        return 0, row_count(whole), [_Column() for _ in operands]
    columns = []
    for expression, is_factor in operands:
        if is_factor or (
            isinstance(expression, Name) and isinstance(batch[expression.label], Text)
        ):
            columns.append(_Column(has_text=True, tally=_tally([as_levels(expression, batch)])))
            continue
        x = evaluate(expression, batch)
        if expression in responses:
            check_response(expression.label, x, family)
        columns.append(_Column(has_numbers=True, length=length(x), tally=_tally_of_pair(x)))
    return row_count(batch), row_count(whole), columns


def check_response(label: str, y: Numbers, family: str) -> None:
    if family == "binomial" and (bad := y[(y != 0) & (y != 1)]).size:
        raise BadInput(f"a binomial response is 0 or 1, or two words; {label} holds {bad[0]:g}")
    if family == "poisson" and (bad := y[(y < 0) | (y != np.rint(y))]).size:
        raise BadInput(f"a Poisson response is a count, 0 or more; {label} holds {bad[0]:g}")


def _tally_of_pair(x: Numbers) -> Counter[str] | None:
    if len(np.unique(x[:64])) > 2:
        return None
    counts = {value: int(np.count_nonzero(x == value)) for value in (x.min(), x.max())}
    tally = Counter({repr(float(value) + 0.0): rows for value, rows in counts.items()})
    return tally if tally.total() == len(x) else None


def _tally(columns: Sequence[Text]) -> Counter[str]:
    """The rows at each level of one column, or in each cell of several."""
    tally: Counter[str] = Counter()
    if len(columns) == 1:
        counts = np.bincount(columns[0].codes)
        cells = np.flatnonzero(counts)[None, :]
        counts = counts[cells[0]]
    else:
        cells, counts = np.unique([text.codes for text in columns], axis=1, return_counts=True)
    for codes, rows in zip(cells.T.tolist(), counts.tolist(), strict=True):
        names = (text.levels[code] for text, code in zip(columns, codes, strict=True))
        tally["\0".join(names)] += rows
    return tally


async def _check_cells(
    me: Party, site: Site, formulas: Iterable[Formula], found: Survey, salt: bytes, rules: Rules
) -> None:
    """A cell of an interaction of factors is a level too."""
    every = dict.fromkeys(term for formula in formulas for term in formula.terms)
    terms = [term for term in every if len(term.variables) > 1 and found.is_discrete(term)]

    def cells(batch: Batch) -> list[_Column]:
        columns = ([as_levels(v.expression, batch) for v in term.variables] for term in terms)
        return [_Column() + _Column(has_text=True, tally=_tally(each)) for each in columns]

    if terms:
        tallies: list[Tally] = [c.tally for c in await me.compute(site.total, cells)]
        await levels.check_level_rows(me, tallies, [term.label for term in terms], salt, rules)
