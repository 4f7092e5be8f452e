"""The twin of shield.cmm, for Numba."""

import math

import numpy as np
from numba import float32, njit
from twin import new_rng, seed, uniform_float

LAYERS, GRAIN = 3, 1000
EDGES = np.array([0, 2, 5, 6], np.float32)
CROSS_SECTION = np.array([1.2, 0.7, 2.0], np.float32)
ABSORBED_SHARE = np.array([0.02, 0.05, 0.15], np.float32)


@njit
def history(rng):
    x, mu, energy, layer = float32(0), float32(1), float32(2), 0
    while True:
        ahead = x - mu * math.log(float32(1) - uniform_float(rng)) / CROSS_SECTION[layer]
        if ahead > EDGES[layer + 1]:
            layer += 1
            if layer == LAYERS:
                return energy
            x = EDGES[layer]
        elif ahead < EDGES[layer]:
            if layer == 0:
                return float32(0)
            x = EDGES[layer]
            layer -= 1
        else:
            x = ahead
            if uniform_float(rng) < ABSORBED_SHARE[layer]:
                return float32(0)
            mu = float32(2) * uniform_float(rng) - float32(1)
            energy *= float32(0.8) + float32(0.2) * uniform_float(rng)


@njit
def checksum(size):
    rng, total = new_rng(), 0.0
    for start in range(0, size, GRAIN):
        seed(rng, start)
        through = float32(0)
        for _ in range(min(GRAIN, size - start)):
            through += history(rng)
        total += through
    return total
