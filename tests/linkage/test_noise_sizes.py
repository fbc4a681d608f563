import math

import pytest

from hushfit.actors.errors import PeerError
from hushfit.actors.release import Release
from hushfit.protocols.linkage.noise_sizes import asked_sizes
from hushfit.sim import run

SIZE = Release("size", "a size of noise", "verdict")


def asked(alices, bobs, **options):
    async def program(me, own):
        return await asked_sizes(me, SIZE, 1, *own, **options)

    return run(program, {"alice": alices, "bob": bobs}, seed=0).outputs


def test_both_learn_the_holders_sizes():
    assert asked([9, 9], [0, 1], most=1) == {"alice": [0, 1], "bob": [0, 1]}


@pytest.mark.parametrize("sizes", [[-1], [math.nan], [math.inf], [], [1, 1]])
def test_an_impossible_size_of_noise_is_blamed(sizes):
    with pytest.raises(PeerError, match="an impossible size of noise"):
        asked([0], sizes)


def test_a_size_over_the_most_is_blamed():
    with pytest.raises(PeerError, match="an impossible size of noise"):
        asked([0], [1.5], most=1)
