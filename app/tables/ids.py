"""Columns that identify people, and one form for each ID."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.protocols.statistics.table import Column, Text
from hushfit.tables.numerals import SPACERS
from hushfit.tables.source import quoted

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
    re.compile("(lfd|fall|patienten|serial|registration|screening) ?(no|nr|nummer|number)"),
)

_END = "\0"
_ZEROS = re.compile(r"\x000+(?=[0-9]+\0)")
_PADDING = re.compile(r"0(?<=[^0-9.,\0]0)0*(?=[0-9]+\0)")
_AS_NUMBER = re.compile(
    rf"\0(?:(?P<whole>[0-9]+)[.,]00?|(?P<grouped>[1-9][0-9]{{0,2}}(?:[,{SPACERS}][0-9]{{3}})+)"
    r"|(?P<scientific>[1-9](?:[.,][0-9]+)?[eE]\+[0-9]{2}))(?=\0)"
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


def canonical(ids: Sequence[str]) -> list[str]:
    """Each ID without what programs do to one unasked: 007, 7.0 and 7e+00 are all 7.

    Letter case and the storage of accents do not count either. A party does this alone, so IDs
    match although nobody may learn which did.
    """
    # One long string, since a pass over it costs less than a call for each ID.
    joined = _END.join(["", *ids, ""])
    if any(sign in joined for sign in f".,+{SPACERS}"):
        joined = _AS_NUMBER.sub(_digits, joined)
    joined = unicodedata.normalize("NFC", _ZEROS.sub(_END, joined).casefold())
    forms = joined.replace("\N{NO-BREAK SPACE}", " ").split(_END)[1:-1]
    if len(forms) != len(ids):
        raise BadInput("an ID holds a NUL character")
    return forms


def to_match(ids: Sequence[str]) -> list[str]:
    """Canonical, and without zeros between a prefix and a closing number: P007 is P7.

    A table that has both P07 and P7 means two people. Those match only as written, and only in a
    table that has more than one of them too, so that neither is ever taken for the other.
    """
    padded = canonical(ids)
    joined, changes = _PADDING.subn("", _END.join([*padded, ""]))
    forms = joined.split(_END)[:-1] if changes else padded
    if not changes or len(set(forms)) == len(forms):
        return forms
    uses = Counter(forms)
    return [form if uses[form] == 1 else f" {own}" for form, own in zip(forms, padded, strict=True)]


def _digits(found: re.Match[str]) -> str:
    if not (short := found["scientific"]):
        return _END + re.sub("[^0-9]", "", found["whole"] or found["grouped"])
    digits = format(Decimal(short.replace(",", ".")), "f")
    # R writes 2e+05 where that is exact and shorter. Spreadsheets and printf round to fit.
    by_r = "e" in short and digits.isdigit() and len(short) < len(digits) <= 15
    if not by_r and not (short[1] in "eE" and len(digits) < 12):
        raise BadInput(
            f"the ID {quoted(short)} was saved as a rounded number, and may have lost digits. "
            "Export the column again, as text"
        )
    return _END + digits
