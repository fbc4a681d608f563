"""All parties in one process: runs, network models, recordings and the audit."""

from hushfit.sim.network import Network
from hushfit.sim.runner import Run, run
from hushfit.sim.sweeping import sweep

__all__ = ["Network", "Run", "run", "sweep"]
