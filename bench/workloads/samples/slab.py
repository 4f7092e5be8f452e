"""The twin of samples/slab.cmm, for Numba. It sums each result and its square, and gives the mean reflectance."""

import math

import numpy as np
from numba import float32, njit
from twin import below, new_rng, seed, uniform_float

ZERO, ONE, TWO, PI = np.float32([0, 1, 2, math.pi])


@njit
def simulate(size, absorption, scattering, g, thickness, depths, rings, reach):
    dose, sums, squares = np.zeros((depths, rings)), np.zeros(2), np.zeros(2)
    extinction, layer, ring, rng = (
        absorption + scattering,
        thickness / float32(depths),
        reach / float32(rings),
        new_rng(),
    )
    for run in range(size):
        seed(rng, run)
        x, y, z, ux, uy, uz, weight = ZERO, ZERO, ZERO, ZERO, ZERO, ONE, ONE
        while weight > 0:
            step = -math.log(ONE - uniform_float(rng)) / extinction
            x, y, z = x + ux * step, y + uy * step, z + uz * step
            if z < 0 or z >= thickness:
                sums[int(z >= 0)] += weight
                squares[int(z >= 0)] += weight * weight
                break
            absorbed = weight * absorption / extinction
            weight -= absorbed
            column = int(math.sqrt(x * x + y * y) / ring)
            if column < rings:
                volume = PI * float32(2 * column + 1) * ring * ring * layer
                dose[min(int(z / layer), depths - 1), column] += absorbed / volume

            ratio = (ONE - g * g) / (ONE - g + TWO * g * uniform_float(rng))
            along = min(max((ONE + g * g - ratio * ratio) / (TWO * g), -ONE), ONE)
            across, turn = math.sqrt(ONE - along * along), TWO * PI * uniform_float(rng)
            a, b, sign = across * math.cos(turn), across * math.sin(turn), -ONE if uz < 0 else ONE
            tilt = (a * ux + b * uy) / (ONE + abs(uz))
            ux, uy, uz = a + (along - tilt) * ux, b + (along - tilt) * uy, along * uz - sign * (a * ux + b * uy)
            if weight < float32(1e-4):
                weight = float32(10) * weight if below(rng, 10) == 0 else ZERO
    return dose, sums, squares


@njit
def checksum(size):
    _, sums, _ = simulate(size, float32(10), float32(90), float32(0.75), float32(0.02), 50, 100, float32(0.04))
    return sums[0] / size
