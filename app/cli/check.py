from pathlib import Path
from typing import Annotated

from typer import Option

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.cli import deploying, options


def command(
    study: deploying.Study,
    name: deploying.As,
    data: deploying.Data,
    key: Annotated[
        Path | None, Option(metavar="NAME.key", help="Also check this key and the certificates.")
    ] = None,
    levels: Annotated[
        list[str] | None,
        Option(metavar="COL=N", help="For the forecast: a column's levels among all parties."),
    ] = None,
    rule: options.Rule = None,
    ledger: deploying.Ledger = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
) -> None:
    """Check a party's own table against a study, without any network.

    It shows what the party would learn and disclose, and then the time and traffic to expect,
    which it finds by rehearsing on short tables. Over split rows, it also says which analyses
    this site's table and ledger would give extra noise or a refusal. It changes no ledger.

    \b
    Example:
      hushfit check study.toml --as north --data patients.csv
    """
    rules = options.rules(rule)
    counts = options.assignments("--levels", levels or [], "COL=N")
    if not all(map(str.isdecimal, counts.values())):
        raise BadInput("--levels needs a whole number, as in ward=300")
    preview = hushfit.check(
        study,
        name,
        data,
        key=key,
        rules=rules,
        ledger=ledger,
        encoding=encoding,
        missing=missing or (),
        levels={column: int(count) for column, count in counts.items()},
    )
    for paragraph in preview.paragraphs():
        print(paragraph, flush=True)
    is_refused = any(each.refused_by for each in preview.outlooks.values())
    print(f"\nThe table suits the study{', but expect a refusal' * is_refused}. Nothing was sent.")
