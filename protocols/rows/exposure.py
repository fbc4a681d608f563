"""The rule exposure: weighing a model alone, and against earlier results on the same people.

A row that the model alone would expose gets a shield: noise along that row, as if its response had
been measured badly. A row that the results together would expose sets the size of the noise in
every direction, since noise along it alone would show in the difference between two results.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.protocols.blocks.announcement import announcement
from hushfit.protocols.disclosure.exposure import BUCKETS
from hushfit.protocols.disclosure.noise import LIGHT, Amounts, Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.aim import any_isolates, isolated
from hushfit.protocols.rows.basis import Basis
from hushfit.protocols.rows.cover import MOST_COLUMNS, uncovered
from hushfit.protocols.rows.pooling import at_any_site
from hushfit.protocols.rows.sample import Sample
from hushfit.protocols.rows.sketched import COUNTS, MEASURES, Note, Sketched, Widths
from hushfit.protocols.statistics.table import Numbers

KIND = "row model 1"

_RUNG = 1.15
_LADDER = LIGHT * _RUNG ** np.arange(64)


class Protection(NamedTuple):
    amounts: Amounts
    shields: Numbers
    """This site's own: a column for each shielded row, in the orthonormal basis."""
    note: Callable[[], None]
    """Enters the model in the site's memory. Call it before the noise is used."""


async def weigh(me: Party, name: bytes, sample: Sample, basis: Basis, noise: Noise) -> Protection:
    """Find what noise the model needs."""
    units, rules, memory = sample.units, sample.site.rules, sample.site.memory
    notes = [msgspec.msgpack.decode(n, type=Note) for n in await me.compute(memory.recall, KIND)]
    name = (COUNTS if sample.likelihood.counts else MEASURES) + name
    # A repeat is weighed as it was the first time, and so gets the same noise.
    place = next((index for index, note in enumerate(notes) if note.name == name), None)
    earlier = {note.name: note for note in notes[:place]}
    own_widths = {key: note.widths for key, note in earlier.items()}
    told = await releases.EARLIER.open(me, announcement, own_widths, dict[bytes, Widths])
    widths = dict(sorted(item for each in told for item in each.items()))
    if not all(0 <= width <= MOST_COLUMNS for pair in widths.values() for width in pair):
        raise me.blame("an impossible list of earlier results", me.peers[0])

    rows = await me.compute(Sketched, sample, basis, earlier, widths)
    has_lone_in_all = bool((rows.lone_in_all & ~rows.suspects).any())
    is_close, tables = sample.site.aim.is_close, list(sample.site.aim.beside_tables)
    follows_a_table = any(each.total for each in tables)
    flags = [bool(rows.lone.any()), not rows.is_evenly_shared, has_lone_in_all, follows_a_table]
    any_lone, is_uneven, any_lone_in_all, any_table = await at_any_site(
        me, releases.EXPOSURE, flags
    )
    found = tables * any_table + (await me.compute(rows.beside_mixed_terms) if rows.moves else [])
    if found and (await any_isolates(me, [found], rules.exposure))[0]:
        is_close = True
        rows.suspect(isolated(found, rules.exposure))
    shielded = exposed = np.zeros(BUCKETS, np.bool_)
    if any_lone and is_uneven:
        shielded = await uncovered(
            me, rows.alone, rows.lone, rows.least, rules.exposure, noise, memory
        )
    if any_lone_in_all:
        exposed = await uncovered(
            me, rows.stack, rows.lone_in_all, rows.least, rows.limit, noise, memory
        )
    exposed = exposed | rows.suspects
    rows.shield(shielded)

    amounts = Amounts.light(len(widths), bool(rules.blur))
    if (any_lone and is_uneven) or any_lone_in_all or is_close:
        needed = await me.compute(rows.needs, shielded, exposed)
        rungs = await at_any_site(me, releases.NOISE, np.ravel(needed[:, None] > _LADDER).tolist())
        heights = np.reshape(rungs, (3, -1)).sum(axis=1)
        for_shields, for_differences, jump = (LIGHT * _RUNG**heights).tolist()
        estimate = max(for_shields, for_differences)
        if heights.any() and (estimate > 1 or not rules.blur):
            raise rules.refusal("exposure", sample.design.formula)
        if heights[1]:
            amounts = Amounts.heavy(len(widths), estimate, jump * units.scale)
        elif heights[0]:
            amounts = amounts.at_least(estimate)

    def note() -> None:
        if place is None:
            kept = rows.note(name, amounts.estimate, shielded, exposed)
            memory.keep(KIND, msgspec.msgpack.encode(kept))

    shields = np.zeros((sample.design.size, np.count_nonzero(shielded)))
    shields[basis.seen] = rows.new[:-3, shielded] / np.sqrt(rows.allowance[shielded])
    return Protection(amounts, shields, note)
