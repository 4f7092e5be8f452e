"""The twin of nonces.cmm, for Numba."""

import numpy as np
from numba import njit, uint64

KEY, MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x2545F4914F6CDD1D)
ROUNDS, ZEROS = 8, 12


@njit
def hash_of(nonce):
    a, b = KEY, uint64(nonce)
    for number in range(ROUNDS):
        a = (a + b) * MULTIPLIER
        a ^= a >> uint64(29)
        b = (b << uint64(23) | b >> uint64(41)) ^ (a + uint64(number))
    return a ^ b


@njit
def checksum(size):
    total = 0
    for nonce in range(size):
        if hash_of(nonce) >> uint64(64 - ZEROS) == 0:
            total += nonce
    return total
