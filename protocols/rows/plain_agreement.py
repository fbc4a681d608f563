"""The ideal of `agreement`: what one who held every site's rows would agree on."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.agreed import Agreed, Wanted, assemble
from hushfit.protocols.rows.census import mixed
from hushfit.protocols.rows.contents import MOST_LEVELS
from hushfit.protocols.rows.factors import too_many_levels
from hushfit.protocols.statistics import vocabulary
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.encodings import Factor, as_levels
from hushfit.protocols.statistics.expressions import Expression, evaluate, value
from hushfit.protocols.statistics.knots import given_intervals
from hushfit.protocols.statistics.outline import Binning, answer_from, outline_of
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Batch, Numbers, Text

Table = Sequence[Batch]
"""One site's usable rows."""


def plain_agreement(
    tables: Sequence[Table], wanted: Wanted, rules: Rules, dropped: int = 0
) -> Agreed:
    sizes = [sum(map(row_count, table)) for table in tables]
    if min(sizes) < max(1, rules.party_rows):
        raise rules.changed({"party_rows": max(1, rules.party_rows)}).refusal("party_rows")
    every = [*wanted.columns, *wanted.ingredients]
    texts = [x for x in every if all(isinstance(value(x, t[0]), Text) for t in tables)]
    pairs = {x: found for x in every if x not in texts and (found := pair_of(tables, x))}
    groups: dict[tuple[Expression, ...], str] = {(x,): x.label for x in [*pairs, *texts]}
    groups |= {tuple(v.expression for v in t.variables): t.label for t in wanted.interactions}
    for group, label in groups.items():
        if {*group} <= {*texts, *pairs}:
            _check_levels(tables, group, label, rules)
    for check in given_intervals(wanted.knots()):
        places = (np.searchsorted(check.points, numbers(t, check.expression)) for t in tables)
        counts = [np.bincount(each, minlength=len(check.points) + 1) for each in places]
        for cell in np.transpose(counts).tolist():
            if _is_thin(cell, rules.interval_rows) and (any(cell) or not check.may_be_empty):
                raise rules.refusal("interval_rows", check.label)

    pooled = [batch for table in tables for batch in table]
    factors = {x: factor_of_tables(tables, x) for x in texts}
    outlines = {
        x: outline_of(numbers(pooled, x), wanted.knots(x), rules, x in wanted.predictors)
        for x in wanted.columns
        if wanted.knots(x) or not (x in texts or x in pairs)
    }
    pairs = {x: values for x, values in pairs.items() if x in wanted.columns}
    binnings = {x: Binning(sum(sizes), rules) for x in wanted.optional}
    for x, binning in binnings.items():
        known = [own[~np.isnan(own)] for own in (numbers(table, x) for table in tables)]
        enough = [own for own in known if len(own) >= rules.party_rows]
        answer_from(np.concatenate([[], *enough]), binning)
    return assemble(wanted, (sum(sizes), dropped), factors, pairs, outlines, binnings, rules)


def numbers(table: Table, x: Expression) -> Numbers:
    return np.concatenate([evaluate(x, batch) for batch in table])


def names(table: Table, x: Expression) -> list[str | None]:
    """Each row's level, as it is spelled."""
    texts = (as_levels(x, batch) for batch in table)
    return [text.levels[code] if code >= 0 else None for text in texts for code in text.codes]


def pair_of(tables: Sequence[Table], x: Expression) -> set[float] | None:
    """The values of a column that some site holds as numbers, if there are at most two."""
    pooled = [batch for table in tables for batch in table]
    if any(isinstance(value(x, batch), Text) for batch in pooled):
        keys = {level_key(name) for name in set(names(pooled, x)) if name is not None}
        if not keys <= {"0", "1"}:
            raise mixed(x.label)
        return set(map(float, keys))
    values = np.unique(numbers(pooled, x))
    values = values[~np.isnan(values)]
    return set(values.tolist()) if len(values) <= 2 else None


def factor_of_tables(
    tables: Sequence[Table], x: Expression, among: set[str] | None = None
) -> Factor:
    """Of all levels, or of those with these keys."""
    spelled = [{name for name in names(table, x) if name is not None} for table in tables]
    shown = vocabulary.spellings(set().union(*spelled))
    shown = {key: name for key, name in shown.items() if among is None or key in among}
    steps: set[vocabulary.Pair] = set()
    held = [set(map(level_key, each)) for each in spelled]
    for table, keys in zip(tables, held, strict=True):
        if (text := as_levels(x, table[0])).declared:
            stored = [key for key in dict.fromkeys(map(level_key, text.levels)) if key in shown]
            keys.update(stored)
            steps.update(pairwise(stored))
    asked = vocabulary.pairs_to_ask(x, shown)
    together = {pair for pair in asked if any(keys.issuperset(pair) for keys in held)}
    vocabulary.check_one_vocabulary(x, shown, together, len(tables))
    return vocabulary.factor_from(x, shown, steps)


def _check_levels(
    tables: Sequence[Table], group: Sequence[Expression], label: str, rules: Rules
) -> None:
    def keys(table: Table, x: Expression) -> list[str | None]:
        return [name and level_key(name) for name in names(table, x)]

    tallies = [Counter(zip(*(keys(table, x) for x in group), strict=True)) for table in tables]
    cells = {cell for tally in tallies for cell in tally if None not in cell}
    if len(cells) > MOST_LEVELS:
        raise too_many_levels(label)
    if any(_is_thin([tally[cell] for tally in tallies], rules.level_rows) for cell in cells):
        raise rules.refusal("level_rows", label)


def _is_thin(by_site: list[int], least: int) -> bool:
    total = sum(by_site)
    return total < least or any(0 < total - own < least for own in by_site)
