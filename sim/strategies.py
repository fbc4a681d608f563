"""Hypothesis strategies for the inputs of protocols. They need hushfit's `test` extra."""

from typing import Any, TypeVar

from hypothesis import strategies as st

from hushfit.actors.fields import Integers, Modulo
from hushfit.protocols.blocks.ring import Ring, Shape, Words
from hushfit.protocols.crypto.algebra import Squares

T = TypeVar("T")


def parties(**inputs: st.SearchStrategy[Any]) -> st.SearchStrategy[dict[str, Any]]:
    """Inputs by party, in the order given. `st.fixed_dictionaries` would shuffle their roles."""
    return st.tuples(*inputs.values()).map(lambda values: dict(zip(inputs, values, strict=True)))


def sites(
    each: st.SearchStrategy[T], fewest: int = 3, most: int = 5
) -> st.SearchStrategy[dict[str, T]]:
    """Inputs for site1, site2 and so on."""
    lists = st.lists(each, min_size=fewest, max_size=most)
    return lists.map(lambda values: {f"site{i}": value for i, value in enumerate(values, 1)})


def elements(kind: Integers | Modulo) -> st.SearchStrategy[int]:
    """Values of a field type, such as a `PrimeField`."""
    if isinstance(kind, Squares):
        return st.integers(0, kind.order - 1).map(kind.power)
    if isinstance(kind, Modulo):
        return st.integers(0, kind.modulus - 1)
    lowest = -(kind.signed << kind.bits - 1)
    return st.integers(lowest, lowest + (1 << kind.bits) - 1)


def vectors(each: st.SearchStrategy[T], length: int) -> st.SearchStrategy[list[T]]:
    return st.lists(each, min_size=length, max_size=length)


def words(ring: Ring, shape: Shape, bits: int | None = None) -> st.SearchStrategy[Words]:
    """Arrays in a ring, of signed values that have at most so many bits."""
    values = vectors(elements(Integers(bits or ring.bits, signed=True)), ring.zeros(shape).size)
    return values.map(lambda flat: ring.reduce(flat).reshape(shape))


def shares(
    ring: Ring, shape: Shape, bits: int | None = None
) -> st.SearchStrategy[dict[str, Words]]:
    """Alice's and Bob's additive shares of such an array."""
    return st.builds(
        lambda values, mask: {"alice": mask, "bob": ring.reduce(values - mask)},
        words(ring, shape, bits),
        words(ring, shape),
    )
