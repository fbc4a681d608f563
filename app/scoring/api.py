"""`hushfit.score`."""

from collections.abc import Mapping, Sequence
from os import PathLike

from numpy.typing import ArrayLike

from hushfit.actors.errors import BadInput
from hushfit.render.displayed import ReportPath
from hushfit.scoring.job import Scoring
from hushfit.scoring.result import Score
from hushfit.scoring.settings import ScoreSettings
from hushfit.simulation import Ledgers, shared_rules, simulate
from hushfit.tables import Source


def score(
    predicted: str | ArrayLike,
    observed: str | ArrayLike,
    *,
    parties: Mapping[str, Source] | None = None,
    order_by: str = "predicted",
    id: str | None = None,
    family: str | None = None,
    rules: Mapping[str, object] | None = None,
    engine: str = "fast",
    key_bits: int = 3072,
    pairs: str = "band",
    report: ReportPath = None,
    seed: int | None = None,
    network: str | None = None,
    record: str | PathLike[str] | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    ledger: str | PathLike[str] | None = None,
) -> Score:
    """Score a model's residuals privately, simulating both parties in this process.

    Give two arrays, or two column names and `parties`: each party's name and table, with the
    holder of the predictions first. `order_by` is "predicted", "rows" or either party's column.
    `family="binomial"` validates predicted risks against outcomes of 0 or 1. `rules` changes
    disclosure thresholds, `ledger` is a folder in which the parties remember earlier scores, and
    `report` names an HTML file to write.

    >>> hushfit.score(predictions, observations)
    >>> hushfit.score("fitted", "cost", parties={"lab": "lab.csv", "clinic": frame}, id="patient")
    """
    if parties is None and not isinstance(predicted, str) and not isinstance(observed, str):
        parties = {"alice": {"predicted": predicted}, "bob": {"observed": observed}}
        predicted, observed = "predicted", "observed"
    if parties is None or not isinstance(predicted, str) or not isinstance(observed, str):
        raise BadInput("give two arrays, or two column names and parties={name: table, ...}")
    settings = ScoreSettings(
        predicted=predicted,
        observed=observed,
        order_by=order_by,
        id=id,
        engine=engine,
        key_bits=key_bits,
        pairs=pairs,
        family=family,
        rules=shared_rules(rules, ledger),
    )
    return simulate(
        Scoring(list(parties), settings),
        parties,
        report=report,
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=missing,
        ledgers=None if ledger is None else Ledgers(ledger, "score", settings, rules),
    )
