"""Telling when a prediction lies outside the data, from a model's declared values alone."""

from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.table import Batch

MARGIN = 0.1
"""Of a column's extent, which stops short of the outermost rows, since each is one person's."""


def warnings(design: Design, batch: Batch) -> list[str]:
    """A sentence for each variable that some row takes well beyond the fitted rows."""
    found = []
    for variable in design.parsed.variables:
        extent = variable.kind.extent(design.encodings[variable.label])
        if not extent:
            continue
        (low, high), x = extent, evaluate(variable.expression, batch)
        margin = MARGIN * (high - low)
        if ((x < low - margin) | (x > high + margin)).any():
            found.append(
                f"Some predictions may be extrapolated: {variable.expression.label} is outside the "
                f"range from {low:.6g} to {high:.6g}, where nearly all the fitted rows lie."
            )
    return list(dict.fromkeys(found))
