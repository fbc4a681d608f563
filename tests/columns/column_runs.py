"""Column fits for tests: through the job, with the blocks under `Shared` in a trusted party."""

import numpy as np
import pytest

from hushfit.columns.job import ColumnSplit
from hushfit.fitting.settings import FitSettings
from hushfit.protocols.columns import plain
from hushfit.protocols.columns.site import ColumnSettings
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld
from hushfit.tables import open_table

N = 120
EXACT = {"blur": 0}
# These have tests of their own. What is left is the fit's own arithmetic.
BLOCKS = {"float-opening", "band", "tiers", "permutation", "correlated-ot", "encrypted-product"}


def is_block(protocol):
    return protocol.name in BLOCKS or protocol.name.startswith("long-")


def prepared(models, a, b, rules=None, checks=False, memories=None, **options):
    models = (models,) if isinstance(models, str) else tuple(models)
    rules = Rules().changed(rules or {})
    job = ColumnSplit(
        "ab", FitSettings(split="columns", models=models, rules=rules, **options), checks
    )
    sides = zip("ab", (a, b), memories or (Memory(), Memory()), strict=True)
    return job, {name: job.prepare(name, open_table(t), memory) for name, t, memory in sides}


def play(*args, real=False, observers=(), **options):
    job, inputs = prepared(*args, **options)
    world = None if real else HybridWorld(is_block)
    return job, run(job.run, inputs, seed=0, world=world, observers=observers)


def fit(*args, **options):
    job, done = play(*args, **options)
    return job.result(done.outputs, done.cost)


def ideal(*args, **options):
    job, inputs = prepared(*args, **options)
    s, own_tables = job.settings, [each.own_table for each in inputs.values()]
    holders = {column: int(column not in own_tables[0].batch) for column in s.needs()}
    settings = ColumnSettings(
        **s.for_either_split(), holders=holders, rules=s.rules, checks=job.checks
    )
    return plain.column_fit(own_tables, settings)


def assert_ideal(
    *args, within=1e-5, relative=1e-5, deviance=1e-3, real=False, observers=(), **options
):
    """Within so many standard errors, so large a share of them, and so much of the scale."""
    result = fit(*args, real=real, observers=observers, **options)
    for found, wanted in zip(result.models, ideal(*args, **options), strict=True):
        ours, theirs = (np.array([c[2:4] for c in m.coefficients()]).T for m in (found, wanted))
        assert (abs(ours[0] - theirs[0]) <= within * theirs[1]).all()
        np.testing.assert_allclose(ours[1], theirs[1], rtol=relative)
        assert (found.n, found.dropped) == (wanted.n, wanted.dropped)
        figures = [(m.deviance, m.null_deviance, m.edf * m.scale) for m in (found, wanted)]
        assert figures[0] == pytest.approx(figures[1], abs=deviance * wanted.scale, rel=1e-7)
        assert found.aic == pytest.approx(wanted.aic, abs=3 * deviance, nan_ok=True)
    return result


def normals(count, seed=0, n=N):
    return np.random.default_rng(seed).normal(size=(count, n))


def linked(a, b, seed=0):
    """The same tables by ID: each lacks a tenth of the people, and the second is shuffled."""
    n = len(next(iter(a.values())))
    order = np.random.default_rng(seed).permutation(n)
    for table, rows in (a, np.sort(order[n // 10 :])), (b, order[: -(n // 10)]):
        columns = {name: np.array(column)[rows].tolist() for name, column in table.items()}
        yield columns | {"id": [f"P{row}" for row in rows]}
