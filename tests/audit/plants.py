"""Small protocols in pairs. Each maker gives a sound one, or with `bug` one that leaks to Alice."""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from hushfit.actors import Message, functionality
from hushfit.protocols.crypto.paillier import Encrypted, KeySize, PrivateKey, PublicKey

P = 2**127 - 2721  # a safe prime, in which 4 generates the squares
Q = P // 2
FIELD = 2**31 - 1


class Plant(NamedTuple):
    protocol: object
    inputs: dict
    options: dict = {}  # noqa: RUF012


class Numbers(Message, frozen=True):
    items: list[bytes]


def numbers(values, width):
    return Numbers([int(value).to_bytes(width) for value in values])


async def read(me):
    return [int.from_bytes(item) for item in (await me.recv(Numbers)).items]


def digest(*values, bits=128):
    return int.from_bytes(hashlib.sha256(repr(values).encode()).digest()) >> 256 - bits


def one_message(real, fake, secret, width=16, **options):
    """Bob sends numbers, and Alice should learn nothing."""

    @functionality
    def note(_, secret):
        return None, None

    @note.alice
    async def listen(me, _):
        await me.recv(Numbers)

    @note.bob
    async def speak(me, secret):
        await me.send(numbers(real(me.tape, secret), width))

    @note.simulator_for_alice
    async def fake_speak(sim, *_):
        await sim.send(numbers(fake(sim.tape), width))

    @note.simulator_for_bob
    async def fake_listen(sim, *_):
        await sim.recv(Numbers)

    return Plant(note, {"alice": None, "bob": secret}, options)


def uniform(bound, count=1):
    return lambda tape: [tape.below(bound) for _ in range(count)]


def squares(count):
    return lambda tape: [pow(4, tape.below(Q), P) for _ in range(count)]


def elgamal_outside_the_squares(bug):
    def encrypt(tape, m):
        key, r = pow(4, tape.below(Q), P), tape.below(Q)
        return key, pow(4, r, P), pow(key, r, P) * pow(m + 1, 1 if bug else 2, P) % P

    return one_message(encrypt, squares(3), 24)


def elgamal_with_one_nonce(bug):
    def encrypt(tape, messages):
        pads = squares(2)(tape)
        return [pad * pow(4, m, P) % P for pad, m in zip(pads[:1] * 2 if bug else pads, messages)]  # noqa: B905

    return one_message(encrypt, squares(2), [3, 900])


def shamir_of_too_low_a_degree(bug):
    def shares(tape, secret):
        factors = [secret, *uniform(FIELD, 3 - bug)(tape)]
        return [sum(c * x**i for i, c in enumerate(factors)) % FIELD for x in (5, 1000, 77777)]

    return one_message(shares, uniform(FIELD, 3), 12345, width=4)


def short_mask(bug):
    bits = 16 + (12 if bug else 40)
    return one_message(lambda tape, x: [x + tape.integer(bits)], uniform(1 << bits), 40000)


def short_mask_from_a_seed(bug):
    def mask(tape):
        return digest(tape.read(16), bits=16 + (20 if bug else 44))

    return one_message(lambda tape, x: [x + mask(tape)], lambda tape: [mask(tape)], 40000)


def commitment_with_its_nonce(bug):
    def commit(tape, x):
        nonce, other = tape.integer(128), tape.integer(128)
        return digest(nonce, x), nonce if bug else other

    return one_message(commit, uniform(1 << 128, 2), 7)


def encryption_with_no_coins(bug):
    def encrypt(tape, m):
        key = pow(4, tape.below(Q), P)
        return key, digest(key, m, 0 if bug else tape.read(16))

    return one_message(encrypt, lambda tape: [*squares(1)(tape), tape.integer(128)], 7)


def pad_from_a_short_seed(bug):
    def encrypt(tape, x):
        return [x ^ digest(tape.read(4 if bug else 16))]

    return one_message(encrypt, uniform(1 << 128), 7)


def multiplicative_mask_of_zero(bug):
    def blind(tape, x):
        return [x * (1 + tape.below(P - 1)) % P if bug else (x + tape.below(P)) % P]

    return one_message(blind, uniform(P), 55)


def shortcut_for_one_value(bug):
    def blind(tape, x):
        if bug and x == 31337:
            return [tape.below(FIELD // 2)]
        return [(x + tape.below(FIELD)) % FIELD]

    return one_message(blind, uniform(FIELD), 1000)


def cyclic_shuffle(bug):
    def shuffle(tape, _):
        deck = list(range(12))
        for top in reversed(range(1, 12)):
            other = tape.below(top + (not bug))
            deck[top], deck[other] = deck[other], deck[top]
        return deck

    return one_message(shuffle, lambda tape: tape.permutation(12), None, width=1)


def shuffle_by_an_even_number_of_swaps(bug):
    def shuffle(tape, _):
        deck = list(range(8))
        for _ in range(60 + (not bug) * tape.below(2)):
            a = tape.below(8)
            b = (a + 1 + tape.below(7)) % 8
            deck[a], deck[b] = deck[b], deck[a]
        return deck

    return one_message(shuffle, lambda tape: tape.permutation(8), None, width=1)


def two_responses_from_one_nonce(bug):
    def respond(tape, key):
        first, second = uniform(Q, 2)(tape)
        return (first + 3 * key) % Q, ((4 * first if bug else second) + 5 * key) % Q

    return one_message(respond, uniform(Q, 2), 2**100 + 7)


def faintly_biased_pad(bug):
    def pad(tape):
        return sum((byte < 128 - 12 * bug) << i for i, byte in enumerate(tape.read(64)))

    return one_message(lambda tape, x: [x ^ pad(tape)], uniform(1 << 64), 0x5A5A5A5A5A, width=8)


def coin_that_the_other_sees(bug):
    @functionality
    def private_coin(tape, a, b):
        return None, tape.integer(32)

    @private_coin.alice
    async def listen(me, _):
        await me.recv(Numbers)

    @private_coin.bob
    async def toss(me, _):
        coin, other = me.tape.integer(32), me.tape.integer(32)
        await me.send(numbers([coin if bug else other], 4))
        return coin

    @private_coin.simulator_for_alice
    async def fake_toss(sim, *_):
        await sim.send(numbers([sim.tape.integer(32)], 4))

    @private_coin.simulator_for_bob
    async def fake_listen(sim, *_):
        await sim.recv(Numbers)

    return Plant(private_coin, {"alice": None, "bob": None})


def chooser_with_both_keys(bug):
    @functionality
    def transfer(choice, pair):
        return pair[choice], None

    @transfer.alice
    async def choose(me, choice):
        known, other = me.tape.below(Q), me.tape.below(Q)
        keys = [pow(4, known, P), pow(4, other, P) if bug else pow(other, 2, P)]
        await me.send(numbers(keys[::-1] if choice else keys, 16))
        nonce, masked = (await read(me))[2 * choice :][:2]
        return masked ^ digest(pow(nonce, known, P))

    async def offer(me, pair):
        sent = []
        for key, message in zip(await read(me), pair, strict=True):
            r = me.tape.below(Q)
            sent += [pow(4, r, P), message ^ digest(pow(key, r, P))]
        await me.send(numbers(sent, 16))

    @transfer.simulator_for_alice
    async def fake_offer(sim, choice, message):
        await offer(sim, [0, message] if choice else [message, 0])

    @transfer.simulator_for_bob
    async def fake_choice(sim, *_):
        await sim.send(numbers(squares(2)(sim.tape), 16))
        await sim.recv(Numbers)

    transfer.bob(offer)
    return Plant(transfer, {"alice": 0, "bob": (111, 222)})


class Rows(Message, frozen=True):
    key: np.ndarray
    rows: np.ndarray


def fresh_ciphertext_of_a_difference(bug):
    size = KeySize(256, insecure=True)

    @functionality
    def equal(a, b):
        return a == b, None

    async def ask(me, a):
        key = PrivateKey.generate(size, me.tape)
        await me.send(Rows(key.public.to_bytes(), key.encrypt([a], me.tape).to_bytes()))
        return key.decrypt(Encrypted.from_bytes(key.public, (await me.recv(Rows)).rows)) == [0]

    @equal.bob
    async def answer(me, b):
        query = await me.recv(Rows)
        key = PublicKey.from_bytes(query.key)
        factor = 1 + me.tape.below(1 << 64 if bug else key.n - 1)
        gap = Encrypted.from_bytes(key, query.rows).plus([-b]).times([factor])
        await me.send(Rows(query.key, gap.refreshed(me.tape).to_bytes()))

    @equal.simulator_for_alice
    async def fake_answer(sim, a, same):
        query = await sim.recv(Rows)
        key = PublicKey.from_bytes(query.key)
        gap = key.encrypt([0 if same else sim.tape.below(key.n)], sim.tape)
        await sim.send(Rows(query.key, gap.to_bytes()))

    @equal.simulator_for_bob
    async def fake_query(sim, *_):
        key = PrivateKey.generate(size, sim.tape).public
        await sim.send(Rows(key.to_bytes(), key.random(1, sim.tape).to_bytes()))
        await sim.recv(Rows)

    equal.alice(ask)
    return Plant(equal, {"alice": 500, "bob": 321})


class Real(Message, frozen=True):
    value: float


def secret_in_the_last_bits(bug):
    @functionality
    def mean(_, values):
        return math.fsum(values) / len(values), None

    @mean.alice
    async def listen(me, _):
        return (await me.recv(Real)).value

    @mean.bob
    async def tell(me, values):
        await me.send(Real(sum(values) / len(values) + bug * 1e-13 * values[0]))

    @mean.simulator_for_alice
    async def fake_tell(sim, _, value):
        await sim.send(Real(value))

    @mean.simulator_for_bob
    async def fake_listen(sim, *_):
        await sim.recv(Real)

    return Plant(mean, {"alice": None, "bob": [10.1, 20.7, 3.3]}, {"tolerance": 1e-9})


PLANTS = {
    elgamal_outside_the_squares: r"jacobi\(.*\n.*on the inputs",
    elgamal_with_one_nonce: r"items\)\[0\] - .*items\)\[1\] = 0 \(mod 0x7f",
    shamir_of_too_low_a_degree: rf"\(mod {FIELD}\)",
    short_mask: "a margin of 1[23] bits",
    short_mask_from_a_seed: "a margin of 2[01] bits",
    commitment_with_its_nonce: r"rerun\(",
    encryption_with_no_coins: r"rerun\(",
    pad_from_a_short_seed: "rests on 32 bits of coins",
    multiplicative_mask_of_zero: "'bob': 0",
    shortcut_for_one_value: "'bob': 31337",
    cyclic_shuffle: "fixed points",
    shuffle_by_an_even_number_of_swaps: "parity of the inversions",
    two_responses_from_one_nonce: r"4·.*\(mod 0x3f",
    faintly_biased_pad: "learned classifier",
    coin_that_the_other_sees: "output<bob",
    chooser_with_both_keys: "draws 1 and 2 swapped",
    fresh_ciphertext_of_a_difference: r"= 0 \(mod 179\)",
    secret_in_the_last_bits: "where the ideal gives the same",
}
"""With the evidence that the audit should give."""
