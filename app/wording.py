"""Sizes, times, lists and users' own text, as people should see them."""

import unicodedata
from collections.abc import Sequence

from hushfit.actors.cost import Cost


def plain(text: str) -> str:
    """Control characters are spelled out, so that none can move the cursor or reverse a line."""
    if text.isprintable():
        return text
    return "".join(c if _is_harmless(c) else ascii(c)[1:-1] for c in text)


def _is_harmless(character: str) -> bool:
    """Spaces of every width are ordinary text, and so are the joiners that Persian words need."""
    is_joiner = character in "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
    return character.isprintable() or is_joiner or unicodedata.category(character) == "Zs"


def size(count: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if count >= scale:
            return f"{count / scale:,.{int(count < 10 * scale)}f} {unit}"
    return f"{count:.0f} B"


def duration(seconds: float) -> str:
    for unit, scale in ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * scale:
            return f"{seconds / scale:,.0f} {unit}"
    return f"{seconds:.{2 if seconds < 10 else 0}f} s"


def listing(items: Sequence[str]) -> str:
    if len(items) < 3:
        return " and ".join(items)
    separator = "; " if any("," in item for item in items) else ", "
    return f"{separator.join(items[:-1])}{separator}and {items[-1]}"


def cost_line(cost: Cost) -> str:
    line = f"{duration(cost.seconds)}, {size(cost.bytes)}, {cost.rounds:,} rounds"
    if cost.network_seconds is None:
        return line
    return f"{line} ({duration(cost.network_seconds)} on the modelled {cost.network})"
