"""A task is a kind of study: settings in, a job that gives a result out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

from hushfit.jobs import Job

Settings = TypeVar("Settings", bound=msgspec.Struct)


class Task(ABC, Generic[Settings]):
    name: str  # as in a study file's `task = "..."`
    settings: type[Settings]  # its fields are the file's keys

    @abstractmethod
    def job(self, names: Sequence[str], settings: Settings) -> Job[Any, Any, Any]: ...

    @abstractmethod
    def in_words(self, names: Sequence[str], settings: Settings) -> str:
        """Such as "a gaussian fit over split rows, of y ~ x"."""

    @abstractmethod
    def pairs_rows(self, settings: Settings) -> bool:
        """Whether the rows used depend on another party's table."""
