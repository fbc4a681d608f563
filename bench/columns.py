"""The column split with 10 + 10 columns: with all diagnostics, and the fit alone beside SPU.

    SPU_PYTHON=/path/to/python python bench/columns.py [ROWS ...]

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

from hushfit.columns.job import ColumnSplit
from hushfit.fitting.settings import FitSettings
from hushfit.jobs import simulate
from hushfit.protocols.disclosure.rules import Rules
from hushfit.wording import size

SIDE = 10
NAMES = [f"x{index}" for index in range(2 * SIDE)]
MODEL = "y ~ " + " + ".join(NAMES)
PEER_ROWS, ACCURACY = 10_000, 1e-6
PEER_SETTINGS = [("Softspoken", 64, 30), ("Softspoken", 128, 36), ("Ferret", 128, 36)]


class Timing(NamedTuple):
    coefficients: list[float]
    std_errors: list[float]
    seconds: float
    cpu_seconds: float
    bytes: int


def data(n):
    """Every pair of predictors has correlation 0.5."""
    random = np.random.default_rng(n)
    x = random.normal(size=(n, 2 * SIDE)) + random.normal(size=(n, 1))
    return x, x @ random.uniform(0.5, 2, 2 * SIDE) + 3 * random.normal(size=n)


def error(timing, x, y):
    """The largest relative error in a slope or its standard error, against pooled least squares."""
    design = np.column_stack([x, np.ones(len(y))])
    slopes, [sse] = np.linalg.lstsq(design, y)[:2]
    variances = np.diag(np.linalg.inv(design.T @ design)) * sse / (len(y) - len(slopes))
    return abs(np.array(timing[:2]) / np.array([slopes, np.sqrt(variances)])[:, :-1] - 1).max()


def ours(x, y, diagnose=True, **rules):
    columns = list(zip(NAMES, x.T, strict=True))
    tables = {"alice": dict(columns[:SIDE]), "bob": dict(columns[SIDE:], y=y)}
    settings = FitSettings(split="columns", models=(MODEL,), rules=Rules(**rules))
    start = time.process_time()
    fit = simulate(ColumnSplit(list(tables), settings, diagnose), tables)
    cpu = time.process_time() - start
    found = ([each[name] for name in NAMES] for each in (fit.coefficients, fit.std_errors))
    return Timing(*found, fit.cost.seconds, cpu, fit.cost.bytes)


def peer(python, x, y, ot, ring, fraction):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), a=x[:, :SIDE], b=x[:, SIDE:], y=y)
        script = Path(__file__).with_name("spu_least_squares.py")
        options = [f"--ot=YACL_{ot}", f"--ring={ring}", f"--fraction-bits={fraction}"]
        output = subprocess.check_output([python, script, path, *options])
    return Timing(**json.loads(output))


def show(label, timing, x, y):
    print(
        f"| {label} | {len(y):,} | {timing.seconds:.1f} s | {timing.cpu_seconds:.1f} s "
        f"| {size(timing.bytes)} | {timing.bytes / len(y) / 1000:.1f} KB "
        f"| {error(timing, x, y):.1e} |",
        flush=True,
    )
    return timing


def side_by_side():
    x, y = data(PEER_ROWS)
    show("hushfit, the fit and the rules", ours(x, y, diagnose=False), x, y)
    own = show("hushfit, the fit alone", ours(x, y, diagnose=False, leverage=1, blur=0), x, y)
    if not (python := os.environ.get("SPU_PYTHON")):
        return "Set SPU_PYTHON to time the peer too."
    timings = [
        show("SPU, {}, {}-bit ring".format(*setting), peer(python, x, y, *setting), x, y)
        for setting in PEER_SETTINGS
    ]
    accurate = [timing for timing in timings if error(timing, x, y) <= ACCURACY]
    wall = min(timing.seconds for timing in accurate) / own.seconds
    cpu = min(timing.cpu_seconds for timing in accurate) / own.cpu_seconds
    return f"Against SPU's best at {ACCURACY:g}: {wall:.1f}x faster, and {cpu:.1f}x in CPU time."


def main(counts):
    print("| Run | Rows | Wall | CPU | Traffic | A row | Error |\n|---|--:|--:|--:|--:|--:|--:|")
    verdict = side_by_side()
    for n in counts:
        x, y = data(n)
        show("hushfit, with all diagnostics", ours(x, y), x, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"\n{verdict} Our peak memory was {size(peak)}.")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [10_000, 100_000])
