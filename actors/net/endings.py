"""How a run ends early: what a party tells its peers, and what it makes of their word."""

from collections.abc import Collection, Mapping
from os.path import commonprefix

from hushfit.actors.errors import BadInput, Deadlock, HushfitError, PeerError, Refusal
from hushfit.actors.net.wire import Goodbye, Reason, shown

_NEWS: dict[Reason, str] = {
    "refused": "{} refused to go on",
    "input": "{} stopped because of a problem with its own data or options",
    "interrupted": "{} was interrupted",
    "memory": "{} ran out of memory",
    "failed": "{} stopped because of an error, or of a message that it could not accept",
    "absent": "{} did not connect in time",
    "lost": "the connection to {} was lost",
    "silent": "{} went silent",
    "garbled": "{} sent a bad frame",
    "stalled": "{} found that the parties were out of step",
}

ACCIDENTS = "input", "interrupted", "memory", "lost", "silent"
"""Endings that cast no doubt on a result that a party has already."""


def breakdown(error: Exception, step: str, peers: Collection[str]) -> Exception:
    """What to raise for an error that the protocol did not expect."""
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return MemoryError()  # for its stack
    if isinstance(error, OSError):  # protocol code touches no socket
        return BadInput(f"{step}, this machine failed: {error.strerror}")
    # Python's own message could quote a secret or a peer's bytes.
    return PeerError(
        f"{step}, the run broke down ({type(error).__name__}). Unless the fault lies with this "
        f"machine, {' or '.join(peers)} sent what no honest party would"
    )


def goodbye_for(error: BaseException, name: str) -> Goodbye:
    """Only the error's type counts. Its text may quote data, and stays here."""
    if isinstance(error, BadInput):
        return Goodbye("input", name)
    if isinstance(error, MemoryError):
        return Goodbye("memory", name)
    if isinstance(error, Deadlock):
        return Goodbye("stalled", name)
    return Goodbye("failed" if isinstance(error, Exception) else "interrupted", name)


def error_from(goodbye: Goodbye, sender: str, names: Collection[str], step: str) -> HushfitError:
    if goodbye.reason == "differs":
        return Refusal(f"{sender} found that the studies differ in {shown(goodbye.about)}")
    subject = goodbye.about if goodbye.about in names else sender
    source = "" if subject == sender else f", as {sender} reports"
    kind = Refusal if goodbye.reason == "refused" else PeerError
    return kind(f"{step}, {_NEWS[goodbye.reason].format(subject)}{source}")


def difference(
    ours: Mapping[str, str], theirs: Mapping[str, str], peer: str
) -> tuple[Refusal, Goodbye] | None:
    """The first setting on which two parties' terms differ."""
    for setting in {**ours, **theirs}:
        here, there = ours.get(setting), theirs.get(setting)
        if here != there:
            # Long values are shown from just before the point where they part.
            same = len(commonprefix([here or "", there or ""]))  # noqa: RUF071 (these are not paths)
            start = same - 40 if same > 100 else 0
            here, there = (
                "not set" if value is None else shown("…" * bool(start) + value[start:])
                for value in (here, there)
            )
            text = (
                f"the studies differ in {shown(setting)}: it is {here} here and {there} at {peer}"
            )
            return Refusal(f"{text}. No data was sent"), Goodbye("differs", setting)
    return None
