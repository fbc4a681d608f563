"""An interaction with a cell that holds no row. As in R, it loses the columns that it can spare."""

from collections.abc import Mapping

import msgspec
import numpy as np

from hushfit.protocols.statistics import solve
from hushfit.protocols.statistics.design import Design, EmptyCell, Gaps
from hushfit.protocols.statistics.encodings import Factor, Numeric
from hushfit.protocols.statistics.expansions import aligned


def without_empty_cells(design: Design, refusal: EmptyCell) -> Design:
    """The refusal stands for a term with a curve, and for one that would lose every column."""
    cells = {block.label: design.empty_cells(block, refusal.gram) for block in design.blocks}
    if design.gaps or not (smaller := without(design, cells)):
        raise refusal
    return smaller


def without(design: Design, cells: Mapping[str, tuple[int, ...]]) -> Design | None:
    """Given each term's empty cells."""
    marked = msgspec.structs.replace(design, gaps={k: Gaps(v) for k, v in cells.items() if v})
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
            return None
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
