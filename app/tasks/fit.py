"""Models, in either split."""

from collections.abc import Sequence
from typing import Any

from hushfit.fitting.api import job_for
from hushfit.fitting.settings import FitSettings
from hushfit.jobs import Job
from hushfit.tables.source import printable
from hushfit.tasks.task import Task


class FitTask(Task[FitSettings]):
    name = "fit"
    settings = FitSettings

    def job(self, names: Sequence[str], settings: FitSettings) -> Job[Any, Any, Any]:
        return job_for(names, settings)

    def in_words(self, names: Sequence[str], settings: FitSettings) -> str:
        models = "; ".join(printable(model, 500) for model in settings.models)
        return f"a {settings.family} fit over split {settings.split}, of {models}"

    def pairs_rows(self, settings: FitSettings) -> bool:
        return settings.split == "columns"
