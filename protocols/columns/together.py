"""The rule on leverage, across the outputs of a run.

Each model and each bin gives a weighted sum of the response. Two whose weights differ in a single
row give that row away, although each passes the rule alone.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.columns import bins
from hushfit.protocols.columns.admission import first_failing
from hushfit.protocols.columns.holding import (
    Holding,
    Integers,
    Outline,
    TermPlace,
    floating,
    polished,
)
from hushfit.protocols.columns.joint_leverage import Span, singles_out
from hushfit.protocols.columns.models import COLLINEAR, Candidate, Site
from hushfit.protocols.columns.variables import UNDISCLOSED, level_codes, spread_of
from hushfit.protocols.statistics.design import Block, Design, Part
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.formula import Term, Variable
from hushfit.protocols.statistics.table import Numbers


async def check_together(me: Party, site: Site, designs: Sequence[Design]) -> None:
    """Raises a Refusal if all the models' terms, or all their responses, single out a row."""
    if site.rules.leverage == 1:
        return
    terms = _terms(designs)
    if all(len(_terms([each])) < len(terms) for each in designs):  # or one model's check covers all
        await _check(me, site, terms, "terms")
    sides = [(each.parsed.response, *each.parsed.offsets) for each in designs]
    if len(set(sides)) > 1:
        lines = [_line(each, True) for side in sides for each in side]
        responses = _distinct(_block(Term((line.variable,)), [line]) for line in lines)
        await _check(me, site, responses, "responses")


async def _check(me: Party, site: Site, blocks: Sequence[Block], what: str) -> None:
    async def fails(count: int) -> bool:
        own = await me.compute(_own_columns, site, blocks[:count])
        return await _singles_out(me, site, own, _widths(site, blocks[:count]))

    if await fails(len(blocks)):
        refusal = site.rules.refusal(
            "leverage", blocks[await first_failing(fails, len(blocks))].label
        )
        raise Refusal(f"{refusal} The rule holds for the {what} of all the models together.")


async def add_bins(
    me: Party, site: Site, candidates: Sequence[Candidate], holdings: Sequence[Holding]
) -> tuple[list[Outline], list[Holding]]:
    """A party's bins avoid its own columns, and are withheld if they clash with the other's."""
    terms = _terms(each.design for each in candidates)
    holdings = await me.compute(_choose_bins, site, terms, candidates, holdings)
    outlines = [each.outline for each in candidates]
    # Only discrete terms are checked, as testing every term would cost up to half a fit more.
    own_discrete = await me.compute(_discrete, site, terms)
    discrete = {i for each in await announce(me, own_discrete, list[int]) for i in each}
    for binner in 0, 1:
        models = [i for i, each in enumerate(outlines) if each.bins and each.binner == binner]
        blocks = [b for i, b in enumerate(terms) if _holder(site, b) == binner or i in discrete]
        widths = _widths(site, blocks)
        if site.rules.leverage == 1 or not models or not widths[1 - binner]:
            continue
        widths[binner] += sum(outlines[i].bins for i in models)
        codes = [each for i in models if (each := holdings[i].bins) is not None]
        own = await me.compute(partial(_own_columns, site, blocks, codes))
        if await _singles_out(me, site, own, widths):
            for i in models:
                outlines[i] = outlines[i]._replace(bins=0)
                holdings[i] = holdings[i]._replace(bins=None)
    return outlines, holdings


def _choose_bins(
    site: Site, terms: Sequence[Block], candidates: Sequence[Candidate], holdings: Sequence[Holding]
) -> list[Holding]:
    chosen: list[bins.Codes] = []
    binned = []
    for model, own in zip(candidates, holdings, strict=True):
        if model.column and model.outline.bins and model.outline.binner == site.index:
            known = floating(own.columns)
            if len(candidates) > 1:
                known = np.vstack([known, _own_columns(site, terms, chosen)])
            chosen.append(bins.choose_bins(evaluate(model.column, site.batch), known, site.rules))
            own = own._replace(bins=chosen[-1])
        binned.append(own)
    return binned


async def _singles_out(me: Party, site: Site, own: Numbers, widths: Sequence[int]) -> bool:
    """`own` starts with the constant, which only the lead keeps. Zeros hide its rank."""
    n, lead = len(site.file_rows), int(widths[1] > widths[0])
    places = [TermPlace(party, widths[party] + (party == lead), False) for party in (0, 1)]

    def padded() -> Integers:
        columns, kept = np.zeros((places[me.index].size, n), np.int64), own[me.index != lead :]
        if len(kept):
            columns[: len(kept)] = polished(kept)
        return columns

    span = Span(Outline(n, places, ()), site.rules.leverage)
    return await singles_out(me, await me.compute(padded), span)


def _own_columns(site: Site, blocks: Sequence[Block], codes: Sequence[bins.Codes] = ()) -> Numbers:
    """An orthonormal basis, one to a row: the constant, then this party's terms and bins."""

    def standardised(part: Part) -> Part:
        if isinstance(part.encoding, Factor):
            return part
        spread = spread_of(evaluate(part.variable.expression, site.batch))
        return dataclasses.replace(part, encoding=spread)

    constant = np.ones((1, len(site.file_rows)))
    own = (b for b in blocks if _holder(site, b) == site.index)
    columns = np.vstack(
        [
            constant,
            *(_block(b.term, [*map(standardised, b.parts)]).rows(site.batch) for b in own),
            *(each == np.arange(each.max())[:, None] for each in codes),
        ]
    )
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    centred = (columns - columns.mean(axis=1, keepdims=True)) / np.where(lengths, lengths, 1)
    axes, sizes, _ = np.linalg.svd(centred.T, full_matrices=False)
    return np.linalg.qr(np.hstack([constant.T, axes[:, sizes > COLLINEAR]]))[0].T


def _terms(designs: Iterable[Design]) -> list[Block]:
    """A spline counts as its straight line, since different knots have their own rule."""

    def straight(part: Part) -> Part:
        return _line(part.variable.expression, part.marginal) if part.variable.is_curve else part

    blocks = (block for design in designs for block in design.blocks if block.parts)
    return _distinct(_block(block.term, [*map(straight, block.parts)]) for block in blocks)


def _line(x: Expression, centred: bool) -> Part:
    return Part(Variable(x.label, x), UNDISCLOSED, centred)


def _block(term: Term, parts: Sequence[Part]) -> Block:
    return Block(term, tuple(parts), slice(0, math.prod(len(part.names) for part in parts)))


def _distinct(blocks: Iterable[Block]) -> list[Block]:
    return list({frozenset(block.parts): block for block in blocks}.values())


def _discrete(site: Site, terms: Sequence[Block]) -> list[int]:
    """The places of this party's terms that are made of factors and two-valued columns."""
    return [
        place
        for place, block in enumerate(terms)
        if _holder(site, block) == site.index
        and all(level_codes(part.variable, site.batch) is not None for part in block.parts)
    ]


def _holder(site: Site, block: Block) -> int:
    return site.holder(block.parts[0].variable.expression)


def _widths(site: Site, blocks: Sequence[Block]) -> list[int]:
    return [sum(b.size for b in blocks if _holder(site, b) == party) for party in (0, 1)]
