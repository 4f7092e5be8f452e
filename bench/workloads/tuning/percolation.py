"""The twin of percolation.cmm, for Numba."""

import numpy as np
from numba import njit
from twin import new_rng, seed, uniform_float

SIDE, OPEN_SHARE = 32, np.float32(0.5927)


@njit
def flood(is_open, stack, top, site):
    if not is_open[site]:
        return top
    is_open[site] = False
    stack[top] = site
    return top + 1


@njit
def checksum(size):
    rng, wet = new_rng(), 0
    is_open, stack = np.empty(SIDE * SIDE, np.bool_), np.empty(SIDE * SIDE, np.int32)
    for run in range(size):
        seed(rng, run)
        for site in range(SIDE * SIDE):
            is_open[site] = uniform_float(rng) < OPEN_SHARE
        top = 0
        for x in range(SIDE):
            top = flood(is_open, stack, top, x)
        while top > 0:
            top, wet = top - 1, wet + 1
            site = stack[top]
            y, x = divmod(site, SIDE)
            if x > 0:
                top = flood(is_open, stack, top, site - 1)
            if x < SIDE - 1:
                top = flood(is_open, stack, top, site + 1)
            if y > 0:
                top = flood(is_open, stack, top, site - SIDE)
            if y < SIDE - 1:
                top = flood(is_open, stack, top, site + SIDE)
    return wet
