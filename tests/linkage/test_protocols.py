import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import bdtr
from support import chunks_of, real_and_ideal

from hushfit.actors import Tape
from hushfit.actors.errors import BadInput, PeerError
from hushfit.protocols.blocks.announcement import announce
from hushfit.protocols.linkage import matching as psi
from hushfit.protocols.linkage.alignment import Records, alignment
from hushfit.protocols.linkage.link import link_rows
from hushfit.protocols.linkage.matching import MOST_IDS, Marks, matching
from hushfit.protocols.linkage.oprf import (
    ITEM,
    least_width,
    matrix_for,
    obtain_tags,
    oprf,
    provide_tags,
)
from hushfit.sim import run
from hushfit.sim.worlds import SimulatedWorld

NAMES = ["", "7", "07", "7.0", "a", "A", "a\0", "é", "名", *map(str, range(10, 20))]


@st.composite
def tables(draw):
    ids = draw(st.lists(st.sampled_from(NAMES), unique=True)) + [None] * draw(st.integers(0, 2))
    complete = draw(st.lists(st.booleans(), min_size=len(ids), max_size=len(ids)))
    return Records(np.array(complete, bool), draw(st.permutations(ids)))


def records(numbers):
    return Records(np.array([n % 5 > 0 for n in numbers]), [f"id{n}" for n in numbers])


def items(numbers):
    return np.array([Tape(bytes(32)).fork(str(n)).key for n in numbers], ITEM)


@given(tables(), tables(), st.booleans(), st.sampled_from([16, 1 << 18]))
def test_alignment_equals_its_ideal(a, b, by_id, words):
    if not by_id:
        a, b = Records(a.complete), Records(b.complete)
    with chunks_of(words):
        real, ideal = real_and_ideal(alignment, a, b)
    np.testing.assert_equal(real, ideal)


def test_thousands_of_rows_pair_up_in_an_order_that_ignores_both_files():
    rng, orders = np.random.default_rng(0), []
    for arrange in np.sort, rng.permutation:
        a, b = arrange(np.arange(5000)), arrange(np.arange(2000, 6000))
        done = run(
            link_rows, {"a": records(a), "b": records(b)}, False, 1, seed=len(orders)
        ).outputs
        np.testing.assert_array_equal(a[done["a"].rows], b[done["b"].rows])
        assert sorted(a[done["a"].rows]) == [n for n in range(2000, 5000) if n % 5]
        assert done["a"].dropped == done["b"].dropped == 600
        assert abs(np.corrcoef(done["a"].rows, np.arange(2400))[0, 1]) < 0.08
        orders.append(a[done["a"].rows])
    np.testing.assert_array_equal(*orders)


def test_tags_agree_just_on_shared_items_and_change_with_every_run():
    seen = set()
    for seed in range(2):
        for a, b in real_and_ideal(
            oprf, items(range(30)), items(range(20, 60)), (30, 40), seed=seed
        ):
            np.testing.assert_array_equal(a[20:], b[:10])
            seen |= {*a, *b}
    assert len(seen) == 4 * 60


def test_widths_are_those_that_chase_and_miao_give():
    assert [least_width(n, (n, n)) for n in (2**16, 2**18, 2**20, 2**24)] == [609, 615, 621, 633]


@given(st.integers(1, MOST_IDS), st.integers(1, MOST_IDS))
def test_every_matrix_meets_the_bound_in_messages_under_32_mb(a, b):
    for sizes in (a, b), (MOST_IDS, b):
        height, width, strips = matrix_for(sizes)
        assert b * bdtr(127, width, (1 - 1 / height) ** sizes[0]) <= 2**-40
        assert [column for strip in strips for column in strip] == list(range(width))
        assert max(map(len, strips)) * height // 8 < 32e6


def test_hashes_that_start_alike_are_still_sorted():
    hashes = np.array([b"12345678c", b"12345678a", b"0", b"12345678b"], "S16")
    assert psi._argsort(hashes).tolist() == [2, 1, 3, 0]


@pytest.mark.parametrize("corrupt", ["alice", "bob"])
@pytest.mark.parametrize("by_id", [False, True])
def test_simulators_lead_a_party_to_its_output_with_the_same_traffic(corrupt, by_id):
    inputs = {"alice": records(range(30)), "bob": records(range(41, 11 - 9 * by_id, -1))}
    if not by_id:
        inputs = {name: Records(each.complete) for name, each in inputs.items()}
    real = run(alignment, inputs, seed=0, views=True)
    world = SimulatedWorld({corrupt: real.outputs[corrupt]})
    known = {**dict.fromkeys(inputs), corrupt: inputs[corrupt]}
    fake = run(alignment, known, seed=1, views=True, world=world)
    np.testing.assert_equal(fake.outputs[corrupt], real.outputs[corrupt])
    shapes = [[each.shape for each in done.views[corrupt].transcript()] for done in (real, fake)]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize("holder", ["alice", "bob"])
@pytest.mark.parametrize(
    ("ids", "cause"), [(["x", None, "x"], "is repeated"), (list("wxyz"), "4 items, and 3")]
)
def test_ids_that_are_repeated_or_too_many_are_their_holders_error(holder, ids, cause):
    inputs = {"alice": ["x", None, None], "bob": ["x", "y", "z"], holder: ids}
    with pytest.raises(BadInput, match=cause):
        run(matching, inputs, (3, 3))


def against(protocol, honest, private, cheat, *public):
    """Run one honest side against `cheat`, which acts inside the same call."""

    async def program(me, _):
        if me.name == honest:
            return await protocol.play(me, private, *public)
        return await cheat(me.scope(protocol.name))

    return run(program, {"alice": None, "bob": None}, seed=0)


@pytest.mark.parametrize("size", [-1, MOST_IDS + 1])
def test_an_impossible_size_is_blamed(size):
    with pytest.raises(PeerError, match="bob sent an impossible number"):
        against(alignment, "alice", records([1]), lambda me: announce(me, size, int))


def test_a_short_mask_is_blamed():
    async def cheat(me):
        await announce(me, 9, int)
        await announce(me, b"\xff", bytes)

    with pytest.raises(PeerError, match="bob sent the wrong number"):
        against(alignment, "alice", Records(np.ones(9, bool)), cheat)


def test_a_repeated_tag_is_blamed():
    async def cheat(me):
        tags = await provide_tags(me, items([1, 2]), (1, 2))
        await psi._send_tags(me, tags[[0, 0]])

    with pytest.raises(PeerError, match="bob sent tags that are repeated"):
        against(matching, "alice", ["x"], cheat, (1, 2))


@pytest.mark.parametrize(
    ("marks", "complaint"),
    [(0b11100000, "more matches"), (0b00000001, "more matches"), (0b11000000, "no ID")],
)
def test_impossible_marks_are_blamed(marks, complaint):
    async def cheat(me):
        await obtain_tags(me, items([1, 2]), (2, 3))
        await psi._receive_tags(me, 3)
        await me.send(Marks(np.array([marks], np.uint8)))

    with pytest.raises(PeerError, match=complaint):
        against(matching, "bob", ["x", None, None], cheat, (2, 3))
