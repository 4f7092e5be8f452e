"""The twin of photons.cmm, for Numba."""

import math

from numba import njit
from twin import new_rng, seed, uniform_double

ABSORPTION, SCATTERING, ANISOTROPY, THICKNESS = 2.0, 20.0, 0.8, 1.0


@njit
def scattering_cosine(rng):
    g = ANISOTROPY
    t = (1.0 - g * g) / (1.0 - g + 2.0 * g * uniform_double(rng))
    return (1.0 + g * g - t * t) / (2.0 * g)


@njit
def packet(rng):
    z, uz, weight, moment = 0.0, 1.0, 1.0, 0.0
    while True:
        z -= uz * math.log(1.0 - uniform_double(rng)) / (ABSORPTION + SCATTERING)
        if z < 0.0 or z > THICKNESS:
            return moment
        absorbed = weight * (ABSORPTION / (ABSORPTION + SCATTERING))
        moment += absorbed * z
        weight -= absorbed
        if weight < 0.01:
            if uniform_double(rng) > 0.1:
                return moment
            weight *= 10.0
        cosine = scattering_cosine(rng)
        sines = math.sqrt(max((1.0 - cosine * cosine) * (1.0 - uz * uz), 0.0))
        uz = uz * cosine + sines * math.cos(2.0 * math.pi * uniform_double(rng))


@njit
def checksum(size):
    rng, total = new_rng(), 0.0
    for run in range(size):
        seed(rng, run)
        total += packet(rng)
    return total
