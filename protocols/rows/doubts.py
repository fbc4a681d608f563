"""Levels whose size turns on the values of a few rows.

The rule level_rows answers exactly whether a level has enough rows. If a formula fills one up with
known rows, and leaves a few more to a column, then the answer is about those few. So the rows
that are in doubt must be enough for a level themselves, whatever their values.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hushfit.actors import Party
from hushfit.protocols.disclosure.influence import Probe, possible_levels
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.contents import Group
from hushfit.protocols.rows.pooling import too_thin
from hushfit.protocols.rows.verdicts import bucket_counts
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.table import Batch

SURE = 10
"""A level with more rows that are sure to be in it meets the rules on levels and knots anyway."""

_CAPACITY = 64  # among 300 levels, a thin one hides in all the hash tables once in 100,000 runs


def in_doubt(term: Group, name: str, probes: Sequence[Probe], batch: Batch) -> Counter[str]:
    """For each level of a mixed term: the rows that this column could put in it or take out."""
    tally = Counter[str]()
    cells = possible_levels(term, name, probes, batch) if row_count(batch) and probes else None
    if cells is None:
        return tally
    for level in np.unique(cells[~np.isnan(cells)]):
        is_in = cells == level
        sure, possible = int(is_in.all(axis=0).sum()), int(is_in.any(axis=0).sum())
        tally[f"{level:.12g}"] = possible if sure > SURE else possible - sure
    return +tally


async def first_thin(
    me: Party, terms: Sequence[Group], levels: Sequence[Counter[str]], salt: bytes, rules: Rules
) -> Group | None:
    """The first term with a level that has too few rows in doubt. A term may have many tallies."""
    merged = {term: dict[str, int]() for term in terms}
    for index, (term, tally) in enumerate(zip(terms, levels, strict=False)):
        merged[term] |= {f"{index} {level}": rows for level, rows in tally.items()}

    async def are_thin(each: Sequence[dict[str, int]]) -> list[int]:
        counts = bucket_counts(each, _CAPACITY, salt)
        sizes = [counts[0].size] * len(each)
        return await too_thin(me, releases.AIM, counts, sizes, rules.level_rows, may_be_empty=True)

    # One table for all is enough unless a term must be named.
    together = {level: rows for each in merged.values() for level, rows in each.items()}
    if not (terms and any(await are_thin([together]))):
        return None
    return [*merged][int(np.argmax(await are_thin([*merged.values()])))]
