"""Checks of the residuals, summed over the sites.

Each number opened here is a reported statistic. The products of the basis with the squared and the
lagged residuals, which lie behind Breusch-Pagan and Breusch-Godfrey, stay shared.
"""

import math
from array import array
from dataclasses import dataclass

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.protocols.blocks.ring import WORD64, Words
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.estimate import Estimate, Response
from hushfit.protocols.rows.judges import Question
from hushfit.protocols.rows.pooling import ask_judges, pooled_integers, pooled_numbers
from hushfit.protocols.rows.questions import remainders
from hushfit.protocols.rows.site import LONG_CHUNK, Site, Sums, add_up
from hushfit.protocols.statistics import residual_graph
from hushfit.protocols.statistics.batches import row_count
from hushfit.protocols.statistics.diagnostics import Bin, BinnedResiduals, Diagnostics
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.protocols.statistics.expressions import Name, evaluate
from hushfit.protocols.statistics.families import Family
from hushfit.protocols.statistics.splines import interval_of
from hushfit.protocols.statistics.table import Batch, Numbers

_STRETCH = 1 << 16
_FRACTION = 30  # bits, in the shared values whose squares must fit a word


@dataclass(frozen=True)
class Bins:
    column: Name
    spread: Numeric
    edges: tuple[float, ...]

    def sums(self, batch: Batch, residuals: Numbers, variances: Numbers) -> Numbers:
        """For each bin: its rows, and the sums of the column, the residuals and their variances."""
        x = evaluate(self.column, batch)
        bins = interval_of(x, self.edges)
        weights = None, (x - self.spread.centre) / self.spread.scale, residuals, variances
        return np.array([np.bincount(bins, each, len(self.edges) + 1) for each in weights], float)

    async def open(self, me: Party, sums: Numbers, n: int, unit: float) -> BinnedResiduals:
        """`unit` is that in which the residuals were measured."""
        totals = await pooled_numbers(me, releases.CHECKS, sums, n)
        ends = [None, *self.edges, None]
        bins = (
            Bin(
                self.spread.centre + self.spread.scale * x / rows,
                round(rows),
                unit * residual / rows,
                unit * math.sqrt(variance) / rows,
                *ends[index : index + 2],
            )
            for index, (rows, x, residual, variance) in enumerate(totals.T.tolist())
        )
        return BinnedResiduals(self.column.label, tuple(bins))


@dataclass(frozen=True)
class _Residuals:
    """One site's sums over its residuals z, which are scaled to a pooled mean square of 1."""

    powers: Numbers
    by_square: Numbers
    """B'(z² - 1)"""
    binned: Numbers
    by_lag: Numbers
    """B'l, where l is the residual of the row before, and 0 for the first."""
    serial: Numbers
    """z'l, l'l and the sum of the squared differences."""
    edges: list[int]


async def check_gaussian(
    me: Party,
    site: Site,
    basis: Basis,
    response: Response,
    estimate: Estimate,
    order: Name | None,
    bins: Bins | None,
    n: int,
) -> Diagnostics:
    order_by = order.label if order else "rows"
    if not estimate.deviance:
        return Diagnostics(n, order_by, edges=0, connectedness=0.0)
    rms = math.sqrt(estimate.deviance / n)
    own = await me.compute(_residuals, site, basis, response, estimate.weights, rms, order, bins, n)
    leftover = estimate.leftover / rms

    def scalars(r: _Residuals) -> Numbers:
        covariance = r.serial[0] - r.by_lag @ basis.transform @ leftover
        return np.array([*r.powers, covariance, r.serial[2]])

    sums = await pooled_numbers(me, releases.CHECKS, scalars(own), n)
    m1, m2, m3, m4, autocorrelation, differences = (sums / n).tolist()
    spread = max(m2 - m1**2, 1e-300)
    skewness = (m3 - 3 * m1 * m2 + 2 * m1**3) / spread / math.sqrt(spread)
    kurtosis = (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / spread / spread
    jarque_bera = n * (skewness * skewness / 6 + (kurtosis - 3) * (kurtosis - 3) / 24)
    swing = m4 - 2 * m2 + 1  # the mean square of z² - 1

    def auxiliary(r: _Residuals) -> Words:
        """Two auxiliary regressions, scaled so that no sum of squares exceeds 1."""
        by_square = r.by_square @ basis.transform / math.sqrt(n * max(swing, 1e-9))
        by_lag = r.by_lag @ basis.transform / math.sqrt(n)
        rows = [[0, *by_square], [r.serial[1] / n * 2**_FRACTION, *by_lag]]
        return WORD64.reduce(np.rint(np.ldexp(rows, _FRACTION)).astype(np.int64))

    question = Question(remainders, WORD64, 2)
    opened = await ask_judges(me, releases.CHECKS, auxiliary(own), question)
    unexplained = WORD64.signed(WORD64.reduce(opened)).astype(float) / 4**_FRACTION
    pagan = godfrey = None
    if swing > 1e-9 and basis.design.size > 1:
        pagan = -n * float(unexplained[0])
    if (room := float(unexplained[1] * (1 - leftover @ leftover / n))) > 1e-9:
        godfrey = n * autocorrelation**2 / room

    edges, shuffled = await pooled_integers(me, releases.CHECKS, own.edges)
    binned = (await bins.open(me, own.binned, n, rms)) if bins else None
    found = Diagnostics(
        n,
        order_by,
        durbin_watson=differences / m2,
        skewness=skewness,
        kurtosis=kurtosis,
        autocorrelation=autocorrelation,
        binned_residuals=binned,
    )
    found = found.with_edges(edges, shuffled)
    return found.with_tests(jarque_bera, pagan, godfrey, basis.design.size)


def _residuals(
    site: Site,
    basis: Basis,
    response: Response,
    weights: Numbers,
    rms: float,
    order: Name | None,
    bins: Bins | None,
    n: int,
) -> _Residuals:
    """Two passes. Sorting makes this the one step that holds three numbers for every row."""

    def first_pass(batch: Batch) -> tuple[Sums, Numbers, Numbers]:
        z = (response(batch) - basis.design.combine(batch, weights)) / rms
        square = z * z
        powers = np.array([z.sum(), square.sum(), square @ z, square @ square])
        binned = bins.sums(batch, z, np.ones(len(z))) if bins else np.zeros(0)
        keys = evaluate(order, batch) if order else np.zeros(0)
        return (powers, basis.design.project(batch, square - 1), binned), z, keys

    sums: Sums = ()
    residuals, keys = array("d"), array("d")  # these grow in place
    for part, piece, key in site.each(first_pass):
        sums = add_up([sums, part])
        residuals.frombytes(piece.tobytes())
        keys.frombytes(key.tobytes())
    ranking = _stable_order(np.frombuffer(keys)) if order else np.arange(len(residuals))
    del keys
    z = np.frombuffer(residuals)[ranking]
    lag = np.frombuffer(residuals)  # in the table's order, over the residuals
    lag[ranking[0]], lag[ranking[1:]] = 0, z[:-1]
    del ranking

    by_lag, done = np.zeros(len(weights)), 0
    for batch in site.stream():
        by_lag += basis.design.project(batch, lag[done : done + row_count(batch)])
        done += row_count(batch)
    steps = np.diff(z)
    serial = np.array([z[1:] @ z[:-1], lag @ lag, steps @ steps])

    z *= math.sqrt((n - 1) / n)
    edges = _count_edges(z)
    np.random.default_rng(Tape(site.coins).fork("shuffle").integer(256)).shuffle(z)
    powers, by_square, binned = sums
    return _Residuals(powers, by_square, binned, by_lag, serial, [edges, _count_edges(z)])


def _count_edges(z: Numbers) -> int:
    """A stretch at a time, to spare memory. Each counts the edges that start in it."""
    reach = math.ceil(2 * max(z.max(), -z.min()))
    count, stretch = residual_graph.count_standardised_edges, max(_STRETCH, reach)
    return sum(
        count(z[end - stretch : end + reach]) - count(z[end : end + reach])
        for end in range(stretch, len(z) + stretch, stretch)
    )


def _stable_order(keys: Numbers) -> Words:
    """numpy's unstable sort is several times faster, and just as good if there are no ties."""
    order = np.argsort(keys)
    starts = range(0, len(keys), _STRETCH)
    if all(np.diff(keys[order[at : at + _STRETCH + 1]]).all() for at in starts):
        return order
    del order
    return np.argsort(keys, kind="stable")


async def check_counts(
    me: Party,
    site: Site,
    basis: Basis,
    response: Response,
    estimate: Estimate,
    family: Family,
    null: float,
    bins: Bins | None,
    n: int,
) -> tuple[Diagnostics, list[float]]:
    """For a binomial or Poisson fit. Also the deviance, its null, and the saturated likelihood."""

    def sums(batch: Batch) -> Sums:
        y, offset = response(batch), basis.design.offset(batch)
        eta = basis.design.combine(batch, estimate.weights) + offset
        residuals, variances = y - family.mean(eta), family.variance(eta)
        rows = [
            residuals**2 / variances,
            family.deviance(y, eta),
            family.deviance(y, null + offset),
            family.saturated(y),
        ]
        return np.sum(rows, axis=1), bins.sums(batch, residuals, variances) if bins else 0

    own = await me.compute(site.total, sums, LONG_CHUNK)
    totals = await pooled_numbers(me, releases.CHECKS, own[0], n)
    pearson, *likelihoods = totals.tolist()
    binned = (await bins.open(me, own[1], n, 1)) if bins else None
    checks = Diagnostics(n, dispersion=pearson / (n - estimate.edf), binned_residuals=binned)
    return checks, likelihoods
