"""Who learned what, in words that come from a protocol's list of releases."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hushfit.actors.release import Kind, Release
from hushfit.wording import listing

_OPENINGS: dict[Kind, str] = {
    "setting": "{} was told",
    "verdict": "To apply the rules, {} learned",
    "statistic": "Of the data, {} learned",
}


class Disclosure(NamedTuple):
    """In plain words, for one party. Each item is a phrase such as "the number of rows"."""

    learns: tuple[str, ...]
    discloses: tuple[str, ...]

    @classmethod
    def of(cls, releases: Iterable[Release], *discloses: str) -> "Disclosure":
        """Unless told otherwise, a party discloses to the others just what it learns."""
        learns = tuple(dict.fromkeys(release.words for release in releases))
        return cls(learns, discloses or learns)

    @classmethod
    def of_site(cls, sites: Sequence[str], releases: Iterable[Release]) -> "Disclosure":
        """In a row split."""
        if len(sites) == 2:
            return cls.of(releases, "its own part of those, which its peer can tell")
        return cls.of(releases, "its part of those pooled values, never on its own")


def learned(who: str, releases: Iterable[Release]) -> tuple[str, ...]:
    """One sentence for each kind of release. `who` is a phrase such as "every site"."""
    every, sentences = list(releases), []
    for kind, opening in _OPENINGS.items():
        if words := list(dict.fromkeys(each.words for each in every if each.kind == kind)):
            sentence = f"{opening.format(who)} {listing(words)}."
            sentences.append(sentence[0].upper() + sentence[1:])
    return tuple(sentences)


def learned_by_sites(sites: Sequence[str], releases: Iterable[Release]) -> tuple[str, ...]:
    """In a row split, where every statistic is of the pooled rows."""
    return (*learned("every site", releases), own_sums(sites))


def own_sums(sites: Sequence[str]) -> str:
    """What a row split shows of one site, and to whom."""
    if len(sites) == 2:
        shown = (
            "With only two sites, each can subtract its own part from a pooled figure, and so "
            "learned the other's own sums and size."
        )
    else:
        shown = (
            "No site's own sums, size or range was opened, except in a group that one site holds "
            "alone, such as a level of .party."
        )
    judges = (
        f"{sites[0]} and {sites[1]} computed on shares, and could together have learned the "
        "pooled values that they worked on."
    )
    return f"{shown} {judges}"
