"""Auditing hushfit's own protocols by name, and a user's by their file."""

import difflib
import itertools
import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from hushfit.actors.errors import BadInput
from hushfit.inspection.api import inspect
from hushfit.protocol_files import names_a_file, subjects_in
from hushfit.render.pages import check_page_path
from hushfit.sim import catalog
from hushfit.sim.audit import Check, Entry, check_entry
from hushfit.sim.audit.checks import check_subject, coalitions, party_names

MOST_PARTIES = 8  # the coalitions double with each
CATALOG_BUDGET = 200  # the attacks that cost least, so that the whole catalog takes minutes
ENTRIES_A_WORKER = 4  # fewer do not repay its start

FOUND = {
    "leak": "Found a leak",
    "wrong output": "Found a wrong output",
    "protocol fails": "The protocol failed",
    "simulator fails": "The simulator failed",
}

Options = tuple[int | None, int | None, int | None, int | None]  # parties, size, seed, budget


@dataclass(frozen=True)
class Audit:
    checks: tuple[Check, ...]
    notes: tuple[str, ...]  # on declared weaknesses, which were not checked

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    @property
    def leak(self) -> bool:
        return any(check.leak for check in self.checks)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def verdict(self) -> str:
        count = len(self.checks)
        checks = f"{count} check{'s' * (count != 1)}"
        if faults := Counter(check.verdict for check in self.checks if not check.passed):
            return " ".join(f"{FOUND[fault]} in {n} of {checks}." for fault, n in faults.items())
        return f"No evidence of a leak in {checks}. That is a test, and no proof of security."

    def summary(self) -> str:
        return "\n".join([*map(str, self.checks), *self.notes, self.verdict])

    __str__ = summary


def audit(
    *protocols: str | os.PathLike[str],
    parties: int | None = None,
    coalition_size: int | None = None,
    seed: int | None = None,
    budget: int | None = None,
    report: str | os.PathLike[str] | None = None,
    workers: int = 1,
    on_check: Callable[[Check], None] | None = None,
) -> Audit:
    """Compare real and simulated views of the named protocols, of those in a FILE.py, or of all.

    Each is checked against every coalition that it claims to withstand or, given a
    `coalition_size`, against every coalition of that size. `budget` is the runs for each check.
    `report` gets the explorer for the first leak. `on_check` hears of each check as it ends.
    More `workers` are processes, so a script that asks for them needs a `__main__` guard.
    """
    targets = [os.fspath(each) for each in protocols]
    files = [each for each in targets if names_a_file(each)]
    names = [each for each in targets if each not in files]
    entries = _chosen(names, parties, coalition_size) if names or not files else []
    if report:
        check_page_path(report)
    subjects = [each for file in files for each in subjects_in(file, parties, seed, budget)]
    options = parties, coalition_size, seed, budget
    checks = []
    with closing(_checks(entries, options, 1 if report else workers)) as ours:
        theirs = (check for each in subjects for check in check_subject(each, coalition_size))
        for check in itertools.chain(theirs, ours):
            checks.append(check)
            if on_check:
                on_check(check)
    notes = [] if coalition_size else [_unclaimed(entry, parties) for entry in entries]
    if report:
        notes.append(_explore(checks, report))
    return Audit(tuple(checks), tuple(dict.fromkeys(filter(None, notes))))


def _explore(checks: Sequence[Check], report: str | os.PathLike[str]) -> str:
    if not (leak := next((check for check in checks if check.leak), None)):
        return f"No leak to show, so {report} was not written."
    inspect(leak).report(report, secrets=True)
    return f"Wrote {report}, which marks the leak of {leak.title}. Only you can read it."


def _checks(entries: list[Entry], options: Options, workers: int) -> Generator[Check, None, None]:
    workers = min(workers, len(entries) // ENTRIES_A_WORKER)
    if workers < 2:
        for entry in entries:
            yield from _check_entry(entry, options)
        return
    places = list(map(catalog.entries().index, entries))  # an entry itself cannot be pickled
    leave_ctrl_c_to_us = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.get_context("spawn").Pool(workers, leave_ctrl_c_to_us) as pool:
        for checks in pool.imap(partial(_check_place, options), places):
            yield from checks


def _check_entry(entry: Entry, options: Options) -> Iterator[Check]:
    parties, size, seed, budget = options
    if budget is None:  # a composed protocol has no messages of its own to attack
        budget = 0 if entry.composed else CATALOG_BUDGET
    return check_entry(entry.with_budget(budget), parties, size, seed)


def _check_place(options: Options, place: int) -> list[Check]:
    return [check.detached() for check in _check_entry(catalog.entries()[place], options)]


def _chosen(protocols: Sequence[str], parties: int | None, size: int | None) -> list[Entry]:
    """A protocol that does not fit the options is refused if it was named, and else left out."""
    if parties is not None and not 2 <= parties <= MOST_PARTIES:
        raise BadInput(f"the audit runs 2 to {MOST_PARTIES} parties, not {parties}")
    if size is not None and size < 1:
        raise BadInput(f"a coalition has at least 1 party, not {size}")
    entries = catalog.entries()
    if not protocols:
        if fitting := [entry for entry in entries if not _misfit(entry, parties, size)]:
            return fitting
        raise BadInput(f"a coalition of {size} leaves no honest party. Ask for more parties")
    known = sorted({entry.protocol.name for entry in entries})
    names = dict.fromkeys(name.strip().lower().replace("_", "-") for name in protocols)
    for name in names:
        if name not in known:
            guess = "".join(
                f" Did you mean {n}?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise BadInput(f"no protocol is called {name!r}.{guess} There are: {', '.join(known)}")
    named = [entry for name in names for entry in entries if entry.protocol.name == name]
    several = not all(entry.for_two for entry in named)
    for entry in named:
        if parties not in (None, 2) and not several:
            raise BadInput(f"{entry.protocol.name} is for 2 parties, not {parties}")
        if misfit := _misfit(entry, parties, size):
            raise BadInput(misfit)
    return named


def _misfit(entry: Entry, parties: int | None, size: int | None) -> str | None:
    name, count = entry.protocol.name, len(party_names(entry, parties))
    if count < entry.fewest_parties:
        return f"{name} needs at least {entry.fewest_parties} parties"
    if size is not None and size >= count:
        return f"{name} has {count} parties here, so a coalition of {size} leaves none honest"
    return None


def _unclaimed(entry: Entry, parties: int | None) -> str | None:
    """A declared weakness, at the smallest size from `parties` up at which it shows."""
    if not (weakness := entry.weakness):
        return None
    name = entry.protocol.name
    for count in range(len(party_names(entry, parties)), MOST_PARTIES + 1):
        for size in range(1, count):
            if any(weakness.applies(each, count) for each in coalitions(entry, count, size)):
                return (
                    f"Known weakness of {name}, not checked here: {weakness.reason}. See it with: "
                    f"hushfit audit {name} --parties {count} --coalition-size {size}"
                )
    return None
