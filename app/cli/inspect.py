import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import hushfit
from hushfit.actors.errors import BadInput
from hushfit.cli import options

if TYPE_CHECKING:
    from hushfit.inspection.recorded import Filters


def command(
    recording: Annotated[
        Path, Argument(metavar="RECORDING", help="A folder made by --record, or one file in it.")
    ],
    party: Annotated[str | None, Option(metavar="NAME", help="Keep to this party's view.")] = None,
    messages: Annotated[bool, Option("--messages", help="List the messages.")] = False,
    show: Annotated[
        int | None, Option(metavar="N", help="Decode message N, real and simulated. Secret.")
    ] = None,
    decrypt: Annotated[
        bool, Option("--decrypt", help="Show inputs, opened values and plaintexts. Secret.")
    ] = False,
    compare: Annotated[
        bool, Option("--compare", help="Put the real view beside the simulated one.")
    ] = False,
    diagram: Annotated[bool, Option("--diagram", help="Print a Mermaid sequence diagram.")] = False,
    json: Annotated[bool, Option("--json", help="Print the calls and messages as JSON.")] = False,
    path: Annotated[
        str | None, Option(metavar="STEPS", help="Only inside these calls, such as band/lookup.")
    ] = None,
    type: Annotated[str | None, Option(metavar="NAME", help="Only messages of this type.")] = None,
    sender: Annotated[str | None, Option(metavar="NAME", help="Only messages it sent.")] = None,
    receiver: Annotated[str | None, Option(metavar="NAME", help="Only messages it got.")] = None,
    round: Annotated[int | None, Option(metavar="N", help="Only messages of this round.")] = None,
    depth: Annotated[
        int | None, Option(metavar="N", min=1, help="Fold the tree or diagram below this depth.")
    ] = None,
    all: Annotated[
        bool, Option("--all", help="List each repeat in the tree, and each pair in --compare.")
    ] = False,
    findings: Annotated[
        Path | None, Option(metavar="FILE", help="Mark the findings of `hushfit audit --json`.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write the transcript explorer.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write FILE.json, or a diagram to FILE.mmd.")
    ] = None,
    secrets: Annotated[
        bool, Option("--secrets", help="Put values in the report or export, for its owner only.")
    ] = False,
) -> None:
    """Read a recorded run. With no options, show its calls with their bytes, rounds and time.

    \b
    Example:
      hushfit inspect recording --party bob --messages --path opening
      hushfit inspect recording --report explorer.html
    """
    from hushfit.inspection.comparison import MOST_LISTED

    if json and (diagram or decrypt or show is not None):
        raise BadInput(
            "--json prints no diagram or values: for values, use --export with --secrets"
        )
    if secrets and not (report or export):
        raise BadInput("--secrets needs --report or --export, which write an owner-only file")
    seen = hushfit.inspect(recording, party, findings=findings or ())
    filters: Filters = {
        "path": path,
        "type": type,
        "sender": sender,
        "receiver": receiver,
        "round": round,
    }
    if export:
        seen.export(export, secrets=secrets, depth=depth, **filters)
        _announce(export, secrets and export.suffix.lower() == ".json", bool(seen.findings))
    if report:
        seen.report(report, secrets=secrets, **filters)
        _announce(report, secrets, bool(seen.findings))
    if json:
        options.print_json(seen.to_dict(**filters))
        return
    parts = [seen.diagram(depth, **filters).rstrip()] if diagram else []
    if messages:
        parts.append(str(seen.messages(**filters)))
    if show is not None:
        parts.append(seen.show(show))
    for name in seen.recordings:
        if decrypt:
            opened = seen.decrypt(name, **filters)
            parts.append(f"What {name!r} can read\n\n{opened}")
        if compare:
            parts.append(seen.compare(name, **filters).table(None if all else MOST_LISTED))
    if not (parts or report or export):
        about_messages = (type, sender, receiver, round) != (None,) * 4
        body = seen.messages(**filters) if about_messages else seen.tree(depth, path, fold=not all)
        parts = [seen.summary(), str(body)]
    if parts:
        print("\n\n".join(parts))


def _announce(file: Path, secrets: bool, findings: bool) -> None:
    held = "secrets" if secrets else "findings that quote the audit's inputs" * findings
    holds = f"It holds {held}, so only you can read it" if held else "It holds no values"
    print(f"Wrote {file}. {holds}.", file=sys.stderr)
