"""The study file: what every party has agreed to run, and with whom."""

import difflib
import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.actors.net.identity import Certificate
from hushfit.actors.net.rendezvous import Address, Peer
from hushfit.deployment import ledger
from hushfit.files import PathName
from hushfit.jobs import Job, check_name
from hushfit.protocols.disclosure.rules import Rules
from hushfit.tables.missing import spellings_of
from hushfit.tables.source import printable, quoted
from hushfit.tasks import TASKS

VERSION = 1  # of the file's format. A file without the key has version 1
PROTOCOL_VERSION = 1  # raise it with any change to what parties send each other
LARGEST_FILE = 1 << 18
OWN_CHOICES = "json report record predict save encoding listen timeout wait ledger key data"
ONLY_SIMULATED = "seed network"


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    certificate: str
    address: str | None = None


@dataclass(frozen=True)
class Study:
    path: Path
    task: str
    settings: Any  # the task's own
    members: Mapping[str, Member]
    difference_rows: int = ledger.DIFFERENCE_ROWS
    missing: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.members)

    @property
    def pairs_rows(self) -> bool:
        """Whether the rows used depend on another party's table."""
        return TASKS[self.task].pairs_rows(self.settings)

    @property
    def rules(self) -> dict[str, float]:
        shared = getattr(self.settings, "rules", None)
        thresholds = msgspec.structs.asdict(shared) if shared else {}
        return {**thresholds, ledger.RULE: self.difference_rows}

    def with_rules(self, changes: Mapping[str, object]) -> "Study":
        others, settings = dict(changes), self.settings
        least = ledger.threshold(others.pop(ledger.RULE, self.difference_rows))
        for name in others:
            if name not in self.rules:
                known = ", ".join(self.rules)
                raise BadInput(f"a {self.task} has no rule {quoted(name)}; it has {known}")
        if others:
            settings = msgspec.structs.replace(settings, rules=settings.rules.changed(others))
        return Study(self.path, self.task, settings, self.members, least, self.missing)

    def with_missing(self, more: Sequence[str]) -> "Study":
        return replace(self, missing=(*self.missing, *spellings_of(more)))

    def job(self) -> Job[Any, Any, Any]:
        return TASKS[self.task].job(self.names, self.settings)

    def in_words(self) -> str:
        return TASKS[self.task].in_words(self.names, self.settings)

    def check_member(self, name: str) -> None:
        if name not in self.members:
            raise BadInput(
                f"{self.path} has no party {quoted(name)}: it has {', '.join(self.names)}"
            )

    def peers(self) -> dict[str, Peer]:
        """Every party, with its certificate read from disk."""
        peers: dict[str, Peer] = {}
        for name, member in self.members.items():
            certificate = Certificate.load(self.path.parent / member.certificate)
            for other, peer in peers.items():
                if peer.certificate.der == certificate.der:
                    raise BadInput(f"{other} and {name} have the same certificate in {self.path}")
            address = None if member.address is None else Address.parse(member.address)
            peers[name] = Peer(certificate, address)
        return peers

    def terms(self, peers: Mapping[str, Peer]) -> dict[str, str]:
        """What must be the same at every party. Paths and addresses depend on where one stands."""
        settings = msgspec.to_builtins(self.settings)
        settings.pop("rules", None)
        terms = {
            "protocol version": f"{PROTOCOL_VERSION} (hushfit {version('hushfit')})",
            "task": self.task,
            "parties": ", ".join(self.names),
            **settings,
            "missing": sorted(self.missing) or None,
            **{f"rules.{name}": value for name, value in self.rules.items()},
            **{f"parties.{n}.certificate": p.certificate.fingerprint for n, p in peers.items()},
        }
        return {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in terms.items()
            if value is not None
        }


def load_study(name: PathName) -> Study:
    path = Path(name).expanduser()
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise BadInput(f"{path} is too large to be a study file")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"cannot read the study {path}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {printable(error, 200)}") from None
    try:
        return parse_study(document, path)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def parse_study(document: Mapping[str, Any], path: Path) -> Study:
    keys = {key.replace("-", "_"): value for key, value in document.items()}
    if len(keys) < len(document):
        raise BadInput("a setting is given twice, once with - and once with _")
    if (found := _typed(keys.pop("version", 1), int, "version")) not in range(1, VERSION + 1):
        raise BadInput(f"its version is {found}; upgrade hushfit to open it")
    task = _choice("task", keys.pop("task", None), list(TASKS))
    members = _members(keys.pop("parties", {}))
    rules = _typed(keys.pop("rules", {}), dict[str, Any], "rules")
    missing = keys.pop("missing", ())
    for key in keys:
        _check_known(key, task)
    for key, kind in get_type_hints(TASKS[task].settings).items():
        if key in keys and get_origin(kind) is Literal:
            keys[key] = _choice(key, keys[key], get_args(kind))
    if isinstance(keys.get("models"), str):
        keys["models"] = [keys["models"]]
    if isinstance(order := keys.get("order_by"), str) and order.strip().casefold() == "rows":
        keys["order_by"] = "rows"
    settings = _typed(keys, TASKS[task].settings, f"a setting of the {task}")
    return Study(path, task, settings, members).with_rules(rules).with_missing(missing)


def _choice(key: str, value: object, choices: Sequence[str]) -> str:
    if (word := str(value).strip().casefold()) in choices:
        return word
    found = "" if value is None else f", not {quoted(str(value))}"
    raise BadInput(f"it needs {key} = {' or '.join(map(json.dumps, choices))}{found}")


def _members(tables: object) -> dict[str, Member]:
    entries = _typed(tables, dict[str, Any], "parties")
    settings = {"task", "missing"}.union(*(t.settings.__struct_fields__ for t in TASKS.values()))
    for name, entry in entries.items():
        check_name(name)
        if isinstance(entry, dict) and (strays := settings & entry.keys()):
            raise BadInput(f"{min(strays)} is under [parties.{name}]. Move it above every [table]")
    members = {name: _typed(entry, Member, f"parties.{name}") for name, entry in entries.items()}
    if len(members) < 2:
        raise BadInput("it needs a [parties.NAME] table for each of at least two parties")
    if len(hidden := [name for name, member in members.items() if member.address is None]) > 1:
        raise BadInput(
            f"{hidden[0]} and {hidden[1]} both lack an address, so neither can dial the other. "
            "Only one party may go without"
        )
    for name, member in members.items():
        if member.address is not None:
            Address.parse(member.address)
        if not member.certificate.isprintable():
            raise BadInput(f"the path of {name}'s certificate holds a control character")
    return members


def _check_known(key: str, task: str) -> None:
    known: Sequence[str] = TASKS[task].settings.__struct_fields__
    if key in OWN_CHOICES.split():
        raise BadInput(f"{key} is each party's own choice: give --{key} to `hushfit party`")
    if key in ONLY_SIMULATED.split():
        raise BadInput(f"a real run has no {key}: give --{key} to `hushfit rehearse`")
    if key in (*Rules.__struct_fields__, ledger.RULE):
        raise BadInput(f"{key} belongs in the [rules] table")
    if key not in known:
        close = difflib.get_close_matches(key, [*known, "parties", "missing"], n=1)
        hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}"
        raise BadInput(f"a {task} has no setting {quoted(key)}. {hint}")


def _typed(value: object, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, BadInput):
            raise error.__cause__ from None
        raise BadInput(f"{what} is wrong: {printable(error, 200)}") from None
