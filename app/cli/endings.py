"""How a command ends: with a sentence and an exit status, whatever the machine has run out of."""

import errno
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ParamSpec

from hushfit.actors.errors import BadInput, HushfitError, Mishap

P = ParamSpec("P")

BROKEN_PIPE = 141  # as a shell reports it
FULL = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def tell(text: str) -> None:
    """Print on standard error, if that can be done."""
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def guarded(command: Callable[P, None]) -> Callable[P, None]:
    """Typer gives status 1 for a broken pipe, but that status says that the audit found a leak."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            sys.exit(BROKEN_PIPE)

    return run


@contextmanager
def exit_status() -> Iterator[None]:
    """Around the whole command. A mishap sets the status only if nothing worse has."""
    mishaps: list[Mishap] = []
    usual = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if isinstance(message, Mishap):
            mishaps.append(message)
        else:
            usual(message, *where, **more)

    status: str | int | None = 0
    try:
        with warnings.catch_warnings(action="always", category=Mishap):
            warnings.showwarning = show
            try:
                yield
            except SystemExit as stop:
                status = stop.code
            print(end="", flush=True)
    except BrokenPipeError:
        status = BROKEN_PIPE
    except (HushfitError, MemoryError, OSError) as error:
        tell(f"hushfit: {_sentence(error)}")
        status = getattr(error, "exit_status", BadInput.exit_status)
    for mishap in mishaps:
        tell(f"hushfit: {mishap}")
        status = status or mishap.exit_status
    _drop_what_cannot_be_written()
    sys.exit(status)


def _sentence(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "this machine ran out of memory. Free some, or run fewer rows, terms or models"
    if isinstance(error, OSError) and error.errno in FULL and error.filename is None:
        return f"cannot write the output: {error.strerror}"
    return str(error)


def _drop_what_cannot_be_written() -> None:
    """Or Python would try again as it exits, and give a status of its own."""
    for stream in filter(None, [sys.stdout, sys.stderr]):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
