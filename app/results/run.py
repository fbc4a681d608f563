"""What every result says of the run that made it: its rules, warnings, disclosures and cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from hushfit import wording
from hushfit.actors.cost import Cost
from hushfit.protocols.disclosure.rules import RULES, Rules
from hushfit.results.document import Block, Facts, Json, Paragraph, Result, Section

MOST_NAMED_PARTIES = 6
VISIBLE_NOISE = 0.05  # standard errors. Less changes no digit that a paper prints


@dataclass(frozen=True, repr=False, kw_only=True)
class RunResult(Result):
    agreed_rules: Rules | None = None
    """The strictest of all parties' thresholds. None in an old file, which does not say."""
    run_warnings: tuple[str, ...] = ()
    run_noise: float = 0.0

    @property
    def rules(self) -> dict[str, float]:
        """The thresholds in force."""
        return msgspec.structs.asdict(self.agreed_rules) if self.agreed_rules else {}

    def idle_rules(self) -> tuple[str, ...]:
        """Those that have no bearing on this kind of result, and so are not shown."""
        return ()

    @property
    def noise(self) -> float:
        """A bound on the noise in any estimate, in standard errors."""
        return self.run_noise

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before relying on the result, in sentences."""
        found = loosened(self.agreed_rules, self.idle_rules()) if self.agreed_rules else []
        if self.noise >= VISIBLE_NOISE:
            found.append(
                f"The estimates carry noise of up to {self.noise:g} standard errors. With less, "
                "they could give a person away, alone or beside other results on these rows."
            )
        return [*found, *self.run_warnings]

    def run_as_json(self) -> Json:
        return {"rules": self.rules, "warnings": self.warnings, "noise": self.noise}

    def warning_sections(self) -> list[Section]:
        paragraphs = [Paragraph(warning) for warning in self.warnings]
        return [Section("warnings", "Warnings", paragraphs, tone="warn")] if paragraphs else []

    def closing(
        self, learned: Sequence[str], parties: Sequence[str], viewer: str | None, cost: Cost | None
    ) -> list[Section]:
        blocks = [*map(Paragraph, learned), Paragraph(_caveats(parties, viewer, cost), "note")]
        sections = [Section("learned", "Who learned what", blocks)]
        if self.agreed_rules:
            sections.append(_rules(self.agreed_rules, self.idle_rules(), self.noise))
        return [*sections, _cost(cost, viewer)] if cost else sections


def loosened(rules: Rules, idle: Sequence[str] = ()) -> list[str]:
    return [
        f"The rule {name} was loosened from {getattr(Rules(), name):g} to {value:g}, so "
        f"{RULES[name].risk}."
        for name, value in rules.loosened().items()
        if name not in idle
    ]


def merged(sentences: Mapping[str, Sequence[str]]) -> list[str]:
    """Each sentence once, with the names of those that say it unless that is all of them."""
    owners: dict[str, list[str]] = {}
    for name, own in sentences.items():
        for sentence in dict.fromkeys(own):
            owners.setdefault(sentence, []).append(name)
    return [
        sentence if len(names) == len(sentences) else f"In {wording.listing(names)}: {sentence}"
        for sentence, names in owners.items()
    ]


def copy_label(viewer: str | None, cost: Cost | None) -> str:
    """A result that was loaded from a file has neither."""
    return f"{viewer}'s copy" if viewer else "Simulation" if cost else ""


def parties_in_brief(parties: Sequence[str]) -> str:
    few = len(parties) <= MOST_NAMED_PARTIES
    return wording.listing(parties) if few else f"{len(parties)} sites"


def counts(
    n: int, dropped: int, parties: Sequence[str], match_rate: float | None = None
) -> dict[str, str]:
    found = {"Rows": f"{n:,}", "Dropped": f"{dropped:,}", "Parties": str(len(parties))}
    return found if match_rate is None else found | {"Matched": f"{match_rate:.1%}"}


def _caveats(parties: Sequence[str], viewer: str | None, cost: Cost | None) -> str:
    notes = []
    if viewer:
        notes.append(f"This result holds only what {viewer} learned.")
    elif cost:
        notes.append(
            "This was a simulation: one process read every party's table. The above is what each "
            "party would learn in a real run."
        )
    notes.append("The protocols assume that every party follows them.")
    if len(parties) > MOST_NAMED_PARTIES:
        notes.append(f"The sites are {wording.listing(parties)}.")
    return " ".join(notes)


def _rules(rules: Rules, idle: Sequence[str], noise: float) -> Section:
    weaker = rules.loosened().keys() - set(idle)
    thresholds = {
        name: f"{value:g}" + " (loosened)" * (name in weaker)
        for name, value in msgspec.structs.asdict(rules).items()
        if name not in idle
    }
    notes = [] if weaker else ["None is looser than its default."]
    if noise:
        notes.append(f"The noise in any estimate is at most {noise:g} standard errors.")
    blocks: list[Block] = [Facts(thresholds), *[Paragraph(" ".join(notes), "note")] * bool(notes)]
    return Section("rules", "Rules in force", blocks, tone="warn" if weaker else "plain")


def _cost(cost: Cost, viewer: str | None) -> Section:
    facts = {
        "Time": wording.duration(cost.seconds),
        f"Traffic on {viewer}'s links" if viewer else "Traffic": wording.size(cost.bytes),
        "Rounds": f"{cost.rounds:,}",
    }
    if cost.network_seconds is not None:
        facts[f"On the modelled {cost.network}"] = wording.duration(cost.network_seconds)
    return Section("cost", "Cost", [Facts(facts)])
