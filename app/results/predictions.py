"""Predictions for new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushfit.protocols.statistics.model import Interval, Model, Predictions
from hushfit.results.document import Json, Row, Table, as_builtins
from hushfit.results.numbers import number
from hushfit.tables import Table as Data


def predict(model: Model, data: Data, level: float, interval: Interval) -> Predictions:
    rows = data.select(model.predictor_needs() or {data.names[0]: "text"})
    parts = list(rows.map(lambda batch: model.predict(batch, level, interval)))
    names = "values", "std_errors", "lower", "upper"
    columns = {name: _joined([getattr(part, name) for part in parts]) for name in names}
    warnings = dict.fromkeys(warning for part in parts for warning in part.warnings)
    return Predictions(**columns, warnings=tuple(warnings))


def predictions_as_json(predictions: Predictions, earlier_warnings: Sequence[str] = ()) -> Json:
    columns = {
        "predictions": predictions.values,
        "prediction_std_errors": predictions.std_errors,
        "prediction_lower": predictions.lower,
        "prediction_upper": predictions.upper,
    }
    found = {key: each.tolist() for key, each in columns.items() if each is not None}
    return as_builtins(found | {"warnings": [*earlier_warnings, *predictions.warnings]})


def prediction_table(model: Model, predictions: Predictions) -> Table:
    names = "Prediction", "Std. error", "95% from", "to"
    every = predictions.values, predictions.std_errors, predictions.lower, predictions.upper
    columns = [column.tolist() for column in every if column is not None]
    rows = [
        Row(str(row), [number(value, 6) or "NA" for value in values])
        for row, values in enumerate(zip(*columns, strict=True), 1)
    ]
    return Table(f"Predictions from {model.formula}", ["Row", *names[: len(columns)]], rows)


def _joined(parts: list[Any]) -> Any:
    return None if parts and parts[0] is None else np.concatenate([np.empty(0), *parts])
