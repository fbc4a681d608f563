"""How a protocol's cost grows with a parameter."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.sim.network import Network
from hushfit.sim.runner import Program, run


class Sweep(dict[Any, Cost]):
    """The cost at each value. It prints as a table."""

    def __str__(self) -> str:
        rows = [["value", "bytes", "rounds", "seconds"]]
        for value, cost in self.items():
            rows.append([str(value), f"{cost.bytes:,}", f"{cost.rounds:,}", f"{cost.seconds:.3f}"])
            if cost.network_seconds is not None:
                rows[0][4:] = [f"seconds on {cost.network}"]
                rows[-1].append(f"{cost.network_seconds:.3f}")
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def sweep(
    program: Program,
    arguments: Callable[[Any], Sequence[Any]],
    values: Iterable[Any],
    *,
    network: str | Network | None = None,
    seed: object = None,
) -> Sweep:
    """One run for each value. `arguments(value)` gives the inputs, then the public arguments."""
    costs = Sweep()
    for value in values:
        if not isinstance(given := arguments(value), tuple | list):
            raise BadInput("`arguments` must return a tuple: the inputs, then any public arguments")
        costs[value] = run(program, *given, network=network, seed=seed).cost
    return costs
