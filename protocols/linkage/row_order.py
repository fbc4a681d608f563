"""Noticing that two tables, paired by position, list their people in different orders."""

from typing import NamedTuple

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.linkage.matching import matching

ROW_ORDER = Release(
    "row-order", "whether both tables have an ID column, and whether those agree", "verdict"
)


class UnusedIds(NamedTuple):
    """Of an ID column that no option names. Each party learns only which of these are equal."""

    name: str
    ends: str  # the least and the greatest ID
    order: str  # a digest of all the IDs, row by row


async def check_row_order(me: Party, own: UnusedIds | None) -> None:
    """Refuse if both hold what seems to be one ID column, and it differs in any row."""
    if not all(await ROW_ORDER.open(me, announcement, own is not None, bool)) or own is None:
        return
    items = [f"{field}: {value}" for field, value in zip(own._fields, own, strict=True)]
    rows = await ROW_ORDER.open(me, matching, items, (len(items), len(items)))
    equal = {own._fields[row] for row in rows}
    if equal and "order" not in equal:
        raise Refusal(
            "both tables have an ID column, and its values differ from row to row, so pairing "
            "the rows by position would mix people up. Give the columns one name, and match on "
            "it with --id. If the IDs are unrelated and the rows are in one order, remove either"
        )
