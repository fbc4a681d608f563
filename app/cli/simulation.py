"""The options of every command that simulates all the parties of one analysis."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushfit.cli import options
from hushfit.cli.output import Output


@dataclass(frozen=True, kw_only=True)
class Simulation:
    party: options.Parties
    rule: options.Rule = None
    ledger: options.SimulatedLedger = None
    json: options.Json = False
    report: options.Report = None
    record: options.Record = None
    seed: options.Seed = None
    network: options.Network = None
    encoding: options.Encoding = None
    missing: options.Missing = None

    def output(
        self, predict: Path | None = None, save: Path | None = None, models: list[str] | None = None
    ) -> Output:
        """Checked, so call it before the run."""
        output = Output(self.json, self.report, predict, save, self.encoding, self.missing or ())
        output.check([*options.party_files(self.party).values(), self.record], models or ())
        return output

    def arguments(self) -> dict[str, Any]:
        """For the Python function."""
        return {
            "parties": options.party_files(self.party),
            "rules": options.rules(self.rule),
            "ledger": self.ledger,
            "record": self.record,
            "seed": self.seed,
            "network": self.network,
            "encoding": self.encoding,
            "missing": self.missing or (),
        }


def simulating(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a `Simulation` in place of the command's first parameter."""
    shared = inspect.signature(Simulation).parameters
    (party, *common), (_, *own) = shared.values(), inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Simulation(**{name: given.pop(name) for name in shared}), **given)

    run.__signature__ = inspect.Signature([party, *own, *common])  # type: ignore[attr-defined]
    return run
