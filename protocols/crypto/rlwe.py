"""Linearly homomorphic encryption of polynomials, from ring learning with errors.

The scheme of Fan and Vercauteren (2012) in Z[X]/(X^N + 1), with ternary secrets and errors of
deviation 3.2. A ciphertext (a, b) has the phase b + a·s: its message, plus a small error. Moduli
are 12% shorter than the Homomorphic Encryption Standard (2018) allows for 128 bits, since the
lattice estimator now rates the standard's own limits a few bits lower.

A modulus is a power of two. A polynomial's limbs lie along the first axis and its coefficients
along the last. Products go through a floating-point FFT, and are exact when its error is under a
half. That rests on one factor being a ciphertext, whose limbs are uniform, and not on the other:
with 2^23 limbs of any value in a sum, more than a tile holds, the error's deviation is below 2^-8.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushfit.actors import Tape
from hushfit.protocols.crypto import limbs
from hushfit.protocols.crypto.limbs import Limbs

MOST_MODULUS_BITS = {4096: 96, 8192: 192, 16384: 384, 32768: 768}
COINS = 21  # an error is the difference of two sums of this many coins
FREQUENCIES_AT_ONCE, COEFFICIENTS_AT_ONCE = 128, 1 << 16

Spectra = NDArray[np.complex128]


def degree_for(limb_count: int) -> int:
    return min(n for n, bits in MOST_MODULUS_BITS.items() if limbs.LIMB * limb_count <= bits)


def uniform(tape: Tape, shape: tuple[int, ...]) -> Limbs:
    return tape.words(shape, np.uint16).view(np.int16)


def ternary(tape: Tape, shape: tuple[int, ...]) -> Limbs:
    return (tape.words(shape, np.uint64) % np.uint64(3)).astype(np.int16) - np.int16(1)


def errors(tape: Tape, shape: tuple[int, ...]) -> Limbs:
    heads = np.bitwise_count(tape.words((2, *shape), np.uint32) >> np.uint32(32 - COINS))
    return np.asarray(heads[0].astype(np.int16) - heads[1], np.int16)


def encrypt(tape: Tape, secret: Limbs, a: Limbs, messages: Limbs) -> Limbs:
    """The parts b that go with uniform parts a. Messages fill the top limbs."""
    b = -_exact(_spectra(a) * _spectra(secret))
    b[0] += errors(tape, b.shape[1:])
    b[-len(messages) :] += messages
    return limbs.carry(b)


def unmasking(secret: Limbs, a: Limbs) -> NDArray[np.int64]:
    """a·s, which turns b into the phase."""
    return _exact(_spectra(a) * _spectra(secret))


def transform(tape: Tape, zero: Limbs, ciphertexts: Limbs, plain: Limbs) -> NDArray[np.int64]:
    """Multiply a matrix of ciphertexts by a matrix of polynomials, and re-randomise.

    The shapes are (limbs, 2, N) for an encryption of zero, (limbs, 2, rows, inner, N), and
    (limbs, inner, columns, N). Each part a comes out as a ring-LWE sample under a secret of its
    own. The parts b show `plain` to the key's owner, so mask all that is sent of them.
    """
    (count, _, rows, inner, degree), columns = ciphertexts.shape, plain.shape[2]
    left, right = _spectra(ciphertexts), _spectra(plain)
    sums = _spectra(zero)[:, :, None, None] * _spectra(ternary(tape, (rows, columns, degree)))
    if inner * columns < 4:
        for place, step in np.ndindex(len(plain), inner):
            sums[place:] += left[: count - place, :, :, step, None] * right[place, step]
    else:
        flat = sums.reshape(count * 2 * rows, columns, -1)
        _add_products(flat, left.reshape(len(flat), inner, -1), right, 2 * rows)
    results = _exact(sums)
    results[0, 0] += errors(tape, results.shape[2:])
    return results


def _add_products(sums: Spectra, left: Spectra, right: Spectra, per_limb: int) -> None:
    """One small matrix product for each frequency, which BLAS does best if that axis is first."""
    for start in range(0, sums.shape[-1], FREQUENCIES_AT_ONCE):
        band = slice(start, start + FREQUENCIES_AT_ONCE)
        x, y = (np.ascontiguousarray(np.moveaxis(each[..., band], -1, 0)) for each in (left, right))
        total = x @ y[:, 0]
        for place in range(1, len(right)):
            total[:, place * per_limb :] += x[:, : -place * per_limb] @ y[:, place]
        sums[..., band] += np.moveaxis(total, 0, -1)


@cache
def _twist(degree: int) -> Spectra:
    return np.asarray(np.exp(1j * np.pi / degree * np.arange(degree // 2)))


def _spectra(polynomials: NDArray[Any]) -> Spectra:
    """X^N + 1 has the factor X^(N/2) - i, and a twist makes products modulo that cyclic."""
    half = polynomials.shape[-1] // 2
    spectra = np.empty((*polynomials.shape[:-1], half), np.complex128)
    for own, folded in _in_cache(polynomials, spectra):
        folded.real, folded.imag = own[:, :half], own[:, half:]
        folded *= _twist(2 * half)
        np.fft.fft(folded, out=folded)
    return spectra


def _exact(spectra: Spectra) -> NDArray[np.int64]:
    """Back to oversized limbs. This uses up its argument."""
    half = spectra.shape[-1]
    sums, untwist = np.empty((*spectra.shape[:-1], 2 * half), np.int64), _twist(2 * half).conj()
    for folded, own in _in_cache(spectra, sums):
        np.fft.ifft(folded, out=folded)
        folded *= untwist
        parts = np.rint(folded.view(np.float64), out=folded.view(np.float64))
        own[:, :half], own[:, half:] = parts[:, ::2], parts[:, 1::2]
    return sums


def _in_cache(*arrays: NDArray[Any]) -> Iterator[list[NDArray[Any]]]:
    """The same few polynomials of each at a time, so that several passes read memory once."""
    flat = [each.reshape(-1, each.shape[-1]) for each in arrays]
    step = COEFFICIENTS_AT_ONCE // max(each.shape[-1] for each in flat)
    for start in range(0, len(flat[0]), step):
        yield [each[start : start + step] for each in flat]
