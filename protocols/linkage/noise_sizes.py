"""Telling the other party how much noise it takes to hide which rows are used."""

import sys

from hushfit.actors import Party
from hushfit.actors.release import Release
from hushfit.protocols.blocks.announcement import announcement


async def asked_sizes(
    me: Party, release: Release, holder: int, *own: float, most: float = sys.float_info.max
) -> list[float]:
    """The holder's. The other party gives as many, which are not sent."""
    told = [float(size) for size in own] if me.index == holder else []
    sizes: list[float] = (await release.open(me, announcement, told, list[float]))[holder]
    if len(sizes) != len(own) or not all(0 <= size <= most for size in sizes):
        raise me.blame("an impossible size of noise")
    return sizes
