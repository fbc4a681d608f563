"""`hushfit.fit` and `hushfit.predict`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from hushfit.actors.errors import BadInput
from hushfit.fitting.result import FitResult, load
from hushfit.fitting.settings import FitSettings, Split
from hushfit.jobs import Job
from hushfit.protocols.statistics.model import Interval, Predictions
from hushfit.protocols.statistics.solve import Smoothing
from hushfit.render.displayed import ReportPath
from hushfit.simulation import Ledgers, shared_rules, simulate
from hushfit.tables import Source, open_table


def fit(
    model: str | Sequence[str],
    parties: Mapping[str, Source],
    *,
    split: Split,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    subset: str | None = None,
    errors: Literal["model", "robust"] | None = None,
    cluster: str | None = None,
    contrast: str | Sequence[str] = (),
    id: str | None = None,
    order_by: str | None = None,
    smoothing: Smoothing = "reml",
    rules: Mapping[str, object] | None = None,
    ledger: str | PathLike[str] | None = None,
    report: ReportPath = None,
    seed: int | None = None,
    network: str | None = None,
    record: str | PathLike[str] | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
) -> FitResult:
    """Fit one formula or several privately, simulating every party in this process.

    `parties` gives each party's name and table. They hold different "rows" or "columns" of the
    data, as `split` says. `rules` changes disclosure thresholds, as in {"level_rows": 10}.
    `weights` and `subset` are expressions, as in a formula. `ledger` is a folder in which each
    party remembers this run, and `report` an HTML file to write.

    >>> hushfit.fit("wage ~ s(age) + education", {"a": "a.csv", "b": b, "c": c}, split="rows")
    """
    if not isinstance(parties, Mapping):
        raise BadInput("give the parties as {name: table, ...}")
    settings = FitSettings(
        split=split,
        models=(model,) if isinstance(model, str) else tuple(model),
        family=family,
        link=link,
        weights=weights,
        subset=subset,
        errors=errors,
        cluster=cluster,
        contrast=(contrast,) if isinstance(contrast, str) else tuple(contrast),
        id=id,
        order_by="rows" if order_by and order_by.strip().casefold() == "rows" else order_by,
        smoothing=smoothing,
        rules=shared_rules(rules, ledger),
    )
    return simulate(
        job_for(list(parties), settings),
        parties,
        report=report,
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=missing,
        ledgers=None if ledger is None else Ledgers(ledger, "fit", settings, rules),
    )


def job_for(names: Sequence[str], settings: FitSettings) -> Job[Any, Any, FitResult]:
    if settings.split == "columns":
        from hushfit.columns.job import ColumnSplit

        return ColumnSplit(names, settings)
    from hushfit.fitting.job import RowSplit

    return RowSplit(names, settings)


def predict(
    model: FitResult | str | PathLike[str],
    table: Source,
    *,
    level: float = 0.95,
    interval: Interval = "confidence",
    encoding: str | None = None,
    missing: Sequence[str] = (),
) -> Predictions:
    """Predict each row of a table from a fit, or from the file that it was saved to."""
    result = model if isinstance(model, FitResult) else load(model)
    opened = open_table(table, encoding=encoding, missing=missing)
    return result.predict(opened, level=level, interval=interval)
