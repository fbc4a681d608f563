"""The start of a run: whether it may go ahead, and the key of its noise."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.ends import Ends
from hushfit.protocols.disclosure.gates import Gates
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.after_tables import beside_tables
from hushfit.protocols.rows.aim import check_aim, unranked
from hushfit.protocols.rows.cohort import Inspection
from hushfit.protocols.rows.comparisons import Signs
from hushfit.protocols.rows.conditions import Beside
from hushfit.protocols.rows.pooling import ask_judges, at_any_site, pooled_integers
from hushfit.protocols.rows.site import Aim, Site
from hushfit.protocols.rows.traces import Tracer
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.table import Numbers

_PARTS, _MOST_ROWS = 2**10, 2**40


@dataclass(frozen=True)
class Run:
    name: bytes
    """The same at all sites, and the same again if this analysis meets these data again."""
    noise: Noise
    aim: Aim
    end: Callable[[], None]
    """Notes that the run was neither refused nor stopped."""
    gates: Gates
    whole: Site
    """With every row of its table, before the gates."""

    def own_counts(self, found: Inspection) -> Numbers:
        """This site's part of the numbers of rows used and dropped."""
        sizes = np.array([self.aim.in_rows, self.aim.in_dropped])
        return np.add([found.rows, found.dropped], self.noise.fork("rows").part(sizes))


async def begin(
    me: Party,
    site: Site,
    settings: object,
    terms: Sequence[Expression],
    formulas: Sequence[Formula] = (),
    by: Expression | None = None,
) -> Run:
    """`terms` are all that the run computes from a row. A Table 1 has no `formulas`."""
    memory, rules = site.memory, site.rules
    name, token, noise = await _identify(me, site, settings)
    models = len(formulas) * rules.blur
    has_room = not models or await me.compute(memory.has_room, token, models, rules.most_models)
    is_allowed = has_room and await me.compute(memory.begin, token, rules.stopped_runs)

    gates, whole = site.cohort.gates, site.whole
    beside = Beside.of_fit(gates, formulas) if formulas else Beside.of_table(gates, terms, by)
    tracer = Tracer.of(gates, terms, formulas, beside)
    ends = Ends(gates, terms, [x for formula in formulas for x in formula.response_parts])
    traced, overspent, fault = tracer.named(), [False] * len(ends.columns), site.inspection.fault
    try:
        if is_allowed and ends.questions:
            counts = await me.compute(whole.total, ends.count)
            overspent = await me.compute(ends.overspent, counts, memory, rules.end_questions)
        if is_allowed and tracer.is_needed:
            traced = await me.compute(tracer.trace, whole)
    except BadInput as error:
        fault = fault or str(error)
    if any(verdicts := await at_any_site(me, releases.ENDS, overspent)):
        raise rules.refusal("end_questions", ends.columns[verdicts.index(1)])
    # The aim is checked before any stop, which could be aimed too.
    # A Table 1 has noise in all its counts, so it need not be set beside other runs.
    earlier = memory if formulas else Memory()
    try:
        aim = await check_aim(me, tracer, traced, token, name, earlier, rules)
    except Refusal:
        await _check_size(me, site, formulas)
        raise
    await _stop_if_any_must(me, site, has_room, is_allowed, fault)
    aim = replace(aim, unranked=await me.compute(unranked, memory, terms if rules.blur else ()))
    if formulas:
        found = await me.compute(beside_tables, whole, gates, token, formulas)
        aim = replace(aim, beside_tables=found)
    return Run(name, noise, aim, partial(memory.end, token), gates, whole)


async def _identify(me: Party, site: Site, settings: object) -> tuple[bytes, bytes, Noise]:
    """The run's name, what this site's memory calls it, and the site's noise.

    All three are new if anything has changed at any site, and otherwise as they were before.
    """
    secret = await me.compute(lambda: site.memory.secret)
    asked = repr((site.inspection.digest, me.names, settings, site.rules))
    own = _keyed(secret, b"token", asked.encode())
    (total,) = await pooled_integers(me, releases.RUN, [int.from_bytes(own[:16])], 128)
    name = (total % (1 << 128)).to_bytes(16)
    tape = Tape(_keyed(secret, b"noise", name + own + me.name.encode()))
    return name, _keyed(secret, b"run", name + own), Noise(tape, len(me.names))


async def _check_size(me: Party, site: Site, formulas: Sequence[Formula]) -> None:
    """Among many terms on few rows some row always stands out, but that is not what to mend."""
    if not formulas:
        return
    largest, found = max(formulas, key=lambda formula: len(formula.terms)), site.inspection
    room = site.rules.coefficient_share * (found.rows + found.dropped + found.outside)
    spare = math.ceil(_PARTS * (room - (1 + len(largest.terms)) * me.first))
    if any(await ask_judges(me, releases.TERMS, [spare], Signs(_PARTS * _MOST_ROWS, 1))):
        raise site.rules.refusal("coefficient_share", largest.text)


async def _stop_if_any_must(
    me: Party, site: Site, has_room: bool, is_allowed: bool, fault: str | None
) -> None:
    """Nobody is told which site it is. Even so a stop is an answer, so memories count them."""
    senses = sorted(site.inspection.senses.items())
    flags = [not has_room, not is_allowed, is_allowed and fault is not None]
    flags += [sense == each for _, sense in senses for each in ("dates", "numbers")]
    is_full, too_many, faulty, *kinds = await at_any_site(me, releases.STOPS, flags)
    if is_full or too_many:
        raise site.rules.refusal("most_models" if is_full else "stopped_runs")
    if faulty:
        raise Refusal(
            "a site holds a value that this analysis cannot take. "
            + (
                f"It is this one, which the others are not told: {fault}"
                if fault
                else "That site is told which, and `hushfit check` finds it beforehand"
            )
        )
    for (column, _), has_dates, has_numbers in zip(senses, kinds[::2], kinds[1::2], strict=True):
        if has_dates and has_numbers:
            raise dates_beside_numbers(column)


def dates_beside_numbers(column: str) -> Refusal:
    return Refusal(
        f"column {column!r} holds dates at some sites and bare numbers at others, which may count "
        "from another day, as a spreadsheet's do. Write the dates as YYYY-MM-DD at every site."
    )


def _keyed(secret: bytes, purpose: bytes, text: bytes) -> bytes:
    return hashlib.blake2b(text, key=secret, person=purpose, digest_size=32).digest()
