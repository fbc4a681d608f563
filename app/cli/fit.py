from typing import Annotated, Any, cast

from typer import Option

import hushfit
from hushfit.cli import options
from hushfit.cli.output import Output


def command(
    split: Annotated[
        str, Option(metavar="rows|columns", help="What the parties hold different parts of.")
    ],
    party: options.Parties,
    model: Annotated[
        list[str], Option(metavar="FORMULA", help="A model. Repeat to compare several.")
    ],
    family: Annotated[
        str, Option(metavar="gaussian|binomial|poisson", help="The response's distribution.")
    ] = "gaussian",
    id: options.Id = None,
    order_by: Annotated[
        str | None,
        Option(
            metavar="rows|COL",
            help="The order in which to check the residuals. [default: first numeric predictor]",
        ),
    ] = None,
    smoothing: Annotated[
        str, Option(metavar="reml|gcv", help="How s() chooses its smoothness in a row split.")
    ] = "reml",
    rule: options.Rule = None,
    predict: options.Predict = None,
    save: options.Save = None,
    json: options.Json = False,
    report: options.Report = None,
    record: options.Record = None,
    seed: options.Seed = None,
    network: options.Network = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
) -> None:
    """Fit and check a regression or additive model on data that cannot be pooled.

    Every party is simulated here, each reading only its own file.

    \b
    Example:
      hushfit fit --split rows --party north=north.csv --party south=south.csv \\
          --party west=west.csv --model "wage ~ s(age) + education"
    """
    parties = options.party_files(party)
    output = Output(json, report, predict, save, encoding, missing or ())
    output.check([*parties.values(), record], model)
    result = hushfit.fit(
        model,
        parties,
        split=cast(Any, split),
        family=cast(Any, family),
        id=id,
        order_by=order_by,
        smoothing=cast(Any, smoothing),
        rules=options.rules(rule),
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=missing or (),
    )
    output.show(result)
