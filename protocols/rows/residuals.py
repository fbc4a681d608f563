"""The checks of a fit's residuals, summed over the sites."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.bins import Look, keys_of, noise_sizes
from hushfit.protocols.rows.matrices import Blurred
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.sample import Objective
from hushfit.protocols.rows.site import Sums, add_up
from hushfit.protocols.statistics import residual_graph
from hushfit.protocols.statistics.diagnostics import Diagnostics, furthest_residual
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.likelihoods.base import Likelihood
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.ties import order_with_ties_mixed

_STRETCH = 1 << 16
_IN_MOMENTS = np.array([0.5, 2, 4, 8, 1, 2, 3])
"""One person moves a sum of powers by about the power's slope at two standard deviations."""
_IN_NEIGHBOURS, _IN_LAGS = np.array([0, 0, 0, 0, 0.3, 2, 2]), 0.5
"""Sums over neighbours lack a site's first or last row, and two orders may differ by one row. So
they always need a person's noise."""


@dataclass(frozen=True)
class Fitted:
    """What the checks need to know of a fit."""

    objective: Objective
    likelihood: Likelihood
    n: int
    weights: Numbers
    information: Blurred
    scale: float
    """By which the residuals are standardised."""
    unit: float
    """A typical person's raw residual."""
    mean_weight: float
    dispersion: float
    """Beyond what `scale` allows for."""
    is_scored: bool
    """The family tells each residual's distribution."""


@dataclass
class _Own:
    """One site's sums over its standardised residuals z."""

    bins: list[Numbers]
    z: Numbers = field(default_factory=lambda: np.zeros(0))
    """In the order of the checks."""
    moments: Numbers = field(default_factory=lambda: np.zeros(7))
    """Σz, Σz², Σz³ and Σz⁴; with the residual l of the row before, Σzl and Σl²; and Σ(z - l)²."""
    by_square: Numbers | None = None
    by_lag: Numbers | None = None
    """The products of the basis with z² - 1, and with l."""


async def check_residuals(
    me: Party,
    fitted: Fitted,
    looks: Sequence[Look],
    order: Expression | None,
    amounts: Amounts,
    noise: Noise,
) -> Diagnostics:
    n, likelihood, sites = fitted.n, fitted.likelihood, len(me.names)
    own = await me.compute(_scan, fitted, looks, order, amounts, noise)
    sizes = noise_sizes(len(looks), amounts.bins, likelihood.counts)
    parts = [
        look.noisy(sums, size, noise, sites)
        for look, sums, size in zip(looks, own.bins, sizes, strict=True)
    ]
    persons = 0 if amounts.is_exact else amounts.bins
    in_moments = np.maximum(amounts.person * _IN_MOMENTS, persons * _IN_NEIGHBOURS)
    in_products = np.maximum(6 * amounts.estimate, [0, persons * _IN_LAGS])
    parts.append(own.moments + noise.part(in_moments))
    if own.by_square is not None and own.by_lag is not None:
        own_products = np.array([own.by_square, own.by_lag]) @ fitted.objective.transform
        shields = np.array([4 * fitted.objective.shield(noise), fitted.objective.shield(noise)])
        whitened = (own_products + shields) @ fitted.information.whitener
        parts.append(whitened + noise.part(np.full(whitened.shape, in_products[:, None])))
    flat = await pooled_numbers(me, releases.CHECKS, np.concatenate([p.ravel() for p in parts]), n)
    pieces = np.split(flat, np.cumsum([part.size for part in parts])[:-1])
    pooled = [piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True)]

    binned = [
        look.binned(sums, fitted.unit, fitted.dispersion)
        for look, sums in zip(looks, pooled, strict=False)
    ]
    kept = [each for each in binned if each]
    found = Diagnostics(
        n,
        order.label if order else "rows",
        binned_residuals=kept[0] if kept else None,
        other_bins=tuple(kept[1:]),
    )
    if not len(own.z):
        return found

    moments, products = pooled[len(looks)], pooled[len(looks) + 1 :]
    squares = n if likelihood.is_least_squares else moments[1]
    edges = await me.compute(_edges, own.z, math.sqrt((n - 1) / max(squares, 1)), noise)
    edges += noise.part(np.full(2, 0 if amounts.is_exact else max(0.3, amounts.person)))
    if products:  # as in `covariance`, a site takes its own noise out of the one form that needs it
        by_square = products[0][0] @ fitted.information.whitener
        error = np.broadcast_to(fitted.information.error, (len(by_square),) * 2) @ by_square
        change = by_square @ error + np.sum((fitted.information.whitener @ error) ** 2)
        edges = np.r_[
            edges, change + noise.part(amounts.blur(1) / 20 * np.sum(products[0][0] ** 2))
        ]
    counted, shuffled, *change_in_all = (
        await pooled_numbers(me, releases.CHECKS, edges, n)
    ).tolist()
    found = found.with_edges(max(round(counted), 0), max(round(shuffled), 0))
    if not products:
        return found
    in_lags = float(in_products[1]) ** 2 * sites / (sites - 1)
    return _with_tests(found, moments / n, products[0], change_in_all[0], in_lags)


def _with_tests(
    found: Diagnostics, moments: Numbers, products: Numbers, change: float, in_lags: float
) -> Diagnostics:
    """Jarque-Bera, Breusch-Pagan, Breusch-Godfrey and Durbin-Watson, for least squares.

    `in_lags` is the variance of the noise in each product with the lag.
    """
    n, (m1, m2, m3, m4, serial, lag_square, differences) = found.n, moments.tolist()
    spread = max(m2 - m1**2, 1e-300)
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / spread / math.sqrt(spread)
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / spread / spread
    jarque_bera = n * (skewness * skewness / 6 + (kurtosis - 3) * (kurtosis - 3) / 24)
    by_square, by_lag = np.sum(products**2, axis=1).tolist()
    size, swing = products.shape[1], m4 - m2**2
    # It is a small correction, which counts for less once it is mostly noise.
    room = lag_square - max(by_lag - size * in_lags, 0) / (1 + in_lags**2) / n
    # The constant explains n(m2 - 1)² of z² - 1, which is not part of the test.
    explained = max(by_square + change - n * (m2 - 1) ** 2, 0)
    pagan = explained / swing if swing > 1e-6 and size > 1 else None
    godfrey = n * serial**2 / (room * m2) if room > 1e-6 else None
    found = msgspec.structs.replace(
        found,
        durbin_watson=differences / m2,
        skewness=skewness,
        kurtosis=kurtosis,
        autocorrelation=serial / m2,
    )
    return found.with_tests(jarque_bera, pagan, godfrey, size)


def _scan(
    fitted: Fitted,
    looks: Sequence[Look],
    order: Expression | None,
    amounts: Amounts,
    noise: Noise,
    shake: tuple[float, float] | None = None,
) -> _Own:
    """Sorting makes this the one step that holds three numbers for every row."""
    sample, likelihood = fitted.objective.sample, fitted.likelihood
    furthest = math.inf if amounts.is_exact else furthest_residual(fitted.n)
    sums: Sums = ()
    residuals, keys = array("d"), array("d")  # these grow in place
    for chunk in sample.chunks():
        seen, eta = chunk.seen, chunk.eta(fitted.weights)
        raw, variances = likelihood.raw_residuals(seen, eta)
        shares = seen.weights / (fitted.mean_weight * fitted.unit)
        raw, variances = raw * shares, variances * fitted.scale / seen.weights * shares**2
        part = [look.sums(chunk, eta, raw, variances) for look in looks]
        if fitted.is_scored:
            coins = noise.uniform(len(eta) * likelihood.counts or 1)
            z = likelihood.normal_residuals(seen, eta, fitted.scale, coins)
            z = z * shake[0] + shake[1] if shake else z
            residuals.frombytes(z.tobytes())
            if order:
                keys.frombytes(keys_of(order, chunk.batch).tobytes())
            if likelihood.is_least_squares:
                part.append(
                    chunk.project(np.sqrt(seen.weights) * (np.minimum(z * z, furthest**2) - 1))
                )
        sums = add_up([sums, part])
    own = _Own(list(sums[: len(looks)]))
    if not fitted.is_scored:
        return own
    sort = _stable_order if likelihood.is_least_squares else order_with_ties_mixed
    ranking = sort(np.frombuffer(keys)) if order else np.arange(len(residuals))
    del keys
    own.z = z = np.frombuffer(residuals)[ranking]
    if not likelihood.is_least_squares:
        own.moments[1] = z @ z
        return own
    if not shake and max(z.max(), -z.min()) > furthest:
        shake = _shake(z, furthest, amounts.bins, noise)
        del z, own, residuals, ranking
        return _scan(fitted, looks, order, amounts, noise, shake)

    lag = np.frombuffer(residuals)  # in the table's order, over the residuals
    lag[ranking[0]], lag[ranking[1:]] = 0, z[:-1]
    del ranking
    np.clip(lag, -furthest, furthest, out=lag)
    own.by_square, own.by_lag, done = sums[-1], np.zeros(len(fitted.weights)), 0
    for chunk in sample.chunks():
        rows = len(chunk.seen.y)
        own.by_lag += chunk.project(np.sqrt(chunk.seen.weights) * lag[done : done + rows])
        done += rows
    for start in range(0, len(z), _STRETCH):
        ahead = z[start : start + _STRETCH + 1].clip(-furthest, furthest)
        here, steps = ahead[:_STRETCH], np.diff(ahead)
        square = here * here
        own.moments += (
            here.sum(),
            square.sum(),
            square @ here,
            square @ square,
            ahead[1:] @ ahead[:-1],
            ahead[:-1] @ ahead[:-1],
            steps @ steps,
        )
    return own


def _shake(z: Numbers, furthest: float, persons: float, noise: Noise) -> tuple[float, float]:
    """A secret factor and shift for a site's residuals, if one of them is to be capped.

    The sum of all residuals is known, and that of their squares. So capped sums would give what
    was cut off. This moves each as much as a person's noise in the farthest residual would.
    """
    farthest, spread = abs(z).max(), z.clip(-furthest, furthest).std()
    size = persons * min(2 * (farthest - furthest), 1) / len(z)
    stretch, shift = noise.normal(2) * (min(size * farthest / spread, 0.5), size * spread)
    return math.exp(stretch), shift


def _edges(z: Numbers, factor: float, noise: Noise) -> Numbers:
    """In the order of the checks, and in a secret random order."""
    z *= factor
    in_order = _count_edges(z)
    np.random.default_rng(noise.seed()).shuffle(z)
    return np.array([in_order, _count_edges(z)], float)


def _count_edges(z: Numbers) -> int:
    """A stretch at a time, to spare memory. Each counts the edges that start in it."""
    reach = math.ceil(2 * max(z.max(), -z.min()))
    count, stretch = residual_graph.count_standardised_edges, max(_STRETCH, reach)
    return sum(
        count(z[end - stretch : end + reach]) - count(z[end : end + reach])
        for end in range(stretch, len(z) + stretch, stretch)
    )


def _stable_order(keys: Numbers) -> NDArray[np.int64]:
    """Several times faster than numpy's stable sort: sort freely, and then by rank and row."""
    order, rank, row_bits = np.argsort(keys).astype(np.int64, copy=False), 0, len(keys).bit_length()
    last = keys[order[:1]]
    for start in range(0, len(keys), _STRETCH):
        rows = order[start : start + _STRETCH]
        values = np.concatenate([last, keys[rows]])
        ranks = rank + np.cumsum(values[1:] != values[:-1])
        rows |= ranks << row_bits
        rank, last = ranks[-1], values[-1:]
    if rank < len(keys) - 1:  # some keys are tied
        order.sort()
    order &= (1 << row_bits) - 1
    return order
