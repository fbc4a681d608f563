"""The first look at the sites' tables: has each enough rows, and what kind is each column?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.contents import Contents, contents_of
from hushfit.protocols.rows.names import NAME_BYTES
from hushfit.protocols.rows.pooling import at_any_site, pooled_integers
from hushfit.protocols.rows.site import LONG_CHUNK, Site, Sums
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Batch

Kind = Literal["text", "mixed", "few", "many"]
"""Text; text at some sites and numbers at others; or numbers, with at most two values at every
site or with more at some."""


class _Flags(NamedTuple):
    """Of one column, at one site or at any."""

    has_text: int
    has_numbers: int
    has_many: int
    has_long_name: int
    has_order: int

    @classmethod
    def of(cls, own: Contents) -> "_Flags":
        is_long = any(len(name.encode()) > NAME_BYTES for name in own.spellings.values())
        return cls(own.has_text, own.has_numbers, own.tally is None, is_long, bool(own.declared))

    def kind(self, label: str) -> Kind:
        if self.has_long_name:
            raise Refusal(f"a level of {label} is longer than {NAME_BYTES} bytes. Shorten it.")
        if self.has_text and self.has_numbers and self.has_many:
            raise mixed(label)
        if self.has_text:
            return "mixed" if self.has_numbers else "text"
        return "many" if self.has_many else "few"


@dataclass(frozen=True)
class Census:
    kinds: Mapping[Expression, Kind]
    any_declared: bool
    """Some site's table stores an order of some column's levels."""
    salt: bytes
    """Of the hash tables in which levels are counted. Every site has a part in it."""
    own: Mapping[Expression, Contents]

    def of_kind(self, *kinds: Kind) -> list[Expression]:
        return [x for x, kind in self.kinds.items() if kind in kinds]


async def take_census(me: Party, site: Site, columns: Sequence[Expression], rules: Rules) -> Census:
    def look(batch: Batch) -> Sums:
        return [row_count(batch), *contents_of([(x,) for x in columns], batch)]

    rows, *own = await me.compute(site.total, look, 4 * LONG_CHUNK) or [0]
    least = max(1, rules.party_rows)
    if rows < least:  # so few rows must not answer any other question
        own = [Contents()] * len(columns)
    flags = [rows < least, *(bool(flag) for each in own for flag in _Flags.of(each))]
    (too_few, *raised), (coins,) = await me.together(
        lambda me: at_any_site(me, releases.PARTY_ROWS, flags),
        lambda me: pooled_integers(me, releases.SALT, [me.tape.integer(160)], 128),
    )
    if too_few:
        raise site.inspection.too_few(rules)
    step = len(_Flags._fields)
    found = [_Flags(*raised[at : at + step]) for at in range(0, len(raised), step)]
    return Census(
        {x: each.kind(x.label) for x, each in zip(columns, found, strict=True)},
        any(each.has_order for each in found),
        (coins % (1 << 128)).to_bytes(16),
        dict(zip(columns, own, strict=True)),
    )


def mixed(label: str) -> Refusal:
    return Refusal(
        f"column {label!r} holds numbers at some sites and text at others. Write it alike at "
        "every site: correct stray text, or replace codes by what they stand for."
    )
