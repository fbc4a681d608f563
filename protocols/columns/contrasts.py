"""The contrasts of a column split. They follow from its results, and open nothing more."""

from collections.abc import Sequence

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.statistics import contrasts
from hushfit.protocols.statistics.design import Design


def within_terms(texts: Sequence[str], designs: Sequence[Design]) -> list[tuple[str, ...]]:
    """For each model, those that it has the terms for. Both parties know the designs."""
    try:
        found = contrasts.applicable(texts, designs)
    except BadInput as error:
        raise Refusal(str(error)) from None
    for design, own in zip(designs, found, strict=True):
        for text in own:
            weights = contrasts.weights(text, design)
            terms = [block.label for block in design.blocks if weights[block.span].any()]
            if len(terms) > 1:
                raise Refusal(
                    f"the contrast {text[:80]!r} spans the terms {terms[0]} and {terms[1]}, and a "
                    "column split opens no covariance between terms. Keep it within one term, such "
                    "as a factor, a spline or poly(x, 2)"
                )
    return found
