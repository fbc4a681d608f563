"""How often a person is taken for a row of means, and the reverse: python bench/summaries.py

The tables are those of R's `datasets`, `MASS` and `survival`, so it needs R. Each is tried whole
and as single columns and pairs, as it is and with other people last.
"""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from hushfit.protocols.statistics.table import Text
from hushfit.tables.bare_summaries import ENOUGH, Tally

EXPORT = """for (p in c("datasets", "MASS", "survival")) for (n in data(package=p)$results[, 3]) {
  x <- tryCatch(getExportedValue(p, sub(" .*", "", n)), error=function(e) NULL)
  if (is.data.frame(x) && nrow(x) >= 20) write.csv(x, paste0(p, n, ".csv"), row.names=FALSE) }"""
ORDERS = 12
random = np.random.default_rng(0)


def is_numeric(column):
    return column.dtype.is_numeric() and column.count() > 1


def is_refused(table):
    tally = Tally()
    tally.add(
        {
            column.name: column.cast(float).to_numpy()
            if column.dtype.is_numeric()
            else Text(-column.is_null().to_numpy().astype(np.int32), ("",))
            for column in table
        }
    )
    return tally.suspicion().evidence >= ENOUGH


def shown(column, value, more):
    """As a spreadsheet shows it: with as many places as its column, or some more."""
    return round(value, more + next((p for p in range(6) if column.round(p).equals(column)), 6))


def summaries(table):
    numbers = [column.cast(float) for column in table if is_numeric(column)]
    means, finer = ({c.name: shown(c, c.mean(), more) for c in numbers} for more in (0, 2))
    totals = {c.name: shown(c, c.sum(), 0) for c in numbers}
    deviations = {c.name: shown(c, c.std(), 2) for c in numbers}
    return {
        "Means, to the column's places": [means],
        "Means, to two more places": [finer],
        "Totals": [totals],
        "Totals, means and deviations": [totals, finer, deviations],
    }


def main(folder):
    subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
    tried, refused = Counter(), Counter()
    for path in sorted(folder.iterdir()):
        whole = pl.read_csv(path, null_values="NA", infer_schema_length=None)
        numeric = [column.name for column in whole if is_numeric(column)]
        for width in ("Whole", 2, 1) if len(numeric) > 1 else ():
            table = whole if width == "Whole" else whole[list(random.choice(numeric, width, False))]
            lasts = random.permutation(len(table) - 1)[: ORDERS - 1]
            cases = [("People", pl.concat([table[i + 1 :], table[: i + 1]])) for i in [-1, *lasts]]
            for kind, rows in summaries(table).items():
                cases.append((kind, pl.concat([table, pl.DataFrame(rows)], how="diagonal_relaxed")))
            for kind, case in cases:
                tried[kind, width] += 1
                refused[kind, width] += is_refused(case)
    print("| The table ends in | Refused, of whole tables | Of two columns | Of one column |")
    print("|---|--:|--:|--:|")
    for kind in dict.fromkeys(kind for kind, _ in tried):
        counts = (f"{refused[kind, w]:,} of {tried[kind, w]:,}" for w in ("Whole", 2, 1))
        print(f"| {kind} | {' | '.join(counts)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
