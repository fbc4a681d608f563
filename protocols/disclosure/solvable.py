"""When sharp sums over the cases could be solved for who they are.

Lattice reduction does that in a second for a few dozen rows, once the sums hold more bits than it
takes to name the cases.
"""

import math

BITS_A_SUM = 8
"""In a sharp sum of whole numbers."""
OUT_OF_REACH = 80
"""Bits. So many ways to choose the cases cannot be searched."""


def most_sums(rows: float, cases: float) -> float:
    ways = math.lgamma(rows + 1) - math.lgamma(cases + 1) - math.lgamma(rows - cases + 1)
    bits = ways / math.log(2)
    return math.inf if bits >= OUT_OF_REACH else bits / BITS_A_SUM


def fewest_cases(rows: int, sums: float) -> int:
    """More than half the rows if no number is enough."""
    enough = (cases for cases in range(rows // 2 + 1) if most_sums(rows, cases) >= sums)
    return next(enough, rows // 2 + 1)
