"""How often the search for criteria of entry finds them in real tables: python bench/strata.py

The tables are those of `far_rows.py`, so it needs R. A letter is a round limit on a column drawn at
random, and a formula has its limit at a quantile. The search is the protocol's ideal, which the
tests hold the protocol to.
"""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats
from summaries import EXPORT

from hushfit.protocols.columns import plain_strata
from hushfit.protocols.columns.strata import SURELY, Known, strata_of
from hushfit.protocols.linkage.link import Link

MOST_ROWS, MOST_COLUMNS, FEWEST, IDLE, DRAWS = 1000, 12, 60, 50, 3
random = np.random.default_rng(0)

Table = dict[str, np.ndarray]


def below(x: np.ndarray, share: float) -> np.ndarray:
    x, unit = x * random.choice([-1, 1]), 10 ** np.floor(np.log10(x.std()))
    return x <= np.round(np.quantile(x, share) / unit) * unit


def between(x: np.ndarray, low: float, high: float = 1) -> np.ndarray:
    return (x > np.quantile(x, low)) & (x <= np.quantile(x, high))


def ratio(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x / y**2 if min(x.min(), y.min()) > 0 else 0 * x


def score(*columns: np.ndarray) -> np.ndarray:
    return sum(random.normal() * x / x.std() for x in columns)


CRITERIA: dict[str, Callable[..., np.ndarray]] = {
    "A": lambda a, *_: below(a, 0.5),
    "A and B and C": lambda a, b, c, _: below(a, 0.7) & below(b, 0.7) & below(c, 0.7),
    "A and (B or C)": lambda a, b, c, _: below(a, 0.7) & (below(b, 0.3) | below(c, 0.3)),
    "A or (B and C)": lambda a, b, c, _: below(a, 0.2) | below(b, 0.5) & below(c, 0.5),
    "Two of four": lambda *columns: sum(below(x, 0.4) for x in columns) >= 2,
    "B if A, else C": lambda a, b, c, _: np.where(below(a, 0.5), below(b, 0.5), below(c, 0.5)),
    "Just one of A and B": lambda a, b, *_: below(a, 0.5) ^ below(b, 0.5),
    "A risk score": lambda *columns: between(score(*columns), 0.6),
    "A middling score of two": lambda x, y, *_: between(score(x, y), 0.3, 0.75),
    "A middling score of four": lambda *columns: between(score(*columns), 0.2, 0.8),
    "A score of three, just above the middle": lambda *x: between(score(*x[:3]), 0.5, 0.85),
    "High x/y²": lambda x, y, *_: between(ratio(x, y), 0.6),
    "Middling x/y²": lambda x, y, *_: between(ratio(x, y), 0.2, 0.8),
    "x/y² just above the middle": lambda x, y, *_: between(ratio(x, y), 0.45, 0.8),
    "A and high x/y²": lambda a, _, x, y: below(a, 0.6) & between(ratio(x, y), 0.5),
    "(A or B) and high x/y²": lambda a, b, x, y: (
        (below(a, 0.3) | below(b, 0.3)) & between(ratio(x, y), 0.5)
    ),
}
CASES = "1 hole", "And 3 exceptions", "1 hole, wide", "1 hole, tangled", "Whole", "80% used"
ODDS_RATIOS, RATES = (1, 1.5, 3, 7), (0.1, 0.5, 0.95)


def tables(folder: Path) -> Iterator[Table]:
    subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
    for path in sorted(folder.iterdir()):
        table = pl.read_csv(path, null_values="NA", infer_schema_length=None).drop_nulls()
        table = table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)
        kept = [each for each in table if each.dtype.is_numeric() and each.n_unique() > 1]
        if len(kept) > 3 and len(table) >= 3 * FEWEST:
            yield {each.name: each.to_numpy().astype(float) for each in kept[:MOST_COLUMNS]}


def widened(table: Table, others: Sequence[Table]) -> Table:
    """With columns of other tables, and all in a random order."""
    size, idle = len(next(iter(table.values()))), []
    while len(idle) < IDLE:
        other = np.array([*others[random.integers(len(others))].values()])
        idle.extend(other[:, random.permutation(max(size, other.shape[1]))[:size] % other.shape[1]])
    return shuffled([*table.values(), *idle[:IDLE]])


def tangled(table: Table) -> Table:
    """With noisy copies of its own columns, and all in a random order."""
    own = stats.zscore([*table.values()], axis=1)
    copies = random.choice(own, IDLE) + random.normal(size=(IDLE, own.shape[1]))
    return shuffled([*table.values(), *copies])


def shuffled(columns: Sequence[np.ndarray]) -> Table:
    return {f"column {i}": each for i, each in enumerate(random.permutation(columns))}


def stratum(table: Table, criteria: str) -> np.ndarray | None:
    for _ in range(50):
        rows = CRITERIA[criteria](*(table[name] for name in random.permutation([*table])[:4]))
        if min(rows.sum(), (~rows).sum()) >= FEWEST:
            return rows
    return None


def has_one_hole(table: Table, rows: np.ndarray, holes: int = 0, exceptions: int = 0) -> bool:
    used, size = rows.copy(), len(rows)
    used[random.permutation(np.flatnonzero(rows))[:holes]] = False
    used[random.permutation(np.flatnonzero(~rows))[:exceptions]] = True
    link = Link(np.arange(size), int(used.sum()), size, (size, size))
    return bool(plain_strata.few_holes(*strata_of(Known(table), link), used)[SURELY.index(1)])


def leaning(table: Table, odds_ratio: float, rate: float) -> np.ndarray:
    """Use that follows no criteria, but whose odds rise with each deviation of a column's ranks."""
    ranks = stats.rankdata(table[random.choice([*table])])
    lean = np.log(odds_ratio) * stats.zscore(ranks) + random.logistic(size=len(ranks))
    return between(lean, 1 - rate)


def show(title: str, heads: Sequence[str], found: dict[object, list[list[bool]]]) -> None:
    print(f"\n| {title} | Draws | {' | '.join(heads)} |\n|---{'|--:' * (1 + len(heads))}|")
    for name, rows in found.items():
        shares = " | ".join(f"{each:.0%}" for each in np.mean(rows, axis=0))
        print(f"| {name} | {len(rows)} | {shares} |")


def main(folder: Path) -> None:
    found, needless = defaultdict(list), defaultdict(list)
    for table in (every := [*tables(folder)]) * DRAWS:
        wide = [(widened(table, every), 1), (tangled(table), 1)]
        for criteria in CRITERIA:
            if (rows := stratum(table, criteria)) is not None:
                cases = [(table, 1), (table, 1, 3), *wide, (table, 0), (table, rows.sum() // 5)]
                found[criteria].append([has_one_hole(each, rows, *more) for each, *more in cases])
        for odds in ODDS_RATIOS:
            needless[odds].append([has_one_hole(table, leaning(table, odds, x)) for x in RATES])
    show("Criteria", CASES, found)
    show("Odds ratio", [f"{rate:.0%} used" for rate in RATES], needless)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
