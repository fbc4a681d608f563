"""When two spellings are plainly one level."""

import re
import unicodedata
from functools import lru_cache

TRUTHS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero"], "1"),
    **dict.fromkeys(["false", "falsch", "faux", "falso"], "0"),
}
"""A spreadsheet saves a truth value in its own language."""

_TYPOGRAPHY = str.maketrans(
    {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("‐‑–−", "-")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")  # invisible
)
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+", re.IGNORECASE)
_PADDED = re.compile(r"(-?[0-9]+)\.0|([0-9]{4}-[0-9]{2}-[0-9]{2})[ t]00:00:00(?:\.0+)?")


@lru_cache(maxsize=8192)
def level_key(name: str) -> str:
    """What all spellings of a level share. It is for comparing, and never for showing.

    Letter case, spacing, typography and a closing full stop do not count. TRUE is 1, and 2.0 is 2.
    The genotypes AA, Aa and aa stay apart, and so do the codes 1.1 and 1.10.
    """
    name = " ".join(unicodedata.normalize("NFC", name).translate(_TYPOGRAPHY).split())
    if name[-2:-1].isalpha():
        name = name.removesuffix(".")
    if _GENOTYPE.fullmatch(name):
        return name
    key = name.casefold()
    if padded := _PADDED.fullmatch(key):
        return padded[1] or padded[2]
    return TRUTHS.get(key, key)
