"""The twin of ising.cmm, for Numba."""

import numpy as np
from numba import njit
from twin import draw, new_rng, seed, uniform_float

SIDE, SWEEPS, TEMPERATURE = 20, 50, 2.4
ACCEPTANCE = np.exp(-2 * np.arange(5, dtype=np.float32) / np.float32(TEMPERATURE))


@njit
def checksum(size):
    rng, spins, total = new_rng(), np.empty((SIDE, SIDE), np.int32), 0
    for run in range(size):
        seed(rng, run)
        for y in range(SIDE):
            for x in range(SIDE):
                spins[y, x] = 1 if draw(rng) >> 31 else -1
        for _ in range(SWEEPS):
            for y in range(SIDE):
                for x in range(SIDE):
                    around = spins[y, (x + 1) % SIDE] + spins[y, x - 1] + spins[(y + 1) % SIDE, x] + spins[y - 1, x]
                    cost = spins[y, x] * around
                    if cost <= 0 or uniform_float(rng) < ACCEPTANCE[cost]:
                        spins[y, x] *= -1
        total += abs(spins.sum())
    return total
