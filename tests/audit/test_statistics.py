"""The searches and the test, on samples with a known difference or with none."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from hushfit.sim.audit import algebra, events, relations, testing
from hushfit.sim.audit.findings import Place
from hushfit.sim.audit.leaves import disagreement, leaves
from hushfit.sim.audit.samples import Field, Values

PRIME = 2**89 - 1
PLACE = Place("bob", "toy", "Note", "alice")


def compare(first, second, seed=0, modulus=None):
    random = np.random.default_rng(seed)

    def draw():
        return tuple({Field(PLACE, "x"): Values(f(random), modulus)} for f in (first, second))

    return testing.Comparison(draw, 48, ("real", "simulated")).differences("values")


def words(random, count=7):
    return random.integers(2**64, size=count, dtype=np.uint64)


def residues(random):
    return np.array([int.from_bytes(random.bytes(20)) % PRIME for _ in range(7)], object)


def ending_in(last, source=words):
    def draw(random):
        x = source(random)
        x[-1:] = last(*x[:-1, None])
        return x

    return draw


DIFFERENCES = {
    events.constants: ending_in(lambda *_: 7),
    events.thresholds: ending_in(lambda a, b, c, *_: np.maximum(a, np.maximum(b, c))),
    events.bit_patterns: ending_in(lambda a, b, *_: a >> 63 | b * b * b >> 8 << 1),
    events.repeats: lambda random: words(np.random.default_rng(random.integers(100))),
    relations.ring_sums: ending_in(lambda a, b, c, *_: 3 * a - b + 6 * c + 5),
    relations.word_xors: ending_in(lambda a, b, c, *_: a ^ b ^ c),
    relations.plane_xors: ending_in(lambda a, b, c, d, *_: (a ^ b ^ c) & 32 | d * d * d >> 9 << 6),
    relations.polynomials: ending_in(lambda a, b, c, *_: a * b + c),
}


@pytest.mark.parametrize("search", DIFFERENCES, ids=lambda search: search.__name__)
@pytest.mark.parametrize("swapped", [False, True])
def test_each_search_finds_its_own_kind_of_difference(search, swapped, monkeypatch):
    monkeypatch.setattr(testing, "SEARCHES", [testing.both_ways(search)])
    sources = (words, DIFFERENCES[search]) if swapped else (DIFFERENCES[search], words)
    [finding] = compare(*sources)
    assert (finding.path, finding.kind, finding.sender) == ("toy", "Note", "alice")
    assert finding.p_value <= testing.LEVEL


def test_a_relation_modulo_an_opened_key_is_spelt_out():
    related = ending_in(lambda a, b, *_: (2**70 * a - b + 5) % PRIME, residues)
    [finding] = compare(related, residues, modulus=PRIME)
    assert "x[1] - x[6] = -5 (mod 0x1fffffff... (89 bits))" in finding.relation


def test_a_sum_is_found_among_hundreds_of_values_in_its_lane():
    def noise(random):
        return words(random, (6, 60)).astype(np.uint32)

    def related(random):
        x = noise(random)
        x[5, 41:42] = x[0, 41:42] + x[3, 41:42]
        return x

    [finding] = compare(related, noise)
    assert finding.relation.startswith("x[0, 41] + x[3, 41] - x[5, 41] = 0 (mod 2^32)")


def test_the_same_relation_with_another_constant_is_a_difference():
    assert compare(*(ending_in(lambda a, b, *_, c=c: a + b + c) for c in (0, 2**40)))


def test_false_alarms_stay_within_the_stated_rate(monkeypatch):
    """At a rate of 1 in 5, on skewed values that the searches overfit, so that alarms can occur."""

    def skewed(random):
        return random.geometric(0.7, 30).astype(np.uint8)

    def every_candidate(here, there, runs, event):
        p = events.fisher(runs)[here, there]
        return [events.Suspect(p[i], event(int(i))) for i in np.argsort(p)[:8]]

    searches = [testing.both_ways(each) for each in (events.constants, events.bit_patterns)]
    monkeypatch.setattr(events, "likeliest", every_candidate)
    monkeypatch.setattr(testing, "SEARCHES", searches)
    monkeypatch.setattr(testing, "LOOKS", (1,))
    monkeypatch.setattr(testing, "LEVEL", 0.2 / (len(searches) * testing.SHARE))
    assert 0 < sum(bool(compare(skewed, skewed, seed)) for seed in range(100)) <= 20


@given(st.integers(0, 24), st.integers(0, 24))
def test_fisher_is_scipys(a, b):
    expected = fisher_exact([[a, 24 - a], [b, 24 - b]], alternative="greater").pvalue
    assert events.fisher(24)[a, b] == pytest.approx(expected)


@given(st.integers(0, 2**32), st.sampled_from([2, 2**13, 2**64, PRIME]))
def test_elimination_finds_a_planted_relation(seed, modulus):
    random = np.random.default_rng(seed)
    rows = np.array([residues(random) for _ in range(60)])
    planted = [*residues(random)[:-1] % modulus, 1]
    rows[:, -1] = (3 - rows[:, :-1] @ np.array(planted[:-1], object)) % modulus + modulus * rows[
        :, -1
    ]
    ring = PRIME if modulus == PRIME else algebra.WORD
    rows = (rows % ring).astype(object if modulus == PRIME else np.uint64)
    assert list(algebra.ring_relations(rows, ring)) == [(planted, modulus)]


@given(st.lists(st.integers(0, 15), max_size=7))
def test_xor_relations_span_all_that_there_are(vectors):
    def total(members):
        return np.bitwise_xor.reduce([0, *(vectors[member] for member in members)])

    found = list(algebra.xor_relations(vectors))
    places = range(len(vectors))
    subsets = (s for size in range(len(vectors) + 1) for s in itertools.combinations(places, size))
    assert all(total(members) == 0 for members in found)
    assert sum(total(subset) == 0 for subset in subsets) == 2 ** len(found)


def test_outputs_are_compared_by_value_whatever_holds_them():
    assert disagreement([np.arange(3, dtype=np.uint8), None], ([0, 1, 2], None), 0) is None
    assert disagreement({"a": [1.0, math.nan]}, {"a": [1 + 1e-9, math.nan]}, 1e-6) is None
    assert "[a]" in disagreement({"a": 1.0}, {"a": 1 + 1e-9}, 0)
    assert disagreement([np.array([1j])], [np.array([2j])], 0)
    for one, other in (None, 0), ("a", "b"), (2**200, 2**200 + 1), ([1], [1, 1]), (b"a\0", b"a"):
        assert disagreement([one], [other], 1e-6)


def test_an_object_that_holds_itself_is_still_taken_apart():
    circle = {"value": 3}
    circle["again"] = circle
    assert next(leaves(circle))[1] == 3
    assert len(list(leaves(circle))) < 100
