"""Helpers for holding a protocol to its ideal functionality."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from hushfit.protocols.blocks import chunks
from hushfit.protocols.linkage.link import ABSENT, Link
from hushfit.sim import run
from hushfit.sim.runner import seeded_tape


def real_and_ideal(protocol, a, b, *public, seed=0):
    """Both parties' outputs from a real run, and from the trusted party."""
    real = run(protocol, {"alice": a, "bob": b}, *public, seed=seed).outputs
    return tuple(real.values()), protocol.ideal(seeded_tape(seed), [a, b], *public)


def links_of(present, picked=False, seed=0):
    """Both parties' links, from the rows that each has. They lie on slots, or else are picked."""
    rows, used = np.arange(len(present[0])), np.flatnonzero(np.all(present, axis=0))
    counts = len(used), len(rows), (len(rows), len(rows))
    own = [np.where(each, rows, ABSENT) for each in present]
    if not picked:
        return [Link(each, *counts) for each in own]
    lists = [np.random.default_rng([seed, party]).permutation(rows) for party in (0, 1)]
    return [Link(own[i][lists[i]], *counts, np.argsort(lists[1 - i])[used]) for i in (0, 1)]


def shared_result(protocol, a, b, *public, ring, seed=0):
    """The values that a protocol shares, once they are seen to equal the ideal's."""
    real, ideal = real_and_ideal(protocol, a, b, *public, seed=seed)
    assert all(share.dtype == ring.dtype for share in real)
    np.testing.assert_array_equal(ring.join(*real), ring.join(*ideal))
    return ring.join(*real)


@contextmanager
def chunks_of(words):
    """Make small inputs straddle chunks."""
    with mock.patch.object(chunks, "CHUNK_WORDS", words):
        yield
