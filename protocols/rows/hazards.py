"""Whether a Cox model's hazards are proportional (Grambsch and Therneau 1994).

It is the score test for effects that drift with time. Each stratum keeps time by its own events,
so no event time leaves its site.
"""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from hushfit.actors import Party
from hushfit.protocols.disclosure.noise import Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.matrices import Blur, Blurred, open_blurred
from hushfit.protocols.rows.pooling import pooled_numbers
from hushfit.protocols.rows.residuals import Fitted
from hushfit.protocols.statistics.diagnostics import Drift
from hushfit.protocols.statistics.likelihoods.cox import Cox
from hushfit.protocols.statistics.table import Numbers

_CLOCK_VARIANCE = 1 / 48  # if half the rows have the event


async def check_hazards(
    me: Party, fitted: Fitted, amounts: Amounts, noise: Noise
) -> tuple[Drift, ...]:
    sample, transform, size = (
        fitted.objective.sample,
        fitted.objective.transform,
        len(fitted.weights),
    )
    cox = fitted.likelihood
    if not isinstance(cox, Cox):
        return ()
    own_slope, own_matrix = await me.compute(
        sample.total,
        lambda rows: cox.drift(rows.seen, rows.eta(fitted.weights), transform.T @ rows.matrix),
    )
    like = Blurred.of(np.asarray(np.kron(np.diag([1, _CLOCK_VARIANCE]), fitted.information.pooled)))
    own_slope += like.root[size:, size:] @ noise.part(np.full(size, 6 * amounts.estimate))
    own_slope += fitted.objective.shield(noise) / 2
    blur = Blur(await me.compute(noise.symmetric, 2 * size))
    found: list[Any] = await me.together(
        lambda branch: pooled_numbers(branch, releases.CHECKS, own_slope, 1.0),
        lambda branch: open_blurred(branch, own_matrix, like, amounts, blur),
    )
    slope, matrix = found
    plain, mixed = matrix.pooled[:size, :size], matrix.pooled[:size, size:]
    left = matrix.pooled[size:, size:] - mixed.T @ np.linalg.lstsq(plain, mixed)[0]
    columns = np.asarray(np.linalg.inv(transform))

    def drift(term: str, within: Numbers) -> Drift:
        axes = np.linalg.qr(within)[0]
        solved, _, df, _ = np.linalg.lstsq(axes.T @ left @ axes, slope @ axes, rcond=1e-9)
        statistic = float(slope @ axes @ solved)
        return Drift(term, statistic, int(df), float(chdtrc(df, statistic)))

    each = [drift(block.label, columns[:, block.span]) for block in sample.design.blocks]
    return (*each, drift("all terms", columns)) if len(each) > 1 else tuple(each)
