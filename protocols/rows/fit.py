"""The whole fit over sites that hold different rows (Ghosh and Reiter), step by step.

Each site builds its basis B, secure summation gives B'B and B'y, and everyone solves. Around that
stand the agreements that a shared basis needs, and each disclosure rule, before what it protects.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.rows import checks, designs, estimate, releases
from hushfit.protocols.rows.basis import Basis, check_together, open_basis
from hushfit.protocols.rows.estimate import Estimate, Response
from hushfit.protocols.rows.plain import plain_fit
from hushfit.protocols.rows.rule_exchange import rule_exchange
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.survey import Survey, net_response, survey
from hushfit.protocols.statistics.expressions import Name
from hushfit.protocols.statistics.families import FAMILIES
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.model import Model, term_tests
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.pruning import prune_knots
from hushfit.protocols.statistics.table import Numbers


@composed(plain_fit, releases.RELEASES)
async def row_fit(me: Party, site: Site, plan: RowSettings) -> list[Model]:
    """Everyone learns the models, and the pooled values that the outcome lists as opened."""
    rules = strictest(await releases.RULES.open(me, rule_exchange, site.rules))
    if len(me.names) < rules.sites:
        raise rules.refusal("sites")
    formulas = [parse(text) for text in plan.models]
    known = await survey(me, site, formulas, plan.family, plan.order_by, rules)
    responses = [_response(formula, plan.family, known, rules) for formula in formulas]
    agreed = await designs.agree_designs(me, site, formulas, known, rules)
    for design in agreed:
        rules.check_coefficient_share(design.size, known.n, design.formula)

    await check_together(me, site, agreed, [y.expression for y in responses], known, rules)
    bases = []
    for design, response in zip(agreed, responses, strict=True):
        bases.append(await open_basis(me, site, design, response, known.n, rules))

    # Every rule has passed. Only now are the products of a basis with its response opened.
    named = Name(plan.order_by) if plan.order_by and plan.order_by != "rows" else None
    columns = [named or designs.first_numeric_column(formula, known) for formula in formulas]
    bins = await designs.agree_bins(me, site, columns, known, rules)
    models = []
    for (basis, products), response, column in zip(bases, responses, columns, strict=True):
        fitter = _Fitter(site, plan, known, response)
        found = await fitter.estimate(me, basis, products)
        pruned = prune_knots(basis.design, found.weights, fitter.covariance_root(basis, found))
        if pruned != basis.design:
            basis, products = await open_basis(me, site, pruned, response, known.n, rules)
            found = await fitter.estimate(me, basis, products)
        models.append(await fitter.model(me, basis, found, column, bins.get(column)))
    return models


def _response(formula: Formula, family: str, known: Survey, rules: Rules) -> Response:
    y, n = formula.response, known.n
    if family == "gaussian":
        spread = known.spreads[net := net_response(formula)]
        if (size := math.hypot(spread.centre, spread.scale)) and not 1e-120 < size < 1e120:
            raise Refusal(
                f"the response {y.label} is too large or too small to square. Rescale it."
            )
        shift = spread.centre if formula.intercept else 0.0
        squares = (n - 1) * spread.scale**2 + n * (spread.centre - shift) ** 2
        return Response(net, spread.centre - shift, squares, shift)
    if counts := known.factors.get((y, False)):
        classes = known.factor((y, False))
        if len(counts) > 2:
            raise Refusal(f"a binomial response has two classes, and {y.label} has {len(counts)}.")
        response = Response(y, counts[classes.levels[-1]] / n, classes=classes)
    else:
        response = Response(y, known.spreads[y].centre)
    if family == "binomial" and response.mean in (0, 1):
        raise rules.refusal("level_rows", y.label)
    if not response.mean:
        raise Refusal(f"the response {y.label} is 0 in every row, so there is nothing to fit.")
    return response


@dataclass(frozen=True)
class _Fitter:
    site: Site
    plan: RowSettings
    known: Survey
    response: Response

    async def estimate(self, me: Party, basis: Basis, products: Numbers) -> Estimate:
        common, smoothing = (self.site, basis, self.response), self.plan.smoothing
        if self.plan.family == "gaussian":
            return await estimate.least_squares(me, *common, products, self.known.n, smoothing)
        return await estimate.reweighted(me, *common, FAMILIES[self.plan.family], smoothing)

    def residual_df(self, found: Estimate) -> float | None:
        return self.known.n - found.edf if self.plan.family == "gaussian" else None

    def covariance_root(self, basis: Basis, found: Estimate) -> Numbers:
        scale = found.deviance / df if (df := self.residual_df(found)) else 1
        return math.sqrt(scale) * basis.transform @ found.solution.root

    async def model(
        self,
        me: Party,
        basis: Basis,
        found: Estimate,
        column: Name | None,
        bins: checks.Bins | None,
    ) -> Model:
        design, n, family = basis.design, self.known.n, FAMILIES[self.plan.family]
        common = self.site, basis, self.response
        if family.name == "gaussian":
            order = None if self.plan.order_by == "rows" else column
            diagnostics = await checks.check_gaussian(me, *common, found, order, bins, n)
            likelihoods = [found.deviance, self.response.squares, 0.0]
        else:
            null = await estimate.null_intercept(me, *common, family, n)
            diagnostics, likelihoods = await checks.check_counts(
                me, *common, found, family, null, bins, n
            )
        weights, root = found.weights.copy(), self.covariance_root(basis, found)
        weights[0] += self.response.shift
        influence = basis.transform @ found.solution.influence @ np.linalg.inv(basis.transform)
        centred = basis.gram - n * np.outer(basis.means, basis.means)
        return Model(
            design=design,
            family=family.name,
            weights=weights.tolist(),
            covariance_root=root.tolist(),
            basis_means=basis.means.tolist(),
            n=n,
            dropped=self.known.dropped,
            edf=found.edf,
            deviance=likelihoods[0],
            null_deviance=likelihoods[1],
            saturated_log_likelihood=likelihoods[2],
            tests=term_tests(design, weights, root, self.residual_df(found), (influence, centred)),
            diagnostics=diagnostics,
            response_levels=self.response.classes.levels if self.response.classes else (),
        )
