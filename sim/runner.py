"""Run all the parties of a protocol in one process."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import trio

from hushfit.actors.cost import Cost, Meter
from hushfit.actors.log import event_logs
from hushfit.actors.party import Observer, Party, Session
from hushfit.actors.protocol import Functionality
from hushfit.actors.tape import Tape
from hushfit.actors.tasks import open_tasks
from hushfit.actors.view import View
from hushfit.sim.network import Clocks, Network, current_party
from hushfit.sim.switchboard import DeadlockWatch, Switchboard
from hushfit.sim.worlds import RealWorld, Venue

Program = Functionality | Callable[..., Awaitable[Any]]
"""A protocol, or any `async def program(me, private, *public)` that every party runs."""

THREADS = max(2, os.cpu_count() or 1)


@dataclass(frozen=True)
class Run:
    outputs: dict[str, Any]
    cost: Cost
    meter: Meter
    views: dict[str, View]  # empty unless asked for

    def calls(self) -> dict[str, Cost]:
        """The cost of each protocol call, by path."""
        return self.meter.calls()


def seeded_tape(seed: object) -> Tape:
    """A tape that can be replayed, and so protects nothing. None gives a fresh one."""
    return Tape.fresh() if seed is None else Tape(hashlib.sha256(repr(seed).encode()).digest())


def run(
    program: Program,
    inputs: Mapping[str, Any],
    *public: Any,
    seed: object = None,
    tapes: Mapping[str, Tape] | None = None,
    network: str | Network | None = None,
    views: bool = False,
    observers: Sequence[Observer] = (),
    world: RealWorld | None = None,
) -> Run:
    """Run each party as a trio task on its own input.

    Parties take a protocol's roles in order, unless their names tell them (`Functionality.cast`).
    The same `seed` replays the same bytes; `tapes` overrides it for some parties.
    """
    world = world or RealWorld()
    if hasattr(world, "venue"):
        raise ValueError("a world remembers its calls, so make a new one for each run")
    root = seeded_tape(seed)
    inputs = program.cast(inputs) if isinstance(program, Functionality) else inputs
    play = program.play if isinstance(program, Functionality) else program
    switchboard, meter = Switchboard(inputs), Meter(*inputs)
    clocks = [Clocks(Network.named(network))] if network else []
    watchers = [meter, *clocks, *event_logs(), *observers]
    outputs: dict[str, Any] = {}
    kept: dict[str, View] = {}
    quick: set[str] = set()

    async def party(name: str) -> None:
        current_party.set(name)
        tape = (tapes or {}).get(name) or root.fork(f"party {name}")
        if views:
            kept[name] = View(name, tape.key)
        own = [*watchers, kept[name]] if views else watchers
        session = Session(name, tape, switchboard.line(name), own, world.perform, quick=quick)
        try:
            outputs[name] = await play(Party(session, list(inputs)), inputs[name], *public)
        except Exception as error:
            error.add_note("; ".join([f"{name} raised this", *switchboard.waits()]))
            raise

    async def everyone() -> None:
        trio.to_thread.current_default_thread_limiter().total_tokens = THREADS
        async with open_tasks() as nursery:
            watch = DeadlockWatch(switchboard, world.waits, nursery.cancel_scope)
            trio.lowlevel.add_instrument(watch)
            world.venue = Venue(switchboard, nursery, world.tape or root.fork("world"))
            for name in filter(world.plays, inputs):
                nursery.start_soon(party, name, name=name)
        if watch.found:
            raise watch.found

    trio.run(everyone, instruments=clocks)
    switchboard.check_all_read()
    cost = meter.total()
    for clock in clocks:
        cost = msgspec.structs.replace(
            cost, network=clock.network.name, network_seconds=clock.seconds
        )
    return Run({name: outputs[name] for name in inputs if name in outputs}, cost, meter, kept)
