"""Finding the coefficients from pooled sums: least squares, and iteratively reweighted."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.pooling import pooled_numbers, pooled_symmetric
from hushfit.protocols.rows.site import Site, Sums
from hushfit.protocols.statistics.design import Design
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.families import Family
from hushfit.protocols.statistics.solve import LeastSquares, Smoothing, Solution
from hushfit.protocols.statistics.table import Batch, Numbers

MAX_ITERATIONS = 60

_EXACT = 2e-15  # residuals below this share of the response are rounding error
_RIDGE = 1e-13  # keeps B'WB invertible when weights vanish; Newton's fixed point is unmoved


@dataclass(frozen=True)
class Response:
    """What a model explains, less `shift`, with the pooled mean and sum of squares of that."""

    expression: Expression
    mean: float
    squares: float = 0.0
    shift: float = 0.0
    classes: Factor | None = None

    def __call__(self, batch: Batch) -> Numbers:
        if self.classes:
            return self.classes.codes(self.expression, batch).astype(np.float64)
        return evaluate(self.expression, batch) - self.shift


@dataclass(frozen=True)
class Estimate:
    """The solution is in the orthonormal basis, and the weights are in the design's."""

    solution: Solution
    weights: Numbers
    deviance: float
    leftover: Numbers
    """The part of the residuals that lies in the basis. Only a penalty leaves any."""

    @property
    def edf(self) -> float:
        penalised = len(self.solution.log_penalties)
        return float(np.trace(self.solution.influence)) if penalised else float(len(self.weights))


async def least_squares(
    me: Party,
    site: Site,
    basis: Basis,
    response: Response,
    products: Numbers,
    n: int,
    smoothing: Smoothing,
) -> Estimate:
    """y'y - |Q'y|² cancels in a near-perfect fit. Then the residuals are fitted again."""
    size = basis.design.size
    rounding = _EXACT**2 * (response.squares + n * response.shift**2)
    unit = squares = response.squares
    weights, moment = np.zeros(size), np.zeros(size)

    def residual_sums(batch: Batch) -> Sums:
        residuals = response(batch) - basis.design.combine(batch, weights)
        in_basis = basis.design.project(batch, residuals) @ basis.transform
        return in_basis, np.array([residuals @ residuals])

    for _ in range(6):
        step = await pooled_numbers(me, releases.STEP, products, math.sqrt(unit))
        weights, moment = weights + basis.transform @ step, moment + step
        unexplained, unit = squares - float(np.sum(step**2)), max(unit, squares)
        if unexplained > max(1e-4 * unit, rounding):
            break
        if (unit := max(unexplained, 1e-14 * unit)) <= rounding:
            unexplained = 0.0
            break
        own = await me.compute(site.total, residual_sums)
        products = own[0]
        (squares,) = await pooled_numbers(me, releases.STEP, own[1], unit)
    else:
        unexplained = 0.0

    penalties = basis.design.penalties() @ basis.transform if unexplained else None
    solution = LeastSquares(np.eye(size), moment, penalties, n, unexplained).solve(smoothing)
    leftover = moment - solution.coefficients
    deviance = float(unexplained + leftover @ leftover)
    return Estimate(solution, weights - basis.transform @ leftover, deviance, leftover)


async def reweighted(
    me: Party, site: Site, basis: Basis, response: Response, family: Family, smoothing: Smoothing
) -> Estimate:
    """Newton's method from R's starting values, halving any step that makes matters worse.

    The penalties are chosen afresh for each working model, as in mgcv's `bam`.
    """
    design, size = basis.design, basis.design.size
    penalties = design.penalties() @ basis.transform
    unit = 1.0 if family.name == "binomial" else response.mean
    coefficients, solution = np.zeros(size), None
    before, last_deviance = coefficients, math.inf

    def working_sums(batch: Batch) -> Sums:
        rows, y, offset = basis.orthonormal(batch), response(batch), design.offset(batch)
        eta = coefficients @ rows + offset if solution else family.link(family.start(y))
        weight, residuals = family.variance(eta), y - family.mean(eta)
        if solution is None:
            residuals += weight * (eta - offset)
        scaled = rows * np.sqrt(weight)
        return scaled @ scaled.T, rows @ residuals, np.array([family.deviance(y, eta).sum()])

    def penalty(at: Numbers, fit: Solution) -> float:
        return penalties.cost(fit.log_penalties, at)

    for iteration in range(MAX_ITERATIONS):
        own = await me.compute(site.total, working_sums)
        deviance = math.inf
        if solution:
            (deviance,) = await pooled_numbers(me, releases.STEP, own[2], 1)
            now = deviance + penalty(coefficients, solution)
            if now > (last_deviance + penalty(before, solution)) * (1 + 1e-6) + 1e-6:
                coefficients = (coefficients + before) / 2
                continue
        gram = await pooled_symmetric(me, releases.MATRIX, own[0], size, unit)
        score = await pooled_numbers(me, releases.STEP, own[1], math.sqrt(unit))
        gram += _RIDGE * max(unit, gram.diagonal().max()) * np.eye(size)
        problem = LeastSquares(gram, gram @ coefficients + score, penalties)
        if solution and iteration > MAX_ITERATIONS // 2:  # penalties that keep changing are frozen
            solution = problem.at(solution.log_penalties)
        else:
            solution = problem.solve(
                smoothing, solution.log_penalties if iteration > 3 and solution else None
            )
        step = solution.coefficients - coefficients
        settled = abs(deviance - last_deviance) < (1e-8 if penalties else 1e-10) * (deviance + 0.1)
        # Under separation the deviance settles, but some rows march on until they weigh nothing.
        weightless = np.linalg.norm(solution.root, 2) ** 2 > min(1e10, 0.1 / (_RIDGE * unit))
        # Below 2·log 2, every row is on the right side. More steps would only expose the closest.
        split = family.name == "binomial" and deviance < 2 * math.log(2)
        if weightless or split:
            raise _separation(basis, step)
        if settled and step @ step < 0.01:
            weights = basis.transform @ solution.coefficients
            return Estimate(solution, weights, float(deviance), np.zeros(size))
        before, last_deviance, coefficients = coefficients, deviance, solution.coefficients
    raise Refusal(
        f"the fit of {design.formula} did not converge in {MAX_ITERATIONS} steps. Simplify the "
        "model, or look for outliers and for terms that nearly separate the response."
    )


def _separation(basis: Basis, step: Numbers) -> Refusal:
    change = basis.transform @ step
    terms = [block for block in basis.design.blocks if block.parts] or basis.design.blocks
    worst = max(terms, key=lambda b: change[b.span] @ basis.gram[b.span, b.span] @ change[b.span])
    return Refusal(
        f"separation: the term {worst.label} predicts some responses perfectly, so the fit does "
        "not converge to finite coefficients. Merge its levels, use fewer knots, or drop it."
    )


async def null_intercept(
    me: Party, site: Site, basis: Basis, response: Response, family: Family, n: int
) -> float:
    """The linear predictor, less any offset, of the model with no terms."""
    formula = basis.design.parsed
    if not formula.intercept:
        return 0.0
    if not formula.offsets:
        return float(family.link(np.array(response.mean)))
    bare = Design(formula.text, {})
    constant = replace(basis, design=bare, transform=np.array([[n**-0.5]]))
    return float((await reweighted(me, site, constant, response, family, "reml")).weights[0])
