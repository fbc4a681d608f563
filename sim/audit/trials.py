"""Single runs of a protocol, with views that survive a failure."""

import traceback
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hushfit.actors import Party, Tape
from hushfit.actors.cost import Cost
from hushfit.actors.errors import Deadlock, PeerError
from hushfit.actors.protocol import Functionality
from hushfit.actors.view import View
from hushfit.sim.audit.coins import Draw, DrawId
from hushfit.sim.audit.entry import Case
from hushfit.sim.audit.findings import Place
from hushfit.sim.audit.source import is_protocol_code
from hushfit.sim.runner import run
from hushfit.sim.switchboard import Unread
from hushfit.sim.worlds import RealWorld, outcome


@dataclass
class Trial:
    views: dict[str, View]
    outputs: dict[str, Any] = field(default_factory=dict)
    cost: Cost = field(default_factory=lambda: Cost(0, 0, 0))
    error: Exception | None = None
    stuck: list[Place] = field(default_factory=list)  # messages never read, or never sent
    draws: dict[DrawId, Draw] = field(default_factory=dict)  # of all but the corrupt parties

    @property
    def failure(self) -> str:
        return str(self.error) if isinstance(self.error, PeerError) else repr(self.error)

    @property
    def out_of_step(self) -> bool:
        """No code raised: a message or an answer was missing, or left over."""
        return isinstance(self.error, Deadlock | Unread)

    @property
    def traceback(self) -> str | None:
        """From the first frame of the protocol's own code."""
        if self.error is None or self.out_of_step:
            return None
        frames = traceback.extract_tb(self.error.__traceback__)
        own = [frame for frame in frames if is_protocol_code(frame.filename)]
        lines = [*traceback.format_list(own), *traceback.format_exception_only(self.error)]
        return "Traceback (most recent call last):\n" + "".join(lines).rstrip()


def attempt(
    protocol: Functionality,
    case: Case,
    tapes: Mapping[str, Tape],
    world: RealWorld,
    watched: Collection[str],
) -> Trial:
    """`tapes` names the parties in order."""
    trial = Trial({name: View(name, tapes[name].key) for name in watched})

    async def play(me: Party, private: Any, *public: Any) -> Any:
        me.session.threads = False
        if view := trial.views.get(me.name):
            me.session.observers = [*me.session.observers, view]
        return await outcome(protocol.play(me, private, *public))

    inputs = {
        name: private if world.plays(name) else None
        for name, private in zip(tapes, case.inputs, strict=True)
    }
    try:
        result = run(play, inputs, *case.public, seed=0, tapes=tapes, world=world)
    except Exception as error:  # whatever the protocol or its simulator raises is a finding
        trial.error = error
        for name, mailbox in world.venue.switchboard.mailboxes.items():
            trial.stuck += [Place(name, f.path, f.kind, sender) for sender, f in mailbox.unread()]
            trial.stuck += [Place(name, path, kind, by) for by, path, kind in mailbox.awaited()]
    else:
        trial.outputs, trial.cost = result.outputs, result.cost
    return trial
