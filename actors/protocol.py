"""A protocol is declared by its ideal functionality, which names it and types each of its parts.

    @functionality
    def dot(xs: Vector, ys: Vector, *public) -> tuple[int, None]: ...

    @dot.alice                  async def ask(me, xs, *public) -> int
    @dot.bob                    async def answer(me, ys, *public) -> None
    @dot.simulator_for_alice    async def fake_answer(sim, xs, total, *public) -> None

A randomised functionality takes `tape: Tape` first. Alice and Bob are roles, so either party may
play either one. Arguments after the private input are public, and the same for every party.
"""

from __future__ import annotations

import functools
import inspect
import string
from collections.abc import Awaitable, Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from hushfit.actors.errors import BadInput
from hushfit.actors.party import Party
from hushfit.actors.tape import Tape

if TYPE_CHECKING:
    from hushfit.actors.release import Release
    from hushfit.actors.simulator import Coalition, Simulator

A = TypeVar("A")
B = TypeVar("B")
ToA = TypeVar("ToA")
ToB = TypeVar("ToB")
P = ParamSpec("P")

Code = Callable[..., Awaitable[Any]]
Side = Callable[Concatenate[Party, A, P], Awaitable[ToA]]
Fake = Callable[Concatenate["Simulator", A, ToA, P], Awaitable[None]]
Sampler = Callable[Concatenate[Tape, A, P], ToA]

ALICE, BOB = 0, 1
CAST = ("alice", "bob", "carol", "charlie", "dan", "dave", "erin", "eve", "frank", "grace")


@dataclass(frozen=True)
class Call:
    """One party's request to a functionality."""

    protocol: Functionality
    role: int  # ALICE or BOB; in a protocol for K parties, the party's index
    private: Any
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    release: Release | None = None  # if the output is one

    @property
    def body(self) -> Code:
        return self.protocol.side(self.role).body


async def unwritten(me: Party, *_: object, **__: object) -> None:
    raise BadInput(
        f"{me.path} has no code for {me.name}. Write it under @protocol.alice and @protocol.bob, "
        "or under @protocol.party if it is for any number of parties"
    )


@dataclass
class Role:
    """The parts of a protocol that belong to one role."""

    body: Code = unwritten
    simulator: Code | None = None  # stands in for everyone else
    sampler: Callable[..., Any] | None = None  # present if the role's output is only noise


class Functionality:
    def __init__(self, ideal: Callable[..., Any]) -> None:
        self.name = ideal.__name__.replace("_", "-")
        self.__doc__ = inspect.getdoc(ideal)
        self.roles = {ALICE: Role(), BOB: Role()}
        self.definition = ideal
        self.randomised = next(iter(inspect.signature(ideal).parameters), None) == "tape"
        self.threshold: Callable[[int], int] = lambda parties: parties - 1
        self.examples: list[tuple[Mapping[str, Any], Sequence[Any], Mapping[str, Any]]] = []
        if inspect.iscoroutinefunction(ideal):
            raise BadInput(f"{self.name} is what a trusted party computes, so drop its `async`")

    def __call__(self, *args: Any, tape: Tape | None = None, **kwargs: Any) -> Any:
        """The ideal, as it was written. A randomised one gets a fresh tape unless given one."""
        if args and isinstance(args[0], Party):
            raise TypeError(
                f"calling {self.name} gives its ideal. To run it, await one of its sides, "
                "or its `play(me, private, *public)`"
            )
        coins = [tape or Tape.fresh()] if self.randomised else []
        return self.definition(*coins, *args, **kwargs)

    def example(self, inputs: Mapping[str, Any], *public: Any, **options: Any) -> None:
        """Inputs for `hushfit audit FILE.py`, given as for `check`."""
        self.examples.append((inputs, public, options))

    def __repr__(self) -> str:
        return f"<protocol {self.name}>"

    def side(self, role: int) -> Role:
        return self.roles[role]

    def ideal(self, tape: Tape, inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Sequence[Any]:
        """What a trusted party would return to each role."""
        coins = [tape] if self.randomised else []
        outputs: Sequence[Any] = self.definition(*coins, *self._spread(inputs), *args, **kwargs)
        if not isinstance(outputs, Sized) or len(outputs) != len(inputs):
            raise BadInput(
                f"the ideal of {self.name} must return {len(inputs)} outputs, one for each party, "
                "with None for a party that learns nothing"
            )
        return outputs

    def _spread(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return inputs

    def cast(self, inputs: Mapping[str, A]) -> dict[str, A]:
        """The parties in the order of their roles. Names that tell the role beat the order given.

        Such are alice, bob, carol and so on, and one word with a number, as in site1 and site2.
        """
        if not isinstance(inputs, Mapping):
            raise BadInput('give the inputs by party, as in {"alice": 1, "bob": 2}')
        if len(inputs) < 2 or (len(inputs) > 2 and not isinstance(self, MultiParty)):
            hint = ". Declare it with @multiparty" * (len(inputs) > 2)
            raise BadInput(f"{self.name} cannot be run by {len(inputs)} parties{hint}")
        names = list(inputs)
        if all(name.lower() in CAST for name in names):
            names.sort(key=str.lower)
        elif len(names) == 2:
            names.sort(key=lambda name: {"alice": -1, "bob": 1}.get(name.lower(), 0))
        if len({name.rstrip(string.digits) for name in names}) == 1:
            names.sort(key=lambda name: (len(name), name))
        return {name: inputs[name] for name in names}

    async def play(self, me: Party, private: Any, *args: Any, **kwargs: Any) -> Any:
        """Take the role given by this party's place in the list of parties."""
        return await me.call(Call(self, me.index, private, args, kwargs))

    def simulate_by_composition(self) -> None:
        """Claim that this protocol sends nothing itself and calls only blind protocols.

        Its simulator then has nothing to add to theirs. The audit checks the claim.
        """

        async def nothing_of_its_own(*_: object, **__: object) -> None: ...

        for role in self.roles.values():
            role.simulator = nothing_of_its_own

    def _define(self, body: Code, role: int | None) -> Code:
        @functools.wraps(body)
        async def enter(me: Party, private: Any, *args: Any, **kwargs: Any) -> Any:
            taken = me.index if role is None else role
            return await me.call(Call(self, taken, private, args, kwargs))

        for each in (ALICE, BOB) if role is None else (role,):
            self.roles[each].body = body
        return enter


class TwoParty(Functionality, Generic[A, B, ToA, ToB, P]):
    def alice(self, body: Side[A, P, ToA]) -> Side[A, P, ToA]:
        return self._define(body, ALICE)

    def bob(self, body: Side[B, P, ToB]) -> Side[B, P, ToB]:
        return self._define(body, BOB)

    def both(self, body: Side[A, P, ToA]) -> Side[A, P, ToA]:
        """Symmetric sides, written once. The first party is Alice."""
        return self._define(body, None)

    def simulator_for_alice(self, fake: Fake[A, ToA, P]) -> Fake[A, ToA, P]:
        """Stands in for Bob, knowing only Alice's input and output."""
        self.roles[ALICE].simulator = fake
        return fake

    def simulator_for_bob(self, fake: Fake[B, ToB, P]) -> Fake[B, ToB, P]:
        self.roles[BOB].simulator = fake
        return fake

    def simulator(self, fake: Fake[A, ToA, P]) -> Fake[A, ToA, P]:
        self.roles[ALICE].simulator = self.roles[BOB].simulator = fake
        return fake

    def blind_for_alice(self, sampler: Sampler[A, P, ToA]) -> Sampler[A, P, ToA]:
        """Claim that Alice's output, seen alone, is noise that she could have drawn like this.

        Shares and ciphertexts are. A caller's simulator need not answer blind calls.
        """
        self.roles[ALICE].sampler = sampler
        return sampler

    def blind_for_bob(self, sampler: Sampler[B, P, ToB]) -> Sampler[B, P, ToB]:
        self.roles[BOB].sampler = sampler
        return sampler

    def blind(self, sampler: Sampler[A, P, ToA]) -> Sampler[A, P, ToA]:
        self.roles[ALICE].sampler = self.roles[BOB].sampler = sampler
        return sampler


CoalitionFake = Callable[
    Concatenate["Coalition", Mapping[str, A], Mapping[str, ToA], P], Awaitable[None]
]


class MultiParty(Functionality, Generic[A, ToA, P]):
    """K parties run the same code. The ideal maps the list of inputs to the list of outputs."""

    def side(self, role: int) -> Role:
        return self.roles[ALICE]

    def _spread(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return [list(inputs)]

    def withstands(self, threshold: int | Callable[[int], int]) -> None:
        """Claim privacy only against so many parties, or a function of how many there are."""
        self.threshold = threshold if callable(threshold) else lambda parties: threshold

    def party(self, body: Side[A, P, ToA]) -> Side[A, P, ToA]:
        return self._define(body, None)

    def simulator(self, fake: CoalitionFake[A, ToA, P]) -> CoalitionFake[A, ToA, P]:
        """Stands in for all honest parties, knowing only the coalition's inputs and outputs."""
        self.roles[ALICE].simulator = fake
        return fake

    def blind(self, sampler: Sampler[A, P, ToA]) -> Sampler[A, P, ToA]:
        """Claim that the outputs of any coalition short of everyone are independent noise."""
        self.roles[ALICE].sampler = sampler
        return sampler


@overload
def functionality(
    ideal: Callable[Concatenate[Tape, A, B, P], tuple[ToA, ToB]],
) -> TwoParty[A, B, ToA, ToB, P]: ...
@overload
def functionality(
    ideal: Callable[Concatenate[A, B, P], tuple[ToA, ToB]],
) -> TwoParty[A, B, ToA, ToB, P]: ...
def functionality(ideal: Callable[..., Any]) -> TwoParty[Any, Any, Any, Any, ...]:
    """Declare a protocol for two parties."""
    return TwoParty(ideal)


@overload
def multiparty(
    ideal: Callable[Concatenate[Tape, list[A], P], list[ToA]],
) -> MultiParty[A, ToA, P]: ...
@overload
def multiparty(ideal: Callable[Concatenate[list[A], P], list[ToA]]) -> MultiParty[A, ToA, P]: ...
def multiparty(ideal: Callable[..., Any]) -> MultiParty[Any, Any, ...]:
    """Declare a protocol for any number of parties."""
    return MultiParty(ideal)
