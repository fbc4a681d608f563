"""Table 1, of sites that hold different rows."""

from collections.abc import Sequence
from typing import Any

from hushfit.describing.job import Describing
from hushfit.describing.settings import DescribeSettings
from hushfit.jobs import Job
from hushfit.tables.source import printable
from hushfit.tasks.task import Task


class DescribeTask(Task[DescribeSettings]):
    name = "describe"
    settings = DescribeSettings

    def job(self, names: Sequence[str], settings: DescribeSettings) -> Job[Any, Any, Any]:
        return Describing(names, settings)

    def in_words(self, names: Sequence[str], settings: DescribeSettings) -> str:
        columns = "; ".join(printable(column, 500) for column in settings.columns)
        by = f", by {printable(settings.by, 500)}" if settings.by else ""
        subset = f", where {printable(settings.subset, 500)}" if settings.subset else ""
        return f"a description of {columns}{by}{subset}"

    def pairs_rows(self, settings: DescribeSettings) -> bool:
        return False


TASK = DescribeTask()
