"""How often the search finds criteria among 60 related columns: python bench/panels.py

The tables are made up, so that they can be long. Their columns share a factor, as in a lab panel.
"""

from collections import defaultdict

import numpy as np
from strata import CRITERIA, Table, has_one_hole, leaning, random, show, stratum

LENGTHS, COLUMNS, DRAWS = (300, 1000, 10_000), 60, 24


def panel(rows: int) -> Table:
    """Its columns have correlations of 0.2, 0.5 or 0.8."""
    common = random.choice([0.5, 1, 2]) * random.normal(size=rows)
    values = 20 + common + random.normal(size=(COLUMNS, rows))
    return {f"column {i}": each for i, each in enumerate(np.round(values, 1))}


def is_found(table: Table, criteria: str) -> bool:
    while (rows := stratum(table, criteria)) is None:
        table = panel(len(table["column 0"]))
    return has_one_hole(table, rows, holes=1)


if __name__ == "__main__":
    found = defaultdict(list)
    for _ in range(DRAWS):
        tables = [panel(rows) for rows in LENGTHS]
        for criteria in CRITERIA:
            found[criteria].append([is_found(each, criteria) for each in tables])
        for odds in 1, 3:
            needless = [has_one_hole(each, leaning(each, odds, rate=0.5)) for each in tables]
            found[f"None, and an odds ratio of {odds}"].append(needless)
    show("Criteria", [f"{rows:,} rows" for rows in LENGTHS], found)
