"""The twin of samples/basket.cmm, for Numba. It sums each result and its square, and gives the mean price."""

import math

import numpy as np
from numba import njit
from twin import new_rng, normal, seed


@njit
def simulate(size, spots, weights, volatilities, correlations, strike, rate, years):
    n = len(spots)
    factor = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            rest = correlations[i, j] - (factor[i, :j] * factor[j, :j]).sum()
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
    discount, root = math.exp(-rate * years), math.sqrt(years)
    rng, draws, results = new_rng(), np.zeros(n), np.zeros(2 * n + 1)
    sums, squares = np.zeros(2 * n + 1), np.zeros(2 * n + 1)
    for run in range(size):
        seed(rng, run)
        basket = 0.0
        for i in range(n):
            draws[i] = normal(rng)
            motion, volatility = 0.0, volatilities[i]
            for j in range(i + 1):
                motion += factor[i, j] * draws[j] * root
            growth = math.exp((rate - 0.5 * volatility * volatility) * years + volatility * motion)
            basket += weights[i] * spots[i] * growth
            results[1 + i] = discount * weights[i] * growth
            results[1 + n + i] = results[1 + i] * spots[i] * (motion - volatility * years)
        if basket > strike:
            results[0] = discount * (basket - strike)
            for i in range(2 * n + 1):
                sums[i] += results[i]
                squares[i] += results[i] * results[i]
    return sums, squares


@njit
def checksum(size):
    spots, weights, volatilities = np.full(4, 100.0), np.full(4, 0.25), np.full(4, 0.4)
    sums, _ = simulate(size, spots, weights, volatilities, 0.5 + 0.5 * np.eye(4), 100.0, 0.0, 5.0)
    return sums[0] / size
