"""The twin of samples/slab.cmm, for Numba. It sums each result and its square, and gives the mean reflectance."""

import math

import numpy as np
from numba import njit
from twin import below, new_rng, seed, uniform_double


@njit
def simulate(size, absorption, scattering, g, thickness, depths, rings, reach):
    dose, sums, squares = np.zeros((depths, rings)), np.zeros(2), np.zeros(2)
    extinction, layer, ring, rng = absorption + scattering, thickness / depths, reach / rings, new_rng()
    for run in range(size):
        seed(rng, run)
        x, y, z, ux, uy, uz, weight = 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0
        while weight > 0:
            step = -math.log(1.0 - uniform_double(rng)) / extinction
            x, y, z = x + ux * step, y + uy * step, z + uz * step
            if z < 0 or z >= thickness:
                sums[int(z >= 0)] += weight
                squares[int(z >= 0)] += weight * weight
                break
            absorbed = weight * absorption / extinction
            weight -= absorbed
            column = int(math.sqrt(x * x + y * y) / ring)
            if column < rings:
                volume = math.pi * (2 * column + 1) * ring * ring * layer
                dose[min(int(z / layer), depths - 1), column] += absorbed / volume

            ratio = (1.0 - g * g) / (1.0 - g + 2.0 * g * uniform_double(rng))
            along = min(max((1.0 + g * g - ratio * ratio) / (2.0 * g), -1.0), 1.0)
            across, turn = math.sqrt(1.0 - along * along), 2.0 * math.pi * uniform_double(rng)
            a, b, sign = across * math.cos(turn), across * math.sin(turn), -1.0 if uz < 0 else 1.0
            tilt = (a * ux + b * uy) / (1.0 + abs(uz))
            ux, uy, uz = a + (along - tilt) * ux, b + (along - tilt) * uy, along * uz - sign * (a * ux + b * uy)
            if weight < 1e-4:
                weight = 10.0 * weight if below(rng, 10) == 0 else 0.0
    return dose, sums, squares


@njit
def checksum(size):
    _, sums, _ = simulate(size, 10.0, 90.0, 0.75, 0.02, 50, 100, 0.04)
    return sums[0] / size
