"""A job is what one party does from its table to its result, whatever carries its messages."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from hushfit.actors import Party
from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.protocols.disclosure.memory import Memory
from hushfit.render.displayed import Displayed
from hushfit.results.releases import Disclosure
from hushfit.tables import Kind, Table
from hushfit.tables.source import quoted

Private = TypeVar("Private")
Outcome = TypeVar("Outcome")
Result = TypeVar("Result", bound=Displayed)

PARTY_NAME = re.compile(r"\w[\w.-]{0,31}")


def check_name(name: str) -> None:
    if not PARTY_NAME.fullmatch(name):
        raise BadInput(
            f"{quoted(name)} cannot name a party: use up to 32 letters, digits, "
            "dots, hyphens and underscores, starting with a letter or digit"
        )


class Estimate(NamedTuple):
    """Rough, for a whole run, from what one party knows beforehand."""

    seconds: float
    bytes: int


class Job(ABC, Generic[Private, Outcome, Result]):
    """Made from public settings alone, so every party builds the same one."""

    slow = False  # too slow to rehearse: its price is its forecast, and is shown before each run
    needs_every_column = True  # a row that lacks any of `columns` is of no use to it

    def __init__(self, names: Sequence[str]) -> None:
        for name in names:
            check_name(name)
        if len({name.casefold() for name in names}) < len(names):
            raise BadInput("two parties have the same name")
        self.names = tuple(names)

    @abstractmethod
    def columns(self, name: str, table: Table) -> Mapping[str, Kind]:
        """The columns of this party's table that the job reads."""

    @abstractmethod
    def prepare(self, name: str, table: Table, memory: Memory) -> Private:
        """Read and check this party's own data, with no network."""

    def fault(self, private: Private) -> str | None:
        """A value that this party's data must not hold. A real run stops without naming it."""
        return None

    @abstractmethod
    async def run(self, me: Party, private: Private) -> Outcome:
        """This party's side of the protocols."""

    def finished_part(self, private: Private) -> Outcome | None:
        """After `run` has broken off: what it had finished, if that is of any use."""
        return None

    @abstractmethod
    def result(self, outcomes: Mapping[str, Outcome], cost: Cost) -> Result:
        """From every party's outcome in a simulation, and from just one's own in a deployment."""

    @abstractmethod
    def disclosure(self, name: str) -> Disclosure: ...

    def parts(self) -> Mapping[str, "Job[Any, Any, Any]"]:
        """The analyses by name, in the order in which they run. One that is alone has no name."""
        return {"": self}

    def growing(self) -> "Job[Private, Outcome, Result] | None":
        """For forecasts: the same, as if each smooth needed more knots once, if that costs much."""
        return None

    def price(self, private: Private) -> Estimate | None:
        """From the protocol's own model of its cost, if it has one. It sizes the progress bar."""
        return None
