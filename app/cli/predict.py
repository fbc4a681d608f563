from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.cli import options
from hushfit.cli.endings import tell


def command(
    saved: Annotated[Path, Argument(metavar="MODEL.json", help="A file from `fit --save`.")],
    table: Annotated[Path, Argument(metavar="FILE", help="The rows to predict.")],
    model: Annotated[
        int | None,
        Option(metavar="N", help="Which of several models, from 1 as given. [default: the best]"),
    ] = None,
    interval: Annotated[
        str,
        Option(metavar="confidence|prediction", help="Cover the mean response, or a new one."),
    ] = "confidence",
    level: Annotated[float, Option(metavar="P", help="The coverage of the intervals.")] = 0.95,
    json: options.Json = False,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
) -> None:
    """Predict from a saved model. Prints CSV with one line for each row of the table.

    \b
    Example:
      hushfit predict wage.json new-staff.csv > predicted.csv
    """
    from hushfit.results.predictions import predictions_as_json

    result = hushfit.load(saved)
    if model is not None:
        if not 1 <= model <= len(result):
            raise BadInput(f"--model must be from 1 to {len(result)}, the number in {saved}")
        result = result[model - 1]
    predictions = hushfit.predict(
        result,
        table,
        level=level,
        interval=cast(Any, interval),
        encoding=encoding,
        missing=missing or (),
    )
    if json:
        options.print_json({"model": result.model.formula} | predictions_as_json(predictions))
    else:
        print(predictions.frame().fill_nan(None).write_csv(null_value="NA"), end="")
        for warning in predictions.warnings:
            tell(f"hushfit: {warning}")
