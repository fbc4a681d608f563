"""The questions that can be asked of a recorded run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from hushfit.actors.errors import BadInput
from hushfit.inspection import comparison, paths, text
from hushfit.inspection.findings import Finding, at_fault
from hushfit.inspection.messages import Message, Messages, merged, select
from hushfit.inspection.opened import Opened, Openings, ViewReader, listed
from hushfit.inspection.tree import Call, draw, grow
from hushfit.sim.recording.reader import Recording
from hushfit.wording import listing, plain, size


class Filters(TypedDict, total=False):
    path: str | None  # steps that the path goes through, such as "band/comparison"
    type: str | None  # may hold *
    sender: str | None
    receiver: str | None
    round: int | None


class RecordedRun:
    """One run, as its recorded parties saw it."""

    def __init__(self, recordings: Sequence[Recording], findings: Iterable[Finding] = ()) -> None:
        self._messages = merged(recordings)
        lists = [call.entered.parties for r in recordings for call in r.real.calls.values()]
        named = [*max(lists, key=len, default=()), *(r.party for r in recordings)]
        named += [name for m in self._messages for name in (m.sender, m.receiver)]
        self.parties = tuple(dict.fromkeys(named))
        in_order = sorted(recordings, key=lambda r: self.parties.index(r.party))
        self.recordings = {recording.party: recording for recording in in_order}
        self.findings = {f: at_fault(f, recordings, self._messages) for f in findings}
        for finding, marked in self.findings.items():
            for message in marked:
                message.findings.append(finding.relation)
        self._readers: dict[tuple[str, bool], ViewReader] = {}

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{self.tree()}"

    def summary(self) -> str:
        """Whose views these are, how the run ended, and what the audit found."""
        views = "View" + "s" * (len(self.recordings) > 1)
        lines = [f"{views} of {listing(list(self.recordings))}: {', '.join(self._totals())}."]
        endings = dict.fromkeys(r.real.ended for r in self.recordings.values())
        for ended in filter(lambda ended: ended.error, endings):
            reason = f": {ended.reason}" if ended.reason else "."
            lines.append(f"The run stopped early with {ended.error}{reason}")
        for finding, marked in self.findings.items():
            where = text.counted(len(marked), "message")
            lines.append(f"! Finding at {finding.path}, on {where}: {finding.relation}")
        return "\n".join(map(plain, lines))

    def tree(self, depth: int | None = None, path: str | None = None, *, fold: bool = True) -> str:
        """The calls with their bytes, rounds and time. Repeats share a line if `fold` is set."""
        fold = fold and not any(
            "#" in step or step == paths.BRANCH for step in (path or "").split("/")
        )
        return draw(grow(list(self.recordings.values()), self._messages, fold), depth, path)

    def calls(self, path: str | None = None) -> list[Call]:
        """Every call, each before its sub-calls."""
        root = grow(list(self.recordings.values()), self._messages, folded=False)
        return [c for c in root.walk() if c.calls and (path is None or paths.matches(path, c.path))]

    def messages(self, **filters: Unpack[Filters]) -> Messages:
        """In causal order. The list prints as a table."""
        self._check(filters)
        return select(self._messages, **filters)

    def message(self, number: int) -> Message:
        if not 1 <= number <= len(self._messages):
            count = text.counted(len(self._messages), "message")
            raise BadInput(f"there is no message {number}: this run has {count}")
        return self._messages[number - 1]

    def show(self, number: int) -> str:
        """One message's decoded fields and plaintexts, beside those that simulators made up."""
        message = self.message(number)
        lines = [message.heading(), f"Round {message.round}, {message.size:,} bytes"]
        lines += [f"! {plain(relation)}" for relation in message.findings]
        ends = [name for name in (message.receiver, message.sender) if name in self.recordings]
        real = message.values() + self.reader(ends[0]).plaintexts(message, text.SHOWN)
        lines += ["", "Real", listed(real)]
        for name in ends:
            [pair] = [p for p in self.compare(name).pairs if p.real is message]
            lines += ["", plain(f"Simulated for {name}: {pair.verdict}")]
            if fake := pair.simulated:
                plaintexts = self.reader(name, simulated=True).plaintexts(fake, text.SHOWN)
                lines.append(listed(fake.values() + plaintexts))
        return "\n".join(lines)

    def decrypt(
        self, party: str | None = None, *, most: int | None = text.SHOWN, **filters: Unpack[Filters]
    ) -> Openings:
        """What a party can read: its inputs, all that is opened to it, and Paillier plaintexts.

        The first `most` ciphertexts of each message are decrypted, or all of them if it is None.
        """
        name = self._recording(party).party
        reader, openings = self.reader(name), Openings()
        if not any(value is not None for key, value in filters.items() if key != "path"):
            openings += reader.calls(filters.get("path"))
        for message in self.messages(**filters):
            if message.receiver == name and (values := reader.plaintexts(message, most)):
                openings.append(Opened(message.type, message.path, values, message))
        return openings

    def compare(
        self, party: str | None = None, **filters: Unpack[Filters]
    ) -> comparison.Comparison:
        """A party's real view beside the one that simulators made from its inputs and outputs."""
        self._check(filters)
        whole = comparison.compare(self._recording(party), self._messages)
        kept = set(select((pair.message for pair in whole.pairs), **filters))
        return replace(whole, pairs=[pair for pair in whole.pairs if pair.message in kept])

    def reader(self, party: str, simulated: bool = False) -> ViewReader:
        if (party, simulated) not in self._readers:
            self._readers[party, simulated] = ViewReader(self._recording(party), simulated)
        return self._readers[party, simulated]

    def _check(self, filters: Filters) -> None:
        for name in filter(None, (filters.get("sender"), filters.get("receiver"))):
            if name not in self.parties:
                known = plain(listing(self.parties))
                raise BadInput(f"no party is called {name!r}: this run has {known}")

    def _recording(self, party: str | None) -> Recording:
        if party is None and len(self.recordings) == 1:
            [party] = self.recordings
        if party not in self.recordings:
            known = plain(listing(list(self.recordings)))
            raise BadInput(f"name one party whose view is here: there are views of {known}")
        return self.recordings[party]

    def _totals(self) -> list[str]:
        return [
            text.counted(len(self._messages), "message"),
            size(sum(message.size for message in self._messages)),
            text.counted(max((message.round for message in self._messages), default=0), "round"),
        ]
