"""The whole fit over sites that hold different rows (Ghosh and Reiter), step by step.

Each site builds its basis B, secure summation gives B'B and B'y, and everyone solves. Around that
stand the agreements that a shared basis needs, and each disclosure rule, before what it protects.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.rows import checks, designs, estimate
from hushfit.protocols.rows.basis import Basis, check_together, open_basis
from hushfit.protocols.rows.estimate import Estimate, Response
from hushfit.protocols.rows.script import Private, Script, ask, scripted
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.survey import Survey, net_response, survey
from hushfit.protocols.rows.thresholds import rule_exchange
from hushfit.protocols.statistics.expressions import Name
from hushfit.protocols.statistics.families import FAMILIES, FamilyName
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.model import Model, term_tests
from hushfit.protocols.statistics.parser import parse
from hushfit.protocols.statistics.pruning import prune_knots
from hushfit.protocols.statistics.solve import Smoothing
from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Plan:
    models: tuple[str, ...]
    family: FamilyName = "gaussian"
    order_by: str | None = None
    smoothing: Smoothing = "reml"


@scripted
def row_fit(sites: Private[Site], plan: Plan) -> Script[list[Model]]:
    """Everyone learns the models, and the pooled values that the outcome lists as opened."""
    rules = strictest((yield from ask("rules", rule_exchange, sites.map(lambda site: site.rules))))
    if sites.sites < rules.sites:
        raise rules.refusal("sites")
    formulas = [parse(text) for text in plan.models]
    known = yield from survey(sites, formulas, plan.family, plan.order_by, rules)
    responses = [_response(formula, plan.family, known, rules) for formula in formulas]
    agreed = yield from designs.agree_designs(sites, formulas, known, rules)
    for design in agreed:
        rules.check_coefficient_share(design.size, known.n, design.formula)

    yield from check_together(sites, agreed, [y.expression for y in responses], known, rules)
    bases = []
    for design, response in zip(agreed, responses, strict=True):
        bases.append((yield from open_basis(sites, design, response, known.n, rules)))

    # Every rule has passed. Only now are the products of a basis with its response opened.
    named = Name(plan.order_by) if plan.order_by and plan.order_by != "rows" else None
    columns = [named or designs.first_numeric_column(formula, known) for formula in formulas]
    bins = yield from designs.agree_bins(sites, columns, known, rules)
    models = []
    for (basis, products), response, column in zip(bases, responses, columns, strict=True):
        fitter = _Fitter(sites, plan, known, response)
        found = yield from fitter.estimate(basis, products)
        pruned = prune_knots(basis.design, found.weights, fitter.covariance_root(basis, found))
        if pruned != basis.design:
            basis, products = yield from open_basis(sites, pruned, response, known.n, rules)
            found = yield from fitter.estimate(basis, products)
        models.append((yield from fitter.model(basis, found, column, bins.get(column))))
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
    sites: Private[Site]
    plan: Plan
    known: Survey
    response: Response

    def estimate(self, basis: Basis, products: Private[Numbers]) -> Script[Estimate]:
        common, smoothing = (self.sites, basis, self.response), self.plan.smoothing
        if self.plan.family == "gaussian":
            return estimate.least_squares(*common, products, self.known.n, smoothing)
        return estimate.reweighted(*common, FAMILIES[self.plan.family], smoothing)

    def residual_df(self, found: Estimate) -> float | None:
        return self.known.n - found.edf if self.plan.family == "gaussian" else None

    def covariance_root(self, basis: Basis, found: Estimate) -> Numbers:
        scale = found.deviance / df if (df := self.residual_df(found)) else 1
        return math.sqrt(scale) * basis.transform @ found.solution.root

    def model(
        self, basis: Basis, found: Estimate, column: Name | None, bins: checks.Bins | None
    ) -> Script[Model]:
        design, n, family = basis.design, self.known.n, FAMILIES[self.plan.family]
        common = self.sites, basis, self.response
        if family.name == "gaussian":
            order = None if self.plan.order_by == "rows" else column
            diagnostics = yield from checks.check_gaussian(*common, found, order, bins, n)
            likelihoods = [found.deviance, self.response.squares, 0.0]
        else:
            null = yield from estimate.null_intercept(*common, family, n)
            diagnostics, likelihoods = yield from checks.check_counts(
                *common, found, family, null, bins, n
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
