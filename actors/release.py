"""A release is a value that a composed protocol opens, declared before any run.

A protocol's list of releases drives its simulator, the ledger, and what users are told.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

from hushfit.actors.party import Party
from hushfit.actors.protocol import Call, Functionality

Kind = Literal["setting", "verdict", "statistic"]
"""A setting holds no data. A verdict says whether a rule holds, or gives what the rules need to
know, such as the number of rows. All else is a statistic."""


@dataclass(frozen=True)
class Release:
    name: str
    """As it stands in the paths of a transcript."""
    words: str
    """What is learned, as a phrase such as "the number of rows"."""
    kind: Kind
    after: tuple["Release", ...] = field(default=(), repr=False)
    """The verdicts that protect it. Opening it before them is an error."""

    async def open(self, me: Party, by: Functionality, private: Any, *public: Any) -> Any:
        """Run the sub-protocol `by`, whose output is this release."""
        log = _log.get(None)
        if log:
            log.admit(self)
        inner = me.scope(self.name)
        value = await inner.call(Call(by, me.index, private, public, {}, self))
        me.round = max(me.round, inner.round)
        if log:
            path = f"{inner.path}/{by.name}".removeprefix(log.root)
            log.opened.append(Opened(path, self, by, value))
        return value


@dataclass(frozen=True)
class Opened:
    path: str
    """Of the call, from the composed protocol down."""
    release: Release
    by: Functionality = field(repr=False)
    value: Any


@dataclass
class Log:
    """What one party has opened in one run of a composed protocol."""

    root: str
    declared: Sequence[Release]
    opened: list[Opened] = field(default_factory=list)

    def admit(self, release: Release) -> None:
        if release not in self.declared:
            raise RuntimeError(f"{self.root} does not list {release.name} among its releases")
        done = {each.release.name for each in self.opened}
        if skipped := [verdict.name for verdict in release.after if verdict.name not in done]:
            raise RuntimeError(f"{release.name} must wait for {', '.join(skipped)}")

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Within this, the party's task and all its branches write here."""
        token = _log.set(self)
        try:
            yield
        finally:
            _log.reset(token)


_log: ContextVar[Log] = ContextVar("log of releases")
