"""Sums, and the judges' comparisons, against their ideals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.blocks.summation import ring_sum, secure_sum
from hushfit.protocols.blocks.zeros import share_of_zero
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.comparisons import FEW_WINDOWS, Places
from hushfit.protocols.rows.judges import judged_sum
from hushfit.protocols.rows.pooling import too_thin
from hushfit.sim import run
from hushfit.sim.catalog import rows as catalog
from hushfit.sim.runner import seeded_tape

seeds = st.integers(0, 2**32)


def agreed(step, values, *public, world=None):
    """What a step gives, once it is seen to be the same at every site."""
    sites = {f"site{i}": v for i, v in enumerate(values)}
    first, *rest = run(step, sites, *public, seed=0, world=world).outputs.values()
    assert all(each == first for each in rest)
    return first


def breaks_rule(counts, least):
    total = sum(counts)
    return total < least or any(0 < total - own < least for own in counts)


@pytest.mark.parametrize("protocol", [secure_sum, ring_sum])
@given(st.sampled_from([8, 64, 4300]), st.integers(2, 7), seeds)
def test_sums_are_exact(protocol, bits, sites, seed):
    ring, tape = Ring(bits), seeded_tape(seed)
    values = {f"site{i}": ring.random(tape, (2, 3)) for i in range(sites)}
    expected = sum(each.astype(object) for each in values.values()) % (1 << bits)
    for total in run(protocol, values, ring, seed=seed).outputs.values():
        assert total.tolist() == expected.tolist()


@given(st.integers(2, 6), seeds)
def test_shares_of_zero_are_new_in_every_call_and_cost_one_round_in_all(sites, seed):
    ring = Ring(64)

    async def twice(me, _):
        return [await share_of_zero(me, None, (2,), ring) for _ in range(2)]

    done = run(twice, {f"site{i}": None for i in range(sites)}, seed=seed)
    shares = np.array(list(done.outputs.values()))
    assert not shares.sum(axis=0).any()
    assert len(np.unique(shares)) == shares.size
    assert done.cost.rounds == 1


@pytest.mark.parametrize("entry", [e for e in catalog.ENTRIES if e.protocol is judged_sum])
@settings(max_examples=6)
@given(seeds, st.integers(2, 4))
def test_each_question_equals_its_ideal(entry, seed, sites):
    values, (question,) = entry.draw(seeded_tape(seed), sites)
    answer = agreed(judged_sum, values, question)
    np.testing.assert_array_equal(answer.values, question.ideal(sum(values)))


@pytest.mark.parametrize("widths", [range(4), [64]])
def test_many_windows_reach_the_same_places_with_fewer_comparisons(widths):
    points = np.arange(1, 64)
    margins = [[points - at, at + width - 1 - points] for at in range(-70, 65) for width in widths]
    values = np.swapaxes(margins, 0, 1)
    question = Places(200, len(margins))
    assert question.answers > FEW_WINDOWS
    answer = agreed(judged_sum, [values, 0 * values], question)
    np.testing.assert_array_equal(answer.values, question.ideal(values))


@pytest.mark.parametrize("least", [1, 2, 5])
def test_a_cell_is_thin_exactly_when_some_site_could_subtract_its_way_to_few_rows(least):
    counts = np.indices([7, 7, 7]).reshape(3, -1)
    ones = [1] * counts.shape[1]

    async def check(me, own, may_be_empty):
        return await too_thin(me, releases.LEVEL_ROWS, own, ones, least, may_be_empty)

    for may_be_empty in False, True:
        expected = [breaks_rule(c, least) and (c.any() or not may_be_empty) for c in counts.T]
        assert agreed(check, list(counts), may_be_empty) == expected
