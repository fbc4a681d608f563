"""Finding the coefficients by Newton's method, on blurred matrices and noisy gradients.

Each gradient carries two kinds of noise. One is the same in every step, so the steps converge to
the exact answer of a slightly perturbed problem. The other is fresh, and in proportion to the last
step, so that the change between two gradients shows the matrix no more sharply than its blur does.
"""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.matrices import Blurred, open_blurred
from hushfit.protocols.rows.pooling import pooled_unless_withheld
from hushfit.protocols.rows.sample import Objective, Point
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.solve import LeastSquares, Smoothing, Solution
from hushfit.protocols.statistics.table import Numbers

MAX_STEPS = 100

_EXACT = 2e-15  # residuals below this share of the response are rounding error
_LARGEST_THETA = 1e7


class Start(NamedTuple):
    """The model with no terms, roughly. Weights that hold the response would cross-tabulate it."""

    coefficients: Numbers
    variance: float
    """Of a typical row's response, at scale 1."""
    shape: Numbers
    """The diagonal that the information has there."""
    scale: float
    information: Blurred | None = None
    """If the coefficients come from an earlier fit, its matrix."""


class Separation(Exception):
    """The coefficients march off along this move."""

    def __init__(self, move: Numbers) -> None:
        self.move = move


@dataclass(frozen=True)
class Estimate:
    coefficients: Numbers
    """In the orthonormal basis."""
    likelihood: Likelihood
    information: Blurred
    solution: Solution
    scale: float
    """Rough. It is 0 if the fit is exact."""
    amounts: Amounts


async def maximise(
    me: Party,
    objective: Objective,
    start: Start,
    amounts: Amounts,
    noise: Noise,
    smoothing: Smoothing = "reml",
    finds_theta: bool = True,
) -> Estimate:
    likelihood, formula = objective.sample.likelihood, objective.sample.design.formula
    own = await me.compute(objective.at, start.coefficients, likelihood, True)
    # The scale comes first, since the noise must be in proportion to it.
    pearson = np.array([own.pearson]) * (1 + 0.05 * noise.normal(1))
    like = start.information or Blurred(start.shape, np.eye(len(start.shape)))

    async def blurring(me: Party, matrix: Numbers | None, like: Blurred) -> Blurred | None:
        blur = await me.compute(objective.blurring, noise)
        return await open_blurred(me, matrix, like, amounts, blur)

    sums, information = await _open(me, pearson, start.scale, own.information, like, blurring)
    if sums is None or information is None:
        raise Refusal(
            f"the {likelihood.link.name} link gives impossible means at the start of the fit of "
            f"{formula}. Use another link, or add an intercept."
        )
    walk = _Walk(
        objective, start, information, abs(float(sums[0])), amounts, smoothing, finds_theta
    )
    masks = _Masks(noise, objective.shield(noise))

    for _ in range(MAX_STEPS):
        if walk.has_arrived:
            return walk.estimate()
        if walk.amounts.estimate > 1:
            raise objective.sample.site.rules.refusal("exposure", formula)
        trial = own
        if walk.steps:
            trial = await me.compute(objective.at, *walk.trial, walk.wants_matrix)
        # After a wild step one row would dominate the sums, so then a site withholds them.
        is_tame = likelihood.is_least_squares or trial.loss < 1.5 * own.loss + 100 * walk.scale
        noisy = masks.cover(trial, walk) if is_tame else np.full(len(walk.units), np.nan)
        matrix = trial.information if is_tame else None
        renewed = walk.information if walk.wants_matrix else None
        sums, information = await _open(me, noisy, walk.units, matrix, renewed, blurring)
        if sums is not None and walk.is_better(float(sums[0])):
            own = trial
            await me.compute(walk.advance, sums, information)
        else:
            walk.shorten()
    raise Refusal(
        f"the fit of {formula} did not converge in {MAX_STEPS} steps. Simplify the model, or look "
        "for outliers and for terms that nearly separate the response."
    )


async def _open(
    me: Party,
    sums: Numbers,
    units: Numbers | float,
    matrix: Numbers | None,
    like: Blurred | None,
    blurring: Callable[[Party, Numbers | None, Blurred], Awaitable[Blurred | None]],
) -> tuple[Numbers | None, Blurred | None]:
    """The sums, and the matrix if one `like` it is given, in the same rounds."""
    if like is None:
        return await pooled_unless_withheld(me, releases.STEP, sums, units), None
    found: list[Any] = await me.together(
        lambda me: pooled_unless_withheld(me, releases.STEP, sums, units),
        lambda me: blurring(me, matrix if np.isfinite(sums).all() else None, like),
    )
    return found[0], found[1]


class _Walk:
    """The public state of the search. Every site holds the same."""

    def __init__(
        self,
        objective: Objective,
        start: Start,
        information: Blurred,
        pearson: float,
        amounts: Amounts,
        smoothing: Smoothing,
        finds_theta: bool,
    ) -> None:
        sample, size = objective.sample, len(start.coefficients)
        self._start, self._amounts, self._smoothing = start, amounts, smoothing
        self._n, self._penalties, self._finds_theta = (
            sample.units.n,
            objective.penalties,
            finds_theta,
        )
        self.likelihood, self.information = sample.likelihood, information
        self.scale = pearson / self._n if self.likelihood.estimates_scale else 1.0
        squares = (
            max(pearson, self._n * start.scale)
            + self._n * sample.response.shift**2 / start.variance
        )
        self._rounding = _EXACT**2 * squares * self.likelihood.is_least_squares

        self._at, self._move, self.theta_move = start.coefficients, np.zeros(size), 0.0
        self._solution: Solution | None = None
        self._loss, self._flatness, self._marches, self.steps = math.inf, math.inf, 0, 0
        self._longest = 0.0
        self.is_settled = False
        """Within a standard error of the end."""
        self._keeps_penalties = not self._penalties
        self.has_arrived = False

    @property
    def amounts(self) -> Amounts:
        return self._amounts.for_spread(math.sqrt(self.scale * self._start.variance))

    @property
    def trial(self) -> tuple[Numbers, Likelihood]:
        theta = self.likelihood.theta and self.likelihood.theta * math.exp(self.theta_move)
        return self._at + self._move, replace(self.likelihood, theta=theta)

    @property
    def moved(self) -> float:
        """The length of the pending move. At scale 1 it is in standard errors."""
        return float(np.linalg.norm(self._move @ self.information.root))

    @property
    def wants_matrix(self) -> bool:
        """Whether the move is long enough in some direction to change the rows' weights."""
        if not self.steps or self.likelihood.is_least_squares:
            return False
        in_errors = self._move @ self.information.root / math.sqrt(self.scale)
        return bool(max(abs(in_errors).max(), abs(self._move).max()) > 0.3)

    @property
    def units(self) -> Numbers:
        gradient = math.sqrt(self.scale * self.information.sizes.max())
        return np.array([self.scale, self.scale, 1, 1, *[gradient] * len(self._at)])

    def estimate(self) -> Estimate:
        assert self._solution is not None
        coefficients, likelihood = self.trial
        amounts = self.amounts if self.scale else self._amounts
        return Estimate(
            coefficients, likelihood, self.information, self._solution, self.scale, amounts
        )

    def is_better(self, loss: float) -> bool:
        if self._solution is None or self.likelihood.is_least_squares:
            return True
        # The first loss has noise that goes with each site's own gradient, and may be too low.
        if self.moved**2 < 0.1 * self.scale and math.isfinite(loss):
            return True
        logs, amounts = self._solution.log_penalties, self.amounts
        now, before = (self._penalties.cost(logs, at) for at in (self.trial[0], self._at))
        doubt = 60 * amounts.person + 20 * amounts.estimate**2 * len(self._at) + 1e-3
        doubt += 30 * (not amounts.is_light)  # some site may have shields
        return loss + now < self._loss + before + doubt * self.scale + 0.15 * self._longest**2

    def shorten(self) -> None:
        self._move, self.theta_move = self._move / 2, self.theta_move / 2

    def advance(self, sums: Numbers, information: Blurred | None) -> None:
        """Take the pending move, and find the next."""
        last, (self._at, self.likelihood) = self.moved, self.trial
        self._loss, pearson, theta_slope, theta_bend = sums[:4].tolist()
        self.information, self.steps = information or self.information, self.steps + 1
        gradient, size, last_scale = sums[4:], len(self._at), self.scale
        # Penalties need be no sharper than this gradient, whose noise goes with the last move.
        away = last / math.sqrt(self.scale) if self._solution and self.scale else math.inf
        slope = 1e-6 if self._amounts.is_exact else min(max(away / 300, 1e-6), 0.03)
        solution = self._solve(gradient, abs(pearson), information is not None, slope)
        self._solution = solution
        # From the gradient, since a difference of two sets of coefficients would lose digits.
        penalty = self._penalties.root(solution.log_penalties)
        self._move = solution.root @ ((gradient - penalty @ self._at @ penalty) @ solution.root)
        self._longest = max(last, self.moved)  # the noise in two losses goes with these
        if self.likelihood.estimates_scale:
            doubt = 10 * self.amounts.person * self.scale  # or a low draw would lower the noise
            self.scale = max(abs(pearson), min(doubt, self.scale * self._n)) / (self._n - size)
        if abs(pearson) <= self._rounding and self.likelihood.is_least_squares:
            self.scale, self.has_arrived = 0.0, True
            return

        distance = self.moved**2 / self.scale + self._aim_theta(theta_slope, theta_bend)
        self._watch_for_separation(solution)
        noise = self.amounts.estimate
        is_near = (
            distance < min(3 * noise + 1e-6, 0.02 + noise * math.sqrt(size) / 4) ** 2
            or self.moved**2 < self._rounding
        )
        self.has_arrived = self.is_settled and is_near and not self._marches
        self.is_settled |= distance < 1 + noise**2 * size and self.scale > last_scale / 1.5
        is_still = distance < 1e-3 * min(1, noise / 1e-6) + noise**2 / 16
        self._keeps_penalties |= is_still and slope < max(1e-3, noise / 100)
        if self.steps > MAX_STEPS // 2:  # Fisher's scoring may be swinging from side to side
            self.shorten()

    def _solve(
        self, gradient: Numbers, pearson: float, is_new_matrix: bool, slope: float
    ) -> Solution:
        """The penalties are chosen afresh for each working model, as in mgcv's `bam`."""
        last, matrix, unexplained = self._solution, self.information.pooled, None
        are_fixed = self._keeps_penalties or self.steps > MAX_STEPS // 4
        if last and are_fixed and not is_new_matrix:
            return last
        if self.likelihood.estimates_scale:
            explained = float(np.sum((gradient @ self.information.whitener) ** 2))
            unexplained = max(pearson - explained, 0.02 * pearson, 1e-300)
        moment = matrix @ self._at + gradient
        problem = LeastSquares(matrix, moment, self._penalties, self._n, unexplained)
        if last and are_fixed:
            return problem.at(last.log_penalties)
        # The first gradients are the noisiest, so the search begins anew at the third.
        start = last.log_penalties if last and self.steps != 3 else None
        if self.amounts.is_light or self.likelihood.is_least_squares or not self._penalties:
            return problem.solve(self._smoothing, start, slope)
        # A shield's noise does not shrink with its row's weight. Where the weights are small it
        # would pass for a signal, and the curve would chase it until the row weighed nothing.
        sizes, axes = self.information.sizes, self.information.axes
        trust = (axes * np.minimum(sizes / self._start.shape.max(), 1)) @ axes.T
        wary = replace(problem, gram=trust @ matrix, moment=trust @ moment)
        return problem.at(wary.solve(self._smoothing, start, slope).log_penalties)

    def _aim_theta(self, slope: float, bend: float) -> float:
        """Returns the squared length of the move in log θ, in standard errors."""
        if not (theta := self.likelihood.theta) or not self._finds_theta:
            return 0.0
        reach = slope / bend if bend > 0 else math.copysign(1, slope)
        self.theta_move = min(max(reach, -1.0), 1.0, math.log(_LARGEST_THETA / theta))
        return abs(slope * self.theta_move)

    def _watch_for_separation(self, solution: Solution) -> None:
        """Under separation some rows march on, and weigh less at every step."""
        if not self.likelihood.counts:
            return
        length = float(self._move @ self._move)
        flatness = length / max(self.moved**2 / self.scale, 1e-300)
        is_marching = self.is_settled and length > 1 and flatness > 1.5 * self._flatness
        self._flatness, self._marches = flatness, (self._marches + 1) * is_marching
        weakest = self._n / np.sum(solution.root**2, axis=0).max()
        if self._marches >= 4 or weakest < 1e-3 * min(1.0, self._n * self._start.shape.max()):
            raise Separation(self._move)


class _Masks:
    """A site's noise in its steps."""

    def __init__(self, noise: Noise, shield: Numbers) -> None:
        self._noise, self._shield, size = noise, shield, len(shield)
        self._lasting, self._lasting_theta = noise.part(np.ones(size)), float(noise.normal(1)[0])
        self._perturbation = np.zeros(size)

    def cover(self, own: Point, walk: _Walk) -> Numbers:
        """The loss, Pearson's χ², the slope and the curvature in log θ, and the gradient."""
        noise, amounts, information = self._noise, walk.amounts, walk.information
        # Were it to follow the matrix to the end, the small last steps would give it away.
        if not walk.is_settled:
            lasting = information.root @ self._lasting * amounts.estimate + self._shield
            self._perturbation = lasting * math.sqrt(walk.scale)
        moved = walk.moved if walk.steps else np.linalg.norm(own.gradient @ information.whitener)
        fresh = amounts.blur(len(own.gradient)) / 2
        passing = information.root @ noise.part(np.full(len(own.gradient), fresh * moved))

        sizes = fresh * np.minimum(moved**2, [own.deviance, own.pearson])
        losses = np.array([own.loss, own.pearson]) + noise.part(
            sizes + 3 * amounts.person * walk.scale
        )
        slope, bend = own.theta[1:]
        slope += self._lasting_theta * amounts.estimate * math.sqrt(abs(bend))
        theta = np.array([slope, bend]) + bend * fresh * noise.normal(2) * [walk.theta_move, 1]
        return np.concatenate([losses, theta, own.gradient + self._perturbation + passing])
