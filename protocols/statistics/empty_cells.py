"""An interaction with a cell that holds no row. As in R, it loses the columns that it can spare."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.statistics import solve
from hushfit.protocols.statistics.design import Design, Gaps
from hushfit.protocols.statistics.encodings import Factor, Numeric
from hushfit.protocols.statistics.expansions import aligned
from hushfit.protocols.statistics.table import Numbers


def filled(design: Design, sums: Numbers) -> list[bool]:
    """Whether each cell has a row, from the sums of the design's columns."""
    return [rows > 0.5 for _, weights in design.cells() for rows in (sums @ weights).tolist()]


def empty(design: Design, is_filled: Sequence[int]) -> dict[str, tuple[int, ...]]:
    """Each term's empty cells, if it has any."""
    flags = iter(is_filled)
    found = {b.label: tuple(i for i in range(b.size) if not next(flags)) for b, _ in design.cells()}
    return {label: cells for label, cells in found.items() if cells}


def without(design: Design, cells: Mapping[str, tuple[int, ...]]) -> Design:
    """It refuses a term with a curve, and one that would lose every column."""
    marked = msgspec.structs.replace(design, gaps={k: Gaps(v) for k, v in cells.items()})
    blocks = [block for block in marked.blocks if block.gaps.cells]
    if not blocks:
        return design
    # A column is spare if the earlier ones span it, once the empty cells count as zero.
    zeros, own = aligned(
        *([b.expansion() for b in each] for each in (marked.idle_blocks, design.blocks))
    )
    both = np.hstack([zeros, own])
    spare = np.array(solve.orthonormaliser(both.T @ both)[1], int) - zeros.shape[1]
    gaps = {}
    for block in blocks:
        columns = [column for column in range(block.size) if block.span.start + column in spare]
        is_plain = all(isinstance(part.encoding, Factor | Numeric) for part in block.parts)
        if len(columns) == block.size or not is_plain:
            raise Refusal(
                f"the interaction {blocks[0].label} has an empty cell: no row has "
                f"{blocks[0].empty.names[0]}. Merge levels, leave one out with --subset, "
                "or drop the interaction."
            )
        gaps[block.label] = Gaps(block.gaps.cells, tuple(columns))
    return msgspec.structs.replace(design, gaps=gaps)


def warnings(design: Design) -> list[str]:
    return [
        f"The interaction {block.label} has an empty cell: no row has {_some(block.empty.names)}. "
        "Nothing is predicted there, and the coefficients that R gives as NA are left out."
        for block in design.blocks
        if block.gaps.cells and all(isinstance(part.encoding, Factor) for part in block.parts)
    ]


def _some(names: list[str]) -> str:
    return " or ".join(names[:3]) + f" or {len(names) - 3} others" * (len(names) > 3)
