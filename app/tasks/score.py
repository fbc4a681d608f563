"""One party's predictions against another's observations."""

from collections.abc import Sequence
from typing import Any

from hushfit.forecast.partner import ANY, OUTCOMES, RISKS, Partner
from hushfit.jobs import Job
from hushfit.scoring.job import Scoring
from hushfit.scoring.settings import ScoreSettings
from hushfit.tables import Table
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

    def partner(
        self, names: Sequence[str], settings: ScoreSettings, name: str, table: Table
    ) -> Partner:
        predicted, observed = (RISKS, OUTCOMES) if settings.family == "binomial" else (ANY, ANY)
        theirs = (
            {settings.observed: observed} if name == names[0] else {settings.predicted: predicted}
        )
        return Partner(settings.id, {settings.order_by: ANY} | theirs)


TASK = ScoreTask()
