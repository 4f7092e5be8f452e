"""The twin of basket.cmm, for Numba."""

import math

import numpy as np
from numba import njit
from twin import new_rng, normal, seed

ASSETS, DATES = 5, 24
STRIKE, RATE, YEARS, CORRELATION = 100.0, 0.03, 2.0, 0.4
SPOT = np.array([100.0, 95.0, 105.0, 90.0, 110.0])
VOLATILITY = np.array([0.2, 0.25, 0.3, 0.15, 0.35])
FACTOR = np.linalg.cholesky(np.where(np.eye(ASSETS), 1.0, CORRELATION))


@njit
def checksum(size):
    rng, payoffs, dt = new_rng(), 0.0, YEARS / DATES
    price, shock = np.empty(ASSETS), np.empty(ASSETS)
    for run in range(size):
        seed(rng, run)
        price[:] = SPOT
        total = 0.0
        for _ in range(DATES):
            for i in range(ASSETS):
                shock[i] = normal(rng)
            for i in range(ASSETS):
                z = 0.0
                for j in range(i + 1):
                    z += FACTOR[i, j] * shock[j]
                sigma = VOLATILITY[i]
                price[i] *= math.exp((RATE - 0.5 * sigma * sigma) * dt + sigma * math.sqrt(dt) * z)
                total += price[i]
        payoffs += math.exp(-RATE * YEARS) * max(total / (ASSETS * DATES) - STRIKE, 0.0)
    return payoffs
