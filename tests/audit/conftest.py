import math

import pytest

from hushfit.sim.audit import experiment


@pytest.fixture(autouse=True)
def budgets_count_runs_only(monkeypatch):
    """So that a seeded verdict is the same on a slow or busy machine."""
    monkeypatch.setattr(experiment, "SECONDS_A_RUN", math.inf)
