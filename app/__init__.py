"""Fit and check models across organisations that cannot pool their data."""

from typing import TYPE_CHECKING

from hushfit.actors.errors import BadInput as BadInput
from hushfit.actors.errors import HushfitError as HushfitError
from hushfit.actors.errors import Mishap as Mishap
from hushfit.actors.errors import PeerError as PeerError
from hushfit.actors.errors import Refusal as Refusal
from hushfit.actors.lazy import on_first_use

if TYPE_CHECKING:
    from hushfit.auditing import audit as audit
    from hushfit.demonstration import demo as demo
    from hushfit.deployment.api import check as check
    from hushfit.deployment.api import party as party
    from hushfit.deployment.api import party_async as party_async
    from hushfit.deployment.api import rehearse as rehearse
    from hushfit.deployment.keys import keygen as keygen
    from hushfit.deployment.template import study as study
    from hushfit.describing.api import describe as describe
    from hushfit.describing.job import TableOne as TableOne
    from hushfit.fitting.api import fit as fit
    from hushfit.fitting.api import predict as predict
    from hushfit.fitting.result import FitResult as FitResult
    from hushfit.fitting.result import load as load
    from hushfit.inspection.api import inspect as inspect
    from hushfit.render.circles import plot_residual_graph as plot_residual_graph
    from hushfit.scoring.api import score as score
    from hushfit.scoring.result import Score as Score
    from hushfit.tasks.plan import PlanResult as PlanResult

_HOMES = {
    "demo": "demonstration",
    "audit": "auditing",
    "check": "deployment.api",
    "keygen": "deployment.keys",
    "party": "deployment.api",
    "party_async": "deployment.api",
    "rehearse": "deployment.api",
    "study": "deployment.template",
    "describe": "describing.api",
    "TableOne": "describing.job",
    "FitResult": "fitting.result",
    "fit": "fitting.api",
    "inspect": "inspection.api",
    "load": "fitting.result",
    "plot_residual_graph": "render.circles",
    "PlanResult": "tasks.plan",
    "predict": "fitting.api",
    "Score": "scoring.result",
    "score": "scoring.api",
}

__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "BadInput", "HushfitError", "Mishap", "PeerError", "Refusal"])
