"""The kinds of study. To add one, write its `Task` in a file here, and list it below."""

from typing import Any

from hushfit.tasks.describe import DescribeTask
from hushfit.tasks.fit import FitTask
from hushfit.tasks.plan import PlanTask
from hushfit.tasks.score import ScoreTask
from hushfit.tasks.task import Task

_ANALYSES: list[Task[Any]] = [ScoreTask(), FitTask(), DescribeTask()]
TASKS = {task.name: task for task in (*_ANALYSES, PlanTask(_ANALYSES))}
