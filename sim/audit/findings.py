"""What the audit reports."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from textwrap import indent
from typing import Literal, NamedTuple

from hushfit.actors.cost import Cost
from hushfit.actors.errors import BadInput
from hushfit.sim.runner import Run

Step = Literal[
    "run", "simulator", "result", "outputs", "replay", "shapes", "values", "margin", "entropy"
]
Verdict = Literal["pass", "leak", "wrong output", "protocol fails", "simulator fails"]

NOT_LEAKS: dict[Step, Verdict] = {
    "run": "protocol fails",
    "simulator": "simulator fails",
    "result": "wrong output",
}


class Place(NamedTuple):
    """A message that a party received or sent, or else one of its calls."""

    party: str
    path: str
    kind: str | None = None  # the message's type
    sender: str | None = None
    ordinal: int = 0  # how many messages came before it from that sender on that path

    def __str__(self) -> str:
        if self.kind is None:
            return f"{self.party}'s call of {self.path}"
        return f"{self.kind} from {self.sender} to {self.party} at {self.path}"


@dataclass(frozen=True)
class Finding:
    """One difference between the real and the simulated world, and where it shows."""

    step: Step
    relation: str  # what gives it away
    receiver: str
    path: str
    kind: str | None = None  # the message's type. None if the call as a whole is at fault
    sender: str | None = None
    ordinal: int = 0
    p_value: float | None = None  # on fresh runs, if the test was statistical
    traceback: str | None = None  # if code raised
    inputs: str | None = None  # if they were not the first ones

    @classmethod
    def at(cls, place: Place, step: Step, relation: str, p: float | None = None) -> "Finding":
        return cls(step, relation, *place, p)

    def __str__(self) -> str:
        line = f"{Place(self.receiver, self.path, self.kind, self.sender)}: {self.relation}"
        line += f"\n    on the inputs {self.inputs}" if self.inputs else ""
        return f"{line}\n{indent(self.traceback, '    ')}" if self.traceback else line


def _elsewhere() -> Run:
    raise BadInput("this check was made by another process: audit with workers=1 to inspect it")


@dataclass(frozen=True)
class Check:
    """The audit of one protocol against one coalition."""

    protocol: str
    label: str
    parties: tuple[str, ...]
    coalition: tuple[str, ...]
    findings: tuple[Finding, ...]
    runs: int
    values: int  # how many were compared in each view
    margin: float | None  # of the narrowest statistical mask, in bits
    cost: Cost  # the time of this check, and the traffic of one real run
    unseen: tuple[str, ...] = ()  # what this check could not see
    rerun: Callable[[], Run] = field(default=_elsewhere, compare=False, repr=False)
    """Makes a real run with views, on the inputs of the findings, for `hushfit.inspect`."""

    @property
    def verdict(self) -> Verdict:
        return NOT_LEAKS.get(self.findings[0].step, "leak") if self.findings else "pass"

    def detached(self) -> "Check":
        """Without the protocol's code, which cannot pass between processes."""
        return replace(self, rerun=_elsewhere)

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def leak(self) -> bool:
        return self.verdict == "leak"

    @property
    def title(self) -> str:
        label = f" ({self.label})" if self.label else ""
        return f"{self.protocol}{label} against {' + '.join(self.coalition)}"

    @property
    def evidence(self) -> str:
        if self.findings:
            return "\n".join(map(str, self.findings))
        margin = "" if self.margin is None else f", masks {self.margin:.0f} bits clear"
        return f"no evidence of a leak ({self.runs:,} runs, {self.values:,} values{margin})"

    def __str__(self) -> str:
        if not self.findings:
            unseen = f"\n  Not seen: {'; '.join(self.unseen)}" * bool(self.unseen)
            return f"{self.title}: {self.evidence}{unseen}"
        return "\n  ".join([f"{self.title}: {self.verdict.upper()}", *map(str, self.findings)])

    def to_dict(self) -> dict[str, object]:
        return {
            "protocol": self.protocol,
            "label": self.label,
            "parties": list(self.parties),
            "coalition": list(self.coalition),
            "verdict": self.verdict,
            "leak": self.leak,
            "evidence": self.evidence,
            "findings": [asdict(finding) for finding in self.findings],
            "unseen": list(self.unseen),
            "runs": self.runs,
            "values": self.values,
            "margin_bits": self.margin,
            "cost": {key: getattr(self.cost, key) for key in ("seconds", "bytes", "rounds")},
        }


class Found(Exception):
    """Ends a check early: later steps would only repeat the finding."""

    def __init__(self, *findings: Finding) -> None:
        self.findings = findings


def stop_at(faults: Iterator[Finding]) -> None:
    if fault := next(faults, None):
        raise Found(fault)
