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
from hushfit.protocols.columns.unused import count_unused
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.shares import Shared
from hushfit.protocols.statistics.encodings import Encoding, Numeric, Polynomial
from hushfit.protocols.statistics.expressions import evaluate
from hushfit.protocols.statistics.formula import Variable

LARGEST, POINT = 2.0**30, 26
"""Of a function of a roughly standardised column. Only an unused row comes near it."""
ROWS_A_COLUMN = 3
"""A party could solve the sums for so many unused rows."""
WHOLE_TABLE = (
    "The units of {} rest on all of its holder's rows, and so differ a little from R's. Few went "
    "unused, and the units of the others would show it which. The fitted curve is the same."
)


async def standardised(
    slots: Slots, site: Site, declared: Declaration, noise: Noise, jitter: float
) -> Declaration:
    """Each party's noise in a sum is that of so much jitter in every row."""
    encodings, warnings = dict(declared.encodings), list(declared.warnings)
    centred = (v for f in site.formulas for v in f.variables if v.kind.is_centred)
    powers = {v: own for v in centred if isinstance(own := encodings[v.label], Polynomial)}
    if not (slots.link.hidden and powers):
        return declared
    columns = sum(len(own.weights) for v, own in powers.items() if site.holds(v.expression))
    is_solvable = 0 < count_unused(slots, site) <= ROWS_A_COLUMN * columns
    are_solvable = await EXPOSURE.open(slots.me, announcement, is_solvable, bool)
    for variable, own in powers.items():
        if are_solvable[site.settings.holder(variable.expression)]:
            warnings.append(WHOLE_TABLE.format(variable.label))
            continue
        answers = dict.fromkeys(variable.needs(), Numeric(own.centre, own.scale, own.span))
        rough, deviation = variable.encode(answers), jitter * math.sqrt(slots.n)
        encodings[variable.label] = await _centred(slots, site, variable, rough, noise, deviation)
    return msgspec.structs.replace(declared, encodings=encodings, warnings=warnings)


async def _centred(
    slots: Slots, site: Site, variable: Variable, rough: Encoding, noise: Noise, deviation: float
) -> Encoding:
    label, x, kind = variable.label, variable.expression, variable.kind
    holder, columns = site.settings.holder(x), kind.columns(label, x, rough, True)
    first, second = (each[1:] for each in np.triu_indices(1 + len(columns.names)))
    values = products = None
    if site.index == holder:
        values = evaluate(x, site.batch)
        functions = np.vstack([np.ones(len(values)), columns(values)]).clip(-LARGEST, LARGEST)
        products = functions[first] * functions[second]
    await check_dominance(slots, holder, values, site.rules, x.label)
    terms = await slots.input(holder, products, len(first), bound=LARGEST**2, point=POINT)
    sums = await slots.total(terms)
    own = noise.fork(label).part(np.full(len(first), deviation))
    sums += Shared.sum_of(slots.me, own, bound=9 * deviation, point=POINT)
    moments = np.ones((1 + len(columns.names),) * 2)
    moments[first, second] = moments[second, first] = await sums.open(ENCODINGS) / slots.n
    return kind.centred(rough, moments, slots.n)
