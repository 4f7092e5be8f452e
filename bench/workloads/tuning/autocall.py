"""The twin of autocall.cmm, for Numba."""

import math

import numpy as np
from numba import float32, njit
from twin import new_rng, normal_float, seed

ASSETS, WEEKS, QUARTER = 3, 156, 13
RATE, COUPON, BARRIER, CORRELATION, DT, HALF, ONE = np.float32([0.03, 0.02, 0.6, 0.5, 1 / 52, 0.5, 1])
VOLATILITY = np.array([0.2, 0.3, 0.25], np.float32)


@njit
def payoff(rng, level):
    level[:] = ONE
    worst, breached = ONE, False
    for week in range(1, WEEKS + 1):
        market = normal_float(rng)
        worst = float32(1e30)
        for i in range(ASSETS):
            z = math.sqrt(CORRELATION) * market + math.sqrt(ONE - CORRELATION) * normal_float(rng)
            sigma = VOLATILITY[i]
            level[i] *= math.exp((RATE - HALF * sigma * sigma) * DT + sigma * math.sqrt(DT) * z)
            worst = min(worst, level[i])
        if worst < BARRIER:
            breached = True
        if week % QUARTER == 0 and worst >= ONE:
            return (ONE + COUPON * float32(week // QUARTER)) * math.exp(-RATE * DT * float32(week))
    return (worst if breached else ONE) * math.exp(-RATE * DT * float32(WEEKS))


@njit
def checksum(size):
    rng, level, total = new_rng(), np.empty(ASSETS, np.float32), 0.0
    for run in range(size):
        seed(rng, run)
        total += payoff(rng, level)
    return total
