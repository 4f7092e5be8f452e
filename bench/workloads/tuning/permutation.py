"""The twin of permutation.cmm, for Numba."""

from numba import njit
from twin import below, new_rng, seed


@njit
def gap(values):
    half, difference = len(values) // 2, 0
    for i in range(half):
        difference += values[i] - values[half + i]
    return abs(difference)


@njit
def checksum(size, amounts):
    rng, observed, extreme = new_rng(), gap(amounts), 0
    for run in range(size):
        seed(rng, run)
        shuffled = amounts.copy()
        for i in range(len(shuffled) - 1, 0, -1):
            j = below(rng, i + 1)
            shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        extreme += gap(shuffled) >= observed
    return extreme
