"""How often does a right model get a false alarm?

    python bench/verdicts.py [DATA_SETS] [FAMILY ...]

Each data set has 600 rows at three sites and two predictors, and is fitted under the default rules.
"""

import sys
from collections import defaultdict

import numpy as np

import hushfit
from hushfit.results import verdicts

FAMILIES = "gaussian", "binomial", "poisson", "quasipoisson", "Gamma", "nb", "cox"
ROWS = 200


def site(random: np.random.Generator, family: str) -> dict[str, np.ndarray]:
    x, z = random.uniform(-1, 1, ROWS), random.normal(size=ROWS)
    mean = np.exp(0.5 + 0.7 * x + 0.3 * z)
    if family == "cox":
        time, end = random.exponential(1 / mean), random.exponential(1.5, ROWS)
        return {"x": x, "z": z, "time": np.minimum(time, end), "event": 1 * (time < end)}
    draws = {
        "gaussian": lambda: random.normal(np.log(mean)),
        "binomial": lambda: random.binomial(1, mean / (1 + mean)),
        "poisson": lambda: random.poisson(mean),
        "quasipoisson": lambda: 2 * random.poisson(mean / 2),
        "Gamma": lambda: random.gamma(3, mean / 3),
        "nb": lambda: random.negative_binomial(2, 2 / (2 + mean)),
    }
    return {"x": x, "z": z, "y": draws[family]()}


def measure(family: str, data_sets: int) -> None:
    model = "Surv(time, event) ~ x + z + strata(.party)" if family == "cox" else "y ~ x + z"
    link = "log" if family == "Gamma" else None
    alarms, p_values = 0, defaultdict(list)
    for seed in range(data_sets):
        random = np.random.default_rng(seed)
        sites = {name: site(random, family) for name in "abc"}
        fit = hushfit.fit(model, sites, split="rows", family=family, link=link, seed=seed)
        alarms += bool(verdicts.faults(fit.model))
        for check in verdicts.checks(fit.model):
            if check.p_value is not None:
                p_values[check.name].append(check.p_value)
    print(f"{family}: the verdict, at 1%, finds fault with {alarms} of {data_sets}")
    for name, values in p_values.items():
        print(f"  {np.sum(np.array(values) < 0.05) / data_sets:6.1%} under 5%: {name}", flush=True)


if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        measure(family, int(sys.argv[1]) if sys.argv[1:] else 200)
