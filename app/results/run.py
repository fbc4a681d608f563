"""What every result says of the run that made it: who learned what, and the cost."""

from collections.abc import Sequence

from hushfit import wording
from hushfit.actors.cost import Cost
from hushfit.results.document import Facts, Paragraph, Section

MOST_NAMED_PARTIES = 6


def copy_label(viewer: str | None, cost: Cost | None) -> str:
    """A result that was loaded from a file has neither."""
    return f"{viewer}'s copy" if viewer else "Simulation" if cost else ""


def parties_in_brief(parties: Sequence[str]) -> str:
    few = len(parties) <= MOST_NAMED_PARTIES
    return wording.listing(parties) if few else f"{len(parties)} sites"


def counts(n: int, dropped: int, parties: Sequence[str]) -> dict[str, str]:
    return {"Rows": f"{n:,}", "Dropped": f"{dropped:,}", "Parties": str(len(parties))}


def closing(
    learned: Sequence[Paragraph], parties: Sequence[str], viewer: str | None, cost: Cost | None
) -> list[Section]:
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
    blocks = [*learned, Paragraph(" ".join(notes), "note")]
    sections = [Section("learned", "Who learned what", blocks)]
    return [*sections, _cost(cost, viewer)] if cost else sections


def _cost(cost: Cost, viewer: str | None) -> Section:
    facts = {
        "Time": wording.duration(cost.seconds),
        f"Traffic on {viewer}'s links" if viewer else "Traffic": wording.size(cost.bytes),
        "Rounds": f"{cost.rounds:,}",
    }
    if cost.network_seconds is not None:
        facts[f"On the modelled {cost.network}"] = wording.duration(cost.network_seconds)
    return Section("cost", "Cost", [Facts(facts)])
