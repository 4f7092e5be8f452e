"""The twin of newton.cmm, for Numba."""

from numba import njit

LIMIT = 64


@njit
def shade(z):
    for count in range(LIMIT):
        square = z * z
        excess, slope = square * z - 1.0, complex(3.0 * square.real, 3.0 * square.imag)
        scale = slope.real * slope.real + slope.imag * slope.imag
        product = excess * slope.conjugate()
        step = complex(product.real / scale, product.imag / scale)
        z -= step
        if step.real * step.real + step.imag * step.imag < 1e-20:
            return (0 if z.real > 0.0 else 1 if z.imag > 0.0 else 2) * LIMIT + count
    return 255


@njit
def checksum(size):
    total = 0
    for y in range(size):
        for x in range(size):
            total += shade(complex((x + 0.5) / size * 4.0 - 2.0, (y + 0.5) / size * 4.0 - 2.0))
    return total
