"""Models, in either split."""

from collections.abc import Sequence
from typing import Any

from hushfit.fitting.api import job_for
from hushfit.fitting.settings import FitSettings
from hushfit.forecast.partner import Partner, plausible
from hushfit.jobs import Job
from hushfit.protocols.statistics.parser import parse_expression
from hushfit.tables import Table
from hushfit.tables.source import printable
from hushfit.tasks.task import Task
from hushfit.wording import listing


class FitTask(Task[FitSettings]):
    name = "fit"
    settings = FitSettings

    def job(self, names: Sequence[str], settings: FitSettings) -> Job[Any, Any, Any]:
        return job_for(names, settings)

    def in_words(self, names: Sequence[str], settings: FitSettings) -> str:
        models = "; ".join(printable(model, 500) for model in settings.models)
        options = {
            "link": settings.link,
            **settings.row_options(),
            "errors": "robust" * (settings.errors == "robust"),
            "contrasts": "; ".join(settings.contrast),
        }
        given = [f"{name} {printable(text, 500)}" for name, text in options.items() if text]
        words = f"a {settings.family} fit over split {settings.split}, of {models}"
        return f"{words}, with {listing(given)}" if given else words

    def pairs_rows(self, settings: FitSettings) -> bool:
        return settings.split == "columns"

    def partner(
        self, names: Sequence[str], settings: FitSettings, name: str, table: Table
    ) -> Partner | None:
        if not self.pairs_rows(settings):
            return None
        theirs = {c: kind for c, kind in settings.needs().items() if not table.has(c)}
        subset = [parse_expression(settings.subset)] if settings.subset else []
        return Partner(settings.id, plausible(theirs, settings.formulas, settings.family, subset))


TASK = FitTask()
