"""The peer for `score.py`: the edge count in SecretFlow SPU. See `spu_runner.py` for its set-up.

It reads a CSV file of predictions and observations, and prints one line of JSON.

SPU gets every favour: the values are whole multiples of 2^-12 of a known size, so it needs no
scaling, the rows stay in file order, and only pairs near enough to be an edge are tested.
"""

import argparse
import json
import math

import jax.numpy as jnp
import numpy as np
from spu_runner import OT_KINDS, run


def edges(predicted, observed):
    r, n = observed - predicted, len(observed)
    distances = range(1, min(n - 1, math.isqrt(2 * n - 1)) + 1)
    sse, scaled = jnp.sum(r * r), 4 * (n - 1) * r
    bars = jnp.concatenate([jnp.full(n - d, d * d * sse) for d in distances])
    left = jnp.concatenate([scaled[:-d] for d in distances])
    right = jnp.concatenate([r[d:] for d in distances])
    return (jnp.sum(bars < left * right),)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--ot", choices=OT_KINDS, required=True)
    options = parser.parse_args()
    columns = np.rint(np.loadtxt(options.data, delimiter=",", skiprows=1).T * 4096).astype(np.int64)
    [count], cost = run(edges, tuple(columns), options.ot)
    print(json.dumps({"edges": int(count), **cost}))
