from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.cli import options


def command(
    path: Annotated[Path, Argument(metavar="STUDY.toml", help="The new file.")],
    party: Annotated[
        list[str],
        Option(
            metavar="NAME[=HOST:PORT]",
            help="A party, and where the others dial it. Repeat for each, in order.",
        ),
    ],
    predicted: Annotated[
        str | None, Option(metavar="COL", help="For a score: the first party's predictions.")
    ] = None,
    observed: Annotated[
        str | None, Option(metavar="COL", help="For a score: the second party's observations.")
    ] = None,
    split: Annotated[
        str | None, Option(metavar="rows|columns", help="For a fit: how the data are split.")
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="FORMULA", help="For a fit: a model. Can be repeated.")
    ] = None,
    family: Annotated[
        str | None, Option(metavar="NAME", help="The family, as in `score` or `fit`.")
    ] = None,
    id: options.Id = None,
    order_by: Annotated[
        str | None, Option(metavar="rows|COL", help="The order in which to check the residuals.")
    ] = None,
    rule: options.Rule = None,
    missing: options.Missing = None,
) -> None:
    """Write a commented study file, for every party to hold.

    It is for a score or a fit, and lists their other settings too, for you to edit.

    \b
    Example:
      hushfit study study.toml --party lab=lab.example.org:7001 --party clinic \\
          --predicted fitted --observed cost
    """
    is_score, is_fit = bool(predicted and observed), bool(split and model)
    if is_score == is_fit:
        raise BadInput(
            "give --predicted and --observed for a score, or --split and --model for a fit"
        )
    pairs = [[part.strip() for part in item.partition("=")] for item in party]
    parties = {name: address or None for name, _, address in pairs}
    if len(parties) < len(party):
        raise BadInput("--party names a party twice")
    hushfit.study(
        path,
        parties,
        task="score" if is_score else "fit",
        rules=options.rules(rule),
        missing=missing or None,
        predicted=predicted,
        observed=observed,
        split=split,
        models=model or None,
        family=family,
        id=id,
        order_by=order_by,
    )
    print(f"Wrote {path}. Put {', '.join(f'{name}.crt' for name in parties)} beside it.")
