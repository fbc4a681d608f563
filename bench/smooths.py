"""Curves on real columns, over three sites, beside R on the pooled rows. It needs Rscript.

    python bench/smooths.py [PLACE [PACKAGE ...]]

The pairs are chosen by rule. Every data frame that comes with R or with the given packages, and has
90 to 20,000 rows, gives its most strongly correlated pair of numeric columns with at least 10
values each (or its second, third and so on, with PLACE), unless one is a function of the other. The
later column is the predictor. Knots were tuned on R's own places 1 to 4, and on mcycle and Boston,
which are left out.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

import hushfit

TERMS = "s(x)", "ns(x, df=4)", "bs(x, df=5)"
SITES = 3
PACKAGES = "datasets", "MASS", "survival", "boot", "nlme", "rpart", "lattice", "cluster"
SCRIPT = """
suppressMessages({library(mgcv); library(splines)})
seen <- character()
for (package in commandArgs(TRUE)) {
  home <- getNamespaceInfo(package, "lazydata")
  for (name in setdiff(sort(ls(home), method = "radix"), c("mcycle", "motor", "Boston"))) {
    table <- get(name, home)
    if (!is.data.frame(table) || nrow(table) < 90 || nrow(table) > 20000 || name %in% seen) next
    seen <- c(seen, name)
    usable <- function(x) is.numeric(x) && !is.matrix(x) && length(unique(na.omit(x))) >= 10
    columns <- Filter(usable, as.list(table))
    if (length(columns) < 2) next
    pairs <- lapply(combn(names(columns), 2, simplify = FALSE), function(both) {
      rows <- na.omit(setNames(data.frame(lapply(columns[both], as.numeric)), c("y", "x")))
      is_large <- nrow(rows) >= 90 && all(sapply(rows, usable))
      strength <- if (is_large) abs(cor(rows$x, rows$y, method = "spearman")) else 1
      list(name = paste0(name, ": ", both[1], " ~ ", both[2]), rows = rows, strength = strength)
    })
    pairs <- Filter(function(pair) pair$strength < 0.995, pairs)
    if (length(pairs) < PLACE) next
    pair <- pairs[[order(-sapply(pairs, `[[`, "strength"))[PLACE]]]
    rows <- pair$rows
    misfit <- function(fit) tryCatch(deviance(fit), error = function(error) 0)
    deviances <- c(misfit(gam(y ~ s(x), data = rows, method = "REML")),
                   misfit(lm(y ~ ns(x, df = 4), rows)), misfit(lm(y ~ bs(x, df = 5), rows)))
    numbers <- function(x) paste0("[", paste(sprintf("%.17g", x), collapse = ","), "]")
    cat(sprintf('{"name": "%s", "x": %s, "y": %s, "deviances": %s}\\n', pair$name,
                numbers(rows$x), numbers(rows$y), numbers(deviances)))
  }
}
"""


def pairs(place: int, packages: Sequence[str]) -> list[dict[str, Any]]:
    script = SCRIPT.replace("PLACE", str(place))
    done = subprocess.run(
        ["Rscript", "-", *packages], input=script, capture_output=True, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def compare(term: str, pair: dict[str, Any], reference: float) -> tuple[str, str]:
    """A cell of the table, and its class."""
    x, y = np.array(pair["x"]), np.array(pair["y"])
    sites = {f"site{i}": {"x": x[i::SITES], "y": y[i::SITES]} for i in range(SITES)}
    try:
        result = hushfit.fit(f"y ~ {term}", sites, split="rows")
    except hushfit.Refusal:
        return "refused", "refused"
    if not reference:
        return "R fails", "fitted where R fails"
    ratio = result.deviance / reference
    cell = f"{ratio:.3f}" + "*" * bool(result.warnings)
    if ratio <= 1.1:
        return cell, "within 3% or better" if ratio <= 1.03 else "3 to 10% worse"
    return cell, "over 10% worse, " + ("with a warning" if result.warnings else "silently")


def main(place: str = "1", *packages: str) -> None:
    print("Deviance over R's. * marks a result with a warning.\n")
    print(f"{'':48}{'rows':>6}", *(f"{term:>12}" for term in TERMS))
    classes: dict[str, Counter[str]] = {term: Counter() for term in TERMS}
    for pair in pairs(int(place), packages or PACKAGES):
        cells = []
        for term, reference in zip(TERMS, pair["deviances"], strict=True):
            cell, kind = compare(term, pair, reference)
            classes[term][kind] += 1
            cells.append(f"{cell:>12}")
        print(f"{pair['name'][:47]:48}{len(pair['x']):6}", *cells, flush=True)
    for term, counts in classes.items():
        shares = "; ".join(f"{count} {kind}" for kind, count in counts.most_common())
        print(f"\n{term}, of {counts.total()}: {shares}")


if __name__ == "__main__":
    main(*sys.argv[1:])
