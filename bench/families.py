"""Each family and option of the row split at 1,000,000 rows, beside R on the pooled table.

    python bench/families.py [NAME ...]

It needs Rscript with MASS, survival and sandwich. Both times run from tables in memory to
coefficients with their errors, and are the best of a few runs in one process. Ours has three sites
in that process, with all rules and checks. R fits the model and checks nothing. The gap between the
two estimates is in standard errors.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import hushfit

ROWS, REPEATS = 1_000_000, 3
TERMS = " + ".join(f"x{i}" for i in range(10))
CASES: dict[str, tuple[str, dict[str, Any], str]] = {
    "binomial": ("ill", {"family": "binomial"}, "glm(f, binomial, d)"),
    "probit": ("ill", {"family": "binomial", "link": "probit"}, 'glm(f, binomial("probit"), d)'),
    "grouped": ("cbind(hits, 9 - hits)", {"family": "binomial"}, "glm(f, binomial, d)"),
    "quasipoisson": ("count", {"family": "quasipoisson"}, "glm(f, quasipoisson, d)"),
    "Gamma": ("time", {"family": "Gamma", "link": "log"}, 'glm(f, Gamma("log"), d)'),
    "nb": ("count", {"family": "nb"}, "glm.nb(f, d)"),
    "cox": ("Surv(time, ill)", {"family": "cox"}, "coxph(f, d)"),
    "weights": ("log(time)", {"weights": "w"}, "lm(f, d, weights = w)"),
    "subset": (
        "ill",
        {"family": "binomial", "subset": "w > 1"},
        "glm(f, binomial, d, subset = w > 1)",
    ),
    "robust": ("ill", {"family": "poisson", "errors": "robust"}, "glm(f, poisson, d)"),
    "cluster": ("count", {"family": "poisson", "cluster": "ward"}, "glm(f, poisson, d)"),
}
COVARIANCES = {"robust": "sandwich(m)", "cluster": 'vcovCL(m, d$ward, type = "HC0")'}
IN_R = """
suppressMessages({{library(MASS); library(survival); library(sandwich)}})
names <- strsplit("{names}", " ")[[1]]
d <- setNames(data.frame(matrix(readBin("{path}", "double", {count}), ncol = length(names))), names)
f <- {formula}
times <- NULL
for (i in 1:{repeats}) {{
  m <- NULL
  t <- system.time({{m <- {call}; v <- {covariance}}})
  times <- rbind(times, c(t[["elapsed"]], t[["user.self"]] + t[["sys.self"]]))
}}
cat(times[which.min(times[, 1]), ], coef(m)[["x0"]], sqrt(v["x0", "x0"]))
"""


def table() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    x, row = rng.normal(size=(10, ROWS)), np.arange(ROWS)
    eta = np.linspace(0.3, -0.3, 10) @ x
    chance = 1 / (1 + np.exp(1 - eta))
    columns = {f"x{i}": x[i] for i in range(10)} | {
        "ill": rng.random(ROWS) < chance,
        "hits": rng.binomial(9, chance),
        "count": rng.poisson(np.exp(eta) * rng.gamma(2, 1, ROWS)),
        "time": rng.gamma(2, np.exp(eta)),
        "w": rng.uniform(0.5, 2, ROWS),
        "ward": row // 100,
        ".party": row // 340_000,
    }
    return pl.DataFrame(columns).cast(pl.Float64)


def timed_fit(
    formula: str, sites: dict[str, pl.DataFrame], options: dict[str, Any]
) -> tuple[float, float, hushfit.FitResult]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = hushfit.fit(formula, sites, split="rows", **options)
    return time.perf_counter() - wall, time.process_time() - cpu, result


def main() -> None:
    pooled = table()
    parts = pooled.partition_by(".party", include_key=False)
    sites = dict(zip("abc", parts, strict=True))
    print("| Case | hushfit | Its CPU | R | Its CPU | Ratio | Gap in x0 | Ratio of errors |")
    print("|---" + "|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pooled.bin")
        pooled.to_numpy().T.tofile(path)
        for name in sys.argv[1:] or CASES:
            response, options, call = CASES[name]
            formula = f"{response} ~ {TERMS}" + " + strata(.party)" * (name == "cox")
            runs = [timed_fit(formula, sites, options) for _ in range(REPEATS)]
            *ours, fit = min(runs, key=lambda run: run[0])
            script = IN_R.format(
                names=" ".join(pooled.columns),
                path=path.as_posix(),
                count=ROWS * pooled.width,
                formula=formula,
                repeats=REPEATS,
                call=call,
                covariance=COVARIANCES.get(name, "vcov(m)"),
            )
            output = subprocess.check_output(["Rscript", "-"], input=script, text=True)
            *theirs, estimate, error = map(float, output.split())
            gap, ratio = (fit.coefficients["x0"] - estimate) / error, fit.std_errors["x0"] / error
            times = " | ".join(f"{seconds:.2f} s" for seconds in [*ours, *theirs])
            lead = theirs[0] / ours[0]
            print(f"| {name} | {times} | {lead:.1f} | {abs(gap):.3f} | {ratio:.3f} |", flush=True)


if __name__ == "__main__":
    main()
