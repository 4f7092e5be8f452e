"""The twin of epidemic.cmm, for Numba."""

from numba import njit

INCUBATION, DT, STEPS = 0.2, 0.1, 2000


@njit
def slope(s, e, i, beta, gamma):
    infections = beta * s * i
    return -infections, infections - INCUBATION * e, INCUBATION * e - gamma * i


@njit
def peak_of(beta, gamma):
    s, e, i, peak = 0.999, 0.0, 0.001, 0.0
    for _ in range(STEPS):
        s1, e1, i1 = slope(s, e, i, beta, gamma)
        s2, e2, i2 = slope(s + DT / 2 * s1, e + DT / 2 * e1, i + DT / 2 * i1, beta, gamma)
        s3, e3, i3 = slope(s + DT / 2 * s2, e + DT / 2 * e2, i + DT / 2 * i2, beta, gamma)
        s4, e4, i4 = slope(s + DT * s3, e + DT * e3, i + DT * i3, beta, gamma)
        s += DT / 6 * (s1 + 2 * s2 + 2 * s3 + s4)
        e += DT / 6 * (e1 + 2 * e2 + 2 * e3 + e4)
        i += DT / 6 * (i1 + 2 * i2 + 2 * i3 + i4)
        peak = max(peak, i)
    return peak


@njit
def checksum(size):
    total = 0.0
    for i in range(size):
        for j in range(40):
            total += peak_of(0.2 + 0.8 * i / size, 0.05 + 0.005 * j)
    return total
