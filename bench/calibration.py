"""Do the bands of s() cover, and does its test hold its level?

    python bench/calibration.py [DATA_SETS] [gaussian|binomial|poisson]

Each data set has 400 rows at three sites, with the four functions of Gu and Wahba's example: the
last is zero. The fit runs on ideal sub-protocols, which give the real ones' output bit for bit.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.curves import curve
from hushfit.protocols.statistics.likelihoods import likelihood_of
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

MODEL = "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
SITES = slice(0, 100), slice(100, 230), slice(230, 400)


def effects(x: NDArray[np.float64]) -> NDArray[np.float64]:
    bumps = 0.2 * x[2] ** 11 * (10 * (1 - x[2])) ** 6 + 10 * (10 * x[2]) ** 3 * (1 - x[2]) ** 10
    raw = np.array([2 * np.sin(np.pi * x[0]), np.exp(2 * x[1]), bumps, 0 * x[3]])
    return raw - raw.mean(axis=1, keepdims=True)


def trial(seed: int, family: str) -> list[float] | None:
    """Each band's coverage at the rows, then the noise term's p-value. None if refused."""
    rng = np.random.default_rng(seed)
    x = rng.random((4, 400))
    truth = effects(x) * {"gaussian": 1, "binomial": 0.33, "poisson": 0.15}[family]
    mean = likelihood_of(family).link.mean(truth.sum(axis=0))
    if family == "gaussian":
        y = rng.normal(mean, 2)
    else:
        y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(3 * mean)
    columns = {f"x{i}": x[i] for i in range(4)} | {"y": y}
    tables = (open_table({k: v[rows] for k, v in columns.items()}) for rows in SITES)
    settings = RowSettings((MODEL,), family)
    sites = {
        name: site_for(settings, name, table.select(settings.needs()), Rules(), Memory(name))
        for name, table in zip("abc", tables, strict=True)
    }
    outcome = run(row_fit, sites, settings, world=HybridWorld()).outputs["a"]
    if outcome.refusal:
        print(f"data set {seed}: {outcome.refusal}")
        return None
    (model,) = outcome.result
    bands = (curve(model, block, x[i]) for i, block in enumerate(model.design.blocks[1:]))
    covered = [np.mean((b.lower <= f) & (f <= b.upper)) for b, f in zip(bands, truth, strict=True)]
    return [*covered, model.tests[3].p_value]


if __name__ == "__main__":
    count, family = int([*sys.argv[1:], 1000][0]), [*sys.argv[2:], "gaussian"][0]
    results = np.array([found for seed in range(count) if (found := trial(seed, family))])
    each = ", ".join(f"{share:.1%}" for share in results[:, :4].mean(axis=0))
    print(f"{len(results)} {family} data sets")
    print(f"  95% bands cover {results[:, :4].mean():.1%} on average ({each})")
    print(f"  the noise term is significant at 5% in {np.mean(results[:, 4] < 0.05):.1%}")
