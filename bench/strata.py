"""How often the search for criteria of entry finds them in real tables: python bench/strata.py

The tables are those of `far_rows.py`, so it needs R. Each criterion is a round limit on a column
drawn at random. The search is the protocol's ideal, which the tests hold the protocol to.
"""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from summaries import EXPORT

from hushfit.protocols.columns import plain_strata
from hushfit.protocols.columns.strata import SURELY, Known, strata_of
from hushfit.protocols.linkage.link import Link

CRITERIA: dict[str, tuple[Callable[..., np.ndarray], list[float]]] = {
    "A": (lambda a: a, [0.5]),
    "A and B and C": (lambda a, b, c: a & b & c, [0.7, 0.7, 0.7]),
    "A or B": (lambda a, b: a | b, [0.25, 0.25]),
    "A and (B or C)": (lambda a, b, c: a & (b | c), [0.7, 0.3, 0.3]),
    "A or (B and C)": (lambda a, b, c: a | (b & c), [0.2, 0.5, 0.5]),
}
CASES = "1 hole", "1 hole, 1 exception", "Whole", "Half used"
MOST_ROWS, MOST_COLUMNS, FEWEST = 1000, 12, 60
random = np.random.default_rng(0)

Table = dict[str, np.ndarray]


def tables(folder: Path) -> Iterator[Table]:
    subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
    for path in sorted(folder.iterdir()):
        table = pl.read_csv(path, null_values="NA", infer_schema_length=None).drop_nulls()
        table = table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)
        kept = [each for each in table if each.dtype.is_numeric() and each.n_unique() > 1]
        if len(kept) > 3 and len(table) >= 3 * FEWEST:
            yield {each.name: each.to_numpy().astype(float) for each in kept[:MOST_COLUMNS]}


def below_a_round_limit(x: np.ndarray, share: float) -> np.ndarray:
    unit = 10 ** np.floor(np.log10(x.std()))
    return x <= np.round(np.quantile(x, share) / unit) * unit


def stratum(table: Table, criteria: str) -> np.ndarray | None:
    join, shares = CRITERIA[criteria]
    for _ in range(50):
        columns = (table[name] * random.choice([-1, 1]) for name in random.permutation([*table]))
        parts = list(map(below_a_round_limit, columns, shares))
        rows = join(*parts)
        if min(rows.sum(), (~rows).sum()) >= FEWEST and all(0.1 < x.mean() < 0.9 for x in parts):
            return rows
    return None


def has_few_holes(table: Table, rows: np.ndarray, holes: int, exceptions: int) -> bool:
    used, size = rows.copy(), len(rows)
    used[random.permutation(np.flatnonzero(rows))[:holes]] = False
    used[random.permutation(np.flatnonzero(~rows))[:exceptions]] = True
    link = Link(np.arange(size), int(used.sum()), size, (size, size))
    return bool(plain_strata.few_holes(*strata_of(Known(table), link), used)[SURELY.index(1)])


def main(folder: Path) -> None:
    found = defaultdict(list)
    for table in tables(folder):
        for criteria in CRITERIA:
            if (rows := stratum(table, criteria)) is not None:
                cases = (1, 0), (1, 1), (0, 0), (rows.sum() // 2, 0)
                found[criteria].append([has_few_holes(table, rows, *each) for each in cases])
    print(f"| Criteria | Tables | {' | '.join(CASES)} |\n|---{'|--:' * (1 + len(CASES))}|")
    for criteria, rows in found.items():
        shares = " | ".join(f"{each:.0%}" for each in np.mean(rows, axis=0))
        print(f"| {criteria} | {len(rows)} | {shares} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
