"""Each protocol of the row split against its ideal, or against the pooled data."""

import statistics
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rows.sites import deal, ideal, inputs, table
from support import real_and_ideal

from hushfit.actors.errors import Refusal
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.blocks.summation import ring_sum, secure_sum
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.rows import questions, releases
from hushfit.protocols.rows.fit import row_fit
from hushfit.protocols.rows.knots import Axis, Wish, knot_search, ranks_between
from hushfit.protocols.rows.levels import level_agreement
from hushfit.protocols.rows.moments import length, pooled_spreads
from hushfit.protocols.rows.pooling import too_thin
from hushfit.protocols.rows.settings import RowSettings
from hushfit.protocols.statistics.encodings import Numeric
from hushfit.protocols.statistics.expressions import Name
from hushfit.sim import run
from hushfit.sim.audit.leaves import disagreement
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


def spread_of(columns):
    """The outcome of finding one column's mean and standard deviation."""

    async def spread(me, site):
        lengths = [length(next(site.stream())["x"])]
        return await pooled_spreads(me, site, [Name("x")], lengths, sum(map(len, columns)))

    sites = inputs(("x ~ 1",), {f"site{i}": {"x": np.array(x)} for i, x in enumerate(columns)})
    return agreed(spread, sites.values())


@given(st.lists(st.floats(-1e307, 1e307), min_size=2, max_size=20))
def test_moments_are_right_to_the_last_bits_at_any_scale(values):
    (found,) = spread_of([values[:1], values[1:]])
    close = {"rel": 1e-12, "abs": max(map(abs, values)) * 1e-15 + 1e-323}
    assert found.centre == pytest.approx(statistics.mean(values), **close)
    assert found.scale == pytest.approx(statistics.stdev(values), **close)


@pytest.mark.parametrize("offset", [2.0**40, 1e15])
def test_a_large_offset_costs_the_standard_deviation_nothing(offset):
    x = offset + np.random.default_rng(0).normal(size=99)
    assert spread_of([x[:9], x[9:]])[0].scale == pytest.approx(statistics.stdev(x), 1e-14)


def test_the_last_bits_of_the_moments_do_not_show_the_minimum():
    x = np.random.default_rng(0).random(99)
    one, other = (spread_of([[least, *x[:50]], x[50:]]) for least in (1e-20, 3e-30))
    assert not disagreement(one, other, 0)


@pytest.mark.parametrize(
    "entry",
    [entry for entry in catalog.ENTRIES if entry.protocol in vars(questions).values()],
    ids=lambda entry: entry.protocol.name,
)
@settings(max_examples=4)
@given(seeds)
def test_each_question_equals_its_ideal(entry, seed):
    case = entry.draw(seeded_tape(seed), 2)
    np.testing.assert_array_equal(*real_and_ideal(entry.protocol, *case.inputs, *case.public))


@pytest.mark.parametrize("least", [1, 2, 5])
def test_a_cell_is_thin_exactly_when_some_site_could_subtract_its_way_to_few_rows(least):
    counts = np.indices([7, 7, 7]).reshape(3, -1)
    ones = [1] * counts.shape[1]

    async def check(me, own, may_be_empty):
        return await too_thin(me, releases.LEVEL_ROWS, own, ones, least, may_be_empty)

    for may_be_empty in False, True:
        expected = [breaks_rule(c, least) and (c.any() or not may_be_empty) for c in counts.T]
        assert agreed(check, list(counts), may_be_empty) == expected


names = st.sampled_from(["a", "B", "größe", "1. < HS", "x" * 255])


@settings(max_examples=8)
@given(
    st.lists(st.dictionaries(names, st.sampled_from([1, 4, 5, 9, 10**6])), min_size=3, max_size=4)
)
def test_levels_are_named_only_if_none_is_rare(tallies):
    arguments = level_agreement, [[each] for each in tallies], ["f"], bytes(16), Rules()
    pooled = sum(map(Counter, tallies), Counter())
    if any(breaks_rule([each.get(name, 0) for each in tallies], 5) for name in pooled):
        with pytest.raises(Refusal, match="level_rows"):
            agreed(*arguments)
    else:
        assert agreed(*arguments) == [pooled]


def test_many_levels_are_agreed_and_a_rare_one_cannot_hide_among_them():
    tallies = [{f"level {i}": 5 for i in range(site, 100)} for site in range(3)]
    arguments = level_agreement, [[each] for each in tallies], ["f"], bytes(16), Rules()
    assert agreed(*arguments) == [sum(map(Counter, tallies), Counter())]
    tallies[1]["rare"] = 1
    with pytest.raises(Refusal, match="level_rows"):
        agreed(*arguments)


def searched(columns, count, least=10):
    pooled = np.concatenate(columns)
    wish = Wish("bs", ranks=ranks_between(1, len(pooled), count))
    axis = Axis("x", Numeric(pooled.mean(), pooled.std(ddof=1)), (wish,))
    counts = [[axis.count(column)] for column in columns]
    outcome = agreed(knot_search, counts, [axis], len(pooled), Rules(interval_rows=least), True)
    return np.array(outcome[0][0]), axis.step, pooled


@settings(max_examples=6)
@given(seeds, st.sampled_from([1e-9, 1, 1e12]), st.sampled_from([0, -1e6]))
def test_knots_are_pooled_percentiles_on_the_grid(seed, unit, offset):
    rng = np.random.default_rng(seed)
    columns = [unit * (offset + rng.normal(site, 1, 100 * site + 100)) for site in range(3)]
    knots, step, pooled = searched(columns, 3, least=1)
    assert pooled.std(ddof=1) / 32 < step <= pooled.std(ddof=1) / 16
    assert not (knots % step).any()
    assert abs(knots - np.percentile(pooled, [25, 50, 75], method="nearest")).max() <= step / 2


@settings(max_examples=6)
@given(seeds, st.booleans())
def test_knots_move_or_merge_until_the_rule_holds(seed, tied):
    rng = np.random.default_rng(seed)
    columns = [rng.lognormal(site / 2, 1, 30) for site in range(3)]
    columns = [np.rint(column) if tied else column for column in columns]
    knots, _, _ = searched(columns, 6)
    counts = [np.bincount(np.searchsorted(knots, c), minlength=len(knots) + 1) for c in columns]
    assert len(knots) and not any(breaks_rule(cell, 10) for cell in np.transpose(counts))


@pytest.mark.parametrize(
    ("model", "family"), [("y ~ bs(x, df=5) + f", "gaussian"), ("ill ~ x", "binomial")]
)
def test_the_whole_fit_equals_its_ideal_and_its_messages_hide_the_sites_sizes(model, family):
    frame, plan, shapes = table(), RowSettings((model,), family), []
    for parts in deal(frame), deal(frame[::-1]):
        done = run(row_fit, inputs(plan.models, parts, family), plan, seed=0)
        expected = ideal(model, parts, family)
        assert all(outcome.result == expected.result for outcome in done.outputs.values())
        shapes.append({path: cost.bytes for path, cost in done.calls().items()})
    assert shapes[0] == shapes[1]
