"""Hashing 128-bit blocks with AES under a public key, modelled as a random permutation π.

The hash is H(x, i) = π(π(x) ^ i) ^ π(x), tweakable and circular correlation robust (Guo, Katz,
Wang and Yu, "Efficient and Secure Multiparty Computation from Fixed-Key Block Ciphers", 2020).
No tweak i may repeat under one π. The proof's bound also grows with the number of blocks under one
π, so each batch gets its own. Its key comes from a name and a public salt, which is drawn in the
run, so that no two runs or directions share one.
"""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

Blocks = NDArray[np.uint64]
"""128-bit blocks, as pairs of words along the last axis."""

Salt = NDArray[np.uint8]
SALT_BYTES = 16


def counters(start: int, count: int) -> Blocks:
    blocks = np.zeros((count, 2), np.uint64)
    blocks[:, 0] = np.arange(start, start + count, dtype=np.uint64)
    return blocks


class Pi:
    def __init__(self, salt: Salt, name: str) -> None:
        key = hashlib.blake2b(name.encode(), digest_size=16, salt=salt.tobytes()).digest()
        self._cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
        self.of_bytes = self._cipher.update

    def __call__(self, blocks: Blocks) -> Blocks:
        out = np.empty(blocks.size + 2, np.uint64)  # the library wants a spare block
        out[-2:] = 0  # or it keeps whatever the memory last held
        self._cipher.update_into(np.ravel(blocks).view(np.uint8).data, out.view(np.uint8).data)
        return out[:-2].reshape(blocks.shape)

    def hash(self, keys: Blocks, tweaks: Blocks, length: int = 1) -> Blocks:
        """`length` hashes of each key, along a new first axis.

        Tweaks from `counters` differ in their first word only, so flipping the same bits in both
        words gives a fresh tweak for every hash.
        """
        once = self(keys)
        tweaked = (once ^ tweaks)[None]
        if length > 1:
            tweaked = tweaked ^ np.arange(length, dtype=np.uint64).reshape(-1, *[1] * keys.ndim)
        hashes = self(tweaked)
        hashes ^= once
        return hashes
