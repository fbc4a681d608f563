"""The whole fit over sites that hold different rows (after Ghosh and Reiter), step by step.

Each site builds its basis B, secure summation gives B'B and B'y, and everyone solves. Here B'B is
blurred and B'y is noisy, so the solution takes a few steps. Before them come the agreements that a
shared basis needs, and each disclosure rule, ahead of what it protects.
"""

from dataclasses import replace
from functools import partial

from hushfit.actors import Party
from hushfit.actors.composed import composed
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules, strictest
from hushfit.protocols.disclosure.turns import before_results
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreement import agree
from hushfit.protocols.rows.cohort import Cohort, inspect
from hushfit.protocols.rows.finish import finish
from hushfit.protocols.rows.fitter import Fitter
from hushfit.protocols.rows.plain import plain_fit
from hushfit.protocols.rows.sample import Response, prior_weights
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.rows.site import Site
from hushfit.protocols.rows.start import begin
from hushfit.protocols.rows.thin_levels import check_clusters
from hushfit.protocols.statistics import contrasts
from hushfit.protocols.statistics.expressions import evaluate, value
from hushfit.protocols.statistics.model import Model
from hushfit.protocols.statistics.table import Batch, Rows, Text


def site_for(settings: RowSettings, name: str, table: Rows, rules: Rules, memory: Memory) -> Site:
    """A site's input to `row_fit`. This reads its rows once, and checks their values."""
    needed, optional = settings.expressions, tuple(settings.wanted.optional)
    cohort = Cohort(table, name, settings.condition, needed, settings.all_weights, optional)
    return Site(cohort, rules, memory, inspect(cohort, partial(_check_values, settings)))


def _check_values(settings: RowSettings, batch: Batch) -> None:
    values = {each: value(each, batch) for each in settings.expressions}
    prior_weights(settings.weight, batch)
    for each in settings.wanted.optional:
        evaluate(each, batch)  # raises if it is no number
    for formula in settings.formulas:
        if not isinstance(values.get(formula.response), Text):
            Response(formula, settings.weight).observe(settings.likelihood, batch)


@composed(plain_fit, releases.RELEASES)
async def row_fit(me: Party, site: Site, settings: RowSettings) -> list[Model]:
    """Everyone learns the models, and the releases that the outcome lists."""
    rules = strictest(await releases.RULES.open(me, announcement, site.rules, Rules))
    if len(me.names) < rules.sites:
        raise rules.refusal("sites")
    rules = rules.under(settings.subset)
    site = replace(site, rules=rules)
    run = await begin(me, site, settings, settings.expressions, settings.formulas)
    site = await me.compute(replace(site, aim=run.aim).settled)
    agreed = await agree(me, site, settings.wanted, rules, run.own_counts(site.inspection))

    if settings.clusters:
        await check_clusters(me, site, agreed, settings.clusters, settings.wanted.predictors)
    declared = contrasts.applicable(settings.contrasts, list(map(agreed.design, settings.formulas)))
    fitter = Fitter(site, settings, run)
    candidates = [await fitter.candidate(me, agreed, formula) for formula in settings.formulas]
    # No model has a row that stands out. Only now is anything opened about a response.
    weighed = [await fitter.settle(me, candidate) for candidate in candidates]
    await before_results(me)
    models = []
    for each, wanted in zip(weighed, declared, strict=True):
        fit = await fitter.fit(me, *each)
        models.append(await finish(me, fit, settings, wanted, fitter.noise()))
    await me.compute(run.end)
    return models
