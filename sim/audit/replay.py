"""A corrupt party's own code, run again on its view alone, to see all that it works out.

That opens whatever the party decrypts, unmasks or expands. It may also be run as a curious party
would: with another input, with its keys swapped, or on the other half of each message.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import msgspec
import numpy as np

from hushfit.actors.messages import Frame, Layout, M, Message
from hushfit.actors.party import Party, Session, perform
from hushfit.actors.protocol import Call
from hushfit.actors.tape import Tape
from hushfit.actors.view import View
from hushfit.sim.audit.coins import DrawId, Edit, Watch, WatchedTape, replaced_by
from hushfit.sim.audit.findings import Place
from hushfit.sim.audit.leaves import leaves
from hushfit.sim.audit.samples import Field, Sample, Values
from hushfit.sim.audit.shapes import messages
from hushfit.sim.audit.tracing import computed_values
from hushfit.sim.worlds import Idealised

T = TypeVar("T")
Item = TypeVar("Item")

MOST_FIELDS = 300
MOST_LEAVES, MOST_ITEMS = 16, 256  # of one value, and of one leaf
MOST_SWAPS = 4


@dataclass(frozen=True)
class Twist:
    """How a replay departs from the run."""

    party: str = ""
    words: str = ""
    private: tuple[Any, ...] = ()  # another input, if any
    edits: Mapping[DrawId, Edit] = field(default_factory=dict)
    mirrored: bool = False


class _Recorded:
    """A transport that plays back what a party received."""

    def __init__(self, view: View, mirrored: bool) -> None:
        self.mirrored = mirrored
        self.latest = Place(view.name, next(iter(view.calls)))
        self._unread: defaultdict[tuple[str | None, str], deque[Any]] = defaultdict(deque)
        for place, frame in messages(view).items():
            if place.party == view.name:
                self._unread[place.sender, place.path].append((place, frame))

    async def send(self, receiver: str, frame: Frame) -> None: ...

    async def receive(self, sender: str, path: str, kind: str) -> Frame:
        self.latest, frame = self._unread[sender, path].popleft()
        return cast(Frame, frame)


class _Alone(Party):
    """Nothing is ever waited for, so steps run in turn and need no scheduler."""

    async def send(self, message: Message, to: str | None = None) -> None: ...

    async def recv(self, kind: type[M], sender: str | None = None, **layouts: Layout | int) -> M:
        message = await super().recv(kind, sender, **layouts)
        return _mirror(message) if cast(_Recorded, self.session.transport).mirrored else message

    async def once(self, set_up: Callable[[Party], Awaitable[T]]) -> T:
        path = f"{set_up.__name__}[{','.join(self.names)}]"
        made = cast(dict[str, Any], self.session.set_ups)
        if path not in made:
            made[path] = await set_up(_Alone(self.session, self.names, path, self.level))
        return cast(T, made[path])

    async def stream(
        self,
        step: Callable[[Self, Item], Awaitable[T]],
        items: Iterable[Item],
        consume: Callable[[Item, T], Awaitable[None]],
        window: int = 1,
    ) -> None:
        for branch, item in [(self.scope("part"), item) for item in items]:
            await consume(item, await step(branch, item))


def _mirror(message: M) -> M:
    """The rows of each field in reverse, and fields of one shape in reverse order."""
    alike = defaultdict(list)
    for name, value in msgspec.structs.asdict(message).items():
        rows = isinstance(value, np.ndarray) and value.ndim > (value.dtype == np.uint8)
        size = (
            value.shape
            if isinstance(value, np.ndarray)
            else isinstance(value, bytes) and len(value)
        )
        turned = value[::-1] if rows or isinstance(value, list | tuple) else value
        alike[type(value), size].append((name, turned))
    swapped = {
        name: value
        for fields in alike.values()
        for (name, _), (_, value) in zip(fields, fields[::-1], strict=True)
    }
    return msgspec.structs.replace(message, **swapped)


@dataclass(frozen=True)
class Replay:
    names: Sequence[str]
    idealised: Idealised

    def values(self, view: View, twist: Twist, watch: Watch | None = None) -> Sample:
        """Each value is put down to the last message read before it."""
        line, sample = _Recorded(view, twist.mirrored), Sample()
        tape = WatchedTape(view.tape_key, "", watch or Watch(twist.edits))

        def note(name: str, value: Any) -> bool:
            if isinstance(value, Party | Tape | Message | str) or callable(value):
                return True
            for leaf, array in itertools.islice(leaves(value, name + twist.words), MOST_LEAVES):
                if array.size:
                    kept = array.copy() if array.size <= MOST_ITEMS else array.flat[:MOST_ITEMS]
                    sample[Field(line.latest, leaf, "computed")] = Values(kept)
            return len(sample) < MOST_FIELDS

        async def answered(me: Party, call: Call) -> Any:
            if me.level == 1 or not self.idealised(call.protocol):
                return await perform(me, call)
            return view.outputs[me.path]

        root = next(iter(view.calls.values()))
        root = replace(root, private=twist.private[0]) if twist.private else root
        session = Session(view.name, tape, line, perform=answered, threads=False)
        running = _Alone(session, self.names).call(root)
        # A twisted replay may fail anywhere, and what it has found by then still counts.
        with computed_values(note), suppress(Exception), np.errstate(all="ignore"):
            running.send(None)
        running.close()
        return sample

    def twists(self, view: View, other_inputs: Sequence[Any]) -> Iterator[Twist]:
        self.values(view, Twist(), watch := Watch())
        alike = (
            (a, b)
            for (a, one), (b, other) in itertools.combinations(watch.draws.items(), 2)
            if one.bits == other.bits and one.data != other.data
        )
        swaps: list[dict[DrawId, Edit]] = [{}]
        swaps += [
            {a: replaced_by(watch.draws[b].data), b: replaced_by(watch.draws[a].data)}
            for a, b in itertools.islice(alike, MOST_SWAPS)
        ]
        inputs = [(), *((each,) for each in other_inputs)]
        for edits, mirrored, private in itertools.product(swaps, (False, True), inputs):
            changes = [f"the input {each!r:.40}" for each in private]
            changes += [f"draws {' and '.join(str(n + 1) for _, n in edits)} swapped"] * bool(edits)
            changes += ["messages reversed"] * mirrored
            if changes:
                yield Twist(view.name, f" (with {', '.join(changes)})", private, edits, mirrored)
