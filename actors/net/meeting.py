"""Who a party is, whom it meets, and on what terms."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hushfit.actors.errors import BadInput
from hushfit.actors.net.tls.identity import Certificate, Identity
from hushfit.actors.net.wire import shown

ADDRESS = re.compile(
    r"(?:\[(?P<six>[\w:.%]+)\]|(?P<host>(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)):(?P<port>\d{1,5})",
    re.ASCII,
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = ADDRESS.fullmatch(text.strip()) if len(text) < 300 else None
        if not found or not 0 < int(found["port"]) < 1 << 16:
            raise BadInput(f"{shown(text)} is not an address of the form HOST:PORT")
        return cls(found["six"] or found["host"], int(found["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Peer(NamedTuple):
    certificate: Certificate
    address: Address | None


@dataclass(frozen=True)
class Meeting:
    name: str
    identity: Identity
    listen: Address | None
    peers: Mapping[str, Peer]
    terms: dict[str, str]  # every peer must hold the same
    wait: float  # seconds for the peers to turn up
    timeout: float  # seconds of silence after which a peer counts as gone
    tell: Callable[[str], None]  # news for the person who is waiting

    @property
    def patience(self) -> float:
        """Seconds after which a silent connection is doubted, well within the timeout."""
        return min(max(self.timeout / 4, 1.0), 5.0)
