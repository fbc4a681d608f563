"""The ideal of Table 1: the exact figures of the pooled rows, with the same ones hidden."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hushfit.protocols.description import hiding
from hushfit.protocols.description.table import (
    Description,
    Layout,
    Moments,
    Request,
    quantile_search,
    thresholds,
)
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.rows.plain_agreement import Table, factor_of_tables, names, pair_of
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import unchecked, value
from hushfit.protocols.statistics.knots import Room
from hushfit.protocols.statistics.levels import level_name
from hushfit.protocols.statistics.spelling import level_key
from hushfit.protocols.statistics.table import Numbers, Text


def plain_description(sites: Sequence[Site], request: Request) -> Description:
    rules = strictest(site.rules for site in sites)
    if len(sites) < rules.sites:
        raise rules.refusal("sites")
    tables = [list(site.stream()) for site in sites]
    if min(sum(map(row_count, table)) for table in tables) < max(1, rules.party_rows):
        raise sites[0].inspection.too_few(rules)
    wholes = [list(site.whole.stream()) for site in sites]
    layout, pooled = _layout(tables, wholes, request, rules), [b for t in tables for b in t]
    counts = [np.sum(parts, axis=0) for parts in zip(*map(layout.counts, pooled), strict=True)]
    shown = [_with_small_counts_hidden(table, rules) for table in counts]

    moments, quartiles = {}, {}
    for place, n in layout.places(shown, rules, [0] * len(shown)).items():
        x = np.sort(np.concatenate([layout.values([place], batch)[place] for batch in pooled]))
        quartiles[place] = quantile_search(Room(n, rules.interval_rows))
        quartiles[place].run(x)
        judged = x
        if rules.blur:  # with the rows that could be there, or a hidden mean would place a row
            judged = np.concatenate([layout.possible([place], b)[place] for t in wholes for b in t])
        squares = np.nan_to_num(judged - x.mean()) ** 2
        if squares.max() <= rules.dominance * squares.sum():
            moments[place] = Moments(float(x.mean()), float(x.std(ddof=1)))
    return layout.description(shown, moments, quartiles, rules)


def _layout(
    tables: Sequence[Table], wholes: Sequence[Table], request: Request, rules: Rules
) -> Layout:
    factors, pairs = {}, {}
    for x in request.may_be_discrete:
        is_text = all(isinstance(value(x, table[0]), Text) for table in tables)
        if is_text or (values := pair_of(wholes, unchecked(x))) is not None:
            rows = Counter(level_key(name) for table in tables for name in names(table, x) if name)
            common = {key for key, count in rows.items() if count >= rules.level_rows}
            if is_text:
                factors[x] = factor_of_tables(wholes, unchecked(x), common)
            else:
                pairs[x] = {each for each in values or () if level_name(each) in common}
    gaps = np.any([request.gaps(batch) for table in wholes for batch in table], axis=0)
    return Layout(request, factors, pairs, gaps.tolist()).checked(bool(rules.blur))


def _with_small_counts_hidden(counts: Numbers, rules: Rules) -> Numbers:
    of_cell, of_pool = thresholds(rules)
    cells, groups = hiding.shown_cells(hiding.cell_margins(counts, of_cell) < 0)
    how = hiding.Hiding(cells, groups, hiding.pool_margins(counts, cells, of_pool) < 0)
    return np.where(how.shown, how.apply(counts), np.nan)
