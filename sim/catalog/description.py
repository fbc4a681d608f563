"""The audit entry for Table 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.description.describe import site_for, table_one
from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.sim.audit import Case, Entry
from hushfit.sim.catalog.rows import JUDGES, OneBatch


def small_sites(tape: Tape, parties: int) -> Case:
    """Without blur, so that the ideal's figures are the real ones. The messages are alike."""
    request, sites = Request(("x",)), []
    for site in range(parties):
        x = tape.words(12 + tape.below(5), np.uint32) / 2.0**32
        x[: 2 + tape.below(2)] = np.nan
        table = OneBatch({"x": x})
        sites.append(site_for(request, str(site), table, Rules(blur=0), Memory()))
    return Case(sites, (request,))


def tables(outcomes: Sequence[Any], _: Case) -> list[Any]:
    return [each.refusal or each.result for each in outcomes]


ENTRIES = [
    Entry(
        table_one,
        small_sites,
        meaning=tables,
        tolerance=1e-6,
        weakness=JUDGES,
        runs=24,
        fewest_parties=3,
    )
]
