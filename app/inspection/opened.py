"""What a party can read in its own view. All of it is secret."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hushfit.inspection import paths, text
from hushfit.inspection.messages import Message
from hushfit.sim.recording.decryption import Keyring
from hushfit.sim.recording.reader import RecordedView, Recording
from hushfit.sim.recording.values import Value
from hushfit.wording import plain

MOST_LISTED = 24  # values of one item


class Opened(NamedTuple):
    """The input or output of a call, or the plaintexts in a message."""

    what: str  # "input", "output", or a message's type
    path: str
    values: list[Value]
    message: Message | None = None

    def __str__(self) -> str:
        title = self.message.heading() if self.message else f"{self.what} of {self.path}"
        return f"{plain(title)}\n{listed(self.values)}"


class Openings(list[Opened]):
    """A list that prints the start of each value."""

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "Nothing is opened here."

    __repr__ = __str__


class ViewReader:
    """Reads one view as its party would."""

    def __init__(self, recording: Recording, simulated: bool) -> None:
        self._recording = recording
        self._view = (recording.simulated if simulated else recording.real) or RecordedView()

    @cached_property
    def _keyring(self) -> Keyring:
        return Keyring(self._view, self._recording.party, self._recording.tape_key)

    def plaintexts(self, message: Message, most: int | None) -> list[Value]:
        return self._keyring.plaintexts(message.path, message.content, most)

    def calls(self, pattern: str | None) -> Iterator[Opened]:
        """Outermost inputs, and outputs that are not just noise. Calls picked by name give both."""
        for path, call in self._view.calls.items():
            if pattern is not None and not paths.matches(pattern, path):
                continue
            named = pattern is not None and not paths.matches(pattern, path.rpartition("/")[0])
            if named or call.entered.outermost:
                yield Opened("input", path, call.inputs.values())
            if call.output and (named or call.entered.outermost or not call.entered.blind):
                values = call.output.values()
                if any(value.type != "none" for value in values):
                    yield Opened("output", path, values)


def listed(values: list[Value]) -> str:
    left = len(values) - MOST_LISTED
    return text.value_rows(values[:MOST_LISTED]) + f"\n  … and {left:,} more" * (left > 0)
