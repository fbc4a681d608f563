"""How many of the models on R's help pages run with the formula as typed, and agree with R?

    python bench/help_pages.py [CALLS.json]

It needs R with mgcv, MASS and jsonlite. A file that is named keeps R's answers for the next run.
Every call of lm, glm, glm.nb or gam that returns a fit counts, even where the page marks it as not
to be run, or passes an option that hushfit lacks. The rows are dealt in turn to three sites. The
rules are the defaults, but a table of under 200 rows has blur=0 and the size rules off.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import hushfit

TINY = 200
SIZE_RULES_OFF = dict.fromkeys(("party_rows", "level_rows", "interval_rows"), 0) | dict.fromkeys(
    ("coefficient_share", "leverage", "dominance", "exposure"), 1
)
EXACT, FOR_SPLINES, CLOSE = 0.01, 0.5, 1.0
"""Limits on the root mean square gap in fitted values, in R's standard errors."""


def calls_from_r(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), path], check=True)
    return list(json.loads(path.read_text(encoding="utf-8")))


def verdict(call: dict[str, Any]) -> tuple[str, str]:
    table = pl.DataFrame(call["columns"], strict=False)
    table = table.cast({name: pl.Enum(levels) for name, levels in dict(call["levels"]).items()})
    try:
        fit = hushfit.fit(
            call["formula"],
            {name: table[site::3] for site, name in enumerate("abc")},
            split="rows",
            family=call["family"],
            link=call["link"],
            smoothing=call["smoothing"],
            rules={"blur": 0} | SIZE_RULES_OFF if len(table) < TINY else {},
            seed=1,
        )
    except hushfit.HushfitError as error:
        return "refused", str(error)
    gap = np.sqrt(np.mean(((fit.predict(table).values - call["fitted"]) / call["errors"]) ** 2))
    excess = fit.deviance / call["deviance"] - 1
    has_spline = re.search(r"\b(s|te|ti|bs|ns)\(", call["formula"])
    outcome = "differs"
    if excess < 0.03 and gap < (CLOSE if has_spline else EXACT):
        outcome = "agrees" if gap < FOR_SPLINES else "close"
    return outcome, f"{gap:.3f} standard errors, deviance {excess:+.1%}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        calls = calls_from_r(Path(sys.argv[1] if sys.argv[1:] else f"{folder}/calls.json"))
    counts: Counter[str] = Counter()
    print("| Page | Formula | R's other options | Outcome | Detail |\n|---|---|---|---|---|")
    for call in calls:
        outcome, detail = verdict(call)
        counts[outcome] += 1
        cells = call["page"], f"`{call['formula']}`", ", ".join(call["options"]), outcome, detail
        print(f"| {' | '.join(cells)} |", flush=True)
    shares = (f"{count} {outcome} ({count / len(calls):.0%})" for outcome, count in counts.items())
    print(f"\nOf {len(calls)} calls: {', '.join(shares)}")


if __name__ == "__main__":
    main()
