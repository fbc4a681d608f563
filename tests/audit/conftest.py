import math

import pytest

from hushfit.sim.audit import experiment


@pytest.fixture(autouse=True)
def budgets_count_runs_alone(monkeypatch):
    """Otherwise a slow machine would search less, and might reach another verdict."""
    monkeypatch.setattr(experiment, "SECONDS_A_RUN", math.inf)
