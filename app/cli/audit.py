import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import hushfit
from hushfit.cli import options

if TYPE_CHECKING:
    from hushfit.sim.audit import Check


def command(
    protocols: Annotated[
        list[str] | None,
        Argument(
            metavar="PROTOCOL",
            help="One of hushfit's, or FILE.py[:PROTOCOL]. All of hushfit's, if none is named.",
        ),
    ] = None,
    parties: Annotated[
        int | None, Option(metavar="K", help="How many take part, where any number can.")
    ] = None,
    coalition_size: Annotated[
        int | None,
        Option(metavar="T", help="Check all coalitions of this size, known weaknesses too."),
    ] = None,
    json: options.Json = False,
    seed: Annotated[int | None, Option(metavar="N", help="Repeat the same audit.")] = None,
    budget: Annotated[
        int | None, Option(metavar="RUNS", min=0, help="For each check. More find fainter leaks.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write the explorer for the first leak.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes to use. One a core by default.")
    ] = None,
) -> None:
    """Look for leaks in the protocols, by comparing real views with simulated ones.

    Each protocol is checked against every coalition that it claims to withstand. The exit status
    is 1 if any check fails.

    \b
    Example:
      hushfit audit ring-sum --parties 4 --coalition-size 2
      hushfit audit dot.py --report leak.html
    """

    def show(check: "Check") -> None:
        if json:
            options.print_json(check.to_dict())
        else:
            print(check)
        sys.stdout.flush()

    result = hushfit.audit(
        *protocols or (),
        parties=parties,
        coalition_size=coalition_size,
        seed=seed,
        budget=budget,
        report=report,
        workers=workers or os.cpu_count() or 1,
        on_check=show,
    )
    print(*result.notes, result.verdict, sep="\n", file=sys.stderr if json else sys.stdout)
    raise Exit(int(not result.passed))
