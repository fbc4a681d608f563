"""How often does each residual check fail a model that is right?

    python bench/false_alarms.py [DATA_SETS] [FAMILY ...]

Each data set has 900 rows at three sites, two continuous predictors and a factor, under the default
rules. The fits run on ideal sub-protocols, which give the real ones' output.
"""

import sys
from collections import defaultdict

import numpy as np

from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.model import Model
from hushfit.results import verdicts
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

ROWS = 900
RESPONSES = {
    "gaussian": lambda rng, eta: rng.normal(eta),
    "binomial": lambda rng, eta: 1 * (rng.logistic(size=ROWS) < eta),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "nb": lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(eta + 1))),
    "Gamma": lambda rng, eta: rng.gamma(3, np.exp(eta)),
    "cox": lambda rng, eta: rng.exponential(np.exp(-eta)),
}


def fit(family: str, seed: int) -> Model:
    rng = np.random.default_rng(seed)
    x, z, f = rng.normal(size=ROWS), rng.uniform(size=ROWS), rng.integers(0, 2, ROWS)
    y = RESPONSES[family](rng, 0.4 * x + 0.6 * z - 0.5 * f)
    columns = {"x": x, "z": z, "f": f, "y": y, "end": rng.exponential(2, ROWS)}
    model = "Surv(pmin(y, end), y < end) ~ strata(.party) +" if family == "cox" else "y ~"
    settings = RowSettings(
        (f"{model} x + z + f",), family, link="log" if family == "Gamma" else None
    )
    sites = {}
    for index, name in enumerate("abc"):
        rows = open_table({key: column[index::3] for key, column in columns.items()})
        sites[name] = site_for(
            settings, name, rows.select(settings.needs()), Rules(), bytes(32), Memory()
        )
    return run(row_fit, sites, settings, world=HybridWorld()).outputs["a"].unwrap()[0]


if __name__ == "__main__":
    count = int([*sys.argv[1:], 1000][0])
    for family in sys.argv[2:] or RESPONSES:
        p_values, alarms = defaultdict(list), 0
        for seed in range(count):
            model = fit(family, seed)
            alarms += bool(verdicts.failed(model))
            for check in verdicts.checks(model):
                if check.p_value is not None:
                    p_values[check.name].append(check.p_value)
        print(f"{family}: the verdict, at 1%, fails {alarms / count:.1%} of {count} data sets")
        for name, found in p_values.items():
            under = (np.sum(np.array(found) < level) / count for level in (0.01, 0.05))
            print("  {:40} {:5.1%} under 1%, {:5.1%} under 5%".format(name, *under), flush=True)
