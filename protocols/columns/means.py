"""How much noise the means that centre `scale()`, `poly()` and smooths need.

They are opened before any fit is weighed, and even if it is then refused. Light noise will not do
if the sums of two expressions differ by one row, since that row's value is their difference.
"""

import math
from collections.abc import Iterator

import numpy as np

from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.columns import designs
from hushfit.protocols.columns.exposure import Own, weigh
from hushfit.protocols.columns.releases import EXPOSURE
from hushfit.protocols.columns.site import Site, unless_refused
from hushfit.protocols.columns.slots import Slots
from hushfit.protocols.disclosure.exposure import exposures, sketch
from hushfit.protocols.disclosure.noise import LIGHT, Noise, persons
from hushfit.protocols.linkage.history import SHARPEST, Earlier, History, Result, orthonormal
from hushfit.protocols.statistics.encodings import Polynomial
from hushfit.protocols.statistics.expressions import Expression, evaluate, value
from hushfit.protocols.statistics.formula import Variable
from hushfit.protocols.statistics.table import Numbers, Text


async def jitter_of(
    slots: Slots, site: Site, history: History, earlier: Earlier, noise: Noise
) -> float:
    """In standard deviations, for each row. With `blur=0`, raises a Refusal if any is needed."""
    rules, covering = site.rules, persons(earlier.models) / math.sqrt(slots.n)
    if rules.blur and earlier.models:
        return covering
    if rules.exposure < 1 and any(_centred(site)):
        if await _would_show_a_row(slots, site, history, noise):
            if not rules.blur:
                raise rules.refusal("exposure", "this run")
            return covering
        if own := _own(site):
            means = Result(site.table_rows, await slots.me.compute(_bases, site, own))
            await slots.me.compute(history.keep, means, LIGHT * rules.blur, 0)
    return rules.blur * LIGHT


async def _would_show_a_row(slots: Slots, site: Site, history: History, noise: Noise) -> bool:
    """Among a party's own rows or, for the sums on shares, among the used ones."""
    me = slots.me
    own = await unless_refused(me, lambda: _isolates(site, slots.n, history, noise))
    # The fit gives the means of the used rows, and the partner may know which those are.
    own |= 0 < site.doubt.unused < site.rules.level_rows and bool(_own(site))
    if any(await EXPOSURE.open(me, announcement, own, bool)):
        return True
    if not slots.link.hidden:
        return False
    bases = await me.compute(_bases, site, _own(site))
    level = await weigh(
        slots, site, history, bases, len({v.expression for v in _centred(site)}), Own()
    )
    return level is None or level.is_raised


def _isolates(site: Site, n: int, history: History, noise: Noise) -> bool:
    """Whether the sums together leave a row far less cover than those of any one expression do."""
    own, earlier = _own(site), history.sketches()
    if not own or len({v.expression for v in own}) + len(earlier) < 2:
        return False
    encodings = designs.declare(site, n, noise, 0).encodings
    people, sharpness = history.people[site.table_rows], LIGHT if site.rules.blur else SHARPEST
    summed: dict[Expression, list[Numbers]] = {}
    for variable in own:
        x, encoding = variable.expression, encodings[variable.label]
        values = evaluate(x, site.batch)[designs.sample_of(x, site)]
        functions = designs.functions_of(variable, encoding, values)
        if isinstance(encoding, Polynomial):  # its units rest on products too
            functions = np.vstack([functions, functions[1:] * functions[-1]])
        summed.setdefault(x, []).append(functions)
    sketches = [
        sketch(people[designs.sample_of(x, site)], orthonormal(np.vstack(functions))) / sharpness
        for x, functions in summed.items()
    ]
    apart = np.max([exposures(each) for each in [*sketches, earlier] if len(each)], axis=0)
    together = exposures(np.vstack([*sketches, earlier]))
    return bool((1 - together < (1 - site.rules.exposure) * (1 - apart)).any())


def _centred(site: Site) -> Iterator[Variable]:
    return (v for formula in site.formulas for v in formula.variables if v.kind.is_centred)


def _own(site: Site) -> list[Variable]:
    own = {v.label: v for v in _centred(site) if site.holds(v.expression)}
    return [v for v in own.values() if not isinstance(value(v.expression, site.batch), Text)]


def _bases(site: Site, variables: list[Variable]) -> Numbers:
    ones = np.ones((1, len(site.table_rows)))
    columns = (evaluate(x, site.batch) for x in dict.fromkeys(v.expression for v in variables))
    return np.vstack([orthonormal(each) for each in [ones, *(x[None] - x.mean() for x in columns)]])
