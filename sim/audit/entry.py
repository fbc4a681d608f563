"""What the audit must be told about a protocol.

Each module of `hushfit.sim.catalog` lists its own in `ENTRIES`:

    def two_sharings(tape: Tape, parties: int) -> Case:
        return Case(WORD32.share(tape, WORD32.random(tape, (3,))), (WORD32,))

    ENTRIES = [
        Entry(opening, two_sharings),
        Entry(comparison, two_sharings, meaning=lambda shares, case: shares[0] ^ shares[1]),
    ]

A party is named by its index, and Alice's is 0. A protocol may have several entries.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

from hushfit.actors import Tape
from hushfit.actors.composed import Composed
from hushfit.actors.errors import BadInput
from hushfit.actors.protocol import Functionality, MultiParty
from hushfit.actors.view import View
from hushfit.sim.worlds import Idealised, all_children

FEWEST_RUNS = 24
BUDGET = 5000

Inputs = Sequence[Any]


class Case(NamedTuple):
    """Each party's private input, in order, and the public arguments."""

    inputs: Inputs
    public: Sequence[Any] = ()


@dataclass(frozen=True)
class Seen:
    """One thing that a corrupt party got: a decoded message, or the output of a call."""

    value: Any
    path: str
    view: View  # of that party, with its calls' inputs and outputs by path
    private: Any  # that party's input to the whole protocol
    public: Sequence[Any]

    @property
    def tape(self) -> Tape:
        """The party's tape for this call, from its start."""
        return Tape(self.view.tape_key).fork(self.path)


class Residues(NamedTuple):
    """Opened integers that live modulo `modulus`, such as Paillier plaintexts."""

    values: Any
    modulus: int


class Weakness(NamedTuple):
    """Coalitions that a protocol does not claim to withstand. They are audited only on request."""

    reason: str
    applies: Callable[[Collection[int], int], bool]  # to this coalition, of so many parties


@dataclass(frozen=True)
class Entry:
    protocol: Functionality

    draw: Callable[[Tape, int], Case]
    """Small inputs for so many parties. A check makes about 3·`runs` runs, so aim for a few
    milliseconds a run, with arrays of 2 to 4 items. Cache keys, and keep them short."""

    _: KW_ONLY

    meaning: Callable[[Sequence[Any], Case], Any] | None = None
    """What everyone's outputs stand for, if they are randomised: the value behind the shares, or
    the plaintext. It must be the same for real and ideal outputs. None compares the outputs
    themselves, and randomised ones by their joint distribution.

    A `Refusal` that is raised counts as an output, and is compared by its text. A simulator gets
    the exception as its output, and may answer a sub-protocol with one, which is then raised."""

    tolerance: float = 0.0
    """Relative and absolute, for floats. Simulators then get the real run's rounding."""

    idealised: Idealised = all_children
    """The sub-protocols that a trusted party runs. They have entries of their own."""

    opens: Callable[[Seen], Mapping[str, Any]] | None = None
    """What a corrupt party can work out from one thing that it saw, by name: for a ciphertext
    under its key, `{"plaintext": Residues(m, n), "randomiser": Residues(r, n)}`; for a seed, its
    stream. Return {} for anything else. What the party's own code works out needs no mention,
    and nor do sums and XORs of what it saw.

    In a message, a value named "randomiser" must also come from its sender's own tape."""

    far_apart: Callable[[Case, Collection[int]], tuple[Inputs, Inputs] | None] | None = None
    """For statistical masks. Given a case and a coalition: two lists of everyone's inputs, alike
    for the coalition and in its output, with the honest ones as far apart as is allowed. None
    if that coalition sees no such mask. Without it, the audit takes the range of the secrets from
    the `domain`, or else from the given inputs."""

    domain: Callable[[Case], bool] | None = None
    """Which inputs the protocol must handle. The audit then tries bolder ones within it, and
    reports a wrong output on any of them."""

    budget: int = BUDGET
    """About how many runs a check may make in all, or else 2 ms of CPU for each. With 0 it makes
    only the basic comparisons. More than three coalitions share three budgets."""

    weakness: Weakness | None = None
    parties: int = 3  # unless asked for another number. 2 says that it is for two only
    fewest_parties: int = 2
    runs: int = 48  # in each world, and at least 24. More runs find longer relations
    label: str = ""  # tells a protocol's entries apart

    def __post_init__(self) -> None:
        if self.runs < FEWEST_RUNS:
            raise BadInput(f"the audit needs at least {FEWEST_RUNS} runs in each world")
        if self.budget < 0:
            raise BadInput("the audit's budget is a number of runs, so it cannot be negative")

    def with_budget(self, budget: int | None) -> "Entry":
        return self if budget is None else replace(self, budget=budget)

    @property
    def randomised(self) -> bool:
        return self.protocol.randomised

    @property
    def for_two(self) -> bool:
        return self.parties == 2 or not isinstance(self.protocol, MultiParty)

    @property
    def composed(self) -> bool:
        return isinstance(self.protocol, Composed)
