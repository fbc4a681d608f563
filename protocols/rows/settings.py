"""The public options of a fit over rows."""

from dataclasses import dataclass

from hushfit.protocols.statistics.families import FamilyName
from hushfit.protocols.statistics.solve import Smoothing


@dataclass(frozen=True)
class RowSettings:
    models: tuple[str, ...]
    family: FamilyName = "gaussian"
    order_by: str | None = None
    smoothing: Smoothing = "reml"
