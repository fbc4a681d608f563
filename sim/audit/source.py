"""What the audit reads in a protocol's code: which files are its own."""

import inspect
import sysconfig
from functools import cache
from pathlib import Path

import hushfit.actors
import hushfit.protocols
import hushfit.sim

_LIBRARY = str(Path(hushfit.protocols.__file__).parent)
_FOREIGN = (
    "<frozen",
    *(str(Path(inspect.getfile(layer)).parent) for layer in (hushfit.actors, hushfit.sim)),
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
)


def is_library_code(filename: str) -> bool:
    return filename.startswith(_LIBRARY)


@cache
def is_protocol_code(filename: str) -> bool:
    """The user's files and hushfit's protocols, but not the runtime or other packages."""
    return is_library_code(filename) or not filename.startswith(_FOREIGN)
