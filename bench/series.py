"""How often does an ordinary study meet noise or a refusal?

    python bench/series.py [SITES ...]

Each series is ten models on one real table, dealt at random, under the default rules. One covariate
lacks 0.5% of its values. The tables are those that ship with statsmodels. The fits run
on ideal sub-protocols, which give the real ones' output.
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from statsmodels import datasets

from hushfit.protocols.disclosure.exposure import exposures
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.model import Model
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

# The rows, then the response, a yes-or-no exposure, two measurements and a factor.
TABLES = [
    ("macrodata", 200, "infl", "year > 1984", "unemp", "tbilrate", "quarter"),
    (
        "star98",
        303,
        "NABOVE / (NABOVE + NBELOW)",
        "PERASIAN > 3",
        "LOWINC",
        "PERHISP",
        "PCTAF > 33",
    ),
    ("anes96", 450, "TVnews", "vote > 0", "age", "logpopul", "educ > 4"),
    ("modechoice", 840, "invt", "psize > 1", "gc", "hinc", "mode"),
    ("anes96", 944, "selfLR", "vote > 0", "age", "income", "PID"),
    ("fair", 2000, "rate_marriage", "children > 0", "age", "educ", "religious"),
    ("fair", 6366, "rate_marriage", "children > 0", "age", "educ", "religious"),
    ("randhie", 12000, "mdvis", "idp > 0", "disea", "lpi", "hlthg"),
]


def table(name: str, rows: int, *expressions: str) -> pd.DataFrame:
    whole = getattr(datasets, name).load_pandas().data
    whole = whole.sample(rows, random_state=rows).reset_index(drop=True)
    frame = pd.DataFrame(
        {k: whole.eval(e) * 1.0 for k, e in zip("yaxzf", expressions, strict=True)}
    )
    frame.loc[frame.sample(frac=0.005, random_state=0).index, "z"] = np.nan
    return frame


def analyses(frame: pd.DataFrame) -> Iterator[RowSettings]:
    middle, top, high = frame.x.median(), frame.x.quantile(0.98), frame.y.median()
    for terms in "a", "a + x", "a + x + factor(f)", "a + x + z", "a + ns(x, df=3)", "a*x":
        yield RowSettings((f"y ~ {terms}",))
    for subset in f"x <= {middle}", f"x > {middle}", f"x < {top}":
        yield RowSettings(("y ~ a + x",), subset=subset)
    yield RowSettings((f"I(y > {high}) ~ a + x",), "binomial")


def is_exposed(bases: list[np.ndarray], sites: int) -> bool:
    """Exactly, on the pooled table: would these results with light noise give a row away?"""
    stack = np.hstack(bases) / LIGHT
    for viewer in range(sites):
        others = stack[np.arange(len(stack)) % sites != viewer]
        if exposures(others.T).max() > Rules().exposure:
            return True
    return False


def basis_of(frame: pd.DataFrame, model: Model, settings: RowSettings) -> np.ndarray:
    used = frame.eval(settings.subset or "y == y") & frame[list(settings.needs())].notna().all(
        axis=1
    )
    basis = np.zeros((len(frame), model.design.size))
    rows = {name: frame[name][used].to_numpy() for name in settings.needs()}
    basis[used] = np.linalg.qr(model.design.matrix(rows))[0]
    return basis


def series(frame: pd.DataFrame, sites: int) -> Iterator[tuple[str, str]]:
    """Each run's cell in the table, and its class."""
    tables = {f"site{i}": open_table(frame[i::sites]) for i in range(sites)}
    memories, sharp = {name: Memory(name) for name in tables}, []
    for settings in analyses(frame):
        inputs = {
            name: site_for(settings, name, each.select(settings.needs()), Rules(), memories[name])
            for name, each in tables.items()
        }
        outcome = run(row_fit, inputs, settings, world=HybridWorld()).outputs["site0"]
        if outcome.refusal:
            yield outcome.refusal.removeprefix("refused by the rule ").partition(":")[0], "refused"
            continue
        (model,) = outcome.result
        basis = basis_of(frame, model, settings)
        is_needed = is_exposed([*sharp, basis], sites)
        if model.noise < 0.01:
            sharp.append(basis)
            yield "light", "exposed without noise" if is_needed else "light"
        else:
            yield f"{model.noise / 3:.2f}", "noisy and exposed" if is_needed else "noisy"


if __name__ == "__main__":
    for sites in map(int, sys.argv[1:] or [3, 10]):
        print(f"{sites} sites: each run's noise in standard errors, or the rule that refused it")
        classes: Counter[str] = Counter()
        for name, rows, *expressions in TABLES:
            cells, found = zip(*series(table(name, rows, *expressions), sites), strict=True)
            print(f"  {name:10} {rows:6}  {' '.join(cells)}", flush=True)
            classes.update(found)
        print(f"  Of {classes.total()}:", ", ".join(f"{n} {each}" for each, n in classes.items()))
