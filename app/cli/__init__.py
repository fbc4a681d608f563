"""The command line. Each command is the function `command` in the module of its name.

Those modules import nothing heavy until they run, so that help is instant.
"""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from typing import Annotated

import typer

from hushfit.cli.endings import exit_status, guarded

COMMANDS = (
    "demo",
    "score",
    "describe",
    "fit",
    "predict",
    "inspect",
    "keygen",
    "study",
    "check",
    "rehearse",
    "party",
    "audit",
)
COLLECT_EVERY = 400_000  # new objects, of which the imports make about half

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which are secrets
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in COMMANDS:
    app.command(name)(guarded(importlib.import_module(f"{__name__}.{name}").command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hushfit {version('hushfit')}")
        raise typer.Exit


@app.callback()
def common_options(
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log each call and message, without its content.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fit and check regression models across organisations that cannot pool their data.

    \b
    Example:
      hushfit demo
    """
    if verbose:
        logger = logging.getLogger("hushfit")
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.DEBUG)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on a party's core
    # Looking for cycles among the libraries' objects would take a fifth of a short command's time.
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # some consoles lack signs such as ²
    with exit_status():
        app(prog_name="hushfit")
