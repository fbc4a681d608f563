"""The study file: what every party has agreed to run, and with whom."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.actors.net.meeting import Address, Peer
from hushfit.actors.net.tls.identity import Certificate
from hushfit.deployment import ledger
from hushfit.files import PathName
from hushfit.forecast.partner import Partner
from hushfit.jobs import Job, check_name
from hushfit.tables import Table
from hushfit.tables.missing import spellings_of
from hushfit.tables.source import printable, quoted
from hushfit.tasks import TASKS, task_named
from hushfit.tasks.keys import choice, spelled_alike, typed

VERSION = 1  # of the file's format. A file without the key has version 1
PROTOCOL_VERSION = 2  # raise it with any change to what parties send each other
LARGEST_FILE = 1 << 18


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
    def id(self) -> str | None:
        """The column by which records are matched, if they are."""
        return getattr(self.settings, "id", None)

    @property
    def pairs_rows(self) -> bool:
        """Whether the rows used depend on another party's table."""
        return task_named(self.task).pairs_rows(self.settings)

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
        return task_named(self.task).job(self.names, self.settings)

    def in_words(self) -> str:
        return task_named(self.task).in_words(self.names, self.settings)

    def partner(self, name: str, table: Table) -> Partner | None:
        return task_named(self.task).partner(self.names, self.settings, name, table)

    def check_member(self, name: str) -> None:
        if name not in self.members:
            raise BadInput(
                f"{self.path} has no party {quoted(name)}: it has {', '.join(self.names)}"
            )

    def check_addresses(self) -> None:
        """Only a real run needs them."""
        if len(hidden := [name for name, each in self.members.items() if each.address is None]) > 1:
            raise BadInput(
                f"{self.path}: {hidden[0]} and {hidden[1]} both lack an address, so neither can "
                "dial the other. Only one party may go without"
            )

    def peers(self) -> dict[str, Peer]:
        """Every party, with its certificate read from disk."""
        self.check_addresses()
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
        terms = {
            "protocol version": f"{PROTOCOL_VERSION} (hushfit {version('hushfit')})",
            "task": self.task,
            "parties": ", ".join(self.names),
            **task_named(self.task).terms(self.settings),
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
    keys = spelled_alike(document)
    if (found := typed(keys.pop("version", 1), int, "version")) not in range(1, VERSION + 1):
        raise BadInput(f"its version is {found}; upgrade hushfit to open it")
    task = choice("task", keys.pop("task", None), TASKS)
    members = _members(keys.pop("parties", {}), task)
    rules = typed(keys.pop("rules", {}), dict[str, Any], "rules")
    missing = keys.pop("missing", ())
    settings = task_named(task).read(keys)
    return Study(path, task, settings, members).with_rules(rules).with_missing(missing)


def _members(tables: object, task: str) -> dict[str, Member]:
    entries = typed(tables, dict[str, Any], "parties")
    settings = {"task", "missing", *task_named(task).settings.__struct_fields__}
    members: dict[str, Member] = {}
    for name, entry in entries.items():
        check_name(name)
        if isinstance(entry, dict) and (strays := settings & entry.keys()):
            raise BadInput(f"{min(strays)} is under [parties.{name}]. Move it above every [table]")
        table = {"certificate": f"{name}.crt"} | typed(entry, dict[str, Any], f"parties.{name}")
        members[name] = typed(table, Member, f"parties.{name}")
    if len(members) < 2:
        raise BadInput("it needs a [parties.NAME] table for each of at least two parties")
    for name, member in members.items():
        if member.address is not None:
            Address.parse(member.address)
        if not member.certificate.isprintable():
            raise BadInput(f"the path of {name}'s certificate holds a control character")
    return members
