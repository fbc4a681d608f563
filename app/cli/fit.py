from typing import Annotated, Any, cast

from typer import Option

import hushfit
from hushfit.cli import options
from hushfit.cli.simulation import Simulation, simulating


@simulating
def command(
    simulation: Simulation,
    *,
    split: Annotated[
        str, Option(metavar="rows|columns", help="What the parties hold different parts of.")
    ],
    model: Annotated[
        list[str], Option(metavar="FORMULA", help="A model. Repeat to compare several.")
    ],
    family: Annotated[
        str,
        Option(
            metavar="NAME",
            help="gaussian, binomial, poisson, quasibinomial, quasipoisson, Gamma, nb or cox.",
        ),
    ] = "gaussian",
    link: Annotated[
        str | None, Option(metavar="NAME", help="Such as log or probit. [default: as in R]")
    ] = None,
    weights: Annotated[str | None, Option(metavar="EXPR", help="Each row's prior weight.")] = None,
    subset: options.Subset = None,
    errors: Annotated[
        str | None,
        Option(
            metavar="model|robust",
            help="Standard errors from the model, or a sandwich. "
            "[default: model, but robust for cox with weights]",
        ),
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="COL", help="Robust errors for rows that come in clusters.")
    ] = None,
    contrast: Annotated[
        list[str] | None,
        Option(metavar="EXPR", help='Such as "10*age" or "age=70 vs age=50". May be repeated.'),
    ] = None,
    id: options.Id = None,
    order_by: Annotated[
        str | None,
        Option(
            metavar="rows|COL",
            help="The order in which to check the residuals. [default: first continuous predictor]",
        ),
    ] = None,
    smoothing: Annotated[
        str, Option(metavar="reml|gcv", help="How s() chooses its smoothness in a row split.")
    ] = "reml",
    predict: options.Predict = None,
    save: options.Save = None,
) -> None:
    """Fit and check a regression or additive model on data that cannot be pooled.

    Every party is simulated here, each reading only its own file.

    \b
    Example:
      hushfit fit --split rows --party north=north.csv --party south=south.csv \\
          --party west=west.csv --model "wage ~ s(age) + education"
    """
    output = simulation.output(predict, save, model)
    result = hushfit.fit(
        model,
        split=cast(Any, split),
        family=family,
        link=link,
        weights=weights,
        subset=subset,
        errors=cast(Any, errors),
        cluster=cluster,
        contrast=contrast or (),
        id=id,
        order_by=order_by,
        smoothing=cast(Any, smoothing),
        **simulation.arguments(),
    )
    output.show(result)
