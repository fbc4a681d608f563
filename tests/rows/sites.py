"""Small tables, and ways of dealing them to sites."""

import numpy as np
import pandas as pd

import hushfit
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows.cohort import Cohort, inspect
from hushfit.protocols.rows.fit import row_fit, site_for
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

EXACT = Rules(blur=0)


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    x, z, f = rng.uniform(0, 10, n), rng.normal(50, 5, n), rng.choice(list("abc"), n)
    exposure, eta = rng.uniform(1, 9, n), np.sin(x) + (z - 50) / 20 + (f == "b") / 2
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "f": f,
            "flag": rng.integers(0, 2, n),
            "exposure": exposure,
            "y": eta + rng.normal(size=n),
            "ill": (rng.logistic(size=n) < eta).astype(int),
            "visits": rng.poisson(exposure * np.exp(eta - 1)),
        }
    )


def deal(frame, sites=3):
    """Runs of rows, of unequal lengths."""
    ends = (len(frame) * np.linspace(0, 1, sites + 1) ** 1.2).astype(int)
    return {f"site{i}": frame.iloc[ends[i] : ends[i + 1]] for i in range(sites)}


def fit(model, frame, **options):
    return hushfit.fit(model, deal(frame), split="rows", seed=0, **options)


def inputs(settings, parts, rules=None, memories=None):
    """`settings` may be just the models."""
    settings = settings if isinstance(settings, RowSettings) else RowSettings(settings)
    return {
        name: site_for(
            settings,
            name,
            open_table(part).select(settings.needs()),
            rules or Rules(),
            memories[name] if memories else Memory(name),
        )
        for name, part in parts.items()
    }


def ideal(model, parts, family="gaussian", rules=None, memories=None, **options):
    """The outcome on ideal sub-protocols, which is quicker. One test holds the real one to it."""
    settings = RowSettings((model,) if isinstance(model, str) else tuple(model), family, **options)
    sites = inputs(settings, parts, rules, memories)
    return run(row_fit, sites, settings, seed=0, world=HybridWorld()).outputs[next(iter(parts))]


def opened(outcome):
    return {each.release.name for each in outcome.opened}


def ideal_fit(model, frame, family="gaussian", rules=EXACT, **options):
    models = ideal(model, deal(frame), family, rules, **options).unwrap()
    return hushfit.FitResult(tuple(models), "rows", ("a", "b", "c"))


def plain_site(rows):
    """With no fit in mind."""
    cohort = Cohort(rows, "site")
    return Site(cohort, Rules(), Memory(), inspect(cohort, len))
