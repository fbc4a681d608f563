"""`scale()` and `poly()` in R's units, which rest on the used rows even where those are hidden."""

import math

import msgspec
import numpy as np

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns.designs import Declaration
from hushfit.protocols.columns.model_rules import check_dominance
from hushfit.protocols.columns.releases import ENCODINGS, EXPOSURE
from hushfit.protocols.columns.site import Site
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.disclosure.noise import LIGHT, Noise
from hushfit.protocols.linkage.history import orthonormal
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.encodings import Encoding, Numeric, Polynomial
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.table import Numbers

LARGEST, POINT = 2.0**30, 26
"""Of a function of a roughly standardised column. Only an unused row comes near it."""
ROWS_A_COLUMN = 3
"""A party could solve the sums for so many unused rows."""
WHOLE_TABLE = (
    "The units of {} rest on all of its holder's rows, and so differ a little from R's. Those of "
    "the used rows could show it which went unused. The fitted curve is the same."
)
NOISY = (
    "The units of {} carry noise of one person's size, so its coefficients and the intercept may "
    "differ from R's by a tenth of a standard error. The fitted curve is the same."
)


async def standardised(
    slots: Slots, site: Site, declared: Declaration, noise: Noise, jitter: float
) -> Declaration:
    """Each party's noise in a sum is that of so much jitter in every row."""
    encodings, warnings = dict(declared.encodings), list(declared.warnings)
    centred = (v for f in site.formulas for v in f.variables if v.kind.is_centred)
    powers = {v: own for v in centred if isinstance(own := encodings[v.label], Polynomial)}
    if jitter > LIGHT:
        warnings += [NOISY.format(each.label) for each in powers]
    if not (slots.link.hidden and powers):
        return msgspec.structs.replace(declared, warnings=warnings)
    columns = sum(len(own.weights) for v, own in powers.items() if site.holds(v.expression))
    unused = site.doubt.unused
    is_solvable = unused > 0 and (
        unused <= ROWS_A_COLUMN * columns
        or any(_shows_a_row(site, v, own) for v, own in powers.items() if site.holds(v.expression))
    )
    are_solvable = await EXPOSURE.open(slots.me, announcement, is_solvable, bool)
    for variable, own in powers.items():
        if are_solvable[site.settings.holder(variable.expression)]:
            warnings.append(WHOLE_TABLE.format(variable.label))
            continue
        deviation = jitter * math.sqrt(slots.n)
        encodings[variable.label] = await _centred(slots, site, variable, own, noise, deviation)
    return msgspec.structs.replace(declared, encodings=encodings, warnings=warnings)


def _rough(variable: Variable, own: Polynomial) -> Encoding:
    return variable.encode(
        dict.fromkeys(variable.needs(), Numeric(own.centre, own.scale, own.span))
    )


def _functions(site: Site, variable: Variable, own: Polynomial) -> Numbers:
    """A constant, and the term's columns in their rough units."""
    values = evaluate(x := variable.expression, site.batch)
    columns = variable.kind.columns(variable.label, x, _rough(variable, own), True)
    return np.vstack([np.ones(len(values)), columns(values)]).clip(-LARGEST, LARGEST)


def _shows_a_row(site: Site, variable: Variable, own: Polynomial) -> bool:
    """Whether the sums of their products would tell if a far row is used."""
    functions = _functions(site, variable, own)
    first, second = np.triu_indices(len(functions))
    leverages = np.sum(orthonormal(functions[first] * functions[second]) ** 2, axis=0)
    return bool(leverages.max() > site.rules.exposure)


async def _centred(
    slots: Slots, site: Site, variable: Variable, own: Polynomial, noise: Noise, deviation: float
) -> Encoding:
    label, x, rough = variable.label, variable.expression, _rough(variable, own)
    holder, size = site.settings.holder(x), 1 + len(own.weights)
    first, second = (each[1:] for each in np.triu_indices(size))
    values = products = None
    if site.index == holder:
        values, functions = evaluate(x, site.batch), _functions(site, variable, own)
        products = functions[first] * functions[second]
    await check_dominance(slots, holder, values, site.rules, x.label)
    terms = await slots.input(holder, products, len(first), bound=LARGEST**2, point=POINT)
    sums = await slots.total(terms)
    drawn = noise.fork(label).part(np.full(len(first), deviation))
    sums += Shared.sum_of(slots.me, drawn, bound=9 * deviation, point=POINT)
    moments = np.ones((size, size))
    moments[first, second] = moments[second, first] = await sums.open(ENCODINGS) / slots.n
    return variable.kind.centred(rough, moments, slots.n)
