"""How to audit each of hushfit's protocols. Every module here lists its own in `ENTRIES`."""

import importlib
import pkgutil

from hushfit.sim.audit import Entry


def entries(budget: int = 0) -> list[Entry]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return [entry.with_budget(budget) for module in modules for entry in module.ENTRIES]
