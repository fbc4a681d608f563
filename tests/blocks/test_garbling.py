import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import chunks_of, shared_result

from hushfit.protocols.blocks.garbling import garbled_circuit, run_circuit
from hushfit.protocols.blocks.ring import BIT
from hushfit.protocols.crypto import aes, half_gates
from hushfit.protocols.crypto import circuits as c
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape

tapes = st.integers(0, 2**32).map(seeded_tape)
bytes_ = st.integers(0, 255)


def medley(x, y):
    difference, less = c.subtract(x, y)
    return [
        *c.add(x, y),
        *c.choose(less, difference, x),
        True,
        False,
        x[0],
        x[0] ^ True,
        y[0] & y[0],
    ]


MEDLEY = c.Circuit(medley, 8, 8)


def value(bits):
    return sum(int(bit) << place for place, bit in enumerate(bits))


@given(bytes_, bytes_, st.booleans())
def test_arithmetic_gadgets(a, b, flag):
    x, y = c.constant(a, 8), c.constant(b, 8)
    assert value(c.add(x, y, flag)) == a + b + flag
    difference, less = c.subtract(x, y)
    assert (value(difference), less) == ((a - b) % 256, a < b)
    assert tuple(map(value, c.swap_if(flag, x, y))) == ((b, a) if flag else (a, b))


def test_shifting_gadgets_on_every_input():
    for a in range(256):
        x = c.constant(a, 8)
        for amount in [*range(18), 32, 63]:
            signed = a - 256 * (a > 127)
            assert value(c.shift_right(x, c.constant(amount, 6))) == a >> amount
            assert value(c.shift_right(x, c.constant(amount, 6), x[-1])) == (signed >> amount) % 256
        assert c.one_hot(x, 11) == [a == i for i in range(11)]
        for unit in 1, 2:
            top, units = map(value, c.normalise(x, 3, unit))
            assert a == 0 or units == (8 - a.bit_length()) // unit
            assert top == (a << unit * units) >> 5


@given(tapes, st.integers(1, 5))
def test_garbled_circuit(tape, lanes):
    x, y = tape.bits((2, 8, lanes))
    outputs = shared_result(garbled_circuit, x, y, MEDLEY, ring=BIT) != 0
    for lane in range(lanes):
        assert value(outputs[:9, lane]) == value(x[:, lane]) + value(y[:, lane])


def test_lanes_straddle_chunks():
    x, y = seeded_tape(0).bits((2, 8, 31))
    with chunks_of(100):
        a, b = run(run_circuit, {"alice": x, "bob": y}, MEDLEY).outputs.values()
    np.testing.assert_array_equal(a ^ b, MEDLEY.in_the_clear(x, y))


def test_both_kinds_of_label_hash_alike():
    pi, blocks = aes.Pi(np.ones(16, np.uint8), "call"), seeded_tape(0).words((2, 3, 2), np.uint64)
    few, many = half_gates.FewLanes(pi, 3), half_gates.Lanes(pi, 3)
    hashes = [labels.store(labels.hash(*labels.load(blocks), 7)) for labels in (few, many)]
    np.testing.assert_array_equal(*hashes)


def test_the_size_counts_only_and_gates_on_wires():
    assert MEDLEY.size == (25, 22)
