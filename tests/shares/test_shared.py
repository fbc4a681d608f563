"""`Shared` against numpy and against Python's integers, with real cryptography."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import chunks_of, real_and_ideal

from hushfit.actors.release import Release
from hushfit.protocols import shares
from hushfit.protocols.blocks.long_product import join_longs, share_longs
from hushfit.protocols.crypto import longs
from hushfit.protocols.shares import Shared, carries, kernels, linear, powers
from hushfit.protocols.shares.powers import Power, long_power
from hushfit.protocols.shares.tallies import tally
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

RESULT = Release("result", "the result", "statistic")
RANDOM = np.random.default_rng(0)


def value_of(program):
    """What both parties get by opening the program's result."""

    async def side(me, _):
        return await (await program(me)).open(RESULT)

    a, b = run(side, {"a": None, "b": None}, seed=0).outputs.values()
    np.testing.assert_array_equal(a, b)
    return a


def held(me, values, holder, point=30, bound=None):
    """Private to one party, or with `holder` None, in shares that look random."""
    values = np.asarray(values, float)
    bound = bound or float(np.abs(values).max(initial=0))
    x = Shared.input(me, holder or 0, values, values.shape, bound=bound, point=point)
    if holder is not None:
        return x
    whole = longs.to_integers(longs.from_floats(values, point, x.ring), x.ring)
    return Shared(me, share_longs(seeded_tape(1), whole, x.ring)[me.index], x.ring, point, bound)


@settings(max_examples=15)
@given(st.integers(0, 1), st.sampled_from([1, 50, 400, 10**6]), st.integers(0, 99))
def test_a_tally_is_the_tables_product_with_the_flags(holder, top, seed):
    random = np.random.default_rng(seed)
    table, flags = random.integers(-top, top + 1, (3, 40)), random.random(40) < 0.7
    table[0], table[1] = top, -top

    def program(me):
        own = table if me.index == holder else None
        return tally(held(me, flags, None, 0, 1), holder, own, 3, top * int(flags.sum()))

    assert value_of(program).tolist() == (table @ flags).tolist()


def integers(bits):
    edges = [0, -1, (1 << bits) - 1, -(1 << bits), (1 << min(64, bits)) - 1]
    each = st.one_of(st.sampled_from(edges), st.integers(-(1 << bits), (1 << bits) - 1))
    return st.lists(each, min_size=4, max_size=4).map(lambda x: np.array(x, object))


@given(st.sampled_from([7, 64, 65, 128, 200]), st.data())
def test_long_arithmetic_is_that_of_integers(bits, data):
    a, b = data.draw(integers(bits - 1)), data.draw(integers(bits - 1))
    x, y = longs.from_integers(a, bits), longs.from_integers(b, bits)
    shift, places = data.draw(st.integers(0, bits - 1)), np.arange(bits).astype(object)
    for found, expected in [
        (longs.add(x, y), a + b),
        (longs.subtract(x, y), a - b),
        (longs.multiply(x, y), a * b),
        (longs.shift_left(x, shift), a << shift),
        (longs.shift_right(longs.low(x, bits), shift), a % (1 << bits) >> shift),
        (longs.total(x[:, None], 2), a.sum(keepdims=True)),
        (longs.by_place(np.repeat(x[:, None], bits, 1)), a * (1 << places).sum()),
        (longs.from_limbs(longs.to_limbs(x, -(-bits // 16))), a),
    ]:
        assert not ((longs.to_integers(found, bits) - expected) % (1 << bits)).any()
    np.testing.assert_array_equal(longs.bits_of(x, bits), a >> places[:, None] & 1)


@settings(max_examples=12)
@given(st.sampled_from([5, 63, 64, 66, 130]), st.sampled_from([40, 64, 136]), st.data())
def test_kernels_follow_their_ideals(width, ring, data):
    tape, shift = seeded_tape(0), data.draw(st.integers(0, width - 2))
    x = share_longs(tape, data.draw(integers(width - 2)), width)
    y = share_longs(tape, data.draw(integers(ring - 1))[None], ring)
    cases = [
        (kernels.long_rescaling, *x, width, ring, shift),
        (kernels.long_comparison, *x, width, ring),
    ]
    least, root = data.draw(st.integers(0, min(width - 3, 3))), data.draw(st.booleans())
    power = Power(width, 4, least, root, not root or data.draw(st.booleans()), width // 20)
    cases += [(long_power, *x, power, ring)] * (width < 100)
    if width <= ring:
        factors = kernels.Factors(width, ring)
        cases.append((kernels.long_multiplication, *zip(x, y, strict=True), factors))
    for case in cases:
        real, ideal = real_and_ideal(*case)
        np.testing.assert_array_equal(join_longs(*real, ring), join_longs(*ideal, ring))


@pytest.mark.parametrize("bits", [1, 6, 7, 19, 54, 55, 170])
def test_a_carry_travels_any_distance(bits):
    """The sums are one short of a carry, but for what is added at one place."""
    a = np.array([seeded_tape(place).integer(bits) for place in range(bits + 1)], object)
    b = ((1 << bits) - 1 - a) ^ np.array([1 << place for place in range(bits + 1)], object)
    inputs = {"a": longs.from_integers(a, bits + 1), "b": longs.from_integers(b, bits + 1)}
    first, second = run(carries.carry, inputs, bits, seed=0).outputs.values()
    assert (first ^ second).tolist() == ((a + b % (1 << bits)) >> bits).tolist()


@pytest.mark.parametrize(("bits", "point", "least"), [(62, 58, 24), (53, 30, 8), (9, 11, 0)])
def test_the_inverse_root_is_right_to_its_last_places(bits, point, least):
    power, tape = Power(bits, point, least, True, True, 0, min(point + 3, 52)), seeded_tape(0)
    places = range(least, bits - 1)
    edges = [[1 << at, (2 << at) - 1, (1 << at) + tape.integer(at)] for at in places]
    x = np.array(edges, object).ravel()
    own = longs.bits_of(longs.from_integers(x, bits), bits)
    outputs = powers._circuit(power).in_the_clear(own, 0 * own).astype(object)
    found = (1 << np.arange(len(outputs)).astype(object)) @ outputs
    assert found.tolist() == powers.in_the_clear(x, power).tolist()
    exact = 2.0 ** (1.5 * point) / np.sqrt(x.astype(float))
    np.testing.assert_allclose(found.astype(float), exact, rtol=2.0 ** -min(point, 49), atol=1)


holders = st.sampled_from([None, 0, 1])


@settings(max_examples=15)
@given(holders, holders, st.sampled_from([12, 30, 70]), st.integers(0, 2**32))
def test_operators_agree_with_numpy(first, second, point, seed):
    random = np.random.default_rng(seed)
    a, b, c = (np.round(random.normal(size=s) * 640) / 64 for s in [(3, 4), (4,), (4, 2)])

    async def program(me):
        x, y, z = held(me, a, first, point), held(me, b, second, 20), held(me, c, second, point)
        parts = [
            x + y - 2,
            b - 3 * x,
            await (x * y),
            await (x[:, :1] * y),
            await (x @ z),
            await (y @ z),
            await (y @ y),
            x @ np.eye(4)[:, ::-1],
            await x.times(0.375),
            x.sum(0),
            await (x < y),
            await (x >= x[0]),
            await (await (x > 1)).select(x, y),
            await x.clip(-2, 5),
            await x.round(0),
        ]
        return shares.concatenate([(await each.round(14)).reshape(-1) for each in parts])

    expected = [a + b - 2, b - 3 * a, a * b, a[:, :1] * b, a @ c, b @ c, b @ b, a[:, ::-1]]
    expected += [a * 0.375, a.sum(0), a < b, a >= a[0], np.where(a > 1, a, b), a.clip(-2, 5)]
    expected += [np.floor(a + 0.5)]
    np.testing.assert_array_equal(value_of(program), np.concatenate(expected, axis=None))


@pytest.mark.parametrize("pair", [(None, None), (0, 1), (1, None), (None, 0), (1, 1)])
def test_large_products_are_encrypted_and_exact(pair):
    a, b = RANDOM.integers(-999, 999, (7, 900)), RANDOM.integers(-999, 999, (900, 9))

    def program(me):
        return held(me, a, pair[0], 40) @ held(me, b, pair[1], 9)

    np.testing.assert_array_equal(value_of(program), a @ b)
    np.testing.assert_array_equal(value_of(lambda me: held(me, a, pair[0], 9).gram()), a @ a.T)


def test_overflow_is_an_error_when_a_value_is_built():
    async def program(me):
        x = held(me, [3.0], None, point=40)
        assert x.ring == 64
        with pytest.raises(OverflowError, match="do not fit a ring of 64 bits"):
            x * (2.0**23 + 1)
        with pytest.raises(OverflowError, match="beyond its bound"):
            Shared.sum_of(me, [np.nan], bound=1, point=8)
        with pytest.raises(TypeError, match="cannot steer"):
            bool(x)
        return await x.widen(2**24) * (2.0**23 + 1)

    assert value_of(program) == 3 * (2**23 + 1)


@pytest.mark.parametrize(
    ("function", "expected", "x", "relative", "absolute"),
    [
        (shares.sqrt, np.sqrt, np.geomspace(0.01, 900, 7), 0, 1e-8),
        (lambda x: shares.reciprocal(x, 0.01), np.reciprocal, np.array([0.01, 3, 900]), 1e-7, 1e-9),
        (lambda x: shares.inverse_root(x, 0.01), lambda x: x**-0.5, np.array([0.01, 70]), 1e-7, 0),
        (shares.logistic, lambda x: 1 / (1 + np.exp(-x)), np.linspace(-20, 20, 401), 0, 2e-7),
        (shares.log, np.log, np.array([2.0**-30, 0.75, 1e9]), 0, 1e-9),
        (shares.exp, np.exp, np.linspace(-16, 16, 401), 1e-6, 3e-8),
    ],
)
def test_functions_keep_their_stated_accuracy(function, expected, x, relative, absolute):
    with chunks_of(1 << 16):
        found = value_of(lambda me: function(held(me, x, None)))
    np.testing.assert_allclose(found, expected(x), rtol=relative, atol=absolute)


def test_linear_algebra(monkeypatch):
    monkeypatch.setattr(linear, "BLOCK", 2)
    x, y = RANDOM.normal(size=(2, 9, 3)), RANDOM.normal(size=3)
    gram = x.swapaxes(1, 2) @ x

    async def program(me):
        g, right = held(me, gram, None), held(me, y, 1)
        parts = await shares.cholesky(g[0], 0.1), await shares.inverse(g, 0.1)
        solution = await shares.solve(g[1], right, 0.1)
        return shares.concatenate([each.reshape(-1) for each in (*parts, solution)])

    expected = np.linalg.cholesky(gram[0]), np.linalg.inv(gram), np.linalg.solve(gram[1], y)
    np.testing.assert_allclose(value_of(program), np.concatenate(expected, axis=None), atol=1e-7)


@pytest.mark.parametrize(("gap", "singular"), [(0, 1), (1e-3, 1), (1e-1, 0)])
def test_a_singular_matrix_is_found_out(gap, singular):
    x = RANDOM.normal(size=(4, 50)) / 7
    x[2] = x[0] - x[1] + gap * x[2]

    async def program(me):
        return await linear.is_singular(await shares.whitener(held(me, x @ x.T, None), 2**-14))

    assert value_of(program) == singular


def test_sites_add_up_to_shares_at_the_first_two():
    async def side(me, own):
        if (total := await shares.sum_of_sites(me, own, bound=8, point=70)) is not None:
            return await me.among(me.names[:2], lambda pair: total.on(pair).open(RESULT))
        return None

    outputs = run(side, {"a": [1.5, -8], "b": [2, -8], "c": [0.25, -8]}, seed=0).outputs
    assert outputs["c"] is None
    assert outputs["a"].tolist() == outputs["b"].tolist() == [3.75, -24]


def test_openings_can_be_to_one_party_or_to_a_few_digits():
    async def side(me, _):
        x = held(me, [1 / 3, -1000.1, 0], None)
        return await x.open(RESULT, to=0), await x.open_digits(RESULT, 8, 5 + me.index)

    (mine, digits), (theirs, _) = run(side, {"a": None, "b": None}, seed=0).outputs.values()
    assert np.isnan(theirs).all() and mine == pytest.approx([1 / 3, -1000.1, 0])
    assert digits.tolist() == [170.5 * 4, -250.5 * 2**13, 0]
