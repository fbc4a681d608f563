"""Levels that pass the rule level_rows, but are too thin for what is asked of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.exposure import Flags
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.judges import Integers
from hushfit.protocols.rows.pooling import too_thin
from hushfit.protocols.rows.sample import Chunk, Sample
from hushfit.protocols.rows.site import Site, Sums
from hushfit.protocols.statistics.encodings import as_levels, level_codes, level_count
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.table import Numbers

FEWEST_CLUSTERS = 3
"""In each level, in all and outside any one site. `level_rows` lowers it if it is less."""


async def check_clusters(
    me: Party, site: Site, agreed: Agreed, cluster: Expression, predictors: list[Expression]
) -> None:
    """With two clusters, a level's standard error is the residual of each. One may be a person."""
    discrete = [x for x in predictors if agreed.is_discrete(x)]
    sizes = [level_count(agreed.encodings[x]) for x in discrete]

    def count() -> list[int]:
        members: defaultdict[tuple[Expression, int], set[str]] = defaultdict(set)
        for batch in site.stream():
            labels = as_levels(cluster, batch)
            for x in discrete:
                levels = level_codes(agreed.encodings[x], x, batch)
                pairs = np.unique(levels * len(labels.levels) + labels.codes)
                for level, code in zip(*np.divmod(pairs, len(labels.levels)), strict=True):
                    if len(found := members[x, level]) < FEWEST_CLUSTERS:
                        found.add(labels.levels[code])
        return [len(members[x, k]) for x, n in zip(discrete, sizes, strict=True) for k in range(n)]

    least = min(FEWEST_CLUSTERS, site.rules.level_rows)
    thin = await too_thin(
        me, releases.CLUSTERS, np.array(await me.compute(count)), sizes, least, True
    )
    if any(thin):
        raise Refusal(
            f"refused by the rule level_rows: a level of {discrete[thin.index(1)].label} has fewer "
            f"than {least} clusters (in all or outside one site), so its clustered standard error "
            "would be the residual of one. Merge levels, or drop the term."
        )


async def check_cases(me: Party, sample: Sample, agreed: Agreed) -> None:
    """A level's own slopes give the sums of its cases' predictors, which name a few cases."""
    sloped = _with_slopes(sample, agreed)
    if not sloped or not sample.likelihood.counts:
        return

    def classes(y: Numbers) -> list[Flags]:
        # Only a yes-or-no outcome can be rare the other way round.
        return [y > 0, (y < 1) | (not sample.likelihood.takes_classes)]

    counts = await me.compute(_level_rows, sample, agreed, sloped, classes)
    sizes, rules = [2 * level_count(agreed.encodings[x]) for x in sloped], sample.site.rules
    if any(thin := await too_thin(me, releases.CASES, counts, sizes, rules.level_rows, True)):
        raise Refusal(
            f"refused by the rule level_rows: a level of {sloped[thin.index(1)].label} has fewer "
            f"than {rules.level_rows} cases of the rarer outcome (in all or outside one site), so "
            "slopes of its own would name them. Merge levels, or drop the interaction."
        )


async def check_crossings(me: Party, sample: Sample, agreed: Agreed) -> None:
    """Several lone cells in a level share their noise, and too little is left to hide a slope's."""
    sloped, rules = _with_slopes(sample, agreed), sample.site.rules
    every = dict.fromkeys(each.expression for each in sample.design.parsed.variables)
    levels = {x: level_count(agreed.encodings[x]) for x in every if agreed.is_discrete(x)}
    pairs = [(f, g) for f in sloped for g in levels if f != g and levels[f] + levels[g] > 5]
    if not (pairs and rules.blur):
        return
    counts = await me.compute(_level_rows, sample, agreed, [*levels], lambda y: [np.isfinite(y)])
    least = 2 * rules.level_rows
    verdicts = await too_thin(me, releases.CROSSINGS, counts, [*levels.values()], least, True)
    thin = [x for x, is_thin in zip(levels, verdicts, strict=True) if is_thin]
    for f, g in pairs:
        if f in thin and g in thin:
            raise Refusal(
                f"refused by the rule level_rows: {f.label} has slopes of its own, and both it and "
                f"{g.label} have a level of fewer than {least} rows (in all or outside one site). "
                "Where those cross, the fit would show one person's predictor. Merge levels, or "
                "drop the interaction."
            )


def _level_rows(
    sample: Sample,
    agreed: Agreed,
    factors: Sequence[Expression],
    classes: Callable[[Numbers], list[Flags]],
) -> Integers:
    """By factor, class of the response and level."""
    encodings = [(x, agreed.encodings[x]) for x in factors]

    def count(chunk: Chunk) -> Sums:
        places = [(level_codes(e, x, chunk.batch), level_count(e)) for x, e in encodings]
        each = classes(chunk.seen.y)
        return [np.hstack([np.bincount(at[c], minlength=n) for at, n in places for c in each])]

    counts: Integers = sample.total(count, True)[0]
    return counts


def _with_slopes(sample: Sample, agreed: Agreed) -> list[Expression]:
    terms = [[v.expression for v in term.variables] for term in sample.design.parsed.terms]
    mixed = (term for term in terms if not all(map(agreed.is_discrete, term)))
    return list(dict.fromkeys(x for term in mixed for x in term if agreed.is_discrete(x)))
