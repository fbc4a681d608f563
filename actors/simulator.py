"""What a simulator may do. It talks to the corrupt parties' real code, and has no honest input.

It sends and receives the protocol's own messages. For a sub-protocol it plays the trusted party,
as in the composition theorem: it dictates the output, and that protocol's simulator does the rest.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, cast

from hushfit.actors.messages import M
from hushfit.actors.party import Party, Session
from hushfit.actors.protocol import Functionality


@dataclass(frozen=True)
class Exchange:
    """What a corrupt party gave to a sub-protocol, and what it got back."""

    private: Any
    output: Any


class Stage(Protocol):
    """The simulated world's side of sub-protocol calls."""

    corrupt: frozenset[str]

    def dictate(self, path: str, name: str, output: object) -> None: ...

    async def exchange(self, path: str, name: str) -> Exchange: ...


@dataclass(kw_only=True)
class StandIn(Session):
    stage: Stage


class Simulator(Party):
    """Takes the place of one honest party."""

    @property
    def stage(self) -> Stage:
        return cast(StandIn, self.session).stage

    @property
    def audience(self) -> tuple[str, ...]:
        """Only the corrupt parties are there to hear."""
        return tuple(name for name in self.peers if name in self.stage.corrupt)

    async def answer(self, protocol: Functionality, output: object) -> None:
        """Make every corrupt party's next call of `protocol` return `output`."""
        await self.answer_each(protocol, dict.fromkeys(self.stage.corrupt, output))

    async def answer_each(self, protocol: Functionality, outputs: Mapping[str, object]) -> None:
        path = self.scope(protocol.name).path
        corrupt = [name for name in self.names if name in self.stage.corrupt]
        for name in corrupt:
            self.stage.dictate(path, name, outputs[name])
        for name in corrupt:
            await self.stage.exchange(path, name)

    async def watch(self, protocol: Functionality) -> Exchange:
        """Wait for the corrupt peer's next call of a blind protocol, and see how it went."""
        return await self.stage.exchange(self.scope(protocol.name).path, self.peer)


class Coalition:
    """Takes the place of all the honest parties of a protocol for K parties."""

    def __init__(self, honest: Mapping[str, Simulator]) -> None:
        self.honest = honest  # send and receive as any of them
        self.lead = next(iter(honest.values()))
        self.names = self.lead.names
        self.corrupt = tuple(name for name in self.names if name not in honest)
        self.tape = self.lead.tape
        self.answer = self.lead.answer
        self.answer_each = self.lead.answer_each

    async def watch_each(self, protocol: Functionality) -> list[Exchange]:
        """Wait for every corrupt party's next call of a blind protocol, and see how each went."""
        path = self.lead.scope(protocol.name).path
        return [await self.lead.stage.exchange(path, name) for name in self.corrupt]

    async def exchange(self, fake: Callable[[str, str], M]) -> dict[tuple[str, str], M]:
        """Stand in for `me.exchange`, with `fake(honest, corrupt)` as each message.

        Gives what the corrupt parties sent, by sender and receiver.
        """
        sent = {(name, to): fake(name, to) for name in self.honest for to in self.corrupt}
        for (name, to), message in sent.items():
            await self.honest[name].send(message, to)
        return {
            (to, name): await self.honest[name].recv(type(sent[name, to]), to) for name, to in sent
        }

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(
                f"a Coalition has no {name}. It stands for every honest party, so act as one of "
                "them, as in sim.honest[name].send(message, to)"
            )
