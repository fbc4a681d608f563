"""The three worlds of a security proof. They differ only in what a protocol call does."""

import copy
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import trio

from hushfit.actors.errors import Refusal
from hushfit.actors.party import Party, awaitable, perform
from hushfit.actors.protocol import Call, Functionality, MultiParty
from hushfit.actors.simulator import Coalition, Exchange, Simulator, StandIn
from hushfit.actors.tape import Tape
from hushfit.sim.switchboard import Switchboard

T = TypeVar("T")

Idealised = Callable[[Functionality], bool]
"""Picks the sub-protocols that a trusted party runs. The outermost call is always real."""


def all_children(_: Functionality) -> bool:
    return True


def no_children(_: Functionality) -> bool:
    return False


def ideal_outputs(
    protocol: Functionality, tape: Tape, inputs: Sequence[Any], *args: Any, **kwargs: Any
) -> Sequence[Any]:
    """A refusal is a declared output, and goes to everyone."""
    try:
        return protocol.ideal(tape, inputs, *args, **kwargs)
    except Refusal as refusal:
        return [refusal] * len(inputs)


async def outcome(side: Awaitable[Any]) -> Any:
    """A party's output, or the refusal that it raised."""
    try:
        return await side
    except Refusal as refusal:
        return refusal


def _unless_refused(output: Any) -> Any:
    if isinstance(output, Refusal):
        raise output.with_traceback(None)
    return output


class Promise(Generic[T]):
    value: T

    def __init__(self) -> None:
        self._kept = trio.Event()

    def keep(self, value: T) -> None:
        self.value = value
        self._kept.set()

    async def wait(self) -> T:
        if not self._kept.is_set():  # or trio would go through its scheduler for nothing
            await self._kept.wait()
        return self.value


@dataclass(frozen=True)
class Venue:
    """What a run lends to its world."""

    switchboard: Switchboard
    nursery: trio.Nursery
    tape: Tape  # for the trusted party and the simulators


class RealWorld:
    """Every party runs its own code all the way down. A world serves one run."""

    venue: Venue
    tape: Tape | None = None  # for the trusted party and the simulators, in place of the run's

    def __init__(self) -> None:
        self.waits: list[str] = []

    def plays(self, name: str) -> bool:
        return True

    async def perform(self, me: Party, call: Call) -> Any:
        return await perform(me, call)

    async def _wait(self, promise: Promise[T], description: str) -> T:
        self.waits.append(description)
        value = await promise.wait()
        self.waits.remove(description)
        return value


class HybridWorld(RealWorld):
    """Some sub-protocols are replaced by their ideal functionalities."""

    def __init__(self, idealised: Idealised = all_children) -> None:
        super().__init__()
        self.idealised = idealised
        self._arrivals: defaultdict[str, dict[str, Call]] = defaultdict(dict)
        self._results: defaultdict[str, Promise[Mapping[str, Any]]] = defaultdict(Promise)

    async def perform(self, me: Party, call: Call) -> Any:
        if me.level == 1 or not self.idealised(call.protocol):
            return await perform(me, call)
        calls = self._gather(me, call, len(me.names))
        if calls:
            inputs = [each.private for each in sorted(calls.values(), key=lambda c: c.role)]
            tape = self.venue.tape.fork(me.path)
            outputs = ideal_outputs(call.protocol, tape, inputs, *call.args, **call.kwargs)
            self._results[me.path].keep({name: outputs[c.role] for name, c in calls.items()})
        waiting = f"{me.name} was waiting for the others to call {me.path}"
        return _unless_refused((await self._wait(self._results[me.path], waiting))[me.name])

    def _gather(self, me: Party, call: Call, count: int) -> dict[str, Call]:
        """Everyone's call for the last party to make it, and nothing for the earlier ones."""
        self._arrivals[me.path][me.name] = call
        return self._arrivals.pop(me.path) if len(self._arrivals[me.path]) == count else {}


class SimulatedWorld(HybridWorld):
    """Only the corrupt parties run. Simulators stand in for the rest, given just `outputs`."""

    def __init__(self, outputs: Mapping[str, Any], idealised: Idealised = no_children) -> None:
        super().__init__(idealised)
        self.corrupt = frozenset(outputs)
        self._outputs = outputs
        self._dictated: defaultdict[tuple[str, str], Promise[Any]] = defaultdict(Promise)
        self._exchanges: defaultdict[tuple[str, str], Promise[Exchange]] = defaultdict(Promise)

    def plays(self, name: str) -> bool:
        return name in self.corrupt

    def dictate(self, path: str, name: str, output: object) -> None:
        self._dictated[path, name].keep(output)

    async def exchange(self, path: str, name: str) -> Exchange:
        waiting = f"the simulator was waiting for {name} to finish {path}"
        return await self._wait(self._exchanges[path, name], waiting)

    async def perform(self, me: Party, call: Call) -> Any:
        corrupt = [name for name in me.names if name in self.corrupt]
        if len(corrupt) == len(me.names):
            return await super().perform(me, call)
        output = await self._output_due(me, call)
        if me.level == 1 or not self.idealised(call.protocol):
            self.dictate(me.path, me.name, output)
            if calls := self._gather(me, call, len(corrupt)):
                self._start_simulator(me, {name: calls[name] for name in corrupt})
            output = await outcome(perform(me, call))
        self._exchanges[me.path, me.name].keep(Exchange(call.private, output))
        return _unless_refused(output)

    async def _output_due(self, me: Party, call: Call) -> Any:
        if me.level == 1:
            return self._outputs[me.name]
        if sampler := call.protocol.side(call.role).sampler:
            tape = self.venue.tape.fork(f"{me.path} for {me.name}")
            return sampler(tape, call.private, *call.args, **call.kwargs)
        waiting = f"{me.name} called {me.path}, whose output no simulator could supply"
        return await self._wait(self._dictated[me.path, me.name], waiting)

    def _start_simulator(self, me: Party, calls: Mapping[str, Call]) -> None:
        call = calls[me.name]
        simulator = call.protocol.side(call.role).simulator
        if simulator is None:
            raise NotImplementedError(f"{call.protocol.name} has no simulator for {me.name}")
        honest = self._stand_ins(me, calls)
        inputs = {name: each.private for name, each in calls.items()}
        outputs = {name: self._dictated[me.path, name].value for name in calls}
        given = (
            (Coalition(honest), inputs, outputs)
            if isinstance(call.protocol, MultiParty)
            else (honest[me.peer], inputs[me.name], outputs[me.name])
        )

        async def simulate() -> None:
            await awaitable(simulator(*given, *call.args, **call.kwargs), simulator)

        self.venue.nursery.start_soon(simulate)

    def _stand_ins(self, me: Party, corrupt: Collection[str]) -> dict[str, Simulator]:
        def session(name: str) -> StandIn:
            line = self.venue.switchboard.line(name)
            tape = self.venue.tape.fork(f"as {name}")
            return StandIn(name, tape, line, threads=me.session.threads, stage=self)

        return {
            name: Simulator(session(name), me.names, me.path, me.level, me.round)
            for name in me.names
            if name not in corrupt
        }


class ForgetfulWorld(SimulatedWorld):
    """Keeps what a call gave and got only while its caller's simulator could still ask for it.

    All the pads and shares of a run are several times its traffic.
    """

    def __init__(self, outputs: Mapping[str, Any]) -> None:
        super().__init__(outputs)
        self._running: set[str] = set()
        self._kept_for: dict[str, list[tuple[str, str]]] = {}  # by live simulator

    async def exchange(self, path: str, name: str) -> Exchange:
        exchange = await super().exchange(path, name)
        self._exchanges.pop((path, name), None)
        return exchange

    async def perform(self, me: Party, call: Call) -> Any:
        self._running.add(me.path)
        output = await super().perform(me, self._followed(me.path, call))
        self._running.remove(me.path)
        caller, key = me.path, (me.path, me.name)
        while caller and caller not in self._running:
            caller = caller.rpartition("/")[0]
        self._dictated.pop(key, None)
        if caller in self._kept_for:
            self._kept_for[caller].append(key)
        elif caller:
            self._exchanges.pop(key, None)
        return output

    def _followed(self, path: str, call: Call) -> Call:
        """The same call, with a simulator that tidies up after itself."""
        simulator = call.protocol.side(call.role).simulator
        if simulator is None:
            return call
        self._kept_for[path] = []

        async def simulate_then_forget(*args: Any, **kwargs: Any) -> None:
            await simulator(*args, **kwargs)
            for key in self._kept_for.pop(path):
                self._exchanges.pop(key, None)

        protocol = copy.copy(call.protocol)
        protocol.roles = {
            index: replace(role, simulator=simulate_then_forget)
            for index, role in protocol.roles.items()
        }
        return replace(call, protocol=protocol)
