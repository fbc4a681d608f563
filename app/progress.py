"""A progress bar on standard error, for runs that take a while."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from hushfit import wording
from hushfit.actors.cost import Meter
from hushfit.actors.messages import Frame
from hushfit.actors.party import Observer

BAR_SECONDS = 2
NOTICE_SECONDS = 30


class _Traffic(Meter):
    """Traffic depends only on public sizes, so it is a steady measure of progress."""

    def __init__(self, show: Callable[[int], None], names: Collection[str]) -> None:
        super().__init__(*names)
        self._show = show

    def count(self, frame: Frame) -> None:
        self.bytes += frame.size
        self._show(self.bytes)


@contextmanager
def progress_bar(
    seconds: float, traffic: int, names: Collection[str], notice: bool = False
) -> Iterator[list[Observer]]:
    """Observers for the named parties, given the expected time and traffic of the whole run."""
    if notice or seconds >= NOTICE_SECONDS:
        expected = f"{wording.duration(seconds)} and {wording.size(traffic)}"
        with suppress(OSError):  # a full log must not end the run
            print(f"This should take about {expected}.", file=sys.stderr)
    if seconds < BAR_SECONDS:
        yield []
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task("Computing privately", total=traffic)
        yield [_Traffic(lambda done: bar.update(task, completed=min(done, 0.99 * traffic)), names)]
