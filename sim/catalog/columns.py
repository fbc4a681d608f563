"""The whole column fit. The protocols under it are in `shares` and `linkage`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hushfit.actors import Tape
from hushfit.protocols.columns.fit import column_fit
from hushfit.protocols.columns.site import ColumnSettings, OwnTable
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.statistics.model import Model
from hushfit.sim.audit import Case, Entry

ROWS = 24
REGISTRY, COHORT = 120, 96
HOLDERS = {"x": 0, "z": 1, "y": 1}
BLURRED = Rules(level_rows=3, equations=2)
RULES = BLURRED.changed({"blur": 0})


def tables(settings: ColumnSettings) -> Callable[[Tape, int], Case]:
    """Each party lacks two rows, which differ from draw to draw. The units do not."""

    def draw(tape: Tape, parties: int) -> Case:
        random = np.random.default_rng(tape.integer(64))
        x, z, noise = (random.permutation(np.linspace(-3, 3, ROWS)) for _ in range(3))
        y = np.where(settings.family == "gaussian", x / 4 + noise, noise > 0)
        gaps = np.split(random.permutation(ROWS)[:4], 2)
        records = [Records(~np.isin(np.arange(ROWS), each)) for each in gaps]
        own_tables = OwnTable({"x": x}, records[0]), OwnTable({"z": z, "y": y}, records[1])
        return Case(own_tables, (settings,))

    return draw


def registry_and_cohort(tape: Tape, parties: int) -> Case:
    """The cohort is a stratum of the registry, but for one gap and two people whom that lacks.

    So much of the registry is unused that its holder needs a histogram, and both need noise.
    The cohort is just long enough for a trend among the checks.
    Only the IDs are drawn. Other values would change the steps, and double the audit's time.
    """
    x, people = np.linspace(-3, 3, REGISTRY), 19 * np.arange(COHORT) % REGISTRY
    y = x[people] / 4 + np.linspace(-3, 3, COHORT)[7 * np.arange(COHORT) % COHORT]
    names = tape.permutation(REGISTRY)
    ids = ["stranger 1", "stranger 2", *map(str, names[people[2:]])]
    registry = Records(np.ones(REGISTRY, np.bool), list(map(str, names)))
    cohort = Records(np.arange(COHORT) < COHORT - 1, ids)
    others = {"eligible": np.isin(np.arange(REGISTRY), people).astype(np.float64)}
    own_tables = OwnTable({"x": x}, registry, None, others), OwnTable({"y": y}, cohort)
    settings = ColumnSettings(("y ~ x",), holders={"x": 0, "y": 1}, rules=BLURRED)
    return Case(own_tables, (settings,))


def figures(outcomes: Sequence[Any], _: Case) -> list[Any]:
    """What the ideal gives too."""

    def of(model: Model) -> list[Any]:
        coefficients = [(each.estimate, each.std_error) for each in model.coefficients()]
        return [model.n, model.dropped, coefficients, model.deviance, model.null_deviance]

    return [each.refusal or [of(model) for model in each.result] for each in outcomes]


SETTINGS = ColumnSettings(("y ~ x + z",), holders=HOLDERS, rules=RULES, checks=False)
ENTRIES = [
    Entry(column_fit, draw, meaning=figures, tolerance=tolerance, runs=24, parties=2, label=label)
    for label, draw, tolerance in (
        ("by position", tables(SETTINGS), 1e-3),
        ("by ID", registry_and_cohort, 0.4),  # the ideal adds no noise, and so few rows need much
    )
]
