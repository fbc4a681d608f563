"""The column split under default rules and with all its checks, beside SPU's bare fits.

    SPU_PYTHON=/path/to/python python bench/columns.py [PART ...]

The parts are gaussian, logistic, wan, hiding, options, sizes and registry.
SPU_PYTHON is a Python that can run `spu_least_squares.py`. Without it the peer is left out. Times
run from tables in memory to the result, with key set-up, and count both parties.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm

import hushfit
from hushfit.wording import size

SIDE = 10
NAMES = [f"x{index}" for index in range(2 * SIDE)]
MODEL = "y ~ " + " + ".join(NAMES)
ROWS = 10_000
PEERS = {
    "gaussian": ("spu_least_squares.py", [("Softspoken", 64, 30), ("Softspoken", 128, 36)]),
    "binomial": ("spu_logistic.py", [("Softspoken", 64, 18), ("Ferret", 64, 18)]),
}


class Timing(NamedTuple):
    coefficients: list[float]
    std_errors: list[float]
    seconds: float
    cpu_seconds: float
    bytes: int
    rounds: int | None = None


def data(n, family):
    """Every pair of predictors has correlation 0.5."""
    random = np.random.default_rng(n)
    x = random.normal(size=(n, 2 * SIDE)) + random.normal(size=(n, 1))
    if family == "gaussian":
        return x, x @ random.uniform(0.5, 2, 2 * SIDE) + 3 * random.normal(size=n)
    odds = np.exp(x @ random.normal(0, 0.2, 2 * SIDE) - 0.5)
    return x, 1.0 * (random.random(n) < odds / (1 + odds))


def split(x, y):
    columns = list(zip(NAMES, x.T, strict=True))
    return {"alice": dict(columns[:SIDE]), "bob": dict(columns[SIDE:], y=y)}


def ours(model, tables, **options):
    start = time.process_time()
    fit = hushfit.fit(model, tables, split="columns", **options)
    found = ([each.get(name) for name in NAMES] for each in (fit.coefficients, fit.std_errors))
    cost, cpu_seconds = fit.cost, time.process_time() - start
    return Timing(
        *found, cost.network_seconds or cost.seconds, cpu_seconds, cost.bytes, cost.rounds
    )


def peer(script, x, y, ot, ring, fraction):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), a=x[:, :SIDE], b=x[:, SIDE:], y=y)
        command = [os.environ["SPU_PYTHON"], Path(__file__).with_name(script), path]
        options = [f"--ot=YACL_{ot}", f"--ring={ring}", f"--fraction-bits={fraction}"]
        return Timing(**json.loads(subprocess.check_output(command + options)))


def show(label, timing, pooled=None):
    """The error is the largest in a slope, in standard errors, against the pooled fit."""
    error = ""
    if pooled:
        error = f"{max(abs(timing.coefficients - pooled.params[1:]) / pooled.bse[1:]):.0e} "
    times = f"{timing.seconds:.1f} s | {timing.cpu_seconds:.1f} s"
    rounds = f"{timing.rounds:,} " if timing.rounds else ""
    print(f"| {label} | {times} | {size(timing.bytes)} | {rounds}| {error}|", flush=True)


def beside_peer(family):
    (script, settings), (x, y) = PEERS[family], data(ROWS, family)
    pooled = sm.GLM(y, sm.add_constant(x), getattr(sm.families, family.title())()).fit()
    show(f"{family}: hushfit", ours(MODEL, split(x, y), family=family), pooled)
    for setting in settings if "SPU_PYTHON" in os.environ else ():
        label = "{}: SPU, {}, {}-bit ring".format(family, *setting)
        show(label, peer(script, x, y, *setting), pooled)


def gaussian():
    beside_peer("gaussian")


def logistic():
    beside_peer("binomial")


def wan():
    """The wall time is the modelled one."""
    for family in PEERS:
        tables = split(*data(ROWS, family))
        show(f"{family}, on wan", ours(MODEL, tables, family=family, network="wan"))


def options():
    x, y = data(ROWS, "gaussian")
    show("robust errors", ours(MODEL, split(x, y), errors="robust"))
    costs = np.random.default_rng(0).gamma(2, np.exp(y / 40))
    show("Gamma", ours(MODEL, split(x, costs), family="Gamma", link="log"))
    show("probit", ours(MODEL, split(*data(ROWS, "binomial")), family="binomial", link="probit"))


def hiding():
    """Each table has a tenth that the other lacks. Only hidden matching reads the idle columns."""
    random = np.random.default_rng(0)
    for rows, idle in (ROWS, 0), (1000, 50):
        tables, ids = split(*data(rows, "gaussian")), np.arange(rows)
        tables["alice"]["id"], tables["bob"]["id"] = ids, np.where(ids % 10, ids, rows + ids)
        for name, own in tables.items():
            own |= {f"{name}{index}": random.normal(size=rows) for index in range(idle)}
        label = f"{rows:,} rows by ID, {idle} idle columns each"
        show(f"{label}, matches hidden", ours(MODEL, tables, id="id"))
        show(f"{label}, matches open", ours(MODEL, tables, id="id", rules={"hide_matches": 0}))


def registry():
    """A fit on 100,000 rows, and then with either party cut down to a cohort of 1,000."""
    for family in PEERS:
        tables = split(*data(10 * ROWS, family))
        show(f"100,000 rows, {family}", ours(MODEL, tables, family=family))
        tables = {name: own | {"id": np.arange(10 * ROWS)} for name, own in tables.items()}
        for small, own in tables.items():
            both = tables | {small: {name: column[::100] for name, column in own.items()}}
            show(f"{small} has 1,000 of them", ours(MODEL, both, family=family, id="id"))


def sizes():
    x, y = data(2000, "gaussian")
    tables = split(x, y)
    tables["alice"]["g"] = [f"g{row % 300}" for row in range(len(y))]
    show("2,000 rows, a factor of 300 levels", ours("y ~ g + x10", tables))
    show("2,000 rows, those as a random intercept", ours('y ~ s(g, bs="re") + x10', tables))
    show("2,000 rows, two smooths", ours("y ~ s(x0) + s(x10)", tables))
    show("2,000 rows, a surface", ours("y ~ te(x0, x1) + x10", tables))


if __name__ == "__main__":
    print("| Run | Wall | CPU | Traffic | Rounds | Error |\n|---|--:|--:|--:|--:|--:|")
    for part in gaussian, logistic, wan, hiding, options, sizes, registry:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
    print(
        f"\nOur peak memory was {size(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)}."
    )
