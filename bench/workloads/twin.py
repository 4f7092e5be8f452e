"""What the Numba twins share: the draws that C-- gives a microtask. A generator is an array of four `uint32`."""

import math

import numpy as np
from numba import float32, int64, njit, uint32, uint64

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


@njit
def normal(rng):
    return math.sqrt(-2.0 * math.log(1.0 - uniform_double(rng))) * math.cos(2.0 * math.pi * uniform_double(rng))


@njit
def normal_float(rng):
    radius = math.sqrt(float32(-2) * math.log(float32(1) - uniform_float(rng)))
    return radius * math.cos(float32(2 * math.pi) * uniform_float(rng))
