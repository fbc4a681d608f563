"""Which model is best. The criterion depends neither on the order of terms nor on chance."""

from collections.abc import Sequence
from typing import NamedTuple

from hushfit.protocols.statistics.model import Model


class Place(NamedTuple):
    position: int  # among the models as they were given
    rank: int  # among those of the same response and rows, from 1


def comparable(one: Model, other: Model) -> bool:
    """Likelihoods can be compared only on the same observations."""
    return (one.design.parsed.response, one.n) == (other.design.parsed.response, other.n)


def criterion_name(model: Model) -> str:
    return "AIC" if model.likelihood.has_distribution else "QAIC"


def criterion(model: Model, models: Sequence[Model]) -> float:
    """AIC. A quasi family has none, so its deviance is scaled by the largest rival's dispersion."""
    if model.likelihood.has_distribution:
        return model.aic
    rivals = (each for each in models if comparable(model, each))
    largest = max(rivals, key=lambda each: (each.edf, -each.deviance))
    return model.deviance / (largest.scale or 1.0) + 2 * model.edf


def places(models: Sequence[Model]) -> list[Place]:
    """Best first by AIC, and one response after another in the order given."""
    found: list[Place] = []
    for position, model in enumerate(models):
        rivals = [index for index, each in enumerate(models) if comparable(model, each)]
        if rivals[0] == position:
            rivals.sort(key=lambda index: (criterion(models[index], models), models[index].edf))
            found += [Place(index, rank) for rank, index in enumerate(rivals, 1)]
    return found
