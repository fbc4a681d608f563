"""The peer for `columns.py`: least squares in SecretFlow SPU, on its dealer-free CHEETAH protocol.

See `spu_runner.py` for its set-up. It reads arrays `a`, `b` and `y` from an
.npz file, and prints one line of JSON with the coefficients, standard errors and cost.

SPU gets every favour: each party standardises its columns and forms its own cross-products in the
clear, imports and compilation are not timed, and no disclosure rule is checked.
"""

import argparse
import json

import jax.numpy as jnp
import numpy as np
from spu_runner import OT_KINDS, run


def sweep(matrix, pivots):
    """Goodnight's operator (1979). On all the pivots it gives minus the inverse."""
    for j in range(pivots):
        pivot = np.arange(len(matrix)) == j
        column = jnp.where(pivot, -1.0, matrix[j])
        rest = jnp.where(pivot[:, None] | pivot, 0.0, matrix)
        matrix = rest - jnp.outer(column, column * (1 / matrix[j, j]))
    return matrix


def least_squares(a, b, gram_a, gram_b):
    """From the correlation matrix, whose last column is the response's."""
    cross = a.T @ b
    matrix = jnp.block([[gram_a, cross], [cross.T, gram_b]])
    matrix = sweep(matrix, len(matrix) - 1)
    return matrix[-1], -jnp.diag(matrix)[:-1]


def read_options(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--ot", choices=OT_KINDS, required=True)
    parser.add_argument("--ring", type=int, choices=[64, 128], required=True)
    parser.add_argument("--fraction-bits", type=int, required=True)
    return parser.parse_args()


def report(slopes, variances, cost):
    found = {"coefficients": slopes.tolist(), "std_errors": np.sqrt(abs(variances)).tolist()}
    print(json.dumps(found | cost))


def main():
    options = read_options(__doc__)
    data = np.load(options.data)
    columns = np.column_stack([data["a"], data["b"], data["y"]])
    columns = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(columns, axis=0)
    a, b = np.hsplit(columns / lengths, [data["a"].shape[1]])
    inputs = a, b, a.T @ a, b.T @ b

    (last_row, diagonal), cost = run(
        least_squares,
        inputs,
        options.ot,
        options.ring,
        fxp_fraction_bits=options.fraction_bits,
        fxp_div_goldschmidt_iters=3,
    )

    units = lengths[-1] / lengths[:-1]
    variance = last_row[-1] / (len(columns) - columns.shape[1])
    report(last_row[:-1] * units, variance * diagonal * units**2, cost)


if __name__ == "__main__":
    main()
