"""Options that several commands share."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from hushfit.actors.errors import BadInput

Parties = Annotated[
    list[str],
    Option("--party", metavar="NAME=FILE", help="A party and its table. Repeat for each."),
]
Id = Annotated[
    str | None,
    Option("--id", metavar="COL", help="Match the two tables' rows privately on this column."),
]
Subset = Annotated[
    str | None, Option(metavar="EXPR", help='Use only the rows where this holds, as "age >= 18".')
]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
Record = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Save each party's view, secrets included, for `inspect`."),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a report that works offline.")
]
Rule = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Change a disclosure threshold.")
]
SimulatedLedger = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Keep each party's ledger here, to try a series of runs."),
]
Predict = Annotated[
    Path | None, Option(metavar="FILE", help="After a fit, also predict each row of this table.")
]
Save = Annotated[
    Path | None, Option(metavar="MODEL.json", help="After a fit, save the models, for `predict`.")
]
Seed = Annotated[
    int | None, Option(metavar="N", help="Replay the same bytes. A seeded run protects nothing.")
]
Network = Annotated[
    str | None,
    Option(
        metavar="lan|wan|20Mbit,80ms", help="Also report the time on this network, without waiting."
    ),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text encoding of the tables, such as cp1250.")
]
Missing = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help="Another spelling of a missing value. Repeat for each."),
]


def assignments(option: str, items: list[str], form: str) -> dict[str, str]:
    """The NAME=VALUE pairs of a repeated option."""
    pairs: dict[str, str] = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value:
            raise BadInput(f"{option} {item!r} is not of the form {form}")
        if name in pairs:
            raise BadInput(f"{option} names {name!r} twice")
        pairs[name] = value
    return pairs


def party_files(items: list[str]) -> dict[str, Path]:
    files = assignments("--party", items, "NAME=FILE")
    return {name: Path(file).expanduser() for name, file in files.items()}


def rules(items: list[str] | None) -> dict[str, str]:
    return assignments("--rule", items or [], "NAME=VALUE")


def json_lines(items: Iterable[Mapping[str, object]]) -> str:
    return "\n".join(json.dumps(item, allow_nan=False) for item in items)


def print_json(item: Mapping[str, object]) -> None:
    print(json_lines([item]))
