"""The handle through which protocol code acts: its tape, its channels and its sub-calls."""

from __future__ import annotations

import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar, TypeVarTuple, cast

import trio

from hushfit.actors.errors import PeerError
from hushfit.actors.messages import (
    Frame,
    Layout,
    M,
    Malformed,
    Message,
    check_layouts,
    decode,
    encode,
)
from hushfit.actors.tape import Tape
from hushfit.actors.tasks import open_tasks
from hushfit.actors.transport import Transport

if TYPE_CHECKING:
    from hushfit.actors.protocol import Call

T = TypeVar("T")
Item = TypeVar("Item")
Args = TypeVarTuple("Args")

QUICK_SECONDS = 0.004  # threads that do less spend as long again in taking turns
WINDOW = 3  # branches in flight: enough to hide latency, few enough to bound memory


class Observer:
    """Told of all that one party does. Views, meters, logs and progress bars subclass it."""

    def entered(self, me: Party, call: Call) -> None: ...

    def returned(self, me: Party, call: Call, output: object) -> None: ...

    def sent(self, me: Party, receiver: str, frame: Frame) -> None: ...

    def received(self, me: Party, sender: str, frame: Frame) -> None: ...

    def computed(self, me: Party, seconds: float) -> None:
        """Time that the party spent on a worker thread."""


async def perform(me: Party, call: Call) -> Any:
    return await awaitable(call.body(me, call.private, *call.args, **call.kwargs), call.body)


def awaitable(result: Awaitable[T], code: Callable[..., Any]) -> Awaitable[T]:
    if not inspect.isawaitable(result):
        raise TypeError(f"{code.__name__} must be an `async def`, and await each send and recv")
    return result


@dataclass
class _SetUp:
    make: object
    lock: trio.Lock
    state: object = None
    round: int | None = None  # once it is made


@dataclass
class Session:
    """What stays the same through all of one party's calls."""

    name: str
    tape: Tape
    transport: Transport
    observers: Sequence[Observer] = ()
    perform: Callable[[Party, Call], Awaitable[Any]] = perform  # the audit swaps in ideal calls
    set_ups: dict[str, _SetUp] = field(default_factory=dict)
    threads: bool = True  # the audit's runs are too small to repay them
    quick: set[str] | None = None
    """Functions that last took no time. With no link to keep alive, they need no thread."""


class Party:
    """One party, inside one protocol call."""

    def __init__(
        self,
        session: Session,
        names: Sequence[str],
        path: str = "",
        level: int = 0,
        round: int = 0,
    ) -> None:
        self.session = session
        self.name = session.name
        self.names = tuple(names)
        self.index = self.names.index(self.name)
        self.path = path
        self.level = level  # how many protocol calls enclose this one
        self.round = round
        self._tape: Tape | None = None
        self._scopes: dict[str, int] = {}

    @property
    def tape(self) -> Tape:
        """This call's own. It is made on first use, since most calls draw nothing."""
        if self._tape is None:
            self._tape = self.session.tape.fork(self.path)
        return self._tape

    @property
    def first(self) -> bool:
        """Symmetric code uses this where just one side must act, as in adding a constant."""
        return self.index == 0

    @property
    def peers(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != self.name)

    @property
    def peer(self) -> str:
        if len(self.names) != 2:
            raise ValueError(
                f"{self.path} has {len(self.names)} parties, so name the peer, "
                "as in me.send(message, to=name)"
            )
        return self.names[1 - self.index]

    async def send(self, message: Message, to: str | None = None) -> None:
        receiver = self._other(to)
        frame = Frame(self.path, type(message).__name__, self.round + 1, encode(message))
        for observer in self.session.observers:
            observer.sent(self, receiver, frame)
        await self.session.transport.send(receiver, frame)

    async def recv(self, kind: type[M], sender: str | None = None, **layouts: Layout | int) -> M:
        """The next message of this call. By field, give an array's layout or a list's length."""
        sender = self._other(sender)
        frame = await self.session.transport.receive(sender, self.path, kind.__name__)
        self.round = max(self.round, frame.round)
        for observer in self.session.observers:
            observer.received(self, sender, frame)
        try:
            if frame.kind != kind.__name__:
                raise Malformed(f"it is a {frame.kind[:40]!r}")
            message = decode(frame.payload, kind)
            check_layouts(message, layouts)
        except Malformed as fault:
            raise self.blame(f"a bad {kind.__name__}: {fault}", sender) from None
        return message

    async def broadcast(self, message: Message) -> None:
        for name in self.audience:
            await self.send(message, name)

    async def exchange(self, mine: M | Mapping[str, M], **layouts: Layout | int) -> dict[str, M]:
        """Send to each peer, and get one message of the same kind from each, in one round.

        `mine` is one message for all, or one for each by name.
        """
        sent = {name: mine if isinstance(mine, Message) else mine[name] for name in self.audience}
        for name, message in sent.items():
            await self.send(message, name)
        return {name: await self.recv(type(sent[name]), name, **layouts) for name in sent}

    @property
    def audience(self) -> tuple[str, ...]:
        """Whom `broadcast` and `exchange` reach."""
        return self.peers

    def _other(self, name: str | None) -> str:
        if name and (name == self.name or name not in self.names):
            raise ValueError(
                f"{self.name} has no peer {name!r}. Its peers are in me.peers: {self.peers}"
            )
        return name or self.peer

    def blame(self, what: str, sender: str | None = None) -> PeerError:
        """The error to raise when a peer sends what no honest party would."""
        return PeerError(f"at {self.path}, {sender or self.peer} sent {what}")

    async def compute(self, function: Callable[[*Args], T], *args: *Args) -> T:
        """Run heavy local work on a worker thread, so that the party stays responsive."""
        if not self.session.threads:
            return function(*args)

        def timed() -> tuple[T, float]:
            start = time.thread_time()
            return function(*args), time.thread_time() - start

        name, quick = getattr(function, "__qualname__", None), self.session.quick
        if quick and name in quick:
            result, seconds = timed()
        else:
            result, seconds = await trio.to_thread.run_sync(timed, abandon_on_cancel=True)
            for observer in self.session.observers:
                observer.computed(self, seconds)
        if name and quick is not None:
            (quick.add if seconds < QUICK_SECONDS else quick.discard)(name)
        return result

    async def call(self, call: Call) -> Any:
        """Run one side of a protocol, on a path and a tape of its own."""
        inner = self.scope(call.protocol.name)
        inner.level += 1
        for observer in self.session.observers:
            observer.entered(inner, call)
        output = await self.session.perform(inner, call)
        for observer in self.session.observers:
            observer.returned(inner, call, output)
        self.round = max(self.round, inner.round)
        return output

    async def among(self, names: Sequence[str], step: Callable[[Self], Awaitable[T]]) -> T:
        """Run a step with only some of the parties. The others skip it."""
        inner = self.scope("among-" + "-".join(str(self.names.index(n)) for n in names), names)
        result = await step(inner)
        self.round = max(self.round, inner.round)
        return result

    async def once(self, set_up: Callable[[Party], Awaitable[T]]) -> T:
        """State that these parties make on first use and share among all their later calls."""
        path = f"{set_up.__name__}[{','.join(self.names)}]"
        kept = self.session.set_ups.setdefault(path, _SetUp(set_up, trio.Lock()))
        if kept.make is not set_up:
            raise ValueError(f"two set-ups are named {set_up.__name__}, so they would share a tape")
        if kept.round is None:
            async with kept.lock:
                if kept.round is None:
                    inner = Party(self.session, self.names, path, self.level)
                    kept.state, kept.round = await set_up(inner), inner.round
        self.round = max(self.round, kept.round)
        return cast(T, kept.state)

    async def each(
        self,
        step: Callable[[Self, Item], Awaitable[T]],
        items: Iterable[Item],
        window: int = WINDOW,
    ) -> list[T]:
        """Run independent steps concurrently. They share rounds."""
        results: list[T] = []

        async def keep(_: Item, result: T) -> None:
            results.append(result)

        await self.stream(step, items, keep, window)
        return results

    async def together(self, *steps: Callable[[Self], Awaitable[T]]) -> list[T]:
        return await self.each(lambda branch, step: step(branch), steps, len(steps))

    async def stream(
        self,
        step: Callable[[Self, Item], Awaitable[T]],
        items: Iterable[Item],
        consume: Callable[[Item, T], Awaitable[None]],
        window: int = WINDOW,
    ) -> None:
        """Run independent steps at most `window` ahead of `consume`, which takes them in order."""
        branches = [(self.scope("part"), item) for item in items]
        finished = [trio.Event() for _ in branches]
        results: dict[int, T] = {}

        async def run(index: int) -> None:
            results[index] = await step(*branches[index])
            finished[index].set()

        async with open_tasks() as nursery:
            for index in range(min(window, len(branches))):
                nursery.start_soon(run, index)
            for index, (branch, item) in enumerate(branches):
                await finished[index].wait()
                self.round = max(self.round, branch.round)
                await consume(item, results.pop(index))
                if index + window < len(branches):
                    nursery.start_soon(run, index + window)

    def scope(self, label: str, names: Sequence[str] | None = None) -> Self:
        """The handle for the next sub-call with this label: `label`, then `label#2`, and so on."""
        self._scopes[label] = count = self._scopes.get(label, 0) + 1
        if count > 1:
            label = f"{label}#{count}"
        path = f"{self.path}/{label}" if self.path else label
        return type(self)(self.session, names or self.names, path, self.level, self.round)
