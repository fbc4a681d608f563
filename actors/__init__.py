"""Parties as trio tasks, with typed channels, random tapes and views. It knows no protocol."""

from typing import TYPE_CHECKING

from hushfit.actors.lazy import on_first_use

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

__getattr__ = on_first_use(__name__, _HOMES)
