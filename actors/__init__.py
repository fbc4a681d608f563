"""Parties as trio tasks, with typed channels, random tapes and views. It knows no protocol."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hushfit.actors.fields import Integers as Integers
    from hushfit.actors.fields import Modulo as Modulo
    from hushfit.actors.messages import Message as Message
    from hushfit.actors.party import Party as Party
    from hushfit.actors.protocol import functionality as functionality
    from hushfit.actors.protocol import multiparty as multiparty
    from hushfit.actors.simulator import Coalition as Coalition
    from hushfit.actors.simulator import Simulator as Simulator
    from hushfit.actors.tape import Tape as Tape

_HOMES = {
    "Coalition": "simulator",
    "Integers": "fields",
    "Message": "messages",
    "Modulo": "fields",
    "Party": "party",
    "Simulator": "simulator",
    "Tape": "tape",
    "functionality": "protocol",
    "multiparty": "protocol",
}


def __getattr__(name: str) -> object:
    # Lazy, so that the command line can import the error types without numpy and trio.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
