"""Opening B'B in stages, with the leverage checked after each, and making the basis orthonormal."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.pooling import at_any_site, pooled_numbers, pooled_symmetric
from hushfit.protocols.rows.site import Largest, Site, Sums
from hushfit.protocols.rows.survey import Survey
from hushfit.protocols.statistics.design import MAX_COEFFICIENTS, Block, Design, Part
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Term, Variable
from hushfit.protocols.statistics.solve import collinearity, orthonormaliser
from hushfit.protocols.statistics.table import Batch, Numbers

Response = Callable[[Batch], Numbers]

_WELL_CONDITIONED = 1e5


@dataclass(frozen=True)
class Basis:
    """A design whose columns, times `transform`, are orthonormal over the pooled rows."""

    design: Design
    transform: Numbers
    means: Numbers
    gram: Numbers

    def orthonormal(self, batch: Batch) -> Numbers:
        """One row for each column of the orthonormal basis."""
        return self.transform.T @ self.design.matrix(batch).T


async def check_together(
    me: Party,
    site: Site,
    designs: Sequence[Design],
    responses: Sequence[Expression],
    survey: Survey,
    rules: Rules,
) -> None:
    """The leverage across models: two terms or responses that differ in one row give it away.

    A spline counts as its straight line here, since different knots have their own rule.
    """
    blocks = [block for design in designs for block in design.blocks]
    discrete = [block for block in blocks if survey.is_discrete(block.term)]
    await _check_span(me, site, discrete, survey.n, rules)

    lines = [{_straightened(b, survey).parts for b in design.blocks} for design in designs]
    if set().union(*lines) not in lines:  # or one model's own check covers the rest
        straight = [_straightened(block, survey) for block in blocks]
        await _check_span(me, site, straight, survey.n, rules)
    if len(set(responses)) > 1:
        parts = (Part(Variable(y.label, y), survey.encoding((y, False)), True) for y in responses)
        each = [_block(Term((part.variable,)), [part]) for part in parts]
        await _check_span(me, site, each, survey.n, rules)


def _straightened(block: Block, survey: Survey) -> Block:
    def line(part: Part) -> Part:
        x = part.variable.expression
        return Part(Variable(x.label, x), survey.spreads[x], part.marginal)

    return _block(block.term, [line(p) if p.variable.is_curve else p for p in block.parts])


def _block(term: Term, parts: Sequence[Part]) -> Block:
    return Block(term, tuple(parts), slice(0, math.prod(len(part.names) for part in parts)))


async def _check_span(me: Party, site: Site, blocks: Sequence[Block], n: int, rules: Rules) -> None:
    """Open the Gram matrix of a constant and these terms, which may be collinear, and check it."""
    distinct = {block.parts: block for block in [_block(Term(()), []), *blocks]}
    blocks = list(distinct.values())
    size = sum(block.size for block in blocks)
    if size > 2 * MAX_COEFFICIENTS:
        raise Refusal(
            f"the models have over {2 * MAX_COEFFICIENTS:,} coefficients between them, too many "
            "to check against the rule leverage. Fit fewer in one run."
        )
    if size == 1:
        return

    def rows(batch: Batch) -> Numbers:
        return np.concatenate([block.rows(batch) for block in blocks])

    own = (await me.compute(site.total, lambda batch: [_square(rows(batch))]))[0]
    transform, _ = orthonormaliser(
        (await pooled_symmetric(me, releases.MATRIX, own, size, n)), n / 16
    )
    excess = await me.compute(site.total, lambda batch: [_excess(transform.T @ rows(batch), rules)])
    await _check_leverage(me, excess, blocks, rules)


async def open_basis(
    me: Party, site: Site, design: Design, response: Response, n: int, rules: Rules
) -> tuple[Basis, Numbers]:
    """Also returns each site's products of the orthonormal basis with a response, unopened."""

    def first_pass(batch: Batch) -> Sums:
        rows = design.matrix(batch).T
        longest = np.einsum("ij,ij->j", rows, rows).max()
        return _square(rows), rows.sum(axis=1), rows @ response(batch), Largest(float(longest))

    own = await me.compute(site.total, first_pass)
    gram = await pooled_symmetric(me, releases.MATRIX, own[0], design.size, n)
    transform = _orthonormaliser(design, gram, n / 16)
    stretch = float(np.sum(transform**2))  # no row's squared length grows by more than this

    def leverage_pass(site: Site, sums: Sums) -> Sums:
        if stretch * sums[3].value < rules.leverage:  # as is usual with many rows
            return [np.zeros(design.size)]
        return site.total(lambda batch: [_excess(transform.T @ design.matrix(batch).T, rules)])

    await _check_leverage(me, await me.compute(leverage_pass, site, own), design.blocks, rules)
    means = (await pooled_numbers(me, releases.MATRIX, own[1], n)) / n
    basis = Basis(design, transform, means, gram)
    if np.sum(transform**2 * np.maximum(np.diag(gram), n / 16)[:, None]) < _WELL_CONDITIONED:
        return basis, own[2] @ transform

    # Squaring the nearly orthonormal basis restores the digits lost the first time (CholeskyQR2).
    def second_pass(batch: Batch) -> Sums:
        rows = basis.orthonormal(batch)
        return _square(rows), rows @ response(batch)

    again = await me.compute(site.total, second_pass)
    near_identity = await pooled_symmetric(me, releases.MATRIX, again[0], design.size, 1)
    polish = _orthonormaliser(design, near_identity, 1)
    return Basis(design, transform @ polish, means, gram), again[1] @ polish


def _orthonormaliser(design: Design, gram: Numbers, floor: float) -> Numbers:
    transform, collinear = orthonormaliser(gram, floor)
    if collinear:
        raise collinearity(design.block_at(collinear[0]).label)
    return transform


def _square(rows: Numbers) -> Numbers:
    return rows @ rows.T


def _excess(orthonormal: Numbers, rules: Rules) -> Numbers:
    """For each column: the rows whose leverage is too high in the model that ends there."""
    limit = rules.leverage + 1e-9
    high = orthonormal[:, np.einsum("ij,ij->j", orthonormal, orthonormal) > limit]
    return np.asarray(((high**2).cumsum(axis=0) > limit).sum(axis=1), np.float64)


async def _check_leverage(me: Party, sums: Sums, blocks: Sequence[Block], rules: Rules) -> None:
    """Leverage grows with each term, so these bits say only which term is the first to fail."""
    ends = np.cumsum([block.size for block in blocks]) - 1
    flags = list(sums[0][ends] > 0)
    failed = await at_any_site(me, releases.LEVERAGE, flags)
    if any(failed):
        raise rules.refusal("leverage", blocks[failed.index(1)].label)
