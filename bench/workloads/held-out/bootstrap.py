"""The twin of bootstrap.cmm, for Numba."""

import math

from numba import njit
from twin import below, new_rng, seed


@njit
def checksum(size, xs, ys):
    rng, n, total = new_rng(), len(xs), 0.0
    for run in range(size):
        seed(rng, run)
        sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for _ in range(n):
            pick = below(rng, n)
            x, y = xs[pick], ys[pick]
            sum_x += x
            sum_y += y
            sum_xx += x * x
            sum_yy += y * y
            sum_xy += x * y
        total += (n * sum_xy - sum_x * sum_y) / math.sqrt((n * sum_xx - sum_x**2) * (n * sum_yy - sum_y**2))
    return total
