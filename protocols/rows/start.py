"""The start of a run: whether it may go ahead, and the key of its noise."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hushfit.actors import Party, Tape
from hushfit.actors.errors import BadInput, Refusal
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.noise import Noise
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.aim import check_aim
from hushfit.protocols.rows.cohort import Cohort, Inspection
from hushfit.protocols.rows.pooling import at_any_site, pooled_integers
from hushfit.protocols.rows.site import Aim, Site
from hushfit.protocols.rows.traces import Tracer, is_mixed
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.formula import Formula
from hushfit.protocols.statistics.table import Numbers


@dataclass(frozen=True)
class Run:
    name: bytes
    """The same at all sites, and the same again if this analysis meets these data again."""
    noise: Noise
    aim: Aim
    end: Callable[[], None]
    """Notes that the run was neither refused nor stopped."""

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
) -> Run:
    """Stop everyone if a site has a fault, without saying which site.

    Even so a stop answers a question about some row, so a site's memory counts the stops.
    """
    memory, found, rules, cohort = site.memory, site.inspection, site.rules, site.rows
    assert isinstance(cohort, Cohort)

    secret = await me.compute(lambda: memory.secret)
    own = _keyed(secret, b"token", repr((found.digest, me.names, settings, rules)).encode())
    (total,) = await pooled_integers(me, releases.RUN, [int.from_bytes(own[:16])], 128)
    name = (total % (1 << 128)).to_bytes(16)
    # If any site's data have changed, the noise is new, so the run must count as new too.
    token = _keyed(secret, b"run", name + own)
    noise = Noise(Tape(_keyed(secret, b"noise", name + own + me.name.encode())), len(me.names))
    counted = len(formulas) * rules.blur
    has_room = not counted or await me.compute(memory.has_room, token, counted, rules.most_models)
    is_allowed = has_room and await me.compute(memory.begin, token, rules.stopped_runs)

    tracer = Tracer(terms, _multipliers(formulas), cohort.subset, cohort.needed, cohort.weights)
    aim, fault = Aim(), found.fault
    if tracer.questions:  # before any stop, which could be aimed too
        traces, table = tracer.named(), Cohort(cohort.table, cohort.party, needed=None)
        try:
            traces = await me.compute(tracer.trace, site, table) if is_allowed else traces
        except BadInput as error:
            fault = fault or str(error)
        # A Table 1 has noise in all its counts, so it need not be set beside other runs.
        aim = await check_aim(me, traces, token, memory if formulas else Memory(), rules)

    flags = [not has_room, not is_allowed, is_allowed and fault is not None]
    columns = sorted(found.senses)
    flags += [found.senses[each] == sense for each in columns for sense in ("dates", "numbers")]
    is_full, too_many, faulty, *kinds = await at_any_site(me, releases.STOPS, flags)
    if is_full or too_many:
        raise rules.refusal("most_models" if is_full else "stopped_runs")
    if faulty:
        raise Refusal(
            "a site holds a value that this analysis cannot take. "
            + (
                f"It is this one, which the others are not told: {fault}"
                if fault
                else "That site is told which, and `hushfit check` finds it beforehand"
            )
        )
    for column, has_dates, has_numbers in zip(columns, kinds[::2], kinds[1::2], strict=True):
        if has_dates and has_numbers:
            raise dates_beside_numbers(column)
    mixed = [x for x in terms if is_mixed(x) and rules.blur]
    aim = replace(aim, unranked=await me.compute(_unranked, memory, mixed))
    return Run(name, noise, aim, partial(memory.end, token))


def _multipliers(formulas: Sequence[Formula]) -> list[Expression]:
    """The parts of interactions that are not also terms, and so are not in the model's basis."""
    found = []
    for formula in formulas:
        plain = [[v.expression for v in t.variables] for t in formula.terms if not t.is_penalised]
        found += [x for term in plain for x in term if [x] not in plain]
    return found


def _unranked(memory: Memory, terms: list[Expression]) -> dict[Expression, tuple[int, int]]:
    """The same for a term in every run, and more for each new one."""
    found = {}
    for x in terms:
        most = 3 * (1 + memory.turn_of("mixed term 1", x.label.encode()))
        low, high = (most * memory.lasting_noise(x.label).uniform(2)).astype(int).tolist()
        found[x] = low, high
    return found


def dates_beside_numbers(column: str) -> Refusal:
    return Refusal(
        f"column {column!r} holds dates at some sites and bare numbers at others, which may count "
        "from another day, as a spreadsheet's do. Write the dates as YYYY-MM-DD at every site."
    )


def _keyed(secret: bytes, purpose: bytes, text: bytes) -> bytes:
    return hashlib.blake2b(text, key=secret, person=purpose, digest_size=32).digest()
