"""How near `hushfit check` comes to a run's cost: python bench/forecast.py [NAME[=ROWS] ...]

The run is simulated on the real tables, and timed like the forecast, on the modelled local network.
"""

import string
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import hushfit

SCORE = {"task": "score", "predicted": "risk", "observed": "y"}
ROWS, COLUMNS = ({"task": "fit", "split": split} for split in ("rows", "columns"))
LOGISTIC = {"family": "binomial"}
STUDIES: dict[str, tuple[int, dict[str, Any]]] = {
    "score": (100_000, SCORE),
    "score-by-id": (50_000, SCORE | {"id": "id"}),
    "risks": (20_000, SCORE | {"observed": "ill", "family": "binomial", "id": "id"}),
    "rows-line": (1_000_000, ROWS | {"models": ["y ~ age + dose"]}),
    "rows-smooths": (300_000, ROWS | {"models": ["y ~ s(age) + s(dose) + ward"]}),
    "rows-logistic": (300_000, ROWS | LOGISTIC | {"models": ["ill ~ ns(age, df=4) * arm + ward"]}),
    "rows-ten-sites": (2_000, ROWS | {"models": ["y ~ s(age) + s(dose)"]}),
    "rows-short": (400, ROWS | {"models": ["y ~ s(age) + arm", "y ~ age + arm"]}),
    "rows-rare-levels": (250, ROWS | {"models": ["y ~ age + doctor"]}),
    "rows-own-levels": (5_000, ROWS | {"models": ["y ~ age + clinic"]}),
    "columns-levels": (3_000, COLUMNS | {"models": ["y ~ age + doctor"]}),
    "columns-line": (50_000, COLUMNS | {"models": ["y ~ age + dose"]}),
    "columns-by-id": (20_000, COLUMNS | {"models": ["y ~ s(age) + ward + dose"], "id": "id"}),
    "columns-logistic": (20_000, COLUMNS | LOGISTIC | {"models": ["ill ~ age + arm + dose"]}),
}
SITES = {"rows-ten-sites": 10, "rows-rare-levels": 20, "rows-own-levels": 8}
TOLD = {"rows-own-levels": {"clinic": 320}, "columns-levels": {"doctor": 200}}  # with --levels
FIRST_HOLDS = ["risk", "age", "ward", "arm"]


def people(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    age, dose = random.uniform(20, 90, rows), random.gamma(4, size=rows)
    ward = random.choice(8, rows, p=np.array([40, 25, 15, 10, 5, 3, 1, 1]) / 100)
    signal = np.sin(age / 12) + 0.3 * dose + 0.1 * ward - 2.5
    risk = 1 / (1 + np.exp(-signal))
    return pl.DataFrame(
        {"id": random.permutation(rows), "age": age.round(), "dose": dose, "risk": risk}
        | {"ward": np.char.add("w", ward.astype(str)), "arm": random.choice(["a", "b"], rows)}
        | {"doctor": np.char.add("d", random.integers(200, size=rows).astype(str))}
        | {"clinic": np.char.add(f"c{seed}-", random.integers(40, size=rows).astype(str))}
        | {"y": signal + random.normal(size=rows), "ill": 1 * (random.random(rows) < risk)}
    )


def compare(folder: Path, name: str, rows: int, settings: dict[str, Any]) -> str:
    if settings.get("split") == "rows":
        sites = string.ascii_lowercase[: SITES.get(name, 3)]
        tables = {site: people(rows, seed) for seed, site in enumerate(sites)}
    else:
        whole = people(rows, 0)
        tables = {"a": whole.select("id", *FIRST_HOLDS), "b": whole.drop(FIRST_HOLDS)}
        if "id" in settings:
            strangers = rows * (np.random.default_rng(1).random(rows) > 0.85)
            tables["b"] = tables["b"].with_columns(id=whole["id"] + strangers)
    study = hushfit.study(folder / f"{name}.toml", dict.fromkeys(tables, "localhost:1"), **settings)
    start = time.process_time()
    levels, ledger = TOLD.get(name), folder / "ledger"
    forecast = hushfit.check(study, "a", tables["a"], ledger=ledger, levels=levels).estimate
    spent = time.process_time() - start
    cost = hushfit.rehearse(study, tables, network="lan").cost
    return (
        f"| {name} | {rows:,} | {cost.network_seconds:.1f} s | {cost.bytes / 1e6:,.0f} MB "
        f"| {forecast.seconds / cost.network_seconds:.2f} | {forecast.bytes / cost.bytes:.2f} "
        f"| {spent:.0f} s |"
    )


def main(*chosen: str) -> None:
    print("| Study | Rows each | Time | Traffic | Forecast ÷ time | Forecast ÷ traffic | CPU |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, _, rows in (each.partition("=") for each in chosen or STUDIES):
        usual, settings = STUDIES[name]
        with tempfile.TemporaryDirectory() as folder:
            print(compare(Path(folder), name, int(rows or usual), settings), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
