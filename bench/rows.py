"""The row split: beside mgcv's bam, on 10,000,000 rows of Parquet, over 20 sites, and in rounds.

    python bench/rows.py [memory] [sites] [rounds] [bam | bam-both]

`bam` needs Rscript with mgcv, and uses its faster setting, discrete = TRUE. `bam-both` adds the
other, which can take minutes. Times run from tables in memory to the result, for both tools.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import hushfit

MODEL = "y ~ " + " + ".join(f"s(x{i})" for i in range(5))
REPEATS = 3
BAM = """
suppressMessages(library(mgcv))
columns <- matrix(readBin("{path}", "double", {count}), ncol = 6)
d <- setNames(data.frame(columns), c(paste0("x", 0:4), "y"))
for (discrete in {choices}) {{
  t <- system.time(m <- bam({model}, data = d, discrete = discrete))
  cat(discrete, t[["elapsed"]], t[["user.self"]] + t[["sys.self"]], sum(m$edf), deviance(m), "\\n")
}}
"""


def table(rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.random((5, rows))
    signal = 2 * np.sin(np.pi * x[0]) + np.exp(2 * x[1]) + np.sin(9 * x[2]) + (x[3] - 0.3) ** 2
    return pl.DataFrame({f"x{i}": x[i] for i in range(5)} | {"y": signal + rng.normal(0, 2, rows)})


def timed_fit(sites: dict[str, pl.DataFrame]) -> tuple[float, float, hushfit.FitResult]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = hushfit.fit(MODEL, sites, split="rows")
    return time.perf_counter() - wall, time.process_time() - cpu, result


def show(name: str, wall: float, cpu: float, edf: float, deviance: float) -> None:
    print(
        f"  {name:24} {wall:6.2f} s  {cpu:6.2f} s of CPU  edf {edf:5.1f}  deviance {deviance:.0f}"
    )


def beside_bam(choices: str = "TRUE") -> None:
    print(f"5 sites, 1,000,000 rows, five smooths (best of {REPEATS})")
    sites = {f"site{i}": table(200_000, i) for i in range(5)}
    runs: dict[str, list[tuple[float, ...]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pooled.bin")
        pl.concat(sites.values()).to_numpy().T.tofile(path)
        script = BAM.format(path=path.as_posix(), count=6_000_000, model=MODEL, choices=choices)
        for _ in range(REPEATS):
            wall, cpu, result = timed_fit(sites)
            runs.setdefault("hushfit", []).append((wall, cpu, result.edf, result.deviance))
            output = subprocess.check_output(["Rscript", "-"], input=script, text=True)
            for discrete, *figures in map(str.split, output.splitlines()):
                runs.setdefault(f"bam, discrete = {discrete}", []).append((*map(float, figures),))
    best = {name: min(figures) for name, figures in runs.items()}
    for name, figures in best.items():
        show(name, *figures)
    ours, *theirs = (figures[0] for figures in best.values())
    print(f"  {ours / min(theirs):.2f} of bam's better time; the target is 0.50")


def memory() -> None:
    print("5 sites, 10,000,000 rows from Parquet, through the command")
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak includes the memory that it was forked with, so another process writes.
        subprocess.run([sys.executable, __file__, "write", folder], check=True)
        command = [sys.executable, "-c", "from hushfit.cli import main; main()", "fit", "--json"]
        command += ["--split", "rows", "--model", MODEL]
        command += [f"--party={path.stem}={path}" for path in sorted(Path(folder).iterdir())]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(f"  {time.perf_counter() - start:.1f} s, peak {peak:.0f} MB; the target is 1,000 MB")


def many_sites() -> None:
    print("20 sites of 1,000 rows; the target is 10 s")
    wall, cpu, result = timed_fit({f"site{i}": table(1000, i) for i in range(20)})
    show("hushfit", wall, cpu, result.edf, result.deviance)
    print(f"  {result.cost}")


def rounds() -> None:
    print("A logistic fit with a smooth, at 3 sites, on `wan`; the target is 150 rounds")
    for shape, column in ("normal", lambda z: 50 + 10 * z), ("log-normal", np.exp):
        found = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            z, sex = rng.normal(size=3000), rng.choice(["f", "m"], 3000)
            ill = rng.logistic(size=3000) < z / 2 + np.sin(z) - 1
            pooled = pl.DataFrame({"x": column(z), "sex": sex, "ill": ill})
            sites = {f"site{i}": pooled[i::3] for i in range(3)}
            options = {"split": "rows", "family": "binomial", "network": "wan"}
            cost = hushfit.fit("ill ~ s(x) + sex", sites, **options).cost
            found.append((cost.rounds, round(cost.network_seconds, 1)))
        print(f"  {shape}:", ", ".join(f"{count} in {time} s" for count, time in sorted(found)))


if __name__ == "__main__":
    if sys.argv[1:2] == ["write"]:
        for site in range(5):
            table(2_000_000, site).write_parquet(Path(sys.argv[2], f"site{site}.parquet"))
    else:
        benchmarks = {"memory": memory, "sites": many_sites, "rounds": rounds, "bam": beside_bam}
        for chosen in sys.argv[1:] or benchmarks:
            (benchmarks | {"bam-both": lambda: beside_bam("c(TRUE, FALSE)")})[chosen]()
