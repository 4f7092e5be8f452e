"""The twin of neighbours.cmm, for Numba."""

import numpy as np
from numba import float32, njit

FEATURES, K = 8, 5


@njit
def predict(points, values, query):
    nearest, index = np.full(K, 1e30, np.float32), np.zeros(K, np.int32)
    for p in range(len(values)):
        distance = float32(0)
        for f in range(FEATURES):
            d = points[p * FEATURES + f] - query[f]
            distance += d * d
        if distance < nearest[K - 1]:
            k = K - 1
            while k > 0 and nearest[k - 1] > distance:
                nearest[k], index[k] = nearest[k - 1], index[k - 1]
                k -= 1
            nearest[k], index[k] = distance, p
    return values[index].sum() / float32(K)


@njit
def checksum(size, points, values, queries):
    total = 0.0
    for query in range(size):
        total += predict(points, values, queries[query * FEATURES : (query + 1) * FEATURES])
    return total
