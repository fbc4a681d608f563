"""How often real columns have a far row, and what hiding it costs: python bench/far_rows.py

Each table of R's `datasets`, `MASS` and `survival` with 100 rows or more gives its first two
numeric columns, so it needs R. A tenth of the responses are blanked at random.
"""

import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from summaries import EXPORT

import hushfit
from hushfit.protocols.columns.far_rows import WIDER

TERMS = "x", "ns(x, df=4)"
MOST_ROWS = 500
random = np.random.default_rng(0)


def pairs(folder: Path) -> Iterator[np.ndarray]:
    subprocess.run(["Rscript", "-e", EXPORT], cwd=folder, check=True)
    for path in sorted(folder.iterdir()):
        table = pl.read_csv(path, null_values="NA", infer_schema_length=None).head(MOST_ROWS)
        names = [each.name for each in table if each.dtype.is_numeric() and each.n_unique() > 10]
        if len(names) > 1 and len(rows := table.select(names[:2]).drop_nulls()) >= 100:
            yield rows.to_numpy().T.astype(float)


def errors(term: str, x: np.ndarray, y: np.ndarray, **rules: float) -> np.ndarray | None:
    """Of the term at the column's ends, 5% from them, and in the middle, unless no row is far."""
    model = hushfit.fit(
        f"y ~ {term}", {"a": {"x": x}, "b": {"y": y}}, split="columns", rules=rules
    ).model
    if not rules and WIDER.format(term) not in model.warnings:
        return None
    span, places = model.design.blocks[1].span, np.quantile(x, [0, 1, 0.05, 0.95, 0.4, 0.6])
    columns = model.design.matrix({"x": places}) - model.design.matrix({"x": x}).mean(axis=0)
    return np.linalg.norm(columns[:, span] @ np.array(model.covariance_root)[span], axis=1)


def main(folder: Path) -> None:
    fitted, refused, widths = defaultdict(int), defaultdict(int), defaultdict(list)
    for y, x in pairs(folder):
        y = np.where(random.random(len(y)) < 0.1, np.nan, y)
        for term in TERMS:
            try:
                if (shown := errors(term, x, y)) is not None:
                    ratios = shown / errors(term, x, y, exposure=1)
                    widths[term].append(ratios.reshape(3, 2).max(axis=1))
                fitted[term] += 1
            except hushfit.Refusal as refusal:
                refused[term] += "so far out" in str(refusal)
    print("| Term | Refused | Fitted | With a far row | At the worse end | 5% in | In the middle |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for term in TERMS:
        medians = np.median(widths[term], axis=0) if widths[term] else [np.nan] * 3
        ratios = " | ".join(f"{each:.2f}" for each in medians)
        print(f"| `{term}` | {refused[term]} | {fitted[term]} | {len(widths[term])} | {ratios} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
