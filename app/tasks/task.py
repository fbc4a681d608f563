"""A task is a kind of study: settings in, a job that gives a result out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from hushfit.forecast.partner import Partner
from hushfit.jobs import Job
from hushfit.tables import Table
from hushfit.tasks.keys import settings_from

Settings = TypeVar("Settings", bound=msgspec.Struct)


class Task(ABC, Generic[Settings]):
    name: str  # as in a study file's `task = "..."`
    settings: type[Settings]  # its fields are the file's keys

    def read(self, keys: Mapping[str, Any]) -> Settings:
        settings: Settings = settings_from(keys, self.settings, self.name)
        return settings

    def terms(self, settings: Settings) -> dict[str, Any]:
        """What must be the same at every party. Each may have rules of its own."""
        return {k: value for k, value in msgspec.to_builtins(settings).items() if k != "rules"}

    @abstractmethod
    def job(self, names: Sequence[str], settings: Settings) -> Job[Any, Any, Any]: ...

    @abstractmethod
    def in_words(self, names: Sequence[str], settings: Settings) -> str:
        """Such as "a gaussian fit over split rows, of y ~ x"."""

    @abstractmethod
    def pairs_rows(self, settings: Settings) -> bool:
        """Whether the rows used depend on another party's table."""

    def partner(
        self, names: Sequence[str], settings: Settings, name: str, table: Table
    ) -> Partner | None:
        """If it pairs rows: what the party `name`, which has `table`, can guess of the other's."""
        return None
