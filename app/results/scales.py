"""How to read a model's coefficients, which follows from its family and link."""

from hushfit.protocols.statistics.families import FAMILIES
from hushfit.protocols.statistics.model import Model


def link_of(model: Model) -> str:
    return FAMILIES[model.family].link_name


def estimates_scale(model: Model) -> bool:
    """If so, its tests are t and F, and otherwise z and χ²."""
    return model.family == "gaussian"


def ratio_name(model: Model) -> str | None:
    """What the exponential of a coefficient is called, if it means anything."""
    return {"logit": "odds ratio", "log": "rate ratio"}.get(link_of(model))


def effect_label(model: Model) -> str:
    scale = {"identity": "", "logit": "log odds of "}.get(
        link := link_of(model), f"{link} mean of "
    )
    return f"effect on {scale}{model.design.parsed.response.label}"
