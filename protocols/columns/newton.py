"""Newton's method on shares. Each step opens a few bits, which say what kind of step comes next."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.columns.gram import Columns
from hushfit.protocols.columns.links.base import WEIGHT_POINT, Grade, Rows, SharedLink
from hushfit.protocols.columns.releases import PROGRESS, holds
from hushfit.protocols.columns.whitening import Gram, Whitening
from hushfit.protocols.shares import Shared, stack

MOST_STEPS = 40
NEAR = 4.0
"""Distances are χ²: squares, in standard errors."""
FAST = 100
"""A Hessian serves again while each step cuts the distance by this much."""
FLAT = 1e-4
"""Nearer than this, a step that still moves η belongs to a coefficient on its way to infinity."""
MOST_FLAT_STEPS = 3
STEP_ERROR = 0.02
"""Relative, in the root of a Hessian that gives a step and no standard errors."""

WEIGHTS_POINT, LARGEST_WEIGHT, LARGEST_LINEAR = 26, 2.0**40, 2.0**14

SEPARATION = (
    "the fit of {} does not converge: some terms predict the response perfectly, for some rows or "
    "for all (separation), so a coefficient would be infinite. Merge levels in which the response "
    "never varies, or drop the term that gives the response away."
)
NO_CONVERGENCE = (
    f"the fit of {{}} did not converge in {MOST_STEPS} steps. Check for separation, for outliers, "
    "and for an offset that lacks its log()."
)


class Point(NamedTuple):
    weights: Shared
    rows: Rows
    residuals: Shared
    """The rows' scores: weighted, in the slots."""
    score: Shared


class Optimum(NamedTuple):
    weights: Shared
    last: Point
    row_weights: Shared
    hessian: Gram
    whitening: Whitening


@dataclass(frozen=True)
class Newton:
    formula: str
    link: SharedLink
    columns: Columns
    offset: Shared
    """In the slots."""
    is_level: bool
    """It is the same in all of them."""
    y: Shared
    prior: Shared | None
    """These two are in the used rows."""
    unit: int
    """Of a step's χ², as an exponent of two."""
    tolerance: float
    """The χ² of a last step."""

    @property
    def near(self) -> float:
        """With large counts, a rough link's own error is more than NEAR."""
        return max(NEAR, math.ldexp(self.columns.slots.n, self.unit - 18))

    def on(self, me: Party) -> "Newton":
        prior = None if self.prior is None else self.prior.on(me)
        columns, offset, y = self.columns.on(me), self.offset.on(me), self.y.on(me)
        return replace(self, columns=columns, offset=offset, y=y, prior=prior)

    async def linear(self, weights: Shared, point: int) -> Shared:
        # A first step can be as long as the largest response, and one row sqrt(n) times the rest.
        largest = max(LARGEST_LINEAR, 32 * self.link.largest, 64 * math.sqrt(self.columns.slots.n))
        eta = await self.columns.combine(weights, largest)
        return await (eta + self.offset).round(point)

    async def at(self, weights: Shared, grade: Grade) -> Point:
        slots = self.columns.slots
        if weights.bound or not self.is_level:
            x = await slots.gather(await self.linear(weights, grade.argument))
        else:  # so one row stands for all
            x = await self.offset[:1].round(grade.argument)
        rows = await self.link.at(x, self.y, grade)
        residuals = await self.in_slots(rows.score)
        score = await self.columns.project(residuals, residuals.bound * slots.reach * slots.n**0.5)
        return Point(weights, rows, residuals, score)

    async def in_slots(self, values: Shared, point: int | None = None) -> Shared:
        """From the used rows, and times their prior weights."""
        values = values.rearranged(lambda x: np.broadcast_to(x, self.y.shape))
        if self.prior is not None:
            values = await values.times(self.prior, point=point)
        return await self.columns.slots.scatter(values)

    async def whitening(
        self, hessian: Gram, penalty: Shared, guess: Whitening | None = None, error: float = 0
    ) -> Whitening:
        whitening = await hessian.plus(penalty).whitening(guess, error)
        if await holds(await whitening.is_singular(), PROGRESS):
            raise Refusal(SEPARATION.format(self.formula))
        return whitening

    async def step(self, point: Point, penalty: Shared, metric: Whitening) -> tuple[Shared, Shared]:
        """The step, and its χ²."""
        gradient = point.score
        if penalty.bound:
            gradient = await gradient.plus(
                -await penalty.times(point.weights, bound=LARGEST_WEIGHT)
            )
        whitened = await metric.whiten(gradient, LARGEST_WEIGHT)
        step = await (await metric.colour(whitened, LARGEST_WEIGHT)).round(WEIGHTS_POINT)
        return step, (await whitened.gram()).scaled(self.unit)

    async def maximise(
        self, start: Shared, penalty: Shared, metric: Whitening | None, tolerance: float
    ) -> Optimum:
        """`metric` may stand in for the first Hessian."""
        weights, step, grade, flat_steps = start, start, self.link.rough, 0
        last: Shared | None = None
        is_stand_in = metric is not None
        for _ in range(MOST_STEPS):
            point = await self.at(weights, grade)
            worse = near = arrived = False
            slow = metric is None
            if metric is not None:
                onward, distance = await self.step(point, penalty, metric)
                worse, slow, near, arrived = await _judge(distance, last, self.near, tolerance)
            if worse:  # Deuflhard's test, which needs no deviance
                step = await step.scaled(-1).round(WEIGHTS_POINT)
                weights = (weights - step).within(LARGEST_WEIGHT)
                continue
            arrived &= grade == self.link.fine or tolerance >= NEAR
            if slow or arrived or (is_stand_in and last is not None):
                curvatures = await self.link.weight(point.rows)
                row_weights = await self.in_slots(curvatures, WEIGHT_POINT + 8)
                hessian, is_stand_in = await self.columns.gram(row_weights), False
                error = min(STEP_ERROR, math.sqrt(tolerance) / 100) if arrived else STEP_ERROR
                metric = await self.whitening(hessian, penalty, metric, error)
                onward, distance = await self.step(point, penalty, metric)
                flat, long, close = await _judge_afresh(onward, distance, tolerance)
                if (flat_steps := flat_steps + (flat and long)) == MOST_FLAT_STEPS:
                    raise Refusal(SEPARATION.format(self.formula))
                if arrived and close and (not long or tolerance >= NEAR):
                    best = (weights + onward).within(LARGEST_WEIGHT)
                    return Optimum(best, point, row_weights, hessian, metric)
            step, last, grade = onward, distance, self.link.fine if near else grade
            weights = (weights + step).within(LARGEST_WEIGHT)
        raise Refusal(NO_CONVERGENCE.format(self.formula))


async def _judge(
    distance: Shared, last: Shared | None, near: float, tolerance: float
) -> list[bool]:
    """Whether the last step made things worse, or was slow; and how near the end is."""
    distance = await distance.widen(2 * FAST)
    before = FAST * distance if last is None else last
    gaps = before + near - distance, before - FAST * distance, distance - near, distance - tolerance
    return await _negatives(*gaps)


async def _judge_afresh(step: Shared, distance: Shared, tolerance: float) -> list[bool]:
    """With the Hessian of this point: whether the likelihood is flat, the step long, the end close.

    The columns are near orthonormal, so a step's length is about that of the change in η.
    """
    return await _negatives(distance - FLAT, 1 - await step.gram(), distance - 4 * tolerance)


async def _negatives(*gaps: Shared) -> list[bool]:
    return [bool(flag) for flag in await (await (stack(gaps) < 0)).open(PROGRESS)]
