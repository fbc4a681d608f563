"""The families of response that a fit knows. To add one, write its file and list it here."""

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.likelihoods.binomial import Binomial, QuasiBinomial
from hushfit.protocols.statistics.likelihoods.cox import Cox
from hushfit.protocols.statistics.likelihoods.gamma import Gamma
from hushfit.protocols.statistics.likelihoods.gaussian import Gaussian
from hushfit.protocols.statistics.likelihoods.links import LINKS
from hushfit.protocols.statistics.likelihoods.negative_binomial import NegativeBinomial
from hushfit.protocols.statistics.likelihoods.poisson import Poisson, QuasiPoisson

FAMILIES: dict[str, type[Likelihood]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "poisson": Poisson,
    "quasibinomial": QuasiBinomial,
    "quasipoisson": QuasiPoisson,
    "Gamma": Gamma,
    "nb": NegativeBinomial,
    "cox": Cox,
}


def family_name(text: str) -> str:
    """The registry's name for a family, in whatever letter case it was typed."""
    for name in FAMILIES:
        if name.casefold() == str(text).strip().casefold():
            return name
    raise BadInput(f"family must be one of {', '.join(FAMILIES)}, not {text!r}")


def likelihood_of(family: str, link: str | None = None, theta: float | None = None) -> Likelihood:
    kind = FAMILIES[family_name(family)]
    if link is not None and link not in kind.links:
        raise BadInput(f"the link of {family} must be one of {', '.join(kind.links)}, not {link!r}")
    return kind(LINKS[link or kind.links[0]], theta or kind.first_theta)
