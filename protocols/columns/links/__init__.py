"""The likelihoods that a column split takes by Newton's steps. To add one, list its link here.

Nobody sees a row's η. So a link must suit any value of it, and be level beyond its table's reach.
"""

from hushfit.protocols.columns.links.base import SharedLink
from hushfit.protocols.columns.links.chances import Cloglog, Logit, Probit
from hushfit.protocols.columns.links.logs import Log, LogGamma
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.likelihoods.binomial import Binomial, QuasiBinomial
from hushfit.protocols.statistics.likelihoods.gamma import Gamma
from hushfit.protocols.statistics.likelihoods.poisson import Poisson, QuasiPoisson

_OF_CHANCES: dict[str, type[SharedLink]] = {"logit": Logit, "probit": Probit, "cloglog": Cloglog}
LINKS: dict[type[Likelihood], dict[str, type[SharedLink]]] = {
    Binomial: _OF_CHANCES,
    QuasiBinomial: _OF_CHANCES,
    Poisson: {"log": Log},
    QuasiPoisson: {"log": Log},
    Gamma: {"log": LogGamma},
}


def shared_link(likelihood: Likelihood) -> type[SharedLink] | None:
    return LINKS.get(type(likelihood), {}).get(likelihood.link.name)
