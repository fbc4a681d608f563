"""Columns that identify people."""

import re
from collections.abc import Iterable

import numpy as np

from hushfit.protocols.statistics.table import Column, Text

_PERSON = (
    "patient|pat|pt|subject|u?subj|participant|person|respondent|individual|member|customer|client"
    "|user|employee|student|account|record|case|study|sample"
)
_ID_NAMES = (  # of words in lower case, the likeliest first
    re.compile(f"({_PERSON}) ?(id|identifier|key|code|number|num|no|nr)|id ({_PERSON})"),
    re.compile(
        "id|identifier|[pe]id|[ug]?uid|mrn|ssn|seqn|nhs (number|no)|pseudonym|key"
        "|patient|subject|participant|person|respondent|customer"
    ),
    re.compile(".* (id|identifier|uuid)|id (number|num|no|nr|code)"),
)


def id_like(names: Iterable[str]) -> list[str]:
    """The names that an ID column might have, the likeliest first."""
    words = {name: _words(name) for name in names}
    found = (name for form in _ID_NAMES for name in words if form.fullmatch(words[name]))
    return list(dict.fromkeys(found))


def _words(name: str) -> str:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def tells_rows_apart(column: Column) -> bool:
    """Whether most rows have a value, and no two have the same."""
    assert isinstance(column, Text)
    present = column.codes[column.codes >= 0]
    return 2 * len(present) > len(column.codes) and int(np.bincount(present).max()) == 1
