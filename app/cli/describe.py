from typing import Annotated

from typer import Option

import hushfit
from hushfit.cli import options
from hushfit.cli.output import Output


def command(
    party: options.Parties,
    column: Annotated[
        list[str], Option(metavar="EXPR", help="A column or an expression. Repeat for each.")
    ],
    by: Annotated[
        str | None, Option(metavar="COL", help="Describe each level of this column apart too.")
    ] = None,
    subset: options.Subset = None,
    rule: options.Rule = None,
    json: options.Json = False,
    report: options.Report = None,
    record: options.Record = None,
    ledger: options.SimulatedLedger = None,
    seed: options.Seed = None,
    network: options.Network = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
) -> None:
    """Table 1 of sites that hold different rows: counts, means, quartiles and missing values.

    Every site is simulated here, each reading only its own file.

    \b
    Example:
      hushfit describe --party north=north.csv --party south=south.csv --party west=west.csv \\
          --column age --column "factor(stage)" --by arm
    """
    parties, output = options.party_files(party), Output(json, report)
    output.check([*parties.values(), record])
    result = hushfit.describe(
        column,
        parties,
        by=by,
        subset=subset,
        rules=options.rules(rule),
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=missing or (),
        ledger=ledger,
    )
    output.show(result)
