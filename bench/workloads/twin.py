"""What the Numba twins share: the draws that C-- gives a microtask. A generator is an array of four `uint32`."""

import math

import numpy as np
from numba import float32, int32, int64, njit, uint32, uint64

GAMMA = np.uint64(0x9E3779B97F4A7C15)


@njit
def splitmix64(z):
    z = uint64(z) + GAMMA
    z = (z ^ z >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> uint64(27)) * uint64(0x94D049BB133111EB)
    return z ^ z >> uint64(31)


@njit
def new_rng():
    return np.zeros(4, np.uint32)


@njit
def seed(rng, start):
    """Makes it the generator of the microtask whose piece begins at `start`, at seed 0."""
    state = splitmix64(0) + uint64(start)
    first, second = splitmix64(state), splitmix64(state + GAMMA)
    rng[0], rng[1], rng[2], rng[3] = first, first >> uint64(32), second, second >> uint64(32)


@njit
def rotl32(x, n):
    return uint32(x << uint32(n) | x >> uint32(32 - n))


@njit
def draw(rng):
    """xoshiro128++."""
    a, b, c, d = rng[0], rng[1], rng[2] ^ rng[0], rng[3] ^ rng[1]
    result = uint32(rotl32(uint32(a + rng[3]), 7) + a)
    rng[0], rng[1], rng[2], rng[3] = a ^ d, b ^ c, c ^ b << uint32(9), rotl32(uint32(d), 11)
    return result


@njit
def uniform_float(rng):
    return float32(draw(rng) >> uint32(8)) * float32(2.0**-24)


@njit
def uniform_double(rng):
    high = uint64(draw(rng))
    return int64((high << uint64(32) | uint64(draw(rng))) >> uint64(11)) * 2.0**-53


@njit
def below(rng, n):
    """Uniform in [0, n), by Lemire's method."""
    while True:
        product = int64(draw(rng)) * n
        low = product & 0xFFFFFFFF
        if low >= n or low >= 2**32 % n:
            return product >> 32


# Normal draws, by the method of the standard module `stats`: the quantile of a uniform number, from ratios of
# polynomials. A row has a term of the numerator and one of the denominator, highest first.
NORMAL_CENTRE = np.array(
    [
        [4734.464030577049, 227889.54841875273],
        [657513.614105953, 1373407.3694070783],
        [2671558.930882432, 2050347.947628218],
        [2243471.77383516, 1075571.070717806],
        [576516.0631286966, 207762.19034242383],
        [48106.18982197334, 14067.028808358553],
        [1155.938948806904, 281.28991359046034],
        [5.082686773128128, 1.0],
    ]
)
NORMAL_TAIL = np.array(
    [
        [6.871161853382458e-05, 0.00924294952863654],
        [0.05314295769492538, 0.3812812471580743],
        [1.4106058891720863, 2.7639026812012153],
        [5.946080653667672, 4.025809419204544],
        [2.9785032742055275, 1.0],
    ]
)
NORMAL_CENTRE_FLOAT = np.array(
    [
        [270.402283, 6670.03711],
        [17544.207, 20361.5605],
        [29842.0215, 15162.3916],
        [8605.63184, 2978.77441],
        [525.391418, 140.09227],
        [4.84335184, 1.0],
    ],
    np.float32,
)
NORMAL_TAIL_FLOAT = np.array(
    [
        [0.00292990101, 0.127036169],
        [0.567105353, 1.17745113],
        [2.3208971, 1.0],
    ],
    np.float32,
)


@njit(inline="always")
def polynomial_ratio(terms, x):
    top, bottom = terms[0, 0], terms[0, 1]
    for i in range(1, len(terms)):
        top, bottom = top * x + terms[i, 0], bottom * x + terms[i, 1]
    return top / bottom


@njit
def normal(rng):
    high, low = int32(draw(rng)), draw(rng)
    beyond = 2**31 - 1 - (high ^ high >> 31)
    if beyond < 2**21:
        root = math.sqrt(-2.0 * math.log((beyond + ((low >> uint32(1)) + 0.5) * 2.0**-31) * 2.0**-32))
        return math.copysign(root - polynomial_ratio(NORMAL_TAIL, root), high)
    q = (high + 0.5 + int32(low) * 2.0**-32) * 2.0**-31
    return q * polynomial_ratio(NORMAL_CENTRE, math.sqrt((1.0 - q) * (1.0 + q)))


@njit
def normal_float(rng):
    high = int32(draw(rng))
    beyond = 2**31 - 1 - (high ^ high >> 31)
    if beyond < 2**21:
        tail = float32((beyond + ((draw(rng) >> uint32(1)) + 0.5) * 2.0**-31) * 2.0**-32)
        root = math.sqrt(float32(-2) * math.log(tail))
        return math.copysign(root - polynomial_ratio(NORMAL_TAIL_FLOAT, root), float32(high))
    q = (float32(high) + float32(0.5)) * float32(2.0**-31)
    return q * polynomial_ratio(NORMAL_CENTRE_FLOAT, math.sqrt((float32(1) - q) * (float32(1) + q)))
