"""The twin of first.cmm, for Numba."""

import math

import numba  # type: ignore[import-not-found, unused-ignore]


def total(count: int) -> float:
    result = 0.0
    for i in range(1, count + 1):
        result += math.log(i) * math.sin(i)
    return result


print(numba.njit(total)(1000))
