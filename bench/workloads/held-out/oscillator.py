"""The twin of oscillator.cmm, for Numba."""

import math

from numba import njit

END, TOLERANCE = 30.0, 1e-6


@njit
def acceleration(x, v, mu, spring):
    return mu * (1.0 - x * x) * v - spring * x


@njit
def amplitude_of(mu, spring):
    t, x, v, h, amplitude = 0.0, 0.5, 0.0, 0.01, 0.0
    a = acceleration(x, v, mu, spring)
    while t < END:
        v2 = v + 0.5 * h * a
        a2 = acceleration(x + 0.5 * h * v, v2, mu, spring)
        v3 = v + 0.75 * h * a2
        a3 = acceleration(x + 0.75 * h * v2, v3, mu, spring)
        next_x = x + h * (2.0 * v + 3.0 * v2 + 4.0 * v3) / 9.0
        next_v = v + h * (2.0 * a + 3.0 * a2 + 4.0 * a3) / 9.0
        next_a = acceleration(next_x, next_v, mu, spring)
        error_x = -5.0 * v + 6.0 * v2 + 8.0 * v3 - 9.0 * next_v
        error_v = -5.0 * a + 6.0 * a2 + 8.0 * a3 - 9.0 * next_a
        error = h * math.sqrt(error_x * error_x + error_v * error_v) / 72.0
        if error <= TOLERANCE:
            t, x, v, a = t + h, next_x, next_v, next_a
            amplitude = max(amplitude, abs(x))
        h *= min(max(0.9 * (TOLERANCE / error) ** (1 / 3), 0.2), 5.0)
    return amplitude


@njit
def checksum(size):
    total = 0.0
    for i in range(size):
        for j in range(20):
            total += amplitude_of(0.5 + 5.0 * i / size, 0.5 + 0.25 * j)
    return total
