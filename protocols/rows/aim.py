"""Whether a study's conditions and terms are aimed at one person, or at a few.

A formula is refused if it mixes columns so that one of them, or one step, matters for one row
alone, or if a term picks out a row beside a condition. If a count of rows or a sum over them, alone
or beside earlier ones, would mostly turn on one row's value, it gets noise. That is settled before
it is known whether the row meets the condition, or the presence of noise would tell.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import msgspec
import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.ends import cuts_of
from hushfit.protocols.disclosure.influence import WAYS, Novelty, Span
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import persons
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.conditions import VALUE
from hushfit.protocols.rows.dominance import Variation, any_lacking, few_rows
from hushfit.protocols.rows.doubts import first_thin
from hushfit.protocols.rows.pooling import too_thin
from hushfit.protocols.rows.site import Aim
from hushfit.protocols.rows.traces import Target, Trace, Traced, Tracer
from hushfit.protocols.statistics.expressions import Expression, is_mixed, split
from hushfit.protocols.statistics.table import Numbers

_KIND = "counts of rows 1"
_LISTED = 2  # times level_rows. A formula that lists fewer could tell them apart by their sums
_RUNGS = np.exp2(np.arange(-100.0, 156))  # no column's units are known yet

_ByTarget = Mapping[Target, list[Trace]]


class _Note(msgspec.Struct, frozen=True):
    run: bytes
    has_noise: bool
    sketches: list[tuple[str, int, bytes]]
    """Of the exact counts and sums, with each one's column and way."""


async def check_aim(
    me: Party, tracer: Tracer, traced: Traced, run: bytes, salt: bytes, memory: Memory, rules: Rules
) -> Aim:
    """A repeat of this `run` is weighed as it was the first time."""
    if not tracer.is_needed:
        return Aim()
    notes = [msgspec.msgpack.decode(n, type=_Note) for n in await me.compute(memory.recall, _KIND)]
    place = next((index for index, note in enumerate(notes) if note.run == run), None)
    traces = _by_target(traced.traces)
    counted: tuple[Target, ...] = "rows", "dropped", "sum", "chosen", "unchosen"
    counts = [traces[target] for target in counted]
    new = await me.compute(_beside_earlier_counts, counts, notes[:place])
    rows, dropped, sums, chosen, unchosen = new
    few = _LISTED * rules.level_rows * (rules.exposure < 1)
    found: list[Any] = await me.together(
        lambda me: _refusal(me, tracer, traced, traces, salt, rules),
        lambda me: any_isolates(me, [rows, dropped, sums], rules.exposure),
        lambda me: _any_has_few(me, [chosen, unchosen], few),
    )
    refusal, (one_used, one_dropped, one_in_sums), (few_used, few_dropped) = found
    if refusal:
        raise refusal
    in_rows = one_used or few_used
    in_dropped, in_sums = in_rows or one_dropped or few_dropped, in_rows or one_in_sums
    if in_sums and not rules.blur:
        raise rules.refusal("exposure", "this analysis")

    if place is None and any(counts):
        are_noisy = in_rows, in_dropped, in_sums, in_rows, in_dropped
        note = _Note(run, bool(in_dropped), _exact(counts, new, are_noisy))
        await me.compute(memory.keep, _KIND, msgspec.msgpack.encode(note))
    size = rules.blur * persons(sum(note.has_noise for note in notes[:place]))
    listed = [each.bucket for each in chosen * few_used if 0 < each.rows < few]
    decided = (int(np.count_nonzero(trace.sketch)) for trace in traces["rows"])
    return Aim(
        is_close=bool(in_sums),
        suspects=(*isolated(rows * one_used + sums * one_in_sums, rules.exposure), *listed),
        in_rows=size * in_rows,
        in_dropped=size * in_dropped,
        in_doubt=min(filter(None, decided), default=0),
        deciding=frozenset(
            t.question.column for t in traces["rows"] if not t.way and t.sketch.any()
        ),
        moves=tuple(t.sketch for t in traces["term"] + traces["multiplier"] if not t.way),
    )


async def _refusal(
    me: Party, tracer: Tracer, traced: Traced, traces: _ByTarget, salt: bytes, rules: Rules
) -> Refusal | None:
    mixed = await me.compute(_beside_plain_columns, traces["term"] + traces["step"])
    by_term = await me.compute(_by_term, traces["beside"], tracer.has_exact_counts)
    ladders = [
        _ladder(me, mixed, rules.dominance**0.01),  # all but exactly
        await me.compute(_of_squares, me, traces["peak"] + traces["switched"], rules),
    ]
    # One verdict for all, since which part of a mixture failed could itself turn on a person.
    groups = [np.hstack(ladders), *(_ladder(me, x, rules.dominance) for x in by_term.values())]
    found: list[Any] = await me.together(
        lambda me: _any_lacking(me, groups),
        lambda me: first_thin(me, [t for _, t in tracer.mixed], traced.mixed_levels, salt, rules),
        lambda me: tracer.beside.thin_level(me, traced.levels, salt, rules),
    )
    (is_aimed, *picks_out), aimed_level = found[:2]
    thin_level: Refusal | None = found[2]
    if is_aimed or aimed_level:
        return _aimed([*tracer.terms, *tracer.gates.clauses])
    if thin_level or not any(picks_out):
        return thin_level
    return tracer.beside.refusal("dominance", [*by_term][picks_out.index(1)])


def _aimed(expressions: Sequence[Expression]) -> Refusal:
    labels = " or ".join(dict.fromkeys(x.label for x in expressions if is_mixed(x)))
    return Refusal(
        f"refused by the rule dominance: {labels} mixes several columns so that a part of it "
        "matters for one row alone or a few (in all or outside one site), and the results would "
        "tell their values. Simplify it, take logarithms of a far value, or leave those rows out "
        "with &. If it is an ordinary measure, add it to each table as a column."
    )


def unranked(memory: Memory, terms: Sequence[Expression]) -> dict[Expression, tuple[int, int]]:
    """For `Aim`. They are the same for a term in every run, and larger for each new term."""
    found = {}
    for x in filter(is_mixed, terms):
        most = 3 * (1 + memory.turn_of("mixed term 1", x.label.encode()))
        low, high = (most * memory.lasting_noise(x.label).uniform(2)).astype(int).tolist()
        found[x] = low, high
    return found


async def any_isolates(me: Party, groups: Sequence[list[Novelty]], limit: float) -> list[int]:
    """For each group: does one row hold over the limit of some novelty, outside some site?"""
    return await _any_lacking(me, [_ladder(me, group, limit) for group in groups])


def _ladder(me: Party, group: list[Novelty], limit: float) -> Numbers:
    total, largest, _ = np.transpose(group or [Novelty()])
    return Variation(largest[:, None], total).ladder(me, limit, _RUNGS)


def _of_squares(me: Party, traces: list[Trace], rules: Rules) -> Numbers:
    """Under a condition, any row that it could let in may ask for cover, but only the share that
    it does let in gives any. A verdict on the rows used would tell whether a far one is."""
    counts = {trace.question: float(trace.everyone @ trace.everyone) for trace in traces}
    conditioned = {question._replace(among="") for question in counts if question.among}
    traces = [trace for trace in traces if trace.question not in conditioned]
    used = np.array([counts[trace.question._replace(among="")] for trace in traces])
    shares = np.minimum(used / np.array([counts[trace.question] or 1 for trace in traces]), 1)
    every = Variation.of([trace.sketch**2 for trace in traces], few_rows(rules))
    largest = every.largest.sum(axis=1)
    own = Variation(every.largest, largest + shares * (every.total - largest))
    return own.ladder(me, rules.dominance, _RUNGS)


async def _any_lacking(me: Party, ladders: Sequence[Numbers]) -> list[int]:
    sizes = [ladder.shape[1] for ladder in ladders]
    return await any_lacking(me, releases.AIM, np.hstack(ladders), sizes)


async def _any_has_few(me: Party, groups: Sequence[list[Novelty]], least: int) -> list[int]:
    """For each group: has some novelty fewer rows than this, in all or outside some site?"""
    padded = [group or [Novelty()] for group in groups]
    rows = np.array([each.rows for group in padded for each in group])
    sizes = [len(group) for group in padded]
    return await too_thin(me, releases.AIM, rows, sizes, least * any(groups), may_be_empty=True)


def isolated(found: list[Novelty], limit: float) -> tuple[int, ...]:
    """The buckets that stand alone within this site."""
    return tuple(each.bucket for each in found if each.largest > limit * each.total)


def _by_target(traces: list[Trace]) -> _ByTarget:
    kept = list(filter(_is_telling, traces))
    return {each: [t for t in kept if t.question.target == each] for each in get_args(Target)}


def _is_telling(trace: Trace) -> bool:
    match trace.question.target:
        case "sum":
            return trace.way == VALUE
        case "peak" | "switched" | "step":
            return trace.way == 0
        case "chosen" | "unchosen":
            # A column often moves few rows over a cut of a plain ratio, but nobody picked those.
            return bool(trace.way or not cuts_of(split(trace.question.expression, "!", "is.na")[0]))
    return True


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
    """Sums and counts that turn on the same column can be combined, if they treat gaps alike."""
    question = trace.question
    has_no_gaps = question.target in ("chosen", "unchosen")
    return question.column or question.among, trace.way + WAYS * has_no_gaps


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
