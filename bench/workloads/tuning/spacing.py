"""The twin of spacing.cmm, for Numba."""

import math

from numba import njit

BOX = 50.0


@njit
def separation(a, b):
    d = abs(a - b)
    return min(d, BOX - d)


@njit
def checksum(size, x, y, z):
    total = 0.0
    for atom in range(size):
        nearest = 3 * BOX * BOX
        for other in range(size):
            if other != atom:
                dx = separation(x[atom], x[other])
                dy = separation(y[atom], y[other])
                dz = separation(z[atom], z[other])
                nearest = min(nearest, dx * dx + dy * dy + dz * dz)
        total += math.sqrt(nearest)
    return total
