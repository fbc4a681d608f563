"""What the models of a run have in common."""

from dataclasses import dataclass

from hushfit.protocols.columns.exposure import Level
from hushfit.protocols.columns.site import Site
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.linkage.history import Earlier


@dataclass(frozen=True)
class Run:
    site: Site
    noise: Noise
    level: Level
    earlier: Earlier
    continuous: list[str]
    order_by: str
    binned: str | None
