"""Auditing a protocol against each of its coalitions, from a catalog entry or from given inputs."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from hushfit.actors.errors import BadInput
from hushfit.actors.protocol import Functionality, MultiParty, unwritten
from hushfit.sim.audit.auditor import Auditor
from hushfit.sim.audit.entry import Case, Entry
from hushfit.sim.audit.findings import Check, Found
from hushfit.sim.audit.inputs import Variations
from hushfit.sim.audit.subject import Subject
from hushfit.sim.runner import seeded_tape
from hushfit.sim.worlds import no_children

CASES = 8
FULL_BUDGETS = 3
MOST_SEARCHED = 14  # coalitions, as four parties have. Past that, some get the basic steps only

Members = tuple[int, ...]


def party_names(entry: Entry, parties: int | None = None) -> list[str]:
    if not isinstance(entry.protocol, MultiParty):
        return ["alice", "bob"]
    count = 2 if entry.for_two else parties or entry.parties
    return [f"site{number + 1}" for number in range(count)]


def coalitions(entry: Entry, parties: int, size: int | None = None) -> list[Members]:
    """All of one size. With no size, all that the protocol claims to withstand."""
    if size is not None:
        return list(itertools.combinations(range(parties), size)) if size < parties else []
    sizes = range(1, min(parties, entry.protocol.threshold(parties) + 1))
    every = (each for size in sizes for each in coalitions(entry, parties, size))
    return [
        each for each in every if not (entry.weakness and entry.weakness.applies(each, parties))
    ]


def check_entry(
    entry: Entry, parties: int | None = None, coalition_size: int | None = None, seed: object = None
) -> Iterator[Check]:
    """One check for each coalition, on inputs that the entry draws."""
    return check_subject(draw_subject(entry, parties, seed), coalition_size)


def draw_subject(entry: Entry, parties: int | None, seed: object) -> Subject:
    names = party_names(entry, parties)
    tape = seeded_tape(seed).fork(f"{entry.protocol.name} {entry.label}")
    cases = [entry.draw(tape.fork(f"case {number}"), len(names)) for number in range(CASES)]
    subject = Subject(entry, names, cases, tape)
    if entry.domain:
        subject.variations = Variations(subject, cases[0])
    return subject


def check(
    protocol: Functionality,
    inputs: Mapping[str, Any],
    *public: Any,
    coalition_size: int | None = None,
    seed: object = 0,
    **options: Any,
) -> list[Check]:
    """Audit a protocol on these inputs, given as for `run`. `options` are the fields of `Entry`.

    The seed is fixed unless it is None, so that a test gives the same verdict every time.
    """
    subject = given_subject(protocol, inputs, public, seed, options)
    if coalition_size is not None and not 0 < coalition_size < len(inputs):
        raise BadInput(f"a coalition has 1 to {len(inputs) - 1} of the {len(inputs)} parties")
    return list(check_subject(subject, coalition_size))


def given_subject(
    protocol: Functionality,
    inputs: Mapping[str, Any],
    public: Sequence[Any],
    seed: object,
    options: Mapping[str, Any],
) -> Subject:
    if not isinstance(protocol, Functionality):
        raise BadInput("the audit needs the protocol itself: the function under @functionality")
    inputs = protocol.cast(inputs)
    case = Case(list(inputs.values()), public)
    known = [field.name for field in fields(Entry) if field.kw_only]
    if unknown := sorted(set(options) - set(known)):
        raise BadInput(
            f"the audit has no option {unknown[0]}. Give public arguments by position. "
            f"The options are {', '.join(known)}"
        )
    entry = Entry(protocol, lambda tape, parties: case, **options)
    if entry.domain and not entry.domain(case):
        raise BadInput(f"the inputs given for {protocol.name} are outside its domain")
    subject = Subject(entry, list(inputs), [case], seeded_tape(seed))
    subject.variations = Variations(subject, case)
    return subject


def assert_no_leak(
    protocol: Functionality, inputs: Mapping[str, Any], *public: Any, **options: Any
) -> None:
    """`check` for pytest and Hypothesis: it fails with the evidence."""
    __tracebackhide__ = True
    if failed := [each for each in check(protocol, inputs, *public, **options) if not each.passed]:
        raise AssertionError("\n".join(map(str, failed)))


def assert_correct(
    protocol: Functionality,
    inputs: Mapping[str, Any],
    *public: Any,
    meaning: Callable[[Sequence[Any], Case], Any] | None = None,
    tolerance: float = 0.0,
    seed: object = 0,
) -> None:
    """One real run gives what the ideal does. It needs no simulator."""
    __tracebackhide__ = True
    options = {"meaning": meaning, "tolerance": tolerance}
    subject = given_subject(protocol, inputs, public, seed, options)
    if protocol.randomised and not (meaning or subject.entry.composed):
        raise BadInput(
            f"{protocol.name} is randomised, so say what its outputs stand for: `meaning`"
        )
    try:
        subject.real(subject.cases[0], no_children)
    except Found as found:
        raise AssertionError(str(found.findings[0])) from None


def missing_parts(protocol: Functionality) -> Sequence[str]:
    """What must still be written before a protocol can be audited."""
    sides = ["the parties"] if isinstance(protocol, MultiParty) else ["Alice", "Bob"]
    return [
        f"{'the code' if role.body is unwritten else 'a simulator'} for {side}"
        for side, role in zip(sides, protocol.roles.values(), strict=False)
        if role.body is unwritten or not role.simulator
    ]


def check_subject(subject: Subject, coalition_size: int | None) -> Iterator[Check]:
    if missing := missing_parts(subject.protocol):
        raise BadInput(f"{subject.protocol.name} lacks {' and '.join(missing)}")
    if not (chosen := coalitions(subject.entry, len(subject.names), coalition_size)):
        raise BadInput(
            f"{subject.protocol.name} has no such coalition among {len(subject.names)} parties"
        )
    stride = -(-len(chosen) // MOST_SEARCHED)
    searched = {*chosen[::-stride], *(each for each in chosen if len(each) == 1)}
    budget = subject.entry.budget * FULL_BUDGETS // max(FULL_BUDGETS, len(searched))
    for members in chosen:
        yield Auditor(subject, members, budget if members in searched else 0).check()
