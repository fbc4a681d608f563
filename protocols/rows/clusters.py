"""The counts of clusters that clustered standard errors need.

With two clusters in a level, its standard error is the residual of each, and one may be a person.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.agreed import Agreed
from hushfit.protocols.rows.pooling import too_thin
from hushfit.protocols.rows.site import Site
from hushfit.protocols.statistics.encodings import Factor, as_levels
from hushfit.protocols.statistics.expressions import Expression, evaluate
from hushfit.protocols.statistics.table import Batch

FEWEST = 3
"""In each level, in all and outside any one site. `level_rows` lowers it if it is less."""


async def check_clusters(
    me: Party, site: Site, agreed: Agreed, cluster: Expression, predictors: list[Expression]
) -> None:
    discrete = [x for x in predictors if agreed.is_discrete(x)]
    sizes = [len(e.levels) if isinstance(e := agreed.encodings[x], Factor) else 2 for x in discrete]

    def count() -> list[int]:
        members: defaultdict[tuple[Expression, int], set[str]] = defaultdict(set)
        for batch in site.stream():
            labels = as_levels(cluster, batch)
            for x in discrete:
                pairs = np.unique(_levels(agreed, x, batch) * len(labels.levels) + labels.codes)
                for level, code in zip(*np.divmod(pairs, len(labels.levels)), strict=True):
                    if len(found := members[x, level]) < FEWEST:
                        found.add(labels.levels[code])
        return [len(members[x, k]) for x, n in zip(discrete, sizes, strict=True) for k in range(n)]

    least = min(FEWEST, site.rules.level_rows)
    thin = await too_thin(
        me, releases.CLUSTERS, np.array(await me.compute(count)), sizes, least, True
    )
    if any(thin):
        raise Refusal(
            f"refused by the rule level_rows: a level of {discrete[thin.index(1)].label} has fewer "
            f"than {least} clusters (in all or outside one site), so its clustered standard error "
            "would be the residual of one. Merge levels, or drop the term."
        )


def _levels(agreed: Agreed, x: Expression, batch: Batch) -> NDArray[np.intp]:
    encoding = agreed.encodings[x]
    if isinstance(encoding, Factor):
        return encoding.codes(x, batch)
    return (evaluate(x, batch) > encoding.centre).astype(np.intp)
