from typing import Annotated

from typer import Option

import hushfit
from hushfit.cli import options
from hushfit.cli.simulation import Simulation, simulating


@simulating
def command(
    simulation: Simulation,
    *,
    predicted: Annotated[str, Option(metavar="COL", help="The first party's predictions.")],
    observed: Annotated[str, Option(metavar="COL", help="The second party's observations.")],
    order_by: Annotated[
        str, Option(metavar="predicted|rows|COL", help="The order in which to look for a pattern.")
    ] = "predicted",
    id: options.Id = None,
    family: Annotated[
        str | None,
        Option(metavar="gaussian|binomial", help="binomial validates risks against 0/1 outcomes."),
    ] = None,
    engine: Annotated[
        str, Option(metavar="fast|paillier", help="paillier is the paper's protocol, and slow.")
    ] = "fast",
    key_bits: Annotated[int, Option(metavar="N", help="The size of the Paillier key.")] = 3072,
    pairs: Annotated[
        str, Option(metavar="band|all", help="Which pairs the paillier engine tests.")
    ] = "band",
) -> None:
    """Check a model's predictions against observations that another party holds.

    Both parties are simulated here. They learn the number of edges in the residual graph, which
    says whether the residuals look like noise. With --family binomial, they also learn the AUC,
    the Brier score and the calibration.

    \b
    Example:
      hushfit score --party alice=model.csv --party bob=outcomes.csv \\
          --predicted fitted --observed cost
    """
    output = simulation.output()
    result = hushfit.score(
        predicted,
        observed,
        order_by=order_by,
        id=id,
        family=family,
        engine=engine,
        key_bits=key_bits,
        pairs=pairs,
        **simulation.arguments(),
    )
    output.show(result)
