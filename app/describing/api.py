"""`hushfit.describe`."""

from collections.abc import Mapping, Sequence
from os import PathLike

from hushfit.actors.errors import BadInput
from hushfit.describing.job import Describing, TableOne
from hushfit.describing.settings import DescribeSettings
from hushfit.render.displayed import ReportPath
from hushfit.simulation import Ledgers, shared_rules, simulate
from hushfit.tables import Source


def describe(
    columns: str | Sequence[str],
    parties: Mapping[str, Source],
    *,
    by: str | None = None,
    subset: str | None = None,
    rules: Mapping[str, object] | None = None,
    report: ReportPath = None,
    seed: int | None = None,
    network: str | None = None,
    record: str | PathLike[str] | None = None,
    encoding: str | None = None,
    missing: Sequence[str] = (),
    ledger: str | PathLike[str] | None = None,
) -> TableOne:
    """Table 1 of sites that hold different rows, simulating every site in this process.

    Each of `columns` is a name or an expression, as in a formula. `by` gives the groups.

    >>> hushfit.describe(["age", "factor(stage)"], {"a": "a.csv", "b": b, "c": c}, by="arm")
    """
    if not isinstance(parties, Mapping):
        raise BadInput("give the parties as {name: table, ...}")
    settings = DescribeSettings(
        columns=(columns,) if isinstance(columns, str) else tuple(columns),
        by=by,
        subset=subset,
        rules=shared_rules(rules, ledger),
    )
    return simulate(
        Describing(list(parties), settings),
        parties,
        report=report,
        seed=seed,
        network=network,
        record=record,
        encoding=encoding,
        missing=missing,
        ledgers=None if ledger is None else Ledgers(ledger, "describe", settings, rules),
    )
