"""The levels of discrete columns: how many, whether one is rare, and at last their names."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.census import Census, mixed
from hushfit.protocols.rows.contents import MOST_LEVELS
from hushfit.protocols.rows.names import pooled_names
from hushfit.protocols.rows.pooling import at_any_site, too_thin
from hushfit.protocols.rows.verdicts import (
    Tally,
    are_crowded,
    bucket_counts,
)
from hushfit.protocols.statistics import vocabulary
from hushfit.protocols.statistics.encodings import Factor
from hushfit.protocols.statistics.expressions import Expression
from hushfit.protocols.statistics.spelling import level_key

CAPACITIES = 16, 128, MOST_LEVELS


def too_many_levels(label: str) -> Refusal:
    return Refusal(
        f"{label} has over {MOST_LEVELS:,} levels, too many to use or to check against the rule "
        "level_rows. Merge levels, or drop the term."
    )


async def size_up(
    me: Party, tallies: Sequence[Tally], capacities: Sequence[int], least: int, salt: bytes
) -> list[tuple[int | None, bool]]:
    """For each column: the first capacity that holds its values, and whether one has too few rows.

    The second is sure only where there is a capacity. A `least` of 0 leaves it out.
    """
    found: list[tuple[int | None, bool]] = [(None, False)] * len(tallies)
    left = list(range(len(tallies)))
    for capacity in capacities:
        if not left:
            break
        counts = bucket_counts([tallies[index] for index in left], capacity, salt)
        sizes = [counts[0].size] * len(left)
        crowded, thin = await me.together(
            partial(are_crowded, counts=counts, capacity=capacity),
            partial(
                too_thin,
                what=releases.LEVEL_ROWS,
                counts=counts,
                sizes=sizes,
                least=least,
                may_be_empty=True,
            ),
        )
        for index, is_crowded, is_thin in zip(left, crowded, thin, strict=True):
            found[index] = None if is_crowded else capacity, bool(is_thin)
        left = [index for index in left if found[index] == (None, False)]
    return found


async def name_levels(
    me: Party, census: Census, own: Mapping[Expression, Collection[str]], expected: int
) -> tuple[dict[Expression, Factor], dict[Expression, set[float]]]:
    """The factors, and the values of the numeric columns, from each site's names for them."""
    pooled = await pooled_names(me, releases.LEVELS, own.values(), expected, census.salt)
    texts, pairs = {}, {}
    for x, names in zip(own, pooled, strict=True):
        keys = set(map(level_key, names))
        if census.kinds[x] == "text":
            texts[x] = names
        elif census.kinds[x] == "few" or keys <= {"0", "1"}:
            pairs[x] = set(map(float, keys))
        else:
            raise mixed(x.label)
    return await _factors(me, census, texts), pairs


async def _factors(
    me: Party, census: Census, names: Mapping[Expression, set[str]]
) -> dict[Expression, Factor]:
    """From all the spellings of each factor's levels. It refuses what may be one level twice."""
    own = census.own
    shown = {x: vocabulary.spellings(each) for x, each in names.items()}
    asked = {x: vocabulary.pairs_to_ask(x, shown[x]) for x in shown}
    held = {x: {*own[x].spellings, *own[x].declared} for x in shown}
    flags = [held[x].issuperset(pair) for x in shown for pair in asked[x]]
    answers = iter(await at_any_site(me, releases.LEVEL_PAIRS, flags) if flags else [])
    for x, pairs in asked.items():
        together = {
            pair for pair, yes in zip(pairs, islice(answers, len(pairs)), strict=True) if yes
        }
        vocabulary.check_one_vocabulary(x, shown[x], together, len(me.names))

    steps: list[set[vocabulary.Pair]] = [set() for _ in shown]
    if census.any_declared:
        # Only the order of the agreed levels is told, as pairs of their numbers.
        keys = [sorted(each) for each in shown.values()]
        sets = [_steps(own[x].declared, each) for x, each in zip(shown, keys, strict=True)]
        told = await pooled_names(me, releases.LEVELS, sets, sum(map(len, keys)), census.salt)
        for found, each, texts in zip(steps, keys, told, strict=True):
            found.update((each[int(a)], each[int(b)]) for a, b in map(str.split, texts))
    return {
        x: vocabulary.factor_from(x, shown[x], each) for x, each in zip(shown, steps, strict=True)
    }


def _steps(declared: Sequence[str], keys: list[str]) -> set[str]:
    numbers = {key: number for number, key in enumerate(keys)}
    return {f"{a} {b}" for a, b in pairwise(numbers[key] for key in declared if key in numbers)}
