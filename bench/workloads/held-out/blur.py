"""The twin of blur.cmm, for Numba."""

import math

import numpy as np
from numba import float32, njit

RADIUS, SIDE, SIGMA = 9, 19, 3.0


@njit
def checksum(size, picture):
    weights, total = np.empty((SIDE, SIDE), np.float32), float32(0)
    for dy in range(-RADIUS, RADIUS + 1):
        for dx in range(-RADIUS, RADIUS + 1):
            weight = math.exp(-float32(dx * dx + dy * dy) / float32(2 * SIGMA * SIGMA))
            weights[dy + RADIUS, dx + RADIUS] = weight
            total += weight
    result = 0.0
    for y in range(size):
        for x in range(size):
            weighted = float32(0)
            for dy in range(-RADIUS, RADIUS + 1):
                row = min(max(y + dy, 0), size - 1)
                for dx in range(-RADIUS, RADIUS + 1):
                    column = min(max(x + dx, 0), size - 1)
                    weighted += weights[dy + RADIUS, dx + RADIUS] * picture[row * size + column]
            result += weighted / total
    return result
