"""How a smooth's holder can learn its means over the used rows, but not which rows those are."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from hushfit.protocols.columns.site import Rows, Site
from hushfit.protocols.columns.unused import TWO_LOOKS
from hushfit.protocols.disclosure.noise import LIGHT
from hushfit.protocols.linkage.spread import widest_step
from hushfit.protocols.statistics.table import Numbers
from hushfit.protocols.statistics.terms.tensor import Margin

LONGEST, FLATTEST = 2.0**12, 1e-12
BITS_A_SUM = 24
"""Of doubt about the rows that share a direction. A sum along it has far fewer."""
NOTABLE = 0.02
"""In standard errors of the intercept, for a curve that varies as much as the residuals."""


class Correction(NamedTuple):
    rows: Numbers
    """What each row adds to the sums: the functions, whitened, and shortened if it stands out."""
    deviation: float
    """Of the noise that the sums need."""
    to_means: Numbers
    expected: Numbers
    """The sums, if the used rows are like the holder's sample."""
    is_worthwhile: bool
    """Its noise is less than the error that it would mend."""
    is_rough: bool

    @classmethod
    def plan(
        cls, functions: Numbers, sample: Rows | slice, site: Site, n: int, jitter: float
    ) -> "Correction":
        unused, person = functions.shape[1] - n, jitter * math.sqrt(n)
        if not unused:  # the holder's own means are the right ones
            nothing = np.zeros(0)
            return cls(nothing, 0.0, nothing, nothing, False, jitter > NOTABLE)
        centred = functions - functions[:, sample].mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(_mean_products(centred[:, sample]))
        spreads = np.sqrt(variances.clip(FLATTEST))
        rows = whole = ((axes / spreads).T @ centred).clip(-LONGEST / 2, LONGEST / 2)
        deviation = person
        if site.doubt.unused or jitter > LIGHT:
            rows, deviation = _covered(whole, sample, site, n, person, jitter > LIGHT)
        # Variances of the error in a sum, with the correction and without it.
        lost = np.var((whole - rows)[:, sample], axis=1).mean() * min(unused, n)
        corrected, left = deviation**2 + lost, unused
        is_rough = min(corrected, left) + person**2 > NOTABLE**2 * n
        expected = n * rows[:, sample].mean(axis=1)
        is_worthwhile = bool(corrected < left)
        return cls(rows, deviation, axes * spreads / n, expected, is_worthwhile, bool(is_rough))

    def of(self, sums: Numbers) -> Numbers:
        """What these sums add to the means."""
        return np.asarray(self.to_means @ (sums - self.expected))


def _covered(
    rows: Numbers, sample: Rows | slice, site: Site, n: int, person: float, is_later: bool
) -> tuple[Numbers, float]:
    """The rows, shortened until doubt and noise cover each, and the size of that noise.

    A squared length is in whitened units, where an ordinary row's is the number of functions.
    """
    looks, table = _looks(site), rows.shape[1]
    chance = min(site.doubt.unused / table, 1 - n / table)
    bits = table * float(special.entr(chance) + special.entr(1 - chance)) / math.log(2)
    # Doubt is no cover if another sum may differ from this by one row.
    by_doubt = 0 if is_later else bits / BITS_A_SUM / math.sqrt(looks)
    by_noise = max(2 * len(rows) - by_doubt, 0)
    step = widest_step(0.5, site.rules.exposure) / TWO_LOOKS / math.sqrt(looks)
    deviation = max(math.sqrt(by_noise) / step * max(person, 1), person)
    floor = max(by_noise, (person * step) ** 2 / max(person, 1) ** 2) * np.eye(len(rows))
    while True:  # a shortened row covers the others less
        rows = rows - rows[:, sample].mean(axis=1, keepdims=True)
        cover = by_doubt * _mean_products(rows[:, sample]) + floor
        lengths = np.sum(rows * np.linalg.solve(cover, rows), axis=0)
        if lengths.max() < 1.1:
            return rows, deviation
        rows = rows / np.sqrt(np.maximum(lengths, 1))


def _looks(site: Site) -> int:
    """At this party's rows. The models share a curve's sums, but not always a surface's."""
    own = [v for f in site.formulas for v in f.variables if site.holds(v.expression)]
    margins = [each for each in own if isinstance(each.kind, Margin)]
    return len({each for each in own if each.kind.is_centred} - {*margins}) + len(margins)


def _mean_products(rows: Numbers) -> Numbers:
    return np.asarray(rows @ rows.T / rows.shape[1])
