"""The fit of several models to split columns. Every model passes the rules before any is fitted."""

import hashlib
import hmac
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.composed import composed
from hushfit.actors.errors import LoneRefusal, Refusal
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import bins, designs, generalised, least_squares, plain, releases
from hushfit.protocols.columns.basis import Layout
from hushfit.protocols.columns.centring import Centring
from hushfit.protocols.columns.contrasts import within_terms
from hushfit.protocols.columns.estimate import Prior
from hushfit.protocols.columns.exposure import Level, Own, agreed, weigh
from hushfit.protocols.columns.levels import Cells, check_own_levels
from hushfit.protocols.columns.likeness import samples
from hushfit.protocols.columns.means import jitter_of
from hushfit.protocols.columns.model_rules import StandsOut, admit, check_dominance
from hushfit.protocols.columns.models import Candidate, Fit, grown
from hushfit.protocols.columns.response import Response
from hushfit.protocols.columns.run import Run
from hushfit.protocols.columns.shown import Cover
from hushfit.protocols.columns.site import ColumnSettings, OwnTable, Site, unless_refused
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.columns.standardising import standardised
from hushfit.protocols.columns.strata import Known, doubt_of
from hushfit.protocols.columns.sum_noise import lasting_noise
from hushfit.protocols.columns.unused import is_slight
from hushfit.protocols.disclosure.ends import Ends
from hushfit.protocols.disclosure.gates import Gates
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import LIGHT, Noise, persons, rounded_bound
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.linkage.cover import covered_link
from hushfit.protocols.linkage.history import History, Result
from hushfit.protocols.linkage.link import ABSENT, Link
from hushfit.protocols.linkage.spread import LONE
from hushfit.protocols.statistics.batches import take
from hushfit.protocols.statistics.expressions import Expression, columns_of
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Batch, Numbers, Text
from hushfit.protocols.statistics.tails import Stiffening
from hushfit.protocols.statistics.ties import mixed_ranks

MOST_GROWTHS = 3
"""Each doubles a smooth's knots, and more than doubles its cost."""


class Attempt(NamedTuple):
    """Every model, fitted on shares. Of the fits, only the smooths' freedoms are open."""

    site: Site
    declared: designs.Declaration
    centring: Centring
    bases: Numbers
    level: Level
    fits: list[Fit]


@composed(plain.column_fit, releases.EVERY)
async def column_fit(
    me: Party, own: OwnTable, settings: ColumnSettings, least_growths: int = 0
) -> list[Model]:
    """Both learn each fitted model with its checks, or else why the rules refuse the run.

    A forecast sets `least_growths`, since its made-up tables have no curve that needs more knots.
    """
    rules, memory = settings.rules, own.memory or Memory()
    history, noise = await _remember(me, own, memory, settings)
    await unless_refused(me, lambda: _check_ends(own.batch, memory, settings))
    earlier = await agreed(me, history.earlier)
    if any(earlier):  # one draw at two sizes would cancel
        noise = noise.fork(f"after {earlier.models} {earlier.robust}")
    slots, site, cells = await _line_up(me, own, memory, settings)
    doubt, is_stratum = await doubt_of(me, slots.link, _known(own, site), rules)
    if doubt.unused <= len(site.formulas) + 1:  # each model's deviance is one more sum over them
        doubt = doubt._replace(unused=min(doubt.unused, LONE))
    site, noise = replace(site, doubt=doubt), noise.fork("stratum") if is_stratum else noise
    size = persons(earlier.models)
    site = replace(site, samples=await samples(slots, site, noise.fork("histograms"), size))

    async def declare(site: Site) -> tuple[designs.Declaration, Centring]:
        jitter = await jitter_of(slots, site, history, earlier, noise)
        drawn = noise if jitter == LIGHT else noise.fork("covering")
        centring = Centring(slots, site, drawn.fork("means"), jitter)
        declared = await designs.agree(me, site, slots.n, drawn.fork("means"), jitter)
        declared = await standardised(slots, site, declared, drawn.fork("moments"), jitter)
        return await centring.of_curves(declared), centring

    declared, centring = await declare(site)
    within_terms(settings.contrasts, list(map(declared.design, site.formulas)))  # before any fit
    order_by, binned = designs.order_of(settings, declared)
    slots = await _in_order(slots, site, order_by, own.records.ids is not None)

    lasting = await me.compute(lasting_noise, memory, own.records)
    sums_a_column = settings.sums_a_column(earlier.models)

    async def attempt(site: Site, declared: designs.Declaration, centring: Centring) -> Attempt:
        admitted = [await _admit(slots, site, declared, each) for each in site.formulas]
        candidates = [await centring.of_surfaces(each) for each in admitted]
        bases = await me.compute(lambda: np.vstack([each.bases() for each in candidates]))
        if not (
            level := await weigh(slots, site, history, bases, len(candidates), _own(me, candidates))
        ):
            raise rules.refusal("exposure", "this run")
        if refusal := await cells.check_equations(level.partners_columns * sums_a_column):
            raise refusal
        if settings.likelihood.counts:
            await cells.check_sums(site, bases)
        fits, slight = [], is_slight(site, (each.layout for each in candidates))
        for index, each in enumerate(candidates):
            drawn = noise.fork(f"errors {index} {each.layout.design.size}")
            cover = Cover(site, cells, slight, drawn, lasting, earlier.models + index)
            fits.append(await each.fit(site, noise.fork("coins"), cover))
        return Attempt(site, declared, centring, bases, level, fits)

    best = await attempt(site, declared, centring)
    for step in range(MOST_GROWTHS):
        is_forced = step < least_growths
        if not (formulas := grown(best.fits, is_forced)):
            break
        site = replace(site, formulas=formulas)
        try:
            larger = await attempt(site, *await declare(site))
        except LoneRefusal:
            raise
        except Refusal:  # the rules leave no more room, and the result will say so
            break
        pairs = zip(larger.fits, best.fits, strict=True)
        if not (any([await new.improves_on(old) for new, old in pairs]) or is_forced):
            best = best._replace(site=site)  # which has had its larger k, and so needs no warning
            break
        best = larger

    result, is_robust = Result(site.table_rows, best.bases, slots.n), settings.errors == "robust"
    await me.compute(history.keep, result, best.level.noise, len(site.formulas), is_robust)
    sums = best.level.partners_columns * sums_a_column
    if binned and (best.level.is_raised or not await _may_bin(cells, binned, sums)):
        binned = None  # bins would tell two close results apart too
    await before_results(me)
    run = Run(
        best.site,
        noise.fork(f"level {best.level.noise}"),
        best.level,
        earlier,
        declared.continuous,
        order_by,
        binned,
    )
    models = [await each.open(run, index) for index, each in enumerate(best.fits)]
    await me.compute(memory.end, history.run)
    wanted = within_terms(settings.contrasts, [model.design for model in models])
    models = [msgspec.structs.replace(m, contrasts=c) for m, c in zip(models, wanted, strict=True)]
    link = slots.link
    warned = (designs.with_warnings(best.centring.warned(m), best.declared, rules) for m in models)
    return [_as_linked(model, link, own.records.ids is not None) for model in warned]


def _check_ends(batch: Batch, memory: Memory, settings: ColumnSettings) -> None:
    def held(expressions: Iterable[Expression | None]) -> list[Expression]:
        return [x for x in expressions if x and batch.keys() >= {*columns_of(x)}]

    terms = held(x for formula in settings.formulas for x in formula.expressions)
    responses = held(x for formula in settings.formulas for x in formula.response_parts)
    ends = Ends(Gates(held(settings.conditions), terms, held([settings.weight])), terms, responses)
    overspent = ends.overspent(ends.count(batch), memory, settings.rules.end_questions)
    if any(overspent):
        raise settings.rules.refusal("end_questions", ends.columns[overspent.index(True)])


def _known(own: OwnTable, site: Site) -> Known:
    ids = own.records.ids and [own.records.ids[row] for row in site.table_rows.tolist()]
    return Known({**site.batch, **take(own.others or {}, site.table_rows)}, ids)


def _own(me: Party, candidates: list[Candidate]) -> Own:
    layouts = [each.layout for each in candidates if each.response.holder == me.index]
    sizes = (each.design.size for each in layouts if not each.holds_predictors(1 - me.index))
    weighs = any(each.response.weigher == me.index for each in candidates)
    return Own(bool(layouts) or weighs, max(sizes, default=0))


def _as_linked(model: Model, link: Link, by_id: bool) -> Model:
    noise = rounded_bound(math.hypot(model.noise / 3, link.noise)) if link.noise else model.noise
    rate, warnings = link.match_rate if by_id else None, (*model.warnings, *link.warnings)
    return msgspec.structs.replace(model, match_rate=rate, noise=noise, warnings=warnings)


async def _line_up(
    me: Party, own: OwnTable, memory: Memory, settings: ColumnSettings
) -> tuple[Slots, Site, Cells]:
    """Match the rows and count each level's. The rows of a level that is never used are let go."""

    def site_of(rows: np.ndarray) -> Site:
        return Site(me.index, take(own.batch, rows), rows, settings, settings.formulas)

    if settings.rules.hide_matches:
        complete = np.flatnonzero(own.records.complete)
        await unless_refused(me, lambda: check_own_levels(site_of(complete)))
    link = await covered_link(me, own.records, settings.rules, memory)
    site = site_of(rows := np.sort(link.rows[link.present]))
    slots = await Slots.of(me, _numbered_within(link, rows))
    cells = await Cells.count(slots, site)
    await cells.check_rows()
    site = site.only(~await cells.empty_rows())
    return replace(slots, link=_numbered_within(link, site.table_rows)), site, cells


async def _may_bin(cells: Cells, column: str, sums: int) -> bool:
    """Each bin is one more equation for its holder."""
    site, count = cells.site, bins.most_bins(cells.slots.n, cells.site)
    more = count * (site.settings.holders[column] != site.index)
    return bool(count) and not await cells.check_equations(sums, more)


async def _admit(
    slots: Slots, site: Site, declared: designs.Declaration, formula: Formula
) -> Candidate:
    rules = site.rules
    design = declared.design(formula, rules.coefficient_share * slots.n)
    rules.check_coefficient_share(design.size, slots.n, design.formula)
    response = Response.of(site, formula, declared, slots.link.hidden)
    for label, holder, values in response.continuous_parts():
        await check_dominance(slots, holder, values, rules, label)
    if (who := response.weigher) is not None:
        await check_dominance(slots, who, response.weights, rules, "the weights", centred=False)
    prior = await Prior.of(slots, response.weigher, response.weights)
    method = least_squares if response.likelihood.is_least_squares else generalised
    stiffening = Stiffening(design)
    while True:
        layout = Layout(stiffening.design, stiffening.design.blocks, site.settings.holders)
        try:
            admitted = await admit(
                slots, site, layout, prior, response.importance, method.PRECISION
            )
            return Candidate(layout, response, *admitted)
        except StandsOut as refusal:
            if not stiffening.step(refusal.term):
                raise


async def _in_order(slots: Slots, site: Site, order_by: str, by_id: bool) -> Slots:
    """One order serves all the models, so that their scores can be compared."""
    if not site.settings.checks:
        return await slots.ordered(None, None)
    if order_by == "rows":
        return await slots.ordered(0, None) if by_id or slots.link.hidden else slots
    holder = site.settings.holders[order_by]
    keys = bins.values_of(order_by, site) if holder == site.index else None
    if keys is not None and not site.settings.likelihood.is_least_squares:
        keys = mixed_ranks(keys)
    return await slots.ordered(holder, keys)


def _numbered_within(link: Link, rows: np.ndarray) -> Link:
    """With only these rows of the table, in rising order, numbered from 0."""
    return link._replace(
        rows=np.where(np.isin(link.rows, rows), rows.searchsorted(link.rows), ABSENT)
    )


async def _remember(
    me: Party, own: OwnTable, memory: Memory, settings: ColumnSettings
) -> tuple[History, Noise]:
    """The same analysis of the same two tables gets the same noise, and any other gets its own."""

    def tag() -> bytes:
        analysis = replace(settings, contrasts=())  # they open nothing, so they earn no new noise
        digest = hashlib.blake2b(msgspec.msgpack.encode([me.index, analysis, own.records.ids]))
        digest.update(own.records.complete.tobytes())
        for column in own.batch.values():
            digest.update(repr(column.levels).encode() if isinstance(column, Text) else b"")
            digest.update((column.codes if isinstance(column, Text) else column).tobytes())
        return hmac.digest(memory.secret, digest.digest(), "sha256")

    tags = await releases.REPEATED.open(me, announcement, await me.compute(tag), bytes)
    run = hashlib.sha256(b"".join(tags)).digest()
    is_allowed = await me.compute(memory.begin, run, settings.rules.stopped_runs)
    if not all(await releases.STOPS.open(me, announcement, is_allowed, bool)):
        raise settings.rules.refusal("stopped_runs")
    history = await me.compute(History.of, memory, len(own.records.complete), run)
    key = await me.compute(
        lambda: hmac.digest(memory.secret, b"noise %d " % me.index + run, "sha256")
    )
    return history, Noise(Tape(key), 2)
