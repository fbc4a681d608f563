from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import real_and_ideal

from hushfit.actors.errors import PeerError
from hushfit.protocols.blocks import base_ot, garbling, ot
from hushfit.protocols.blocks.ring import BIT, WORD32, WORD64, Ring
from hushfit.protocols.crypto import aes, circuits, softspoken
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

seeds = st.integers(0, 2**32)
SALT = np.ones(16, np.uint8)


@given(seeds, st.integers(1, 9))
def test_base_ot_gives_the_chosen_key_and_not_the_other(seed, count):
    choices = seeded_tape(seed).bits(count)
    for chosen, pairs in real_and_ideal(base_ot.base_ot, choices, None, count, seed=seed):
        assert (chosen == pairs[choices, np.arange(count)]).all()
        assert len(np.unique(pairs)) == 4 * count


@pytest.mark.parametrize("point", [bytes(32), b"\x01" + bytes(31), b"\xff" * 32, b"short"])
def test_base_ot_refuses_a_point_outside_the_group(point):
    async def program(me, _):
        if me.first:
            await base_ot.choose_keys(me, np.ones(2, np.uint8), 2)
        else:
            await me.scope("base-ot").send(base_ot.Invitation(point))

    with pytest.raises(PeerError, match="bob sent a point that is not in the group"):
        run(program, {"alice": None, "bob": None})


@settings(max_examples=5)
@given(seeds)
def test_set_up_leaves_each_party_all_but_one_seed_in_each_tree(seed):
    for one, other in real_and_ideal(ot.ot_set_up, None, None, seed=seed):
        for (chooser, _), (_, offerer) in (one, other), (other, one):
            renumbered = softspoken.from_hole(chooser.leaves, offerer.delta)
            assert (offerer.leaves[1:] == renumbered[1:]).all()
            assert not offerer.leaves[0].any()
            assert len(np.unique(chooser.leaves)) == chooser.leaves.size


@given(
    seeds,
    st.sampled_from([BIT, Ring(13), WORD32, WORD64, Ring(130)]),
    st.lists(st.integers(1, 5), max_size=2),
    st.integers(0, 300),
)
@example(0, WORD64, [3], softspoken.TILE + 101)
@example(0, WORD32, [], 2 * softspoken.TILE)
def test_random_ot_gives_the_chosen_pads(seed, ring, column, count):
    choices, shape = seeded_tape(seed).bits(count), (*column, count)
    for chosen, pads in real_and_ideal(ot.random_ot, choices, None, shape, ring, seed=seed):
        assert pads.shape == (2, *shape)
        assert (chosen == np.where(choices, pads[1], pads[0])).all()
        if ring.bits >= 64:
            assert len(set(pads.ravel().tolist())) == pads.size


def test_no_pad_or_query_repeats_across_calls_or_tiles():
    count = 2 * softspoken.TILE

    async def twice(me, _):
        side, private = (ot.choose, np.zeros(count, np.uint8)) if me.first else (ot.offer, None)
        return [await side(me, private, (count,), WORD64) for _ in range(2)]

    result = run(twice, {"alice": None, "bob": None}, views=True)
    assert len(np.unique(result.outputs["bob"])) == 4 * count
    queries = [p.frame.payload[-4 * count :] for p in result.views["bob"].incoming()[-2:]]
    assert len(np.unique(np.frombuffer(b"".join(queries), np.uint64))) == count


def test_no_aes_key_serves_two_runs_or_two_directions(monkeypatch):
    """So each key is made just twice: once by each party."""
    made, cipher = Counter(), aes.algorithms.AES
    spy = SimpleNamespace(AES=lambda key: made.update([key]) or cipher(key))
    monkeypatch.setattr(aes, "algorithms", spy)
    circuit, bits = circuits.Circuit(circuits.add, 2, 2), np.ones((2, 1), np.uint8)
    for seed in 0, 1:
        run(garbling.run_circuit, {"alice": bits, "bob": bits}, circuit, seed=seed)
    assert len(made) > 4 * softspoken.K and set(made.values()) == {2}


@given(seeds, st.sampled_from([1, 2, 7]), st.integers(1, 5))
def test_a_transpose_keeps_every_bit(seed, words, width):
    """Both parties could lose the same bits of their keys, and still agree."""

    def bits(array):
        return np.unpackbits(array.view(np.uint8), axis=-1, bitorder="little")

    matrix = seeded_tape(seed).words((64 * words, width), np.uint64)
    wanted = bits(matrix).reshape(64, words, width, 64).transpose(3, 2, 1, 0)
    assert (bits(softspoken.transpose(matrix)) == wanted.reshape(64 * width, -1)).all()


def test_the_hash_is_the_published_one():
    (key, tweak), pi = seeded_tape(0).words((2, 1, 2), np.uint64), aes.Pi(SALT, "call")
    assert pi(key).tobytes() == pi.of_bytes(key.tobytes())
    assert (pi.hash(key, tweak, 3)[0] == pi(pi(key) ^ tweak) ^ pi(key)).all()


def test_seeds_are_stretched_with_a_feed_forward():
    leaves, pi = seeded_tape(0).words((16, 32, 2), np.uint64), aes.Pi(SALT, "call")
    inputs = leaves ^ aes.counters(3, 1)
    expected = softspoken.fold(pi(inputs) ^ inputs)
    assert (softspoken.Seeds(leaves, SALT).sums(pi, 4 * 128)[..., -2:] == expected).all()
