"""Whether a study's conditions and terms are aimed at one person.

A formula is refused if it mixes columns so that one of them, or one step, matters for one row
alone, or if a term picks out a row beside a condition. If a count of rows or a sum over them, alone
or beside earlier ones, would mostly turn on one row's value, it gets noise. That is settled before
it is known whether the row meets the condition, or the presence of noise would tell.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.influence import Novelty, Span
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.conditions import VALUE
from hushfit.protocols.rows.dominance import Variation, dominated
from hushfit.protocols.rows.site import Aim
from hushfit.protocols.rows.traces import Target, Trace, Traced, Tracer
from hushfit.protocols.statistics.expressions import Expression, is_mixed

_KIND = "counts of rows 1"
_AIMED = (
    "refused by the rule dominance: a term, weight or condition mixes several columns so that a "
    "part of it matters for one row alone (in all or outside one site), and the results would tell "
    "that person's value. Simplify it, or leave that row out with &."
)
_SCALE = 2.0**20  # puts an influence of 1 in the middle of the ladder that `dominated` uses


class _Note(msgspec.Struct, frozen=True):
    run: bytes
    has_noise: bool
    sketches: list[tuple[str, int, bytes]]
    """Of the exact counts and sums, with each one's column and way."""


async def check_aim(
    me: Party, tracer: Tracer, traced: Traced, run: bytes, salt: bytes, memory: Memory, rules: Rules
) -> Aim:
    """A repeat of this `run` is weighed as it was the first time."""
    if not traced.traces:
        return Aim()
    notes = [msgspec.msgpack.decode(n, type=_Note) for n in await me.compute(memory.recall, _KIND)]
    place = next((index for index, note in enumerate(notes) if note.run == run), None)
    terms, steps, multipliers, rows, dropped, beside, sums = (
        [trace for trace in traced.traces if trace.question.target == target]
        for target in get_args(Target)
    )
    sums = [trace for trace in sums if trace.way == VALUE]
    counts = rows, dropped, sums
    new = await me.compute(_beside_earlier_counts, counts, notes[:place])
    mixed = await me.compute(_beside_plain_columns, terms + steps)
    by_term = await me.compute(_by_term, beside, tracer.has_exact_counts)
    all_but_exactly = rules.dominance**0.01
    limits = [all_but_exactly, *[rules.exposure] * len(new), *[rules.dominance] * len(by_term)]
    found: list[Any] = await me.together(
        lambda me: any_isolates(me, [mixed, *new, *by_term.values()], limits),
        lambda me: tracer.beside.lone_level(me, traced.levels, salt, rules),
    )
    (is_aimed, in_rows, in_dropped, in_sums, *picks_out), lone_level = found
    if is_aimed:
        raise Refusal(_AIMED)
    if lone_level or any(picks_out):
        raise lone_level or tracer.beside.refusal("dominance", [*by_term][picks_out.index(1)])
    if (in_rows or in_sums) and not rules.blur:
        raise rules.refusal("exposure", "this analysis")

    are_noisy = in_rows, in_rows or in_dropped, in_rows or in_sums
    if place is None and any(counts):
        note = _Note(run, bool(in_rows or in_dropped), _exact(counts, new, are_noisy))
        await me.compute(memory.keep, _KIND, msgspec.msgpack.encode(note))
    size = rules.blur * persons(sum(note.has_noise for note in notes[:place]))
    return Aim(
        is_close=bool(in_rows or in_sums),
        suspects=isolated(new[0] * in_rows + new[2] * in_sums, rules.exposure),
        in_rows=size * in_rows,
        in_dropped=size * (in_rows or in_dropped),
        moves=tuple(trace.sketch for trace in terms + multipliers if not trace.way),
    )


def unranked(memory: Memory, terms: Sequence[Expression]) -> dict[Expression, tuple[int, int]]:
    """For `Aim`. They are the same for a term in every run, and larger for each new term."""
    found = {}
    for x in filter(is_mixed, terms):
        most = 3 * (1 + memory.turn_of("mixed term 1", x.label.encode()))
        low, high = (most * memory.lasting_noise(x.label).uniform(2)).astype(int).tolist()
        found[x] = low, high
    return found


async def any_isolates(
    me: Party, groups: Sequence[list[Novelty]], limits: Sequence[float]
) -> list[int]:
    """For each group: does one row hold over its limit of some novelty, outside some site?"""
    padded = [group or [Novelty()] for group in groups]
    total, largest, _ = _SCALE * np.transpose([each for group in padded for each in group])
    sizes = [len(group) for group in padded]
    own = Variation(largest, total)
    return await dominated(me, own, np.repeat(limits, sizes), releases.AIM, sizes)


def isolated(found: list[Novelty], limit: float) -> tuple[int, ...]:
    """The buckets that stand alone within this site."""
    return tuple(each.bucket for each in found if each.largest > limit * each.total)


def _beside_earlier_counts(
    groups: Sequence[list[Trace]], notes: list[_Note]
) -> list[list[Novelty]]:
    spans = defaultdict[tuple[str, int], Span](Span)
    for column, way, sketch in (each for note in notes for each in note.sketches):
        spans[column, way].add(np.frombuffer(sketch, "<f4").astype(float))
    return [[spans[_subject(trace)].add(trace.sketch) for trace in group] for group in groups]


def _exact(
    groups: Sequence[list[Trace]], found: list[list[Novelty]], are_noisy: Sequence[int]
) -> list[tuple[str, int, bytes]]:
    return [
        (*_subject(trace), trace.sketch.astype("<f4").tobytes())
        for traces, novelties, is_noisy in zip(groups, found, are_noisy, strict=True)
        for trace, novelty in zip(traces, novelties, strict=True)
        if novelty.total and not is_noisy
    ]


def _subject(trace: Trace) -> tuple[str, int]:
    """Sums and counts that turn on the same column can be combined."""
    return trace.question.column or trace.question.among, trace.way


def _beside_plain_columns(traces: list[Trace]) -> list[Novelty]:
    """A plain column matters alike for everyone. The terms that read a column can be combined."""
    spans: dict[object, Span] = {}
    for trace in traces:
        spans.setdefault(_kind(trace), Span([trace.everyone]))
    return [spans[_kind(trace)].add(trace.sketch) for trace in traces]


def _by_term(traces: list[Trace], are_combined: bool) -> dict[Expression, list[Novelty]]:
    """What each term adds, in the rows that each column decides on. A fit combines its terms."""
    spans, found = defaultdict[object, Span](Span), defaultdict[Expression, list[Novelty]](list)
    for trace in traces:
        span = spans[trace.question.among if are_combined else trace.question]
        span.add(trace.everyone)
        found[trace.question.expression].append(span.add(trace.sketch))
    return found


def _kind(trace: Trace) -> object:
    return trace.question.column or trace.question, trace.question.among, trace.way
