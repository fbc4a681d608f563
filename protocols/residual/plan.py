"""Which distances are tested for every row, and which in tiers. It depends on n alone.

All tiers give the same count. The cheapest are found from rough prices in whole nanoseconds, so
that all machines agree on them.
"""

from functools import cache
from typing import NamedTuple

from hushfit.protocols.residual import fixed_point
from hushfit.protocols.residual.levels import FARTHEST


class Tier(NamedTuple):
    """The distances in [near, far), where far - near <= block + 1 and block is a power of two."""

    near: int
    far: int
    block: int

    def capacity(self, n: int) -> int:
        """The most rows that can have |z| > near / 2, or within 1% of that."""
        return min(n, 33 * fixed_point.budget(n) // (8 * self.near**2))


class Price(NamedTuple):
    nanoseconds: int
    bytes: int


class Plan(NamedTuple):
    band: int  # distances up to this are tested for every row, on logarithms
    tiers: tuple[Tier, ...]


OT = Price(90, 4)
WORD = Price(6, 4)  # 32 bits of a correlated OT
TABLE = Price(30, 8)
CALL = Price(1_000_000, 400)  # of the OT extension, however few OTs it makes
LEVEL = Price(40_000, 5_500)  # a row's logarithm, its tests, and the first sieve
SET_UP = Price(50_000_000, 130_000)


def _total(*items: tuple[int, Price]) -> Price:
    return Price(*(sum(count * price[field] for count, price in items) for field in (0, 1)))


def _tests(n: int, rows: int, neighbours: int) -> Price:
    narrow, margin = fixed_point.residual_ring(n).bits, fixed_point.margin_ring(n).bits
    pairs = rows * neighbours
    return _total(
        (2 * narrow * rows + pairs * (margin * 6 // 5 + 1), OT),
        (pairs * (4 * narrow + 3), WORD),
        (pairs * (margin // 5 + 1), TABLE),
        (15, CALL),
    )


def _round_trip(items: int, words: int) -> Price:
    switches = 4 * items * max(1, items.bit_length() - 1)
    return _total((switches, OT), (switches * words, WORD), (4, CALL))


def _sieve(n: int, rows: int) -> Price:
    return _total((1, _tests(n, rows, 1)), (1, _round_trip(rows, 3)))


def _tier(n: int, tier: Tier) -> Price:
    rows, turns = tier.capacity(n), 2 * tier.block.bit_length()
    return _total(
        (1, _tests(n, rows, 2 * (tier.far - tier.near))),
        (1, _round_trip(n // tier.block + rows, 4 * tier.block)),
        (1, _sieve(n, rows)),  # for the next tier
        (2 * n + turns * rows, OT),
        (2 * n + turns * rows * 4 * tier.block, WORD),
        (turns + 5, CALL),
    )


def price(n: int, plan: Plan | None) -> Price:
    """Of a whole score, for both parties together."""
    if plan is None:
        return _total((1, SET_UP), (170 * n, WORD), (1, _tests(n, n, fixed_point.reach(n))))
    tiers = ((1, _tier(n, tier)) for tier in plan.tiers)
    return _total((2, SET_UP), (200 * n, WORD), (n, LEVEL), *tiers)


@cache
def cheapest(n: int) -> Plan | None:
    """None for a table so small that products at every distance take less time and fewer rounds."""
    if (reach := fixed_point.reach(n)) <= FARTHEST:
        return None
    onwards: dict[int, tuple[int, tuple[Tier, ...]]] = {reach + 1: (0, ())}
    for near in range(reach, FARTHEST, -1):
        blocks = [1 << power for power in range(near.bit_length() - 2, reach.bit_length() + 1)]
        firsts = [Tier(near, min(near + block + 1, reach + 1), block) for block in blocks]
        onwards[near] = min(
            (_tier(n, tier).nanoseconds + onwards[tier.far][0], (tier, *onwards[tier.far][1]))
            for tier in firsts
        )
    return Plan(FARTHEST, onwards[FARTHEST + 1][1])
