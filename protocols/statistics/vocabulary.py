"""One factor from the levels of several tables: one spelling each, one order, and no twins.

Spellings that are plainly one level share a `level_key`. Those that only may be, as M and male,
cannot be merged safely, and would be fitted as two levels unless the run is refused.
"""

import heapq
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from hushfit.actors.errors import Refusal
from hushfit.protocols.statistics.encodings import Factor, factor_of, sorted_levels
from hushfit.protocols.statistics.expressions import PARTY, Apply, Expression, Name
from hushfit.protocols.statistics.levels import NUMERAL
from hushfit.protocols.statistics.spelling import level_key

Pair = tuple[str, str]
"""Two levels, by their keys."""

FEW_LEVELS = 12

_SYNONYMS = [
    {"1", "yes", "y", "t", "ja", "j", "oui", "si", "sim"},
    {"0", "no", "n", "f", "nein", "nee", "non", "nao"},
    {"male", "m", "man", "men", "boy", "mannlich", "homme", "hombre", "masculino"},
    {"female", "f", "w", "woman", "women", "girl", "weiblich", "femme", "mujer", "femenino"},
]
_FILLER = re.compile(r"(?<=[^\W\d])[-_ .]+(?=\w)|(?<=\d)[_ ]+(?=[^\W\d])|\.$|[\u0300-\u036f]")
_ROMAN = re.compile(r"[ivx]+[abc]?")


def spellings(names: Iterable[str]) -> dict[str, str]:
    """For each key, the spelling that is shown: the first in sorted order."""
    return {level_key(name): name for name in reversed(sorted_levels(names))}


def may_be_twins(one: str, other: str) -> bool:
    """Whether two keys look like one level, written in two ways."""
    short, long = sorted((_bare(one), _bare(other)), key=len)
    if short == long or any({short, long} <= group for group in _SYNONYMS):
        return True
    is_stem = 0 < len(short) <= 3 and short.isalpha() and long.startswith(short)
    return is_stem and long[len(short)].isalpha() and not _ROMAN.fullmatch(long)


def _bare(key: str) -> str:
    return _FILLER.sub("", unicodedata.normalize("NFD", key.casefold()))


def _is_typed(x: Expression) -> bool:
    """Whether the levels are spelled by the tables, and not by the formula or the study."""
    match x:
        case Apply("factor" | "relevel", (inner,)):
            return _is_typed(inner)
    return isinstance(x, Name) and x.label != PARTY


def pairs_to_ask(x: Expression, keys: Collection[str]) -> list[Pair]:
    """Two levels are surely distinct if one table holds both. For these pairs, it matters."""
    if not _is_typed(x):
        return []
    if len(keys) <= FEW_LEVELS:
        return list(combinations(sorted(keys), 2))
    # Half a million pairs are too many to try. Twins share a short stem, or a list of synonyms.
    bare = {key: _bare(key) for key in keys}
    stems = {each for each in bare.values() if each.isalpha()}
    alike: dict[str | int, list[str]] = defaultdict(list)
    for key in sorted(keys):
        groups = [index for index, group in enumerate(_SYNONYMS) if bare[key] in group]
        own = stems & {bare[key][:end] for end in (1, 2, 3)}
        marks: set[str | int] = {bare[key], *own, *groups}
        for mark in marks:
            alike[mark].append(key)
    pairs = {pair for each in alike.values() for pair in combinations(each, 2)}
    return sorted(
        (one, other)
        for one, other in pairs
        if bare[one][:1] == bare[other][:1] and may_be_twins(one, other)
    )


def check_one_vocabulary(
    x: Expression, shown: dict[str, str], together: Collection[Pair], tables: int
) -> None:
    """`together` holds those of `pairs_to_ask` that some table holds both of."""
    for pair in pairs_to_ask(x, shown):
        if pair not in together and may_be_twins(*pair):
            raise _mismatch(x.label, [shown[pair[0]]], [shown[pair[1]]])
    if len(shown) > FEW_LEVELS:
        return
    groups = [{key} for key in sorted(shown)]
    for pair in together:
        joined = [group for group in groups if group & {*pair}]
        groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    are_codes = [all(map(NUMERAL.fullmatch, group)) for group in groups]
    # Each table may well have levels of its own, such as its wards, its years or a single region.
    is_nested = all(are_codes) or (len(groups) >= tables and not any(are_codes))
    if len(groups) > 1 and min(map(len, groups)) > 1 and not is_nested:
        one, other, *_ = sorted(sorted(shown[key] for key in group) for group in groups)
        raise _mismatch(x.label, one, other)


def _mismatch(label: str, some: Sequence[str], others: Sequence[str]) -> Refusal:
    one, other = (", ".join(map(repr, names)) for names in (some, others))
    return Refusal(
        f"{label} holds {one} at some sites and {other} at others, and no site has both. If they "
        "mean the same, spell them alike at every site, or recode them with ifelse(). If not, "
        "list all the levels, as in factor(x, levels = c(...))."
    )


def factor_from(x: Expression, shown: dict[str, str], steps: Collection[Pair]) -> Factor:
    """Each step says that some table stores one level just before another."""
    if steps and _is_typed(x):
        return factor_of(x, _in_declared_order(x.label, shown, steps), declared=True)
    return factor_of(x, shown.values())


def _in_declared_order(label: str, shown: dict[str, str], steps: Collection[Pair]) -> list[str]:
    """Where the steps leave a choice, declared levels come first, and then sorting decides."""
    places = {level_key(name): place for place, name in enumerate(sorted_levels(shown.values()))}
    sorter = TopologicalSorter({key: {a for a, b in steps if b == key} for key in shown})
    try:
        sorter.prepare()
    except CycleError:
        raise Refusal(
            f"the sites' tables store the levels of {label} in different orders. Store them alike, "
            "or give the order, as in factor(x, levels = c(...))."
        ) from None
    declared = {key for step in steps for key in step}
    ready: list[tuple[bool, int, str]] = []
    ordered = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, (key not in declared, places[key], key))
        *_, key = heapq.heappop(ready)
        sorter.done(key)
        ordered.append(shown[key])
    return ordered
