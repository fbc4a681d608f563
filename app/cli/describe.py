from typing import Annotated

from typer import Option

import hushfit
from hushfit.cli import options
from hushfit.cli.simulation import Simulation, simulating


@simulating
def command(
    simulation: Simulation,
    *,
    column: Annotated[
        list[str], Option(metavar="EXPR", help="A column or an expression. Repeat for each.")
    ],
    by: Annotated[
        str | None, Option(metavar="COL", help="Describe each level of this column apart too.")
    ] = None,
    subset: options.Subset = None,
) -> None:
    """Table 1 of sites that hold different rows: counts, means, quartiles and missing values.

    Every site is simulated here, each reading only its own file.

    \b
    Example:
      hushfit describe --party north=north.csv --party south=south.csv --party west=west.csv \\
          --column age --column "factor(stage)" --by arm
    """
    output = simulation.output()
    result = hushfit.describe(column, by=by, subset=subset, **simulation.arguments())
    output.show(result)
