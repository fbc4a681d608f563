import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import hushfit
from hushfit.cli import deploying, options
from hushfit.cli.output import Output


def command(
    study: deploying.Study,
    name: deploying.As,
    key: Annotated[Path, Option(metavar="NAME.key", help="This party's private key.")],
    data: deploying.Data,
    listen: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Listen here. [default: its address in the study]"),
    ] = None,
    wait: Annotated[
        float, Option(metavar="SECONDS", help="How long the others may take to turn up.")
    ] = 600,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long a peer may be silent or cut off.")
    ] = 60,
    rule: options.Rule = None,
    ledger: deploying.Ledger = None,
    predict: options.Predict = None,
    save: options.Save = None,
    json: options.Json = False,
    report: options.Report = None,
    record: options.Record = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    quiet: Annotated[bool, Option("--quiet", help="Print only the result, or an error.")] = False,
) -> None:
    """Run one party of a study for real, on its own table, over mutual TLS.

    The parties can start in any order.

    \b
    Example:
      hushfit party study.toml --as north --key north.key --data patients.csv
    """
    output = Output(json, report, predict, save, encoding, missing or ())
    try:
        output.check_for_study(study, [key, data, ledger, record])
        result = hushfit.party(
            study,
            name,
            key,
            data,
            listen=listen,
            wait=wait,
            timeout=timeout,
            rules=options.rules(rule),
            ledger=ledger,
            record=record,
            encoding=encoding,
            missing=missing or (),
            quiet=quiet,
        )
    except KeyboardInterrupt:
        print("hushfit: interrupted, with no result", file=sys.stderr)
        raise Exit(130) from None
    output.show(result)
