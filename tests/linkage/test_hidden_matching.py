import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import bdtr, gammaln, logsumexp
from support import chunks_of, real_and_ideal, shared_result

from hushfit.actors import Tape
from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.equality import equality
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring
from hushfit.protocols.crypto import cuckoo, okvs
from hushfit.protocols.linkage.alignment import Records
from hushfit.protocols.linkage.batch_oprf import CODE_WORDS, Queries, batch_oprf
from hushfit.protocols.linkage.circuit_psi import Offer, circuit_psi
from hushfit.protocols.linkage.gathering import (
    arrange,
    compaction,
    gather,
    scatter,
    weights,
    words_in_slots,
)
from hushfit.protocols.linkage.link import link_rows, on_common_slots
from hushfit.protocols.linkage.matching import MOST_IDS
from hushfit.protocols.linkage.private_id import private_id
from hushfit.protocols.linkage.retrieval import retrieval
from hushfit.protocols.linkage.sorting import sorting
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

NAMES = ["", "7", "07", "a", "A", "a\0", "é", "名", *map(str, range(10, 16))]
few = settings(max_examples=10)


@st.composite
def tables(draw):
    ids = draw(st.lists(st.sampled_from(NAMES), unique=True, min_size=1))
    ids += [None] * draw(st.integers(0, 2))
    complete = [draw(st.integers(0, 3)) < 3 for _ in ids]
    return Records(np.array(complete), draw(st.permutations(ids)))


def blocks(numbers):
    return np.array([[number, 1] for number in numbers], np.uint64).reshape(-1, 2)


@few
@given(st.integers(1, 64), st.integers(0, 2**64 - 1))
def test_numbers_that_differ_in_any_one_bit_are_unequal(bits, number):
    a = np.full(65, number, np.uint64)
    b = a ^ np.array([1 << place for place in range(64)] + [0], np.uint64)
    same = shared_result(equality, a, b, bits, ring=BIT)
    assert (same != 0).tolist() == [place >= bits for place in range(65)]


@given(st.integers(0, 3000), st.binary(min_size=32, max_size=32), st.booleans())
def test_a_store_gives_back_its_values_even_if_keys_do_not_peel(count, seed, tangled):
    tape = Tape(seed)
    keys, values = tape.words((count, okvs.KEY_BYTES), np.uint8), tape.words((count, 3), np.uint32)
    if tangled:
        keys[:8, : okvs.SPARSE_BYTES] = keys[:1, : okvs.SPARSE_BYTES]
    np.testing.assert_array_equal(okvs.decode(okvs.encode(tape, keys, values), keys), values)


@pytest.mark.parametrize("count", [3, 6, 30, 300, 1500])
def test_fewer_than_one_set_of_keys_is_expected_to_cancel(count):
    """k keys cancel in a third of s rows with chance E[(1 - 2J/s)^k], for J binomial."""

    def log_choose(n, k):
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    size = (okvs.height(count) - okvs.DENSE) // 3
    j, k = np.arange(size + 1), np.arange(2, count + 1, 2)
    powers = k[:, None] * np.log(np.abs(1 - 2 * j / size) + 1e-300)
    cancel = logsumexp(log_choose(size, j) - size * math.log(2) + powers, axis=1)
    assert logsumexp(log_choose(count, k) + 3 * cancel) < 0


@given(st.integers(0, 5000), st.binary(min_size=32, max_size=32))
def test_each_item_gets_one_of_its_own_bins(count, seed):
    tape, bins = Tape(seed), cuckoo.bins_for(count)
    allowed = cuckoo.choices(blocks(range(count)), tape.words(16, np.uint8), bins)
    tenants = cuckoo.place(tape, allowed, bins)
    [taken] = np.nonzero(tenants != cuckoo.EMPTY)
    assert sorted(tenants[taken]) == list(range(count))
    assert (allowed[:, tenants[taken]] == taken).any(axis=0).all()


def test_the_code_keeps_all_queries_128_bits_from_the_askers():
    assert 3 * MOST_IDS * bdtr(127, 64 * CODE_WORDS, 0.5) < 2**-40


@pytest.mark.parametrize("words", [512, 1 << 18])
def test_the_oprf_agrees_just_on_a_bins_own_item(words):
    queries = Queries(blocks(range(150)), np.array([np.arange(150), np.arange(150)[::-1]]))
    with chunks_of(words):
        outputs = real_and_ideal(batch_oprf, blocks(range(150)), queries, 150)
    for hers, his in outputs:
        np.testing.assert_array_equal(hers, his[0])
        assert len({value.tobytes() for value in his.reshape(300, -1)}) == 300


@few
@given(st.sets(st.integers(0, 20)), st.sets(st.integers(0, 20)), st.sampled_from([64, 1 << 18]))
def test_circuit_psi_equals_its_ideal(a, b, words):
    offer = Offer(blocks(b), WORD32.reduce([-number for number in b]))
    with chunks_of(words):
        outputs = real_and_ideal(circuit_psi, blocks(a), offer, (len(a), len(b)))
    for first, second in outputs:
        flags = (first.flags ^ second.flags) == 1
        assert flags.tolist() == [number in b for number in a]
        payloads = WORD32.join(first.payloads, second.payloads)
        assert payloads[flags].tolist() == [-number for number in a if number in b]


@given(tables(), tables(), st.integers(1, 3), st.sampled_from([0, 8]))
def test_private_id_equals_its_ideal(a, b, fewest, sparse):
    def meaning(first, second):
        if first is None:
            return second
        if first.picks is None:
            assert {*first.places, *second.places} == set(range(sum(sizes) - first.n))
            pairs = np.nonzero(first.places[:, None] == second.places)
        else:
            pairs = np.argsort(first.places)[second.picks], np.argsort(second.places)[first.picks]
        return sorted(zip(*pairs, strict=True)), first[1:3], second[1:3], first.picks is None

    sizes = len(a.ids), len(b.ids)
    with mock.patch("hushfit.protocols.linkage.private_id.SPARSE", sparse):
        real, ideal = real_and_ideal(private_id, a, b._replace(presumed=fewest), sizes, fewest)
    assert meaning(*real) == meaning(*ideal)


@few
@given(st.lists(st.booleans(), min_size=1, max_size=40))
def test_compaction_equals_its_ideal(flags):
    outputs = real_and_ideal(compaction, *BIT.share(Tape(bytes(32)), flags))
    real, ideal = (last.apply(first.apply(np.arange(len(flags)))) for first, last in outputs)
    np.testing.assert_array_equal(real, ideal)
    np.testing.assert_array_equal(real[: sum(flags)], np.flatnonzero(flags))


@few
@given(st.integers(1, 3000), st.integers(1, 40), st.sampled_from([3, 32, 64]), st.integers(0, 99))
def test_retrieval_equals_its_ideal(length, count, bits, seed):
    tape, ring = seeded_tape(seed), Ring(bits)
    places, table = tape.permutation(length)[:count], ring.random(tape, (2, length))
    with chunks_of(4000):
        found = shared_result(retrieval, places, table, table.shape, len(places), ring, ring=ring)
    np.testing.assert_array_equal(ring.reduce(found), table[:, places])


@few
@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=40), st.sampled_from([1, 5, 22]))
def test_sorting_equals_its_ideal(keys, bits):
    keys = Ring(bits).reduce(keys)
    for last, first in real_and_ideal(sorting, *WORD32.share(Tape(bytes(32)), keys), bits):
        sources = last.apply(first.apply(np.arange(len(keys))))
        np.testing.assert_array_equal(sources, np.argsort(keys, kind="stable"))


async def there_and_back(me, table, hide, holder):
    records, people = table
    link = await link_rows(me, records, hide, 10)
    way = await arrange(me, link, holder, people // 3 if me.index == holder else None)
    own = WORD64.reduce(link.spread(people))
    both = np.stack([await words_in_slots(me, link, who, own, (), WORD64) for who in (0, 1)])
    rows = await gather(me, way, both, WORD64)
    return link, rows, await scatter(me, way, rows, WORD64), await weights(me, link, WORD32)


@pytest.mark.parametrize("holder", [None, 0, 1])
@pytest.mark.parametrize("hide", [True, False])
@pytest.mark.parametrize(("by_id", "least"), [(True, 1), (True, 800), (False, 1)])
def test_gathering_gives_the_usable_rows_in_order_and_scatters_back(by_id, least, hide, holder):
    rng = np.random.default_rng(0)
    a = rng.permutation(np.arange(least, 900))
    b = rng.permutation(np.arange(850, 950)) if by_id else a
    inputs = {
        name: (Records(own % every > 0, [*map(str, own)] if by_id else None), own)
        for name, own, every in (("a", a, 5), ("b", b, 7))
    }
    first, second = run(there_and_back, inputs, hide, holder, seed=0).outputs.values()
    usable = [each for each in (b if holder else a) if each in a and each in b]
    usable = [each for each in usable if each % 5 and each % 7]
    for link in first[0], second[0]:
        assert (link.n, link.matched, link.hidden) == (len(usable), 50 if by_id else 899, hide)
    rows = WORD64.join(first[1], second[1]).tolist()
    assert rows[0] == rows[1]
    if holder is None:
        assert sorted(rows[0]) == sorted(usable)
    else:
        assert rows[0] == sorted(usable, key=lambda person: person // 3)
    assert (first[0].picks is not None) == (by_id and hide and least == 1)
    (hers, his), slots = on_common_slots(first[0], second[0]), slice(first[0].slots)
    both, back = hers.present & his.present, WORD64.join(first[2], second[2])
    np.testing.assert_array_equal(WORD32.join(first[3], second[3]), both[slots])
    np.testing.assert_array_equal(back[0], (hers.spread(a) * both)[slots])


@pytest.mark.parametrize("by_id", [True, False])
def test_a_refusal_is_the_same_for_no_match_and_for_one(by_id):
    def refusal(shared):
        ids = [str(number) for number in range(40)]
        a = Records(np.arange(20) < 10, ids[:20] if by_id else None)
        b = Records(np.arange(20) >= 10 - shared, ids[: 20 * shared] or ids[20:] if by_id else None)
        with pytest.raises(Refusal, match="too few") as caught:
            run(link_rows, {"a": a, "b": b}, True, 10)
        return str(caught.value)

    assert refusal(0) == refusal(1)


@pytest.mark.parametrize("bits", [6, 7, 8, 16, 32, 57, 64])
def test_no_count_of_differing_bits_passes_for_zero(bits):
    flips = np.array([(1 << count) - 1 for count in range(bits + 1)], np.uint64)
    a = seeded_tape(bits).words(len(flips), np.uint64)
    same = shared_result(equality, a, a ^ flips, bits, ring=BIT)
    assert np.flatnonzero(same).tolist() == [0]
