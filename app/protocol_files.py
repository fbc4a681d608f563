"""The protocols in a user's Python file, for `hushfit audit FILE.py[:PROTOCOL]`."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

from hushfit.actors.errors import BadInput
from hushfit.actors.protocol import Functionality
from hushfit.sim.audit import Entry
from hushfit.sim.audit.checks import draw_subject, given_subject
from hushfit.sim.audit.subject import Subject


def names_a_file(target: str) -> bool:
    return _split(target)[0].lower().endswith(".py")


def _split(target: str) -> tuple[str, str]:
    file, _, name = target.rpartition(":")
    return (file, name) if file.lower().endswith(".py") else (target, "")


def subjects_in(
    target: str, parties: int | None, seed: object, budget: int | None
) -> Iterator[Subject]:
    """One for each `example` of the file's own protocols, and for each of its `ENTRIES`."""
    file, name = _split(target)
    module = _load(Path(file).expanduser())
    entries = [each for each in getattr(module, "ENTRIES", ()) if isinstance(each, Entry)]
    found = {key: each for key, each in vars(module).items() if isinstance(each, Functionality)}
    own = [p for p in found.values() if p.examples or p.definition.__module__ == module.__name__]
    protocols = list(dict.fromkeys([*own, *(entry.protocol for entry in entries)]))
    listed = ", ".join(each.name for each in protocols)
    if name:
        named = [each for each in protocols if each.name == name.replace("_", "-")]
        if not (protocols := [found[name]] if name in found else named):
            raise BadInput(f"{file} has no protocol called {name!r}. It has: {listed or 'none'}")
    if not protocols:
        raise BadInput(f"{file} declares no protocol with @functionality or @multiparty")
    for protocol in protocols:
        if not (protocol.examples or any(entry.protocol is protocol for entry in entries)):
            raise BadInput(
                f"the audit needs inputs for {protocol.name}. Add to {file} a line such as: "
                f'{protocol.name.replace("-", "_")}.example({{"alice": ..., "bob": ...}}, *public)'
            )
    effort = {} if budget is None else {"budget": budget}
    for protocol in protocols:
        for inputs, public, options in protocol.examples:
            if parties not in (None, len(inputs)):
                raise BadInput(
                    f"an example of {protocol.name} has {len(inputs)} parties, not {parties}"
                )
            yield given_subject(protocol, inputs, public, seed, {**options, **effort})
        for entry in entries:
            if entry.protocol is protocol:
                yield draw_subject(entry.with_budget(budget), parties, seed)


def _load(file: Path) -> ModuleType:
    """As Python would import it, so it may import its neighbours and its main block is skipped."""
    spec = importlib.util.spec_from_file_location(f"audited_{file.stem}", file)
    if not (file.is_file() and spec and spec.loader):
        raise BadInput(f"there is no Python file {file}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # which leaves the output to the audit's JSON
            spec.loader.exec_module(module)
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == spec.origin]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
        raise BadInput(f"{file} fails as it is imported:\n{''.join(lines).rstrip()}") from None
    return module
