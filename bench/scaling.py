"""The row split as each of its sizes grows tenfold, under default rules.

    python bench/scaling.py [SIZE=NUMBER,... ...]

Each fit runs in a fresh process, from tables in memory to the result, with all sites in it.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

import hushfit


class Sizes(NamedTuple):
    rows: int = 100_000
    columns: int = 3
    levels: int = 9
    sites: int = 3
    models: int = 1


CASES = [
    {},
    {"rows": 1_000_000},
    {"rows": 10_000_000},
    {"columns": 30},
    {"columns": 300},
    {"levels": 90},
    {"levels": 900},
    {"sites": 30},
    {"models": 10},
    {"sites": 30, "columns": 300},
]


def measure(sizes: Sizes, family: str) -> str:
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(sizes.columns)]
    sites = {}
    for site in range(sizes.sites):
        rows = sizes.rows // sizes.sites
        x, level = rng.normal(size=(sizes.columns, rows)), rng.integers(sizes.levels, size=rows)
        y = x.sum(axis=0) / np.sqrt(sizes.columns) + np.sin(level) / 2 + rng.logistic(size=rows)
        columns = dict(zip(names, x, strict=True)) | {"g": level}
        sites[f"site{site}"] = pl.DataFrame(columns | {"y": y > 0 if family == "binomial" else y})
    whole = f"y ~ {' + '.join(names)} + factor(g)"
    models = [whole, *(f"{whole} + sin({k} * x0)" for k in range(1, sizes.models))]
    few = {name: table[:500] for name, table in list(sites.items())[:3]}
    hushfit.fit("y ~ x0", few, split="rows", family=family)  # which does the imports

    start = time.perf_counter()
    cost = hushfit.fit(models, sites, split="rows", family=family).cost
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return f"{seconds:.2f} s | {peak:,.0f} MB | {cost.bytes / 1e6:,.0f} MB | {cost.rounds}"


def main(arguments: list[str]) -> None:
    pairs = ([pair.split("=") for pair in each.split(",")] for each in arguments)
    print("| Grown | Gaussian | Memory | Traffic | Rounds | Logistic | Memory | Traffic | Rounds |")
    print("|---" + "|--:" * 8 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for case in [{name: int(number) for name, number in each} for each in pairs] or CASES:
            label = ", ".join(f"{number:,} {name}" for name, number in case.items()) or "Nothing"
            found = fresh.map(measure, [Sizes(**case)] * 2, ["gaussian", "binomial"])
            print(f"| {label} | {' | '.join(found)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
