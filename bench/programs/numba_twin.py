"""The twin of first.cmm, for Numba."""

import importlib
import math


def total(count: int) -> float:
    result = 0.0
    for i in range(1, count + 1):
        result += math.log(i) * math.sin(i)
    return result


# Imported by name, so that checking types does not depend on whether Numba is installed.
print(importlib.import_module("numba").njit(total)(1000))
