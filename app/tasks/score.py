"""One party's predictions against another's observations."""

from collections.abc import Sequence
from typing import Any

from hushfit.jobs import Job
from hushfit.scoring.job import Scoring
from hushfit.scoring.settings import ScoreSettings
from hushfit.tables.source import quoted
from hushfit.tasks.task import Task


class ScoreTask(Task[ScoreSettings]):
    name = "score"
    settings = ScoreSettings

    def job(self, names: Sequence[str], settings: ScoreSettings) -> Job[Any, Any, Any]:
        return Scoring(names, settings)

    def in_words(self, names: Sequence[str], settings: ScoreSettings) -> str:
        return (
            f"a score of {names[0]}'s {quoted(settings.predicted)} "
            f"against {names[1]}'s {quoted(settings.observed)}"
        )

    def pairs_rows(self, settings: ScoreSettings) -> bool:
        return True
