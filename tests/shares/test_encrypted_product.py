"""What the encrypted product's exactness and privacy rest on, seen with Alice's key in hand."""

import math
from collections import Counter

import numpy as np
import pytest

from hushfit.actors import Party, Tape
from hushfit.actors.errors import PeerError
from hushfit.actors.messages import decode
from hushfit.protocols.blocks import tiles
from hushfit.protocols.blocks.encrypted_product import (
    Ciphertexts,
    MaskedProducts,
    encrypted_product,
    packing,
)
from hushfit.protocols.blocks.ring import Ring
from hushfit.protocols.crypto import limbs, longs, rlwe
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

RING = Ring(64)


def spy(protocol, x, y, bits, ring=RING):
    dimensions = *x.shape, y.shape[1]
    x, y, ring = longs.from_integers(x, ring.bits), longs.from_integers(y, bits), ring.bits
    return run(protocol, {"alice": x, "bob": y}, dimensions, bits, ring, seed=0, views=True)


def messages(result, kind):
    frames = [passage.frame for passage in result.views["alice"].transcript()]
    return [decode(frame.payload, kind) for frame in frames if frame.kind == kind.__name__]


def phases(result, plan, dimensions):
    view, [reply] = result.views["alice"], messages(result, MaskedProducts)
    secret = rlwe.ternary(Tape(view.tape_key).fork(next(iter(view.calls))), (plan.degree,))
    return plan.entries(rlwe.unmasking(secret, reply.a.view(np.int16)), dimensions) + reply.b


def looks_uniform(words):
    """Every bit of every limb is set about half the time."""
    flat = words.view(np.uint16).reshape(len(words), -1, 1)
    shares = (flat >> np.arange(16, dtype=np.uint16) & 1).mean(axis=1)
    return abs(shares - 0.5).max() < 3 / math.sqrt(flat.shape[1])


def chance_of_a_wrong_entry(dimensions, bits, ring):
    rows, _, columns = dimensions
    plan = packing(dimensions, bits, ring.bits)
    terms = plan.grid[1] * plan.block[1] * plan.block[2]
    deviation = 3.25 * math.sqrt(terms) * 2 ** (bits - 1)
    return rows * columns * deviation / 2 ** (16 * (plan.limbs - limbs.count_for(ring.bits)))


@pytest.mark.parametrize("shape", [(120, 1 << 22, 3), (60, 1 << 22, 3), (3, 1 << 22, 30)])
def test_all_the_tiles_of_a_product_together_keep_the_margin(shape):
    ring = Ring(128)
    cut = Counter(map(tiles.lengths, tiles.tiles(shape, 128, 128)))
    assert sum(n * chance_of_a_wrong_entry(tile, 128, ring) for tile, n in cut.items()) < 2**-47


@pytest.mark.parametrize(
    ("dimensions", "bits"), [((40, 1, 1), 63), ((30, 40, 20), 63), ((9, 900, 90), 15)]
)
def test_the_decrypted_error_keeps_its_margin(dimensions, bits, monkeypatch):
    """With no mask and a zero x, the phase is the error."""
    words = Tape.words
    plan = packing(dimensions, bits, 64)
    mask_shape = plan.limbs, dimensions[0], dimensions[2]
    monkeypatch.setattr(
        Tape, "words", lambda tape, shape, dtype: words(tape, shape, dtype) * (shape != mask_shape)
    )
    y = np.full(dimensions[1:], -(1 << bits - 1))
    result = spy(encrypted_product, RING.zeros(dimensions[:2]), y, bits)
    errors = limbs.carry(phases(result, plan, dimensions)).astype(object)
    total = abs(sum(limb << 16 * place for place, limb in enumerate(errors))).sum()
    assert 0 < total < 2 ** (16 * len(errors) - RING.bits - 48)


@pytest.mark.parametrize("entry", [0, 1, -(1 << 61)])
def test_the_reply_and_its_phase_look_uniform_whatever_bob_holds(entry):
    dimensions = 60, 3, 50
    result = spy(encrypted_product, RING.zeros((60, 3)), np.full((3, 50), entry), 62)
    [reply], plan = messages(result, MaskedProducts), packing(dimensions, 62, 64)
    assert len(reply.a) == len(reply.b) < plan.limbs
    assert looks_uniform(reply.a) and looks_uniform(reply.b)
    assert looks_uniform(limbs.carry(phases(result, plan, dimensions)))


def test_each_product_is_rerandomised_with_a_secret_and_an_error_of_its_own():
    """Under the public key a = 2^16, the limbs of a part a are its error and its secret."""
    zero, degree = np.zeros((2, 2, 4096), np.int16), 4096
    zero[1, 0, 0] = 1
    nothing = np.zeros((2, 2, 2, 1, degree), np.int16), np.zeros((1, 1, 2, degree), np.int16)
    errors, secrets = rlwe.transform(seeded_tape(0), zero, *nothing)[:, 0].reshape(2, 4, degree)
    assert set(secrets.flat) == {-1, 0, 1}
    np.testing.assert_allclose(secrets.var(axis=1), 2 / 3, rtol=0.1)
    np.testing.assert_allclose(errors.std(axis=1), 3.24, rtol=0.05)
    assert abs(np.corrcoef([*errors, *secrets]) - np.eye(8)).max() < 0.08


def test_each_ciphertext_has_an_error_of_its_own():
    tape = seeded_tape(0)
    secret, a = rlwe.ternary(tape, (4096,)), rlwe.uniform(tape, (6, 3, 4096))
    b = rlwe.encrypt(tape, secret, a, np.zeros((1, 3, 4096), np.int16))
    errors, *rest = limbs.carry(b + rlwe.unmasking(secret, a))
    assert not np.any(rest)
    np.testing.assert_allclose(errors.std(axis=1), 3.24, rtol=0.05)
    assert abs(np.corrcoef(errors) - np.eye(3)).max() < 0.08


def test_tiles_share_no_randomness(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_BYTES", 1 << 19)
    result = spy(
        lambda me, *args: tiles.tiled_product(me, 0, *args),
        RING.zeros((2, 9000)),
        np.zeros((9000, 2), int),
        62,
    )
    queries, replies = messages(result, Ciphertexts), messages(result, MaskedProducts)
    assert len({query.seed.tobytes() for query in queries}) == len(queries) > 1
    assert len({reply.b.tobytes() for reply in replies}) == len(queries)


@pytest.mark.parametrize("degree", [4096, 32768])
def test_the_fft_is_exact_for_more_extreme_limbs_than_a_tile_holds(degree):
    assert tiles.TILE_BYTES // 2 <= 1 << 23
    tape, extreme = seeded_tape(0), rlwe._spectra(np.full(degree, -(2**15)))
    sums = sum(
        rlwe._spectra(rlwe.uniform(tape, (degree,))) * extreme for _ in range((1 << 23) // degree)
    )
    parts = (np.fft.ifft(sums) * rlwe._twist(degree).conj()).view(float)
    assert 0 < (parts - np.rint(parts)).std() < 2**-8


def test_moduli_are_within_the_standard():
    standard = {4096: 109, 8192: 218, 16384: 438, 32768: 881}
    assert all(16 * count <= 0.9 * standard[rlwe.degree_for(count)] for count in range(1, 49))


@pytest.mark.parametrize("spoil", [lambda array: array[1:], lambda array: array.astype(np.uint32)])
@pytest.mark.parametrize("field", [0, 1])
@pytest.mark.parametrize("kind", [Ciphertexts, MaskedProducts])
def test_a_malformed_message_is_blamed_on_the_peer(kind, field, spoil, monkeypatch):
    send = Party.send

    async def send_spoilt(me, message):
        if isinstance(message, kind):
            arrays = [getattr(message, name) for name in kind.__struct_fields__]
            arrays[field] = spoil(arrays[field])
            message = kind(*arrays)
        await send(me, message)

    monkeypatch.setattr(Party, "send", send_spoilt)
    with pytest.raises(PeerError, match=f"a bad {kind.__name__}"):
        spy(encrypted_product, RING.zeros((2, 2)), np.ones((2, 1), int), 8)
