"""Exact comparisons of two runs: their messages' shapes, their bytes and their calls."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from hushfit.actors.messages import Frame
from hushfit.actors.view import View
from hushfit.sim.audit.findings import Finding, Place, Step
from hushfit.sim.audit.trials import Trial


def messages(view: View) -> dict[Place, Frame]:
    """Each message under a name that the scheduling of branches cannot change."""
    counts: Counter[tuple[str, str, str]] = Counter()
    named = {}
    for passage in view.passages:
        frame, link = passage.frame, (passage.sender, passage.receiver, passage.frame.path)
        named[Place(passage.receiver, frame.path, frame.kind, passage.sender, counts[link])] = frame
        counts[link] += 1
    return named


def replay_faults(first: Trial, second: Trial) -> Iterator[Finding]:
    """Receivers pass a difference on, so the earliest round is the one at fault."""
    one, other = (
        {place: frame for view in trial.views.values() for place, frame in messages(view).items()}
        for trial in (first, second)
    )
    why = "the same tapes gave a different {}, so some randomness is drawn off the tape"
    for place in sorted(one, key=lambda place: one[place].round):
        if place not in other or one[place].payload != other[place].payload:
            yield Finding.at(place, "replay", why.format("message"))


def shape_faults(real: Trial, simulated: Trial) -> Iterator[Finding]:
    """The first is the most telling."""
    failed = simulated.error is not None
    for name, fake in simulated.views.items():
        ours, theirs = messages(real.views[name]), messages(fake)
        for place, frame in ours.items():
            if place in theirs and frame.size != theirs[place].size:
                sizes = f"it has {frame.size} bytes, and {theirs[place].size} when simulated"
                yield Finding.at(place, "shapes", sizes)
        if failed:
            continue
        for world, extra in ("real", ours.keys() - theirs), ("simulated", theirs.keys() - ours):
            for place in sorted(extra):
                yield Finding.at(place, "shapes", f"it is sent only in the {world} world")
        for path in sorted(real.views[name].calls.keys() ^ fake.calls.keys()):
            yield Finding.at(Place(name, path), "shapes", "it is made in one world only")
    if failed:
        yield failure(simulated, "shapes" if simulated.out_of_step else "simulator", "simulated")


def failure(trial: Trial, step: Step, world: str) -> Finding:
    finding = Finding.at(where_stuck(trial), step, f"the {world} run fails: {trial.failure}")
    return replace(finding, traceback=trial.traceback)


def where_stuck(trial: Trial) -> Place:
    """The latest call that never returned, or a message that was left hanging in it."""
    calls = [
        Place(name, path)
        for name, view in trial.views.items()
        for path in view.calls
        if path not in view.outputs
    ]
    if not calls:
        name, view = next(iter(trial.views.items()))
        return trial.stuck[0] if trial.stuck else Place(name, next(iter(view.calls), ""))
    deepest = max(reversed(calls), key=lambda place: place.path.count("/"))
    return next((place for place in trial.stuck if place.path.startswith(deepest.path)), deepest)
