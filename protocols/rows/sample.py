"""One model on one site's rows: all that a site works out alone."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.exposure import BUCKETS
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.matrices import Blur
from hushfit.protocols.rows.pearson import Pearson
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import LONG_CHUNK, Site, Sums, add_up
from hushfit.protocols.statistics.batches import joined, row_count, take
from hushfit.protocols.statistics.design import Block, Design
from hushfit.protocols.statistics.encodings import Factor, Numeric, Polynomial, as_levels
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.likelihoods.base import Glm, Likelihood, Observed
from hushfit.protocols.statistics.likelihoods.cox import with_plain_events
from hushfit.protocols.statistics.table import Batch, Numbers

_CHUNK_NUMBERS = 1 << 20


@dataclass(frozen=True)
class Response:
    formula: Formula
    weights: Expression | None = None
    classes: Factor | None = None
    shift: float = 0.0
    """Taken off, so that a large offset costs no digits."""

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None or self.formula.response_form == "cbind"

    def observe(self, likelihood: Likelihood, batch: Batch) -> Observed:
        y = self.formula.response
        if self.classes:
            parts = [self.classes.codes(y, batch).astype(np.float64)]
        else:
            parts = [evaluate(part, batch) - self.shift for part in self.formula.response_parts]
        return likelihood.observe(y.label, parts, prior_weights(self.weights, batch))


def prior_weights(weights: Expression | None, batch: Batch) -> Numbers:
    if weights is None:
        return np.ones(row_count(batch))
    values = evaluate(weights, batch)
    if (values < 0).any():
        raise BadInput(f"a weight cannot be negative; {weights.label} holds {values.min():g}")
    return values


class Chunk:
    """Some rows of a model."""

    def __init__(self, design: Design, batch: Batch, seen: Observed) -> None:
        self.design, self.batch, self.seen, self.offset = design, batch, seen, design.offset(batch)

    @property
    def matrix(self) -> Numbers:
        """One row for each coefficient."""
        return self.design.matrix(self.batch).T

    def column_sums(self, matrix: Numbers) -> Numbers:
        return np.asarray(matrix.sum(axis=1))

    def eta(self, weights: Numbers) -> Numbers:
        return self.design.combine(self.batch, weights) + self.offset

    def project(self, values: Numbers) -> Numbers:
        return self.design.project(self.batch, values)


class KeptChunk(Chunk):
    """It serves many passes, and so builds its matrix once."""

    def __init__(self, design: Design, batch: Batch, seen: Observed) -> None:
        super().__init__(design, batch, seen)
        self._matrix = super().matrix

    @property
    def matrix(self) -> Numbers:
        return self._matrix

    def eta(self, weights: Numbers) -> Numbers:
        return weights @ self._matrix + self.offset

    def project(self, values: Numbers) -> Numbers:
        return self._matrix @ values


class Stratum(KeptChunk):
    """All the rows that a partial likelihood compares. A constant means nothing among them."""

    def __init__(self, design: Design, batch: Batch, seen: Observed) -> None:
        super().__init__(design, batch, seen)
        self._sums = self._matrix.sum(axis=1)
        self._matrix -= self._sums[:, None] / len(seen.y)

    def column_sums(self, matrix: Numbers) -> Numbers:
        return np.asarray(self._sums)


class Units(NamedTuple):
    """Rough sizes, which all the sites know."""

    n: int
    centre: float
    scale: float
    """Those of the response."""
    weight: float
    trials: float = 1.0
    """In a typical row, if the response is a share or a rate."""


@dataclass(frozen=True)
class Sample:
    site: Site
    design: Design
    likelihood: Likelihood
    response: Response
    units: Units

    @property
    def heft(self) -> float:
        """How many people a fixed scale takes one person for, as it does with survey weights."""
        return (
            1 if self.likelihood.estimates_scale else max(1, self.units.weight / self.units.trials)
        )

    @property
    def polynomial_blocks(self) -> list[Block]:
        alone = (block for block in self.design.blocks if len(block.parts) == 1)
        return [block for block in alone if isinstance(block.parts[0].encoding, Polynomial)]

    def total(self, function: Callable[[Chunk], Sums], long: bool = False) -> Sums:
        """Chunks may be `long` if the function builds no matrix."""
        if self._keeps_chunks:
            with np.errstate(all="ignore"):
                return add_up(map(function, self.chunks()))
        design, likelihood, response = self.design, self.likelihood, self.response
        return self.site.total(
            lambda batch: function(Chunk(design, batch, response.observe(likelihood, batch))),
            LONG_CHUNK if long else self._chunk_rows,
        )

    def chunks(self) -> Iterable[Chunk]:
        """In the table's order, for work that keeps something from one chunk to the next."""
        if not self._keeps_chunks:
            return self._as(Chunk, self.site.stream())
        if self.likelihood.compares_rows:
            return self.site.kept_for(self, lambda: list(self._as(Stratum, self._strata())))
        batches = self.site.with_people().stream(self._chunk_rows)
        return self.site.kept_for(self, lambda: list(self._as(KeptChunk, batches)))

    def with_people(self) -> "Sample":
        return self if self._keeps_chunks else replace(self, site=self.site.with_people())

    @property
    def _keeps_chunks(self) -> bool:
        """Least squares makes too few passes to repay the memory."""
        is_worthwhile = not self.likelihood.is_least_squares and self.site.has_room(
            self.design.size + 3
        )
        return is_worthwhile or self.likelihood.compares_rows

    @property
    def _chunk_rows(self) -> int:
        return min(max(_CHUNK_NUMBERS // self.design.size, BUCKETS), LONG_CHUNK)

    def _as(self, kind: type[Chunk], batches: Iterable[Batch]) -> Iterator[Chunk]:
        return (kind(self.design, b, self.response.observe(self.likelihood, b)) for b in batches)

    def _strata(self) -> Iterator[Batch]:
        whole = joined(list(self.site.with_people().rows.map(dict)))
        time = self.response.observe(self.likelihood, whole).size
        assert time is not None
        codes = [as_levels(each, whole).codes for each in self.response.formula.strata]
        order = np.lexsort(np.array([time, *codes]))
        starts = np.flatnonzero(np.diff([code[order] for code in codes]).any(axis=0)) + 1
        return (take(whole, rows) for rows in np.split(order, starts))


def sample_of(site: Site, design: Design, agreed: Agreed, settings: RowSettings) -> Sample:
    formula, likelihood = design.parsed, settings.likelihood

    def size(x: Expression) -> float:
        rough = agreed.encodings[x]
        return (math.hypot(rough.centre, rough.scale) or 1.0) if isinstance(rough, Numeric) else 1.0

    weight = size(settings.weight) if settings.weight else 1.0
    trials = sum(map(size, formula.response_parts)) if formula.response_form == "cbind" else 1.0
    y = agreed.encodings[formula.response_parts[-1]]
    if formula.response_form != "single" or isinstance(y, Factor):
        classes = y if formula.response_form == "single" and isinstance(y, Factor) else None
        response, units = (
            Response(with_plain_events(formula, agreed.encodings), settings.weight, classes),
            Units(agreed.n, 0.5, 0.5, weight * trials, trials),
        )
        return Sample(site, design, likelihood, response, units)
    assert isinstance(y, Numeric)
    label, scale = formula.response.label, y.scale or abs(y.centre) or 1.0
    if not 1e-120 < math.hypot(y.centre, scale) < 1e120:
        raise Refusal(f"the response {label} is too large or too small to square. Rescale it.")
    if y.two_valued and y.span == (0, 0) and not likelihood.is_least_squares:
        raise Refusal(f"the response {label} is 0 in every row, so there is nothing to fit.")
    shift = y.centre if likelihood.is_least_squares and formula.intercept else 0.0
    is_share = not y.two_valued and (likelihood.takes_classes or not likelihood.has_distribution)
    units = Units(agreed.n, y.centre - shift, scale, weight, weight if is_share else 1.0)
    return Sample(site, design, likelihood, Response(formula, settings.weight, None, shift), units)


def is_well_conditioned(transform: Numbers) -> bool:
    """Whether a sum of products may be made orthonormal afterwards, and still keep 11 digits."""
    squared_lengths = np.sum(np.linalg.inv(transform) ** 2, axis=0)
    return bool(squared_lengths @ np.sum(transform**2, axis=1) < 1e5)


class Point(NamedTuple):
    """A site's sums at some coefficients, in a basis that is about orthonormal over all sites."""

    coefficients: Numbers
    deviance: float
    pearson: float
    gradient: Numbers
    information: Numbers | None = None
    theta: Numbers = np.zeros(3)
    """The part of the log-likelihood outside the deviance, and its slope and curvature in log θ."""

    @property
    def loss(self) -> float:
        return self.deviance - 2 * float(self.theta[0])


class Objective:
    """A site's log-likelihood. Least squares is a quadratic, so it needs few passes or none."""

    def __init__(
        self,
        sample: Sample,
        transform: Numbers,
        known: Point | None = None,
        shields: Numbers | None = None,
        blurring: Callable[[Noise], Blur] | None = None,
        shake: float = 0.0,
    ) -> None:
        self.sample, self.transform, self._known = sample, transform, known
        self.shields = np.zeros((len(transform), 0)) if shields is None else shields
        """Noise along these rows hides their responses. They are in a gradient's units."""
        self.blurring = blurring or (lambda noise: Blur(noise.symmetric(len(transform))))
        """For its information matrices."""
        is_blurred = sample.site.rules.blur
        self._pearson = Pearson(sample.units.n, sample.heft, shake) if is_blurred else None
        self.penalties = sample.design.penalties() @ transform

    def shield(self, noise: Noise) -> Numbers:
        return self.shields @ noise.normal(self.shields.shape[1])

    def at(self, coefficients: Numbers, likelihood: Likelihood, information: bool = False) -> Point:
        if (known := self._known) is None:
            found = self._by_pass(coefficients, likelihood, information)
            if likelihood.is_least_squares and information:
                self._known = found
            return found
        assert known.information is not None
        move = coefficients - known.coefficients
        gradient = known.gradient - known.information @ move
        squares = float(known.deviance - move @ (known.gradient + gradient))
        if squares > 1e-4 * known.deviance:  # or too many digits have cancelled
            return Point(coefficients, squares, squares, gradient, known.information)
        found = self._by_pass(coefficients, likelihood, False)
        self._known = found._replace(information=known.information)
        return self._known

    @cached_property
    def _is_well_conditioned(self) -> bool:
        return is_well_conditioned(self.transform)

    def _by_pass(self, coefficients: Numbers, likelihood: Likelihood, information: bool) -> Point:
        transform = self.transform
        weights = transform @ coefficients
        may_wait, guard = information and self._is_well_conditioned, self._pearson

        def sums(chunk: Chunk) -> Sums:
            seen, theta = chunk.seen, np.zeros(3)
            basis = chunk.matrix if information else None
            eta = chunk.eta(weights) if basis is None else weights @ basis + chunk.offset
            terms = likelihood.terms(seen, eta)
            if guard and isinstance(likelihood, Glm) and not likelihood.is_least_squares:
                terms = terms._replace(pearson=guard.of(likelihood, seen, eta, terms))
            if likelihood.theta:
                theta[:] = likelihood.saturated(seen), *likelihood.theta_terms(seen, eta)
            if basis is None:
                return terms.deviance, terms.pearson, chunk.project(terms.score) @ transform, theta
            if not may_wait:
                basis = transform.T @ basis
            matrix = likelihood.information(seen, eta, terms, basis)
            return terms.deviance, terms.pearson, basis @ terms.score, theta, matrix

        deviance, pearson, gradient, theta, *matrix = self.sample.total(sums, not information)
        if matrix and may_wait:
            gradient, matrix = gradient @ transform, [transform.T @ matrix[0] @ transform]
        return Point(coefficients, deviance, pearson, gradient, next(iter(matrix), None), theta)
