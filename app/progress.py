"""A progress bar on standard error, for runs that take a while."""

import math
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hushfit import wording
from hushfit.actors.cost import Meter
from hushfit.actors.messages import Frame
from hushfit.actors.party import Observer

if TYPE_CHECKING:
    from rich.progress import Progress

BAR_SECONDS = 2
NOTICE_SECONDS = 30


class _Bar(Meter):
    """Traffic depends only on public sizes, so it is a steady measure of progress."""

    def __init__(self, names: Collection[str], total: int | None) -> None:
        super().__init__(*names)
        self._total, self._due = total, time.monotonic() + BAR_SECONDS
        self._bar: Progress | None = None
        self.closing = ExitStack()

    def count(self, frame: Frame) -> None:
        self.bytes += frame.size
        if self._due <= time.monotonic():
            self._due = math.inf
            self._bar = self.closing.enter_context(_new_bar(self._total))
        if self._bar is not None:
            done = min(self.bytes, 0.99 * (self._total or math.inf))
            self._bar.update(self._bar.task_ids[0], completed=done, sent=wording.size(self.bytes))


def _new_bar(total: int | None) -> "Progress":
    """With no total, it shows the traffic so far, which `hushfit check` forecasts."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    hidden = not (find_spec("ipywidgets") if console.is_jupyter else console.is_terminal)
    columns = [*Progress.get_default_columns(), TextColumn("{task.fields[sent]} in")]
    columns.append(TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False)
    bar.add_task("Computing privately", total=total, sent="")
    bar.tasks[0].start_time = bar.get_time() - BAR_SECONDS
    return bar


@contextmanager
def progress_bar(
    price: tuple[float, int] | None, names: Collection[str], notice: bool = False
) -> Iterator[list[Observer]]:
    """Observers for the named parties, given the run's time and traffic if those are known."""
    if price and (notice or price[0] >= NOTICE_SECONDS):
        expected = f"{wording.duration(price[0])} and {wording.size(price[1])}"
        with suppress(OSError):  # a full log must not end the run
            print(f"This should take about {expected}.", file=sys.stderr)
    bar = _Bar(names, price[1] if price else None)
    with bar.closing:
        yield [bar]
