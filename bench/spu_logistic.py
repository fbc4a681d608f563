"""The peer for `columns.py`: a logistic regression in SecretFlow SPU, on CHEETAH.

Set it up and call it as `spu_least_squares.py`, with a 0/1 `y`. SPU gets the same favours. It also
gets the cheapest schedule of Newton steps that is right to 0.01 standard errors.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from spu_least_squares import read_options, report, sweep
from spu_runner import run

WITHIN = 0.005


def newton(a, b, y, start, renewals):
    """A step uses the last Hessian unless it renews it."""
    x, beta = jnp.hstack([a, b]), start
    for renews in renewals:
        mean = jax.nn.sigmoid(x @ beta)
        if renews:
            hessian = (x.T * (mean * (1 - mean))) @ x * (1 / len(y))
            inverse = -sweep(hessian, len(hessian))
        beta = beta + inverse @ ((y - mean) @ x * (1 / len(y)))
    return beta, inverse


def cheapest(inputs):
    beta, inverse = newton(*inputs, [True] * 12)
    errors = np.sqrt(np.diag(inverse) / len(inputs[2]))
    schedules = [
        (True, *middle, True)
        for steps in range(6)
        for middle in itertools.product([False, True], repeat=steps)
    ]
    for renewals in sorted(schedules, key=lambda each: len(each) + 3 * sum(each)):
        found, near = newton(*inputs, renewals)
        spread = np.sqrt(np.diag(near) / np.diag(inverse))
        if max(abs((found - beta) / errors).max(), abs(spread - 1).max()) < WITHIN:
            return renewals
    raise SystemExit("no schedule of up to 7 steps is good enough")


def main():
    options = read_options(__doc__)
    data = np.load(options.data)
    n, y = len(data["y"]), data["y"]
    (a, back_a), (b, back_b) = (np.linalg.qr(data[k] - data[k].mean(axis=0)) for k in "ab")
    start = np.r_[np.log(y.mean() / (1 - y.mean())), np.zeros(a.shape[1] + b.shape[1])]
    inputs = np.c_[np.ones(n), a * n**0.5], b * n**0.5, y, start
    renewals = cheapest(inputs)
    (beta, inverse), cost = run(
        lambda *each: newton(*each, renewals),
        inputs,
        options.ot,
        options.ring,
        fxp_fraction_bits=options.fraction_bits,
        sigmoid_mode="SIGMOID_REAL",
        fxp_exp_mode="EXP_PADE",
    )
    back = np.linalg.inv(jax.scipy.linalg.block_diag(back_a, back_b)) * n**0.5
    report(back @ beta[1:], np.diag(back @ inverse[1:, 1:] @ back.T) / n, cost)


if __name__ == "__main__":
    main()
