"""What to write instead of a term that was refused. It is never what the term already has."""

import re

_FOR_SKEW = {
    "use ns() or s()": r"\b(ns|s|te|ti)\(",
    "take log()": r"\blog(2|10|1p)?\(",
    "cap it with pmin() or pmax()": r"\bpm(in|ax)\(",
}


def for_far_rows(term: str) -> str:
    """For a term in which a few rows lie far from the rest."""
    untried = [remedy for remedy, written in _FOR_SKEW.items() if not re.search(written, term)]
    fewer = (
        ["ask for fewer knots"] if re.search(r"\b(bs|ns|s|te|ti|truncated_power)\(", term) else []
    )
    return ", or ".join([*untried[:2], *fewer]) or "leave the far rows out with --subset"
