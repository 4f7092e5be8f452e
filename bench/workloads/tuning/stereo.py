"""The twin of stereo.cmm, for Numba."""

from numba import njit

RADIUS, SHIFTS = 3, 24


@njit
def difference(left, right, x, y, shift):
    total = 0
    for dy in range(-RADIUS, RADIUS + 1):
        for dx in range(-RADIUS, RADIUS + 1):
            total += abs(left[y + dy, x + dx] - right[y + dy, x + dx - shift])
    return total


@njit
def checksum(size, left_pixels, right_pixels):
    left, right = left_pixels.reshape(size, size), right_pixels.reshape(size, size)
    total = 0
    for y in range(RADIUS, size - RADIUS):
        for x in range(RADIUS, size - RADIUS):
            best, best_shift = 2**31, 0
            for shift in range(min(SHIFTS, x - RADIUS + 1)):
                cost = difference(left, right, x, y, shift)
                if cost < best:
                    best, best_shift = cost, shift
            total += best_shift
    return total
