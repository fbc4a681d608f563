"""Ways to read whether one person is in the other's table off the counts."""

import numpy as np
import pytest

import hushfit
from hushfit.protocols.disclosure.memory import Memory
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.cover import covered_link
from hushfit.sim import run
from hushfit.sim.worlds import HybridWorld

PEOPLE = np.arange(200)
MEMBERS = PEOPLE % 3 > 0
TARGET = 7
RULES = Rules()


class Keyed(Memory):
    secret = None

    def __init__(self, secret=0):
        super().__init__()
        self.secret = secret.to_bytes(32)


def counts(gaps=(), unlisted=(), members=MEMBERS, memories=None, by_id=True, rules=RULES):
    """What the first party is shown, when these rows of its table lack a value or an ID."""

    def program(me, own):
        return covered_link(me, own[0], rules, own[1])

    ids = [None if each in unlisted else str(each) for each in PEOPLE]
    theirs = [str(each) if members[each] else f"other {each}" for each in PEOPLE]
    a = Records(~np.isin(PEOPLE, [*gaps, *unlisted]), ids if by_id else None)
    b = Records(PEOPLE >= 0, theirs) if by_id else Records(members)
    inputs = dict(zip("ab", zip((a, b), memories or (Keyed(), Keyed()), strict=True), strict=True))
    return run(program, inputs, world=HybridWorld()).outputs["a"]


@pytest.mark.parametrize("gaps", [[TARGET], [TARGET, 8, 10, 11]])
def test_the_counts_are_the_same_whether_or_not_a_few_incomplete_rows_match(gaps):
    matching, other = (counts(gaps, members=MEMBERS & ~np.isin(PEOPLE, x)) for x in ([], gaps))
    assert (
        (matching.n, matching.dropped) == (other.n, other.dropped) == (133 - len(gaps), len(gaps))
    )
    assert matching.match_rate == other.match_rate


def test_more_incomplete_rows_are_counted_exactly():
    assert counts(range(30)).dropped == 20


SERIES = {
    "a new gap": [{"gaps": range(20, 40)}, {"gaps": [TARGET, *range(20, 40)]}],
    "a row taken out": [{}, {"unlisted": [TARGET]}],
    "by position": [{"by_id": False}, {"gaps": [TARGET], "by_id": False}],
    "two halves": [{}, {"unlisted": range(100, 200)}, {"unlisted": range(101)}],
}


@pytest.mark.parametrize("series", SERIES)
def test_counts_of_rows_that_differ_by_one_person_do_not_differ_by_that_person(series):
    gaps = set()
    for secret in range(6):
        memories = Keyed(), Keyed(secret)
        first, *others = (counts(memories=memories, **each) for each in SERIES[series])
        assert first.n == counts(**SERIES[series][0]).n and not first.warnings
        assert counts(memories=memories, **SERIES[series][-1]).n == others[-1].n
        assert "dropped at random" in others[-1].warnings[0]
        gaps.add(first.n - sum(each.n for each in others))
    assert len(gaps) > 2 and max(gaps) < 25


def test_dropped_does_not_follow_one_incomplete_row_from_run_to_run():
    gaps = set()
    for secret in range(6):
        memories = Keyed(), Keyed(secret)
        first, second = (counts(range(30), x, memories=memories) for x in ([], [TARGET]))
        assert first.n == second.n
        gaps.add(first.dropped - second.dropped)
    assert len(gaps) > 2


def test_counts_stay_exact_if_they_differ_by_many_or_all_is_known():
    memories = Keyed(), Keyed()
    assert [counts(range(k), memories=memories).n for k in (0, 30, 60)] == [133, 113, 93]
    options = {"members": PEOPLE >= 0, "memories": (Keyed(), Keyed())}
    assert [counts(gaps, **options).n for gaps in ([], [TARGET])] == [200, 199]


def test_without_blur_such_a_run_is_refused():
    options = {"memories": (Keyed(), Keyed()), "rules": Rules(blur=0)}
    counts(**options)
    with pytest.raises(hushfit.Refusal, match="exposure"):
        counts([TARGET], **options)


@pytest.mark.parametrize("lone", [TARGET, TARGET - 1])
def test_a_level_of_one_person_is_refused_whether_or_not_they_match(lone):
    levels = np.where(lone == PEOPLE, "rare", np.where(PEOPLE % 2, "a", "b"))
    parties = {"a": {"id": PEOPLE, "g": levels}, "b": {"id": PEOPLE[MEMBERS], "y": PEOPLE[MEMBERS]}}
    with pytest.raises(hushfit.Refusal, match="level_rows"):
        hushfit.fit("y ~ g", parties, split="columns", id="id")
