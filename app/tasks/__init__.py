"""The kinds of study. To add one, write its `TASK` in a file of its name, and list that below."""

import importlib
from typing import Any

from hushfit.tasks.task import Task

ANALYSES = "score", "fit", "describe"
TASKS = *ANALYSES, "plan"


def task_named(name: str) -> Task[Any]:
    """Imported only now, so that a score does not wait for all that a fit needs."""
    task: Task[Any] = importlib.import_module(f"{__name__}.{name}").TASK
    return task
