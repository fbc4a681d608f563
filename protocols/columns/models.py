"""One model, from a party's columns to its `Holding`, and from what is opened to a `Model`."""

import dataclasses
import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushfit.actors.errors import Refusal
from hushfit.protocols.columns import bins
from hushfit.protocols.columns.holding import (
    Holding,
    Outline,
    Response,
    TermPlace,
    check_size,
    polished,
)
from hushfit.protocols.columns.plain import Checks, Fitted
from hushfit.protocols.crypto.benes import Permutation
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.design import Block, Design
from hushfit.protocols.statistics.diagnostics import BinnedResiduals, Diagnostics
from hushfit.protocols.statistics.encodings import Encoding, Factor, Numeric, Spline
from hushfit.protocols.statistics.expressions import Expression, Name, columns_of, evaluate
from hushfit.protocols.statistics.formula import Formula, Term, Variable
from hushfit.protocols.statistics.model import Model, root_of, term_tests
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.solve import collinearity
from hushfit.protocols.statistics.table import Batch, Numbers
from hushfit.protocols.statistics.terms.regression_spline import CubicSpline, TruncatedPower

COLLINEAR = 1e-7  # of a column's length, left after the earlier ones; as in R


@dataclass(frozen=True)
class Site:
    """One party's complete, matched rows, and who holds which column."""

    index: int
    batch: Batch
    file_rows: NDArray[np.intp]
    holders: Mapping[str, int]
    rules: Rules

    def holder(self, expression: Expression) -> int:
        return self.holders[columns_of(expression)[0]]


@dataclass(frozen=True)
class Candidate:
    site: Site
    design: Design
    """With declared encodings only."""
    order_by: str | None
    shuffled: bool
    """Matching has put the rows in an order that is neither party's."""

    @cached_property
    def column(self) -> Name | None:
        """The one to bin by, and to order by unless the order is that of the rows."""
        if self.order_by not in (None, "rows"):
            return Name(str(self.order_by))
        variables, encodings = self.design.parsed.variables, self.design.encodings
        numeric = (v for v in variables if not isinstance(encodings[v.label], Factor))
        return next((Name(columns_of(v.expression)[0]) for v in numeric), None)

    @property
    def order(self) -> Name | None:
        return None if self.order_by == "rows" else self.column

    @cached_property
    def outline(self) -> Outline:
        site, formula, n = self.site, self.design.parsed, len(self.site.file_rows)
        terms = [
            TermPlace(
                site.holder(block.term.variables[0].expression),
                block.size,
                all(isinstance(part.encoding, Factor) for part in block.parts),
            )
            for block in self.design.blocks
            if block.parts
        ]
        if formula.intercept:
            terms.insert(0, TermPlace(Outline(n, terms, ()).lead, 1, True))
        responders = sorted({site.holder(each) for each in (formula.response, *formula.offsets)})
        outline = Outline(n, terms, responders, self.order is not None or self.shuffled)
        if self.column is None:
            return outline
        return outline._replace(binner=site.holder(self.column), bins=bins.most_bins(n, site.rules))

    def hold(self, own: Mapping[str, Encoding]) -> Holding:
        """Raises a Refusal if this party's own columns are collinear."""
        site, outline = self.site, self.outline
        columns, to_reported = self._orthonormalise(own)
        order = None
        if outline.ordered and site.index == (site.holder(self.order) if self.order else 0):
            keys = [evaluate(self.order, site.batch)] if self.order else []
            order = Permutation.sorting(*keys, site.file_rows)
        return Holding(polished(columns), to_reported, self._response(), order)

    def _orthonormalise(self, own: Mapping[str, Encoding]) -> tuple[Numbers, Numbers]:
        """Both parties centre their columns on an intercept, and only its holder keeps it."""
        design = _Centred(self.design.formula, {**self.design.encodings, **own})
        pairs = zip(design.blocks, self.outline.terms, strict=True)
        blocks = [b for b, term in pairs if term.owner == self.site.index or not b.parts]
        places = [place for block in blocks for place in range(block.span.start, block.span.stop)]
        for block in blocks:
            _check_product(block)
        q, r = np.linalg.qr(design.matrix(self.site.batch, blocks))
        for place, left, length in zip(places, np.diag(r), np.linalg.norm(r, axis=0), strict=True):
            if not abs(left) > COLLINEAR * length:
                raise collinearity(design.block_at(place).label)
        to_reported = design.to_user_units()[:, places] @ np.linalg.inv(r)
        borrowed = len(places) - self.outline.width(self.site.index)
        return np.ascontiguousarray(q.T[borrowed:]), to_reported[:, borrowed:]

    def _response(self) -> Response:
        site, formula = self.site, self.design.parsed
        values = np.zeros(self.outline.n)
        for sign, each in [(1, formula.response), *((-1, offset) for offset in formula.offsets)]:
            if site.holder(each) == site.index:
                values += sign * evaluate(each, site.batch)
        return Response.of(values, formula.intercept, formula.response.label)

    def model(self, own: Holding, fitted: Fitted, dropped: int) -> Model:
        design, n = self.design, self.outline.n
        if fitted.coefficients is None:
            response = design.parsed.response.label
            raise Refusal(f"the response {response} is constant, so there is nothing to fit.")
        deviance, root = 0.0, np.zeros((design.size, design.size))
        if fitted.covariances is not None:
            deviance, entries = fitted.deviance, self.outline.covariances()
            root[entries] = root[entries[::-1]] = fitted.covariances
            for span in (block.span for block in design.blocks):
                root[span, span] = root_of(root[span, span]) * math.sqrt(
                    deviance / (n - design.size)
                )
        return Model(
            design=design,
            weights=fitted.coefficients.tolist(),
            covariance_root=root.tolist(),
            joint_covariance=False,
            basis_means=np.concatenate([_reference(block) for block in design.blocks]).tolist(),
            n=n,
            dropped=dropped,
            edf=float(design.size),
            deviance=deviance,
            null_deviance=fitted.null_deviance,
            tests=term_tests(design, fitted.coefficients, root, n - design.size),
            diagnostics=self._diagnostics(own, fitted.checks, deviance),
        )

    def _diagnostics(self, own: Holding, checks: Checks | None, deviance: float) -> Diagnostics:
        n, order_by = self.outline.n, self.order.label if self.order else "rows"
        if checks is None:
            return Diagnostics(n, order_by) if deviance else Diagnostics(n, order_by, 0, 0.0)
        jarque_bera, pagan, godfrey, durbin_watson = checks.statistics
        binned = self._binned(own, checks, deviance)
        found = Diagnostics(n, order_by, durbin_watson=durbin_watson, binned_residuals=binned)
        found = found.with_edges(checks.edges, checks.shuffled_edges)
        return found.with_tests(jarque_bera, pagan, godfrey, self.design.size)

    def _binned(self, own: Holding, checks: Checks, deviance: float) -> BinnedResiduals | None:
        if self.column is None or own.bins is None:
            return None
        n, x = self.outline.n, evaluate(self.column, self.site.batch)
        sums = np.array(checks.bin_sums) * math.sqrt(deviance / (n - 1))
        return bins.binned(self.column.label, x, own.bins, sums, math.sqrt(deviance / n))


class _Centred(Design, frozen=True, dict=True):
    """A design with private encodings, whose `to_user_units` stops at the declared design's basis.

    The two differ for truncated powers, which the declared design converts by itself.
    """

    @cached_property
    def parsed(self) -> Formula:
        def plain(v: Variable) -> Variable:
            is_powers = isinstance(v.kind, TruncatedPower)
            return dataclasses.replace(v, kind=CubicSpline(**vars(v.kind))) if is_powers else v

        formula = parse(self.formula)
        terms = tuple(Term(tuple(map(plain, term.variables))) for term in formula.terms)
        return dataclasses.replace(formula, terms=terms)


def _check_product(block: Block) -> None:
    """An interaction's coefficient is in the product of its variables' units."""
    lines = [part.encoding for part in block.parts if isinstance(part.encoding, Numeric)]
    if len(lines) > 1:
        sizes = [math.hypot(each.centre, each.scale) for each in lines]
        for size in itertools.accumulate(sizes, operator.mul):
            check_size(np.array(size), block.label)


def _reference(block: Block) -> Numbers:
    """Means are not opened. A curve is centred over its knots, and a factor on its first level."""
    if len(block.parts) == 1 and isinstance(spline := block.parts[0].encoding, Spline):
        return np.asarray(spline.basis(np.array(spline.knots or [spline.centre])).mean(axis=1))
    return np.zeros(block.size)
