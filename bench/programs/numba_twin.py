"""The twin of first.cmm, for Numba."""

import math

import numba  # type: ignore[import-not-found, unused-ignore]


@numba.njit  # type: ignore[untyped-decorator, unused-ignore]
def total(count: int) -> float:
    result = 0.0
    for i in range(1, count + 1):
        result += math.log(i) * math.sin(i)
    return result


print(total(1000))
