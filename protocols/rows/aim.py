"""Whether a study's conditions and terms are aimed at one person.

Two things are at stake. A term whose column matters for one row alone is refused, under the rule
dominance. If a term or a count of rows, alone or beside earlier ones, would mostly turn on one
row's value, it gets noise under the rule exposure. That is settled before it is known whether the
row meets the condition, or the presence of noise would tell.
"""

from collections import defaultdict

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure import influence
from hushfit.protocols.disclosure.influence import Novelty
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.dominance import Variation, dominated
from hushfit.protocols.rows.site import Aim
from hushfit.protocols.rows.traces import TARGETS, Trace, Traces
from hushfit.protocols.statistics.table import Numbers

_KIND = "influence 1"
_SCALE = 2.0**20  # puts an influence of 1 in the middle of the ladder that `dominated` uses


class _Note(msgspec.Struct, frozen=True):
    run: bytes
    has_noisy_counts: bool
    sketches: list[tuple[str, bytes]]
    """By kind, of all that the run opened without noise."""


async def check_aim(me: Party, traces: Traces, run: bytes, memory: Memory, rules: Rules) -> Aim:
    """A repeat of this `run` is weighed as it was the first time."""
    notes = [msgspec.msgpack.decode(n, type=_Note) for n in await me.compute(memory.recall, _KIND)]
    place = next((index for index, note in enumerate(notes) if note.run == run), None)
    # A plain column matters alike for everyone, so each term is also set beside that.
    terms = [trace for trace in traces.each if trace.target == "term"]
    plain = [(trace.kind, traces.everyone) for trace in terms]
    earlier = [(kind, np.frombuffer(s, "<f8")) for n in notes[:place] for kind, s in n.sketches]
    novelties = await me.compute(_novelties, traces.each, plain + earlier)
    found = list(zip(traces.each, novelties, strict=True))
    groups = [await me.compute(_novelties, terms, plain)]
    groups += [[new for trace, new in found if trace.target == each] for each in TARGETS]

    is_aimed, in_terms, in_rows, in_dropped = await _any_isolates(me, groups, rules)
    if is_aimed:
        raise Refusal(
            "refused by the rule dominance: in a term or weight that is computed from several "
            "columns, one column matters for one row alone (in all or outside one site), so the "
            "results would tell that person's value. Simplify it, or leave that row out."
        )
    if (in_terms or in_rows) and not rules.blur:
        raise rules.refusal("exposure", "this analysis")
    is_noisy = {"term": in_terms, "rows": in_rows, "dropped": in_rows or in_dropped}
    if place is None:
        sharp = [trace for trace, new in found if new.total and not is_noisy[trace.target]]
        kept = [(trace.kind, trace.sketch.astype("<f8").tobytes()) for trace in sharp]
        note = _Note(run, bool(is_noisy["dropped"]), kept)
        await me.compute(memory.keep, _KIND, msgspec.msgpack.encode(note))

    close = [new for trace, new in found if is_noisy[trace.target] and trace.target != "dropped"]
    size = rules.blur * persons(sum(note.has_noisy_counts for note in notes[:place]))
    return Aim(
        is_close=bool(in_terms or in_rows),
        suspects=tuple(new.bucket for new in close if new.largest > rules.exposure * new.total),
        in_rows=size * is_noisy["rows"],
        in_dropped=size * is_noisy["dropped"],
    )


async def _any_isolates(me: Party, groups: list[list[Novelty]], rules: Rules) -> list[int]:
    """The first group is refused, so it must isolate a row all but exactly."""
    padded = [group or [Novelty(0, 0, 0)] for group in groups]
    total, largest, _ = _SCALE * np.transpose([each for group in padded for each in group])
    sizes = [len(group) for group in padded]
    limits = np.repeat([rules.dominance**0.01, *[rules.exposure] * len(TARGETS)], sizes)
    own = Variation(np.minimum(largest, total), total)
    return await dominated(me, own, limits, releases.AIM, sizes)


def _novelties(traces: list[Trace], earlier: list[tuple[str, Numbers]]) -> list[Novelty]:
    """Of each trace, beside those of its kind that came before it."""
    known, found = defaultdict[str, list[Numbers]](list), []
    for kind, each in [*earlier, *((trace.kind, trace.sketch) for trace in traces)]:
        found.append(influence.novelty(each, known[kind]))
        if found[-1].total:
            known[kind].append(each)
    return found[len(earlier) :]
