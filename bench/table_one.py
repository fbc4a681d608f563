"""How far are a Table 1's means and standard deviations from the pooled table's?

    python bench/table_one.py

The made-up tables have nine columns and two equal groups. One column is normal, and one lognormal.
The tables run on ideal sub-protocols, which give the real ones' output.
"""

import numpy as np
import pandas as pd

from hushfit.protocols.description.describe import site_for, table_one
from hushfit.protocols.description.table import Description, Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

COLUMNS = "age", "crp", "weight", "pressure", "weight / height^2", "sex", "stage", "smoker", "ill"
TABLES = 16


def patients(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    means = {"age": (60, 12), "weight": (78, 14), "height": (1.7, 0.1), "pressure": (135, 18)}
    return pd.DataFrame({name: rng.normal(*each, rows) for name, each in means.items()}).assign(
        crp=rng.lognormal(0, 1, rows),
        sex=rng.choice(["f", "m"], rows),
        stage=rng.choice([*"abcd"], rows, p=[0.4, 0.3, 0.2, 0.1]),
        smoker=rng.random(rows) < 0.2,
        ill=rng.random(rows) < 0.1,
        arm=rng.choice(["control", "treated"], rows),
    )


def described(frame: pd.DataFrame, memories: dict[str, Memory], subset: str | None) -> Description:
    request, inputs = Request(COLUMNS, "arm", subset), {}
    for place, (name, memory) in enumerate(memories.items()):
        table = open_table(frame[place :: len(memories)]).select(request.needs())
        inputs[name] = site_for(request, name, table, Rules(), memory)
    return run(table_one, inputs, request, world=HybridWorld()).outputs["site0"].unwrap()


def errors(rows: int, sites: int, subsets: list[str | None]) -> np.ndarray:
    """Of the last table, by group: each column's mean in standard errors, and its relative sd."""
    found = []
    for seed in range(TABLES):
        frame = patients(rows, seed)
        memories = {f"site{i}": Memory(f"site{i}") for i in range(sites)}
        *_, last = (described(frame, memories, subset) for subset in subsets)
        for arm, group in frame.query(subsets[-1] or "age == age").groupby("arm"):
            for name in COLUMNS[:2]:
                shown, x = last.groups[arm][name], group[name]
                mean, sd = np.array([shown.mean, shown.sd], float)
                found += [(mean - x.mean()) / x.sem(), sd / x.std() - 1]
    return np.reshape(found, (-1, 4))


if __name__ == "__main__":
    print("Root mean square error, and the share hidden: normal mean and sd, skewed mean and sd")
    firsts = [(200, 3, [None]), (600, 3, [None]), (600, 10, [None]), (3000, 3, [None])]
    for rows, sites, subsets in [*firsts, (1500, 3, [None, "age > 60"])]:
        cells = [
            f"{np.sqrt(np.mean(shown**2)):.3f} ({1 - len(shown) / len(each):.0%})"
            for each in errors(rows, sites, subsets).T
            for shown in [each[~np.isnan(each)]]
        ]
        print(f"{rows:5} rows, {sites:2} sites, table {len(subsets)}:", *cells, flush=True)
