"""Bins along a party's column. Only that party knows which rows are in which."""

import math
from typing import NamedTuple

import numpy as np

from hushfit.actors.release import Release
from hushfit.protocols.columns.estimate import Admitted, Estimate, Residuals
from hushfit.protocols.columns.releases import BINS
from hushfit.protocols.columns.site import Rows, Site
from hushfit.protocols.columns.slots import Codes
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.diagnostics import Bin, BinnedResiduals
from hushfit.protocols.statistics.expressions import Name, evaluate
from hushfit.protocols.statistics.outline import BIN_ROWS, MAX_BINS
from hushfit.protocols.statistics.table import Numbers

COUNT_NOISE = 2.0


def most_bins(n: int, site: Site) -> int:
    """Public, so that messages do not show how many bins the column's ties allow."""
    count = min(MAX_BINS, n // (3 * max(BIN_ROWS, site.rules.interval_rows)))
    return count if count > 1 else 0


def values_of(column: str, site: Site) -> Numbers:
    """A raw column may have gaps that its expression fills. They go first."""
    x = evaluate(Name(column), site.batch)
    return np.where(np.isnan(x), np.nanmin(x), x)


def codes_of(x: Numbers, count: int, sample: Rows | slice) -> Codes:
    """Bins hold about equal parts of the sample, and equal values share one."""
    ordered = np.sort(x[sample])
    edges, below, least = [], 0, max(BIN_ROWS, len(ordered) // (4 * count))
    for edge in ordered[len(ordered) * np.arange(1, count) // count - 1]:
        rows = int(np.searchsorted(ordered, edge, side="right"))
        if min(rows - below, len(ordered) - rows) >= least:
            edges.append(edge)
            below = rows
    return np.searchsorted(edges, x)


async def noisy(sums: Shared, release: Release, to: int, noise: Noise, deviation: float) -> Numbers:
    """Opened to one party, with noise from the other."""
    point, own = 4 - math.frexp(deviation)[1], noise.part(np.full(len(sums), deviation))
    blur = Shared.input(sums.me, 1 - to, own, own.shape, bound=9 * deviation, point=point)
    return await (await (await sums.plus(blur)).round(point)).open(release, to=to)


class Noises(NamedTuple):
    """Each with its size in persons. Sums that differ must not share noise, or it would cancel."""

    of_model: Noise
    model_size: float
    of_run: Noise
    run_size: float


async def open_bins(
    model: Admitted,
    site: Site,
    column: str,
    estimate: Estimate,
    residuals: Residuals,
    scale: float,
    heft: float | None,
    noises: Noises,
) -> BinnedResiduals | None:
    """To the column's holder. Each sum carries noise of one person's size, so that a bin which
    differs by a row from a level, or from another bin, does not give that row away.

    `heft` is a row's usual weight, where the scale takes no notice of that.
    """
    slots, weights, holder = model.columns.slots, model.prior.weights, site.settings.holders[column]
    me, count, rows = slots.me, most_bins(slots.n, site), len(site.table_rows)
    x = values_of(column, site) if me.index == holder else np.zeros(rows)
    sample = site.like_used(Name(column))
    codes = codes_of(x, count, sample)
    members = await slots.members(holder, codes[None], 1, count)

    async def noisy_sums(label: str, values: Shared | None, deviation: float) -> Numbers:
        sums = await (slots.total(members) if values is None else values.dot(members.T))
        noise, size = noises[2:] if values is None else noises[:2]
        return await noisy(sums, BINS, holder, noise.fork(f"bins {label}"), deviation * size)

    unit = math.ldexp(scale, -estimate.unit)  # a residual's variance, over its weight
    person = math.sqrt(math.ldexp(heft or scale, -estimate.unit))
    raw = residuals.raw
    if residuals.variances is not None:
        person = max(person, math.ldexp(heft or 1, -estimate.unit))  # a count moves by whole steps
    elif slots.used is not None:
        raw = await slots.used.select(raw)
    sums = await noisy_sums("sums", raw, person)
    totals = variances = np.bincount(codes, minlength=count).astype(np.float64)
    sizes = np.bincount(codes[sample], minlength=count) * slots.n / len(codes[sample])
    if slots.link.hidden or weights is not None:
        totals = variances = await noisy_sums("weights", weights, COUNT_NOISE)
    if residuals.variances is not None:
        variances = await noisy_sums("variances", residuals.variances, COUNT_NOISE)
    if me.index != holder or not codes.max():
        return None

    if weights is None:
        sizes = totals
    totals = np.maximum(totals, BIN_ROWS / 2) * 2.0**-estimate.response_exponent
    errors = np.sqrt(np.maximum(variances, 0) * unit + (person * noises.model_size) ** 2) / totals
    groups = [x[sample][codes[sample] == code] for code in range(codes.max() + 1)]
    ends = [None, *(float(each.max()) for each in groups[:-1]), None]
    bins = tuple(
        Bin(
            float(each.mean()),
            max(0, round(sizes[i])),
            float(sums[i] / totals[i]),
            float(errors[i]),
            *ends[i : i + 2],
        )
        for i, each in enumerate(groups)
    )
    # Both parties get the test along this column as a trend, so these bins make none.
    return BinnedResiduals(column, bins, absorbed=len(bins))
