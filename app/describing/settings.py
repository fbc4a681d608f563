"""The public options of a Table 1, which every site holds alike."""

import msgspec

from hushfit.actors.errors import BadInput
from hushfit.protocols.description.table import Request
from hushfit.protocols.disclosure.rules import Rules

MOST_COLUMNS = 100


class DescribeSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    columns: tuple[str, ...]
    by: str | None = None
    subset: str | None = None
    split: str = "rows"
    rules: Rules = Rules()

    def __post_init__(self) -> None:
        if self.split != "rows":
            raise BadInput(
                "describe is for sites that hold different rows. Where the columns are split, "
                "each party can describe its own"
            )
        if not 1 <= len(self.columns) <= MOST_COLUMNS:
            raise BadInput(f"give from 1 to {MOST_COLUMNS} columns to describe")
        if twice := [text for text in self.columns if self.columns.count(text) > 1]:
            raise BadInput(f"the column {twice[0]!r} is given twice")
        self.request.needs()  # parses everything, so that a slip stops the run before it starts

    @property
    def request(self) -> Request:
        return Request(self.columns, self.by, self.subset)
